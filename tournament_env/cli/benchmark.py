"""`tournament benchmark`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared
from tournament_env.cli.common import given

_TIERS = "easy, medium or hard; repeat for more. All three by default."


@shared.arena_command()
def command(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="It plays under `recent`.")],
    tiers: Annotated[list[str] | None, typer.Option("--tier", help=_TIERS)] = None,
    **settings: Any,
) -> Any:
    """Score an agent that has a memory of its own, by a frozen protocol."""
    return te.benchmark(agent, **given(tiers=tiers or None), **settings)
