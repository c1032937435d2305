"""The two records that compiled code works on: a game, and the setup that its batch shares."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.compiled.bounds import Bounds
from tournament_env.compiled.streams import STREAMS
from tournament_env.kit import table
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories import seen
from tournament_env.kit.memories.spec import Kind, MemorySpec
from tournament_env.kit.registry import game_marker, module_of
from tournament_env.kit.table import CARD_CODES, MAX_CELLS, MAX_FACE_UP, MAX_PLAYERS, Fields

CACHE_LINE = 64
MAX_ROLES = 64
NO_BOT = -1


@functools.cache
def game_dtype(game: str) -> np.dtype:
    """Fields are in the order of how often a step touches them, to touch few cache lines."""
    rules = module_of(game, "rules")
    *memory, ledger = seen.fields(MAX_PLAYERS, rules.CELLS)
    head: Fields = [
        ("origin", "u8"),  # From the seed, the split of deals and the slot.
        ("episode", "i8"),  # Of the next deal.
        # Who sits in each seat, as an index into the setup's memories and bots.
        ("role", "u1", (MAX_PLAYERS,)),
        ("bank", "u1", (MAX_PLAYERS,)),  # See memory/seen.py.
        ("banks", "i1"),  # One past the last that is in use.
        # A reset zeroes all from here on.
        ("decider", "i1"),  # Who made the last decision.
        ("forgetting", "i1"),
        ("timeout", "i1"),
        ("streams", "u8", (STREAMS,)),
        *table.TURN_FIELDS,
        *rules.FIELDS,
        ("offers", "u1", (rules.OFFERS,)),
    ]
    cells: Fields = [("cards", "i1", (rules.CELLS,)), *memory]
    rare: Fields = [
        *table.RESULT_FIELDS,
        ("illegal", "i4", (MAX_PLAYERS,)),
        ("laid", "i1", (rules.CELLS,)),
    ]
    return np.dtype(_padded(_padded(head) + cells + [ledger] + rare), align=True)


def _padded(fields: Fields) -> Fields:
    kind, offset = np.dtype(fields, align=True).fields[fields[-1][0]][:2]  # type: ignore[index]
    gap = -(offset + kind.itemsize) % CACHE_LINE
    return [*fields, (f"padding_{len(fields)}", "u1", (gap,))] if gap else fields


def new_games(game: str, count: int) -> np.ndarray:
    """Zeroed records, each starting on a cache line."""
    dtype = game_dtype(game)
    space = np.zeros(count * dtype.itemsize + CACHE_LINE, np.uint8)
    start = -space.ctypes.data % CACHE_LINE
    return space[start : start + count * dtype.itemsize].view(dtype)


def new_setup(layout: Layout, memories: Sequence[MemorySpec] = ()) -> np.ndarray:
    """An array of one setup record, for a layout in the index encoding."""
    game, variant = layout._task.game, layout._variant
    fields: Fields = [
        ("size", "i8"),
        ("num_actions", "i8"),
        ("max_face_up", "i8"),
        ("at", [(name, "i8") for name in layout._spans]),  # Where each field of a row starts.
        (game_marker(game), "?"),
        ("any_slots", "?"),
        ("any_model", "?"),
        ("ends_with_first_role", "?"),  # Stop as soon as role 0 has its place.
        *table.SETUP_FIELDS,
        ("memories", seen.SPEC, (MAX_ROLES,)),
        ("bots", "i8", (MAX_ROLES,)),
        *module_of(game, "rules").SETUP_FIELDS,
    ]
    setups = np.zeros(1, np.dtype(fields, align=True))
    values: dict[str, Any] = {
        "size": layout.size,
        "num_actions": layout.num_actions,
        "max_face_up": variant.max_face_up,
        "at": tuple(span.start for span in layout._spans.values()),
        "any_slots": any(spec.kind == Kind.SLOTS for spec in memories),
        "any_model": any(spec.kind == Kind.MODEL for spec in memories),
        "players": layout.players,
        "cells": layout.cells,
        "faces": len(layout.faces),
        "max_steps": layout.max_steps,
        "kind": [0, *(face.kind for face in variant.faces)],
        "colour": [0, *(face.colour for face in variant.faces)],
        "deck": variant.deck,
        "memories": [seen.spec_record(spec) for spec in memories],
        "bots": [NO_BOT] * MAX_ROLES,
    }
    for name, value in (values | variant.setup).items():
        if setups.dtype[name].shape:
            setups[name][0, : len(value)] = value
        else:
            setups[name][0] = value
    for card, face in enumerate(variant.faces, start=1):
        setups["card"][0, face.kind, face.colour] = card
    return setups


GAME_BOUNDS: Bounds = {
    "mover": range(MAX_PLAYERS),
    "decider": range(MAX_PLAYERS),
    "banks": range(1, MAX_PLAYERS + 1),
    "showing": range(MAX_FACE_UP + 1),
    "turned_back": range(MAX_FACE_UP + 1),
    "taken": range(MAX_FACE_UP + 1),
}
_SETUP_BOUNDS = {
    "players": range(2, MAX_PLAYERS + 1),
    "cells": range(32, MAX_CELLS + 1),
    "faces": range(1, CARD_CODES),
    "max_face_up": range(MAX_FACE_UP + 1),
    "size": range(2**15),
    "num_actions": range(2**15),
}


def setup_bounds(setups: np.ndarray, exact: bool) -> Bounds:
    """What holds for every variant of the game or, if `exact`, this variant's own sizes."""

    def bound(value: np.integer, general: range) -> range:
        return range(int(value), int(value) + 1) if exact else general

    setup = setups[0]
    offsets = {name: bound(setup["at"][name], range(2**15)) for name in setup["at"].dtype.names}
    return {name: bound(setup[name], span) for name, span in _SETUP_BOUNDS.items()} | {
        "at": offsets
    }
