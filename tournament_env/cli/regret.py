"""`tournament regret`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import TaskName


@shared.arena_command(shared.SEED, *shared.TASK_OPTIONS, shared.EXPORT)
def command(
    task: TaskName,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent to measure.")],
    games: shared.Games = 2400,
    **settings: Any,
) -> Any:
    """Measure the value that an agent gives away against perfect play, by the kind of move."""
    return te.regret(task, agent, games, **settings)
