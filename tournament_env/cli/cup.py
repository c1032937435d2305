"""`tournament cup`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared

_AGENTS = "One a seat. The last fills the rest. {task} in a name stands for each task's name."


@shared.arena_command(shared.SEED, *shared.TASK_OPTIONS, shared.EXPORT, shared.DECISIONS)
def command(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=_AGENTS)],
    games: Annotated[int, typer.Option("--games", "--cups", help="How many cups.")] = 2400,
    **settings: Any,
) -> Any:
    """Play the whole tournament of three tasks, many times."""
    return te.cup(agents, games, **settings)
