"""The arena's JSON files, each stamped with its format and the versions that wrote it."""

import json
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from tournament_env.kit.layout import Layout
from tournament_env.support.files import read_text, write_text

FORMAT_VERSION = 1
MAX_BYTES = 64_000_000


def package_version() -> str:
    return import_module("tournament_env").__version__


def stamp(what: str, kind: str) -> dict[str, Any]:
    """`what` is "result", "job" or "replay", and `kind` is the function that made it."""
    return {
        "format": f"tournament-env {what}",
        "format_version": FORMAT_VERSION,
        "package_version": package_version(),
        "kind": kind,
    }


def origin(result: Mapping[str, Any]) -> dict[str, Any]:
    """What it takes to make a result again, besides its agents, as numbers and text."""
    keys = ("format_version", "package_version", "env", "options", "seed", "deals")
    return {
        key: json.dumps(result[key]) if isinstance(result[key], dict) else result[key]
        for key in keys
    }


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
    if value.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"The {what} {path} has format version {value.get('format_version')!r}, and this "
            f"package reads version {FORMAT_VERSION}. Upgrade tournament-env."
        )
    return value


def game_named(layout: Layout) -> dict[str, str]:
    """Where an outside game comes from. For our own tasks, the env's id says it all."""
    return {"game": reference} if (reference := layout.reference) else {}
