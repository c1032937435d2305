"""The command's entry point. It turns bad input into one message and an exit code."""

import importlib
import io
import os
import pkgutil
import sys

import typer

from tournament_env import __version__
from tournament_env.support.extras import MissingExtraError

BAD_INPUT = 2
INTERRUPTED = 130

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def tournament(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Train, compare and study agents on a three-task memory card game."""


# Subcommands import what is slow inside their functions, so that --help is quick.
for found in pkgutil.iter_modules([os.path.dirname(__file__)]):
    if found.name not in ("main", "common"):
        app.command(found.name)(importlib.import_module(f"{__package__}.{found.name}").command)


def main() -> None:
    """Set TOURNAMENT_DEBUG=1 to see the traceback behind an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tournament")
    except (ValueError, OSError, MissingExtraError) as error:
        if os.environ.get("TOURNAMENT_DEBUG"):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
