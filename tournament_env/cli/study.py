"""`tournament study`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import TaskName

_SPECS = "Memories, such as last:8, decay:20, slots:8 or module:Class."


@shared.arena_command(shared.SEED, *shared.TASK_OPTIONS)
def command(
    task: TaskName,
    memories: Annotated[list[str], typer.Argument(metavar="SPEC...", help=_SPECS)],
    agent: Annotated[str, typer.Option(help="Who plays with each memory.")] = "saboteur",
    opponents: shared.Opponents = ["saboteur@last:16"],  # noqa: B006
    games: shared.Games = 4800,
    **settings: Any,
) -> Any:
    """Measure what each memory wins, how much it holds and what it loses."""
    return te.study(task, memories, games, agent=agent, opponents=opponents, **settings)
