"""`tournament scorecard`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli import common
from tournament_env.cli.arena import shared


def _narrowing(flag: str, metavar: str, what: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"Only this {what}; repeat for more.")


@shared.arena_command(shared.SEED)
def command(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent to measure.")],
    games: shared.Games = 2400,
    tasks: Annotated[list[str] | None, _narrowing("--task", "TASK", "task")] = None,
    counts: Annotated[list[int] | None, _narrowing("--players", "N", "player count")] = None,
    memories: Annotated[list[str] | None, _narrowing("--memory", "SPEC", "memory")] = None,
    options: common.Assignments = None,
    **settings: Any,
) -> Any:
    """Set an agent beside the best bot, for every task, player count, table and memory."""
    grid = common.given(tasks=tasks, players=counts, memories=memories)
    grid |= common.task_options(tasks or te.TASKS, options)
    return te.scorecard(agent, games, **grid, **settings)
