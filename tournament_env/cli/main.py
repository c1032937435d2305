"""The command's entry point. It turns bad input into one message and an exit code."""

import importlib
import io
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from typer.core import TyperCommand

from tournament_env import __version__
from tournament_env.support.checks import as_integer, literal
from tournament_env.support.extras import MissingExtraError

BAD_INPUT = 2
INTERRUPTED = 130

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class _Command(TyperCommand):
    """Reads 1e3 as an integer and ~ as home, before typer converts and checks each value."""

    def make_parser(self, ctx: Any) -> Any:
        parser: Any = super().make_parser(ctx)
        parse, kinds = parser.parse_args, get_type_hints(self.callback)

        def parse_args(args: list[str]) -> tuple[Any, ...]:
            values, *rest = parse(args)
            return {name: _read(each, kinds.get(name)) for name, each in values.items()}, *rest

        parser.parse_args = parse_args
        return parser


def _read(value: Any, kind: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_read(each, kind) for each in value)
    if isinstance(value, str) and _holds(kind, Path):
        return os.path.expanduser(value)
    if isinstance(value, str) and _holds(kind, int):
        return value if (number := as_integer(literal(value))) is None else str(number)
    return value


def _holds(kind: Any, wanted: type) -> bool:
    """Whether an annotation is this type, alone or inside `list` or `| None`."""
    return kind is wanted or any(_holds(each, wanted) for each in get_args(kind))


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
        module = importlib.import_module(f"{__package__}.{found.name}")
        app.command(found.name, cls=_Command)(module.command)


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
