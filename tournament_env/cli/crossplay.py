"""`tournament crossplay`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import TaskName


@shared.arena_command(shared.SEED, *shared.TASK_OPTIONS)
def command(
    task: TaskName,
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help="Two or more.")],
    games: shared.Games = 2400,
    **settings: Any,
) -> Any:
    """Play every agent against every other, and rate them."""
    return te.crossplay(task, agents, games, **settings)
