"""The arena's JSON files, each stamped with its format and the versions that wrote it."""

import json
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from tournament_env.kit import registry
from tournament_env.kit.layout import Layout
from tournament_env.support.files import read_text, write_text

MAX_BYTES = 64_000_000
SCRIPT = "__main__"


def package_version() -> str:
    return import_module("tournament_env").__version__


def format_version(what: str, kind: object) -> int:
    """The version that we write. Every earlier one is still read.

    In version 2, a job's chunks hold fingerprints, a crossplay's rating may be null, and a replay
    has a person's response times.
    """
    return 2 if what in ("job", "replay") or (what, kind) == ("result", "crossplay") else 1


def stamp(what: str, kind: str) -> dict[str, Any]:
    """`what` is "result", "job" or "replay", and `kind` is the function that made it."""
    return {
        "format": f"tournament-env {what}",
        "format_version": format_version(what, kind),
        "package_version": package_version(),
        "kind": kind,
    }


def game_of(layout: Layout) -> dict[str, Any]:
    """Which game is played. An outside game also has `game`, the place where it is defined."""
    game = layout.game
    source = layout.reference
    if not source and not registry.is_ours(game):
        named = (name for name, value in vars(sys.modules[SCRIPT]).items() if value is game)
        source = next((f"{SCRIPT}:{name}" for name in named), "")
    about = {"env": game.env_id, "game": source, "options": plain(layout.options)}
    return {key: value for key, value in about.items() if value}


def origin(result: Mapping[str, Any]) -> dict[str, Any]:
    """What it takes to make a result again, besides its agents, as numbers and text."""
    keys = ("format_version", "package_version", "env", "options", "seed", "deals")
    values = {key: result[key] for key in keys if key in result}
    if "game" in result:  # Beside the rows, `game` is a game's number.
        values["game_source"] = result["game"]
    return {
        key: json.dumps(value) if isinstance(value, dict) else value
        for key, value in values.items()
    }


def origin_columns(result: Mapping[str, Any]) -> dict[str, Any]:
    """Each row of a file says where it came from, so that files can be joined and still traced."""
    is_too_large = result["seed"] >= 2**63  # For a column of integers.
    return origin(result) | ({"seed": str(result["seed"])} if is_too_large else {})


def plain(value: Any) -> Any:
    """A copy as JSON would give it back, with Python's numbers in place of numpy's."""
    return json.loads(json.dumps(value, default=_unwrapped, allow_nan=False))


def _unwrapped(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise ValueError(f"{value!r:.100} cannot be recorded. Use numbers, text, lists and dicts.")


def write_json(path: str | os.PathLike[str], value: dict[str, Any]) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_stamped(
    path: str | os.PathLike[str], what: str, max_bytes: int = MAX_BYTES
) -> dict[str, Any]:
    text = read_text(path, what, max_bytes)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The {what} {path} is cut off, or is not JSON: {error}.") from None
    if not isinstance(value, dict) or value.get("format") != stamp(what, "")["format"]:
        raise ValueError(f"{path} is not a {what} of tournament-env.")
    newest = format_version(what, value.get("kind"))
    if value.get("format_version") not in range(1, newest + 1):
        raise ValueError(
            f"The {what} {path} has format version {value.get('format_version')!r}, and this "
            f"package reads up to version {newest}. Upgrade tournament-env."
        )
    return value
