"""The part of an observation that every task has."""

from typing import NamedTuple

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.lanes import LANES, load, store, where
from tournament_env.compiled.raw import copy, fill, part
from tournament_env.kit.memories.seen import MAX_AGE, UNKNOWN, spec_of
from tournament_env.kit.memories.spec import Kind
from tournament_env.kit.registry import hook
from tournament_env.kit.table import HOLE, Decision, seat_after
from tournament_env.kit.variant import Variant

VALUES = 128  # An entry is one of so many.
FULL_CLOCK = 100

progress = hook("rules", "progress")
write_public = hook("observer", "write")


class Field(NamedTuple):
    shape: tuple[int, ...]
    high: int
    bins: tuple[int, ...] = ()  # The least value of each one-hot column, if values share columns.

    @property
    def onehot_bins(self) -> tuple[int, ...]:
        """A 0 sets no column."""
        return self.bins or tuple(range(1, self.high + 1))

    @property
    def onehot_shape(self) -> tuple[int, ...]:
        return self.shape if self.high == 1 else (*self.shape, len(self.onehot_bins))


def fields(variant: Variant) -> dict[str, Field]:
    cells, faces, players = len(variant.deck), len(variant.faces), variant.players
    return {
        "on_table": Field((cells,), 1),
        "seen": Field((cells,), 1),
        "cards": Field((cells,), faces),
        "age": Field((cells,), MAX_AGE, (1, 2, 4, 8, 16, 32, 64)),
        "dealt": Field((cells,), 1),
        "remaining": Field((faces,), int(np.bincount(variant.deck).max())),
        "face_up": Field((variant.max_face_up,), cells),
        "face_up_cards": Field((variant.max_face_up,), faces),
        "decision": Field((1,), max(Decision).value),
        "mover": Field((1,), players - 1),
        "seat": Field((1,), players - 1),
        "clock": Field((1,), FULL_CLOCK, tuple(range(1, FULL_CLOCK, 10))),
        "place": Field((players,), players),
        "playing": Field((players,), 1),
        "progress": Field((players,), variant.max_progress),
    }


@jitable
def write_observation(game: Record, setup: Record, seat: int, row: np.ndarray) -> None:
    write_cells(game, setup, seat, row)
    write_face_up(game, setup, row)
    at, is_forgetting = setup.at, game.forgetting & (seat == game.mover)
    copy(row, at.remaining, game.remaining, setup.faces)
    # Only the mover is told that it must forget: that would show what it remembers.
    row[at.decision] = Decision.FORGET.value if is_forgetting else game.asked
    row[at.mover] = seat_after(setup, game.mover, setup.players - seat)
    row[at.seat] = seat
    row[at.clock] = FULL_CLOCK - np.uint64(FULL_CLOCK * game.steps) // np.uint64(setup.max_steps)
    for index in range(setup.players):
        player = seat_after(setup, seat, index)
        row[at.place + index] = game.place[player]
        row[at.playing + index] = game.out[player] == 0
        row[at.progress + index] = progress(game, setup, player)
        write_public(game, setup, player, index, row)


@jitable
def write_cells(game: Record, setup: Record, seat: int, row: np.ndarray) -> None:
    cells, ages = setup.cells, game.age[game.bank[seat]]
    is_model = setup.any_model and spec_of(game, setup, seat).kind == Kind.MODEL
    for block in range(0, cells, LANES):
        start = min(block, cells - LANES)  # The last block may overlap the one before.
        cards, age = load(game.cards, start), load(ages, start)
        if is_model:
            believed = load(game.ledger[seat], start)
            age = where(age == UNKNOWN, MAX_AGE, age)
        else:
            believed = where(age == UNKNOWN, 0, cards)
        store(row, start, cards != HOLE)
        store(row, cells + start, believed != 0)
        store(row, 2 * cells + start, believed)
        store(row, 3 * cells + start, where(believed, age, 0))
        store(row, 4 * cells + start, (load(game.dealt, start) & (1 << seat)) != 0)


@jitable
def write_face_up(game: Record, setup: Record, row: np.ndarray) -> None:
    at = setup.at
    if setup.max_face_up:
        fill(row, at.face_up, 2 * setup.max_face_up, 0)
    for index in range(game.showing):
        cell = game.face_up[index]
        row[at.seen + cell] = 1
        row[at.cards + cell] = row[at.face_up_cards + index] = game.cards[cell]
        row[at.age + cell] = 0
        row[at.face_up + index] = 1 + cell


class Cards(NamedTuple):
    """The common fields of an observation, as compiled code reads them."""

    on_table: np.ndarray
    seen: np.ndarray
    cards: np.ndarray
    age: np.ndarray
    remaining: np.ndarray
    face_up: np.ndarray
    face_up_cards: np.ndarray
    decision: int
    clock: int
    playing: np.ndarray
    progress: np.ndarray


@jitable
def read_cards(row: np.ndarray, setup: Record) -> Cards:
    at, cells = setup.at, setup.cells
    return Cards(
        part(row, at.on_table, cells),
        part(row, at.seen, cells),
        part(row, at.cards, cells),
        part(row, at.age, cells),
        part(row, at.remaining, setup.faces),
        part(row, at.face_up, setup.max_face_up),
        part(row, at.face_up_cards, setup.max_face_up),
        row[at.decision],
        row[at.clock],
        part(row, at.playing, setup.players),
        part(row, at.progress, setup.players),
    )
