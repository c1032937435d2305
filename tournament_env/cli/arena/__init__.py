"""`tournament arena`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import TaskName


@shared.arena_command(
    shared.SEED, *shared.TASK_OPTIONS, shared.EXPORT, shared.DECISIONS, *shared.REPLAY
)
def command(
    task: TaskName,
    agents: Annotated[
        list[str], typer.Argument(metavar="AGENT...", help="One a seat. The last fills the rest.")
    ],
    games: shared.Games = 10_000,
    memory: shared.Memory = None,
    **settings: Any,
) -> Any:
    """Play a match, with the seats rotated on the same deals."""
    return te.evaluate(task, agents, games, memory=memory, **settings)
