"""Settings that files hold: dataclasses whose fields carry their limits."""

import dataclasses
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from tournament_env.kit.layout import Layout
from tournament_env.support.checks import one_of, unknown, whole_number
from tournament_env.support.files import path_of
from tournament_env.support.imports import REFERENCE

CORES = ("cells", "gru", "attention")
# "auto" is the game's hand-written ones, if it has any. "extended" adds `rows.Cue` to those,
# and `rows.extend_faces`.
FEATURES = ("auto", "extended", "generic")
Settings = TypeVar("Settings")


class Forbid(IntEnum):
    """Flips of known cards that an agent can be made to do without."""

    ATTACKS = 1  # Fires, closed eggs and dead ends, unless they would fall on the seat itself.
    PASSES = 2  # Cards that it can neither use nor attack with.


# In the maze a dead end is mostly found by chance, and the attack is the choice that follows.
BLOCKS = "blocks"  # As ATTACKS, and every `block` action too.
FORBIDDABLE = (*(each.name.lower() for each in Forbid), BLOCKS)


def within(default: Any, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True)
class NetworkConfig:
    """A recipe's `[network]`."""

    width: int = within(64, 1, 2048)
    core: str = ""  # One of CORES or module:Class. Without one, the agent has no state.
    cell_width: int = within(16, 1, 256)
    arguments: dict[str, Any] = field(default_factory=dict)  # For the core.
    forbid: str = ""  # One of FORBIDDABLE.
    features: str = "auto"  # One of FEATURES.

    def __post_init__(self) -> None:
        features = one_of("network.features", self.features.lower(), FEATURES)
        object.__setattr__(self, "features", features)
        if self.forbid:
            chosen = one_of("network.forbid", self.forbid.lower(), FORBIDDABLE)
            object.__setattr__(self, "forbid", chosen)
        if self.core and not REFERENCE.fullmatch(self.core):
            if self.core.lower() not in CORES:
                raise unknown("core", self.core, (*CORES, "module:Class"))
            object.__setattr__(self, "core", self.core.lower())
        if self.arguments and not self.core:
            raise ValueError("network.arguments are for a core, and network.core names none.")

    def is_generic_for(self, layout: Layout) -> bool:
        return self.features == "generic" or layout.game.load_features is None


Shape = NetworkConfig  # A model that SB3 saved with the first release may hold this name.


def read_settings(kind: type[Settings], table: object) -> Settings:
    """Fill a dataclass from a parsed table."""
    return _read(kind, table, "", dict(_homes(kind, "at the top, before any [table]")))


def _read(kind: Any, table: object, prefix: str, homes: dict[str, str]) -> Any:
    """`prefix` is the table's name, with its dot. `homes` says where each known key belongs."""
    if not isinstance(table, dict):
        raise ValueError(f"{prefix.rstrip('.')} must be a table, not {table!r:.100}.")
    fields, values = {each.name: each for each in dataclasses.fields(kind)}, {}
    for key, value in lower_keys(table).items():
        if key not in fields and key in homes:
            raise ValueError(f"The key {key!r} belongs {homes[key]}.")
        if key not in fields:
            raise unknown("key", prefix + key, (prefix + name for name in fields))
        if dataclasses.is_dataclass(fields[key].type):
            values[key] = _read(fields[key].type, value, f"{prefix}{key}.", homes)
        else:
            values[key] = _checked(fields[key], value, prefix + key)
    for name, each in fields.items():
        if name not in values and each.default is each.default_factory is dataclasses.MISSING:
            raise ValueError(f"The key {prefix + name!r} is missing.")
    return kind(**values)


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if not isinstance(key, str):
            raise ValueError(f"A key must be a string, not {key!r:.100}.")
        if key.lower() in lowered:
            raise ValueError(f"The key {key.lower()!r} is given twice.")
        lowered[key.lower()] = value
    return lowered


def _homes(kind: Any, home: str) -> Iterable[tuple[str, str]]:
    """A name that is both inside a table and outside it comes last with its outer home."""
    for each in dataclasses.fields(kind):
        if dataclasses.is_dataclass(each.type):
            yield from _homes(each.type, f"under [{each.name}]")
    yield from ((each.name, home) for each in dataclasses.fields(kind))


def _checked(setting: "dataclasses.Field[Any]", value: Any, name: str) -> Any:
    kind: Any = setting.type
    value = _in_plain_python(value)
    if kind is int:
        return whole_number(name, value, *setting.metadata["limits"])
    if kind is float:
        low, high = setting.metadata["limits"]
        if type(value) not in (int, float) or not low <= value <= high:
            raise ValueError(
                f"{name} must be a number from {low:g} to {high:g}, not {value!r:.100}."
            )
        return float(value)
    if kind == dict[str, Any]:
        return _checked_table(value, name)
    items = value if isinstance(value, list) and kind is not str else [value]
    if kind == list[dict[str, Any]]:
        return [_checked_table(item, f"Each of {name}") for item in items]
    if kind == list[int]:
        return [whole_number(f"Each of {name}", i, *setting.metadata["limits"]) for i in items]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(f"{name} must be a string in quotes, not {value!r:.100}.")
    if kind == list[str]:
        return items
    return value.strip() if isinstance(value, str) else value


def _in_plain_python(value: Any) -> Any:
    """Values given in Python, as the kinds that a TOML file would give."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):  # As an absolute path, it cannot be taken for a name.
        return os.path.abspath(path_of(value))
    if isinstance(value, list | tuple | range):
        return [_in_plain_python(item) for item in value]
    if isinstance(value, dict):
        return {key: _in_plain_python(item) for key, item in value.items()}
    return value


def _checked_table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not all(map(_is_plain, value.values())):
        raise ValueError(f"{name} must be a table of strings, numbers and booleans.")
    return value


def _is_plain(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
