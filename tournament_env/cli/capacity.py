"""`tournament capacity`."""

from typing import Annotated, Any

import typer

import tournament_env as te
from tournament_env.cli.arena import shared

_AGENT = "Such as module:attribute for a te.text_agent. It plays under `recent`."


@shared.arena_command(shared.SEED)
def command(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=_AGENT)],
    games: Annotated[int, typer.Option(help="Each takes about 30 calls.")] = 100,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how many calls to expect.")
    ] = False,
    **settings: Any,
) -> Any:
    """Measure how many cards a language model remembers, in about 3,000 calls."""
    return te.capacity(agent, games, dry_run=dry_run, **settings)
