"""`tournament compare`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import TaskName


@shared.arena_command(shared.SEED, *shared.TASK_OPTIONS, shared.EXPORT, shared.DECISIONS)
def command(
    task: TaskName,
    first: Annotated[str, typer.Argument(metavar="FIRST", help="An agent.")],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="The agent to set it against.")],
    opponents: shared.Opponents = ["saboteur"],  # noqa: B006
    games: shared.Games = 10_000,
    **settings: Any,
) -> Any:
    """Measure by how much one agent is better than another, on the same deals and opponents."""
    return te.compare(task, first, second, opponents, games, **settings)
