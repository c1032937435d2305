"""`tournament fit`."""

from pathlib import Path
from typing import Annotated

import typer

import tournament_env as te
from tournament_env.cli import common


def command(
    replays: Annotated[
        list[Path], typer.Argument(metavar="REPLAY...", help="Replays' files, or folders of them.")
    ],
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The player's name in them, or a seat such as player_0. Without it, the person.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write tables and plots.")
    ] = None,
    trust: common.TrustedGames = None,
    as_json: common.AsJson = False,
) -> None:
    """Find the memory that best explains a player's flips."""
    if report is not None:
        common.check_report(report)
    with common.progress_bar("Percent done") as progress:
        result = te.fit(replays, agent, trust=trust or (), progress=progress)
    common.print_json(result) if as_json else print(result)
    if report is not None:
        result.report(report)
