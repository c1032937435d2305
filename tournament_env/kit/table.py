"""The rules that all tasks share: cards in cells, turns, choices and places.

A `game` is the record that changes, and starts as zeros. A `setup` is the record of what the
options fixed. The rules know nothing of memory: they note what happened to the cards in the
game's event fields, and the engine tells the seats.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import copy, fill
from tournament_env.compiled.streams import Stream, below, draw

Fields = list[tuple[Any, ...]]

MAX_PLAYERS = 4
MAX_CELLS = 128
MAX_FACE_UP = 5
CARD_CODES = 32
HOLE = 0  # In place of a card.
NOBODY = -1  # In place of a seat.
NO_COLOUR = 0  # A colour is 1 + its index below.
COLOURS = ("red", "green", "black", "blue")


class Decision(IntEnum):
    """What the mover is asked."""

    FLIP = 0
    FORGET = 1
    ANNOUNCED_FLIP = 2
    SPOIL = 3
    OBSTACLE = 4
    LAY = 5
    CLEAR = 6
    BLOCK = 7
    GAME_OVER = 8


SETUP_FIELDS: Fields = [
    ("players", "i8"),
    ("cells", "i8"),
    ("faces", "i8"),
    ("max_steps", "i8"),
    ("kind", "i1", (CARD_CODES,)),  # Of each card.
    ("colour", "i1", (CARD_CODES,)),
    ("card", "i1", (CARD_CODES, 1 + len(COLOURS))),  # Of each kind and colour.
    ("deck", "i1", (MAX_CELLS,)),
]

TURN_FIELDS: Fields = [
    ("steps", "i4"),
    ("mover", "i1"),
    ("asked", "i1"),
    ("offered", "u1"),  # How many of `offers` stand.
    ("placed", "i1"),
    ("place", "i1", (MAX_PLAYERS,)),
    ("out", "i1", (MAX_PLAYERS,)),
    ("on_table", "i1"),
    ("showing", "i1"),  # How many of `face_up` are still face up.
    ("face_up", "u1", (MAX_FACE_UP,)),  # Cells, in the order flipped.
    # Events of the last decision. The first two count cells of `face_up`.
    ("turned_back", "i1"),
    ("taken", "i1"),
    ("any_laid", "i1"),
    ("attacked", "i1"),
    ("remaining", "i1", (CARD_CODES - 1,)),  # Of each face.
]

RESULT_FIELDS: Fields = [
    ("worth", "f8", (MAX_PLAYERS,)),
    ("standing", "i2", (MAX_PLAYERS,)),  # What `end_by_standing` ranks. More is better.
]


@jitable
def clear_events(game: Record) -> None:
    if game.any_laid:
        fill(game.laid, 0, len(game.laid), 0)
    game.turned_back = game.taken = game.any_laid = 0
    game.attacked = NOBODY


@jitable
def shuffle(game: Record, items: np.ndarray, count: int) -> None:
    for last in range(count - 1, 0, -1):
        other = below(draw(game.streams, Stream.DEALS), last + 1)
        items[last], items[other] = items[other], items[last]


@jitable
def deal(game: Record, setup: Record, deck: np.ndarray) -> None:
    """Cover the table with a fresh deck. Seat 0 starts."""
    copy(game.cards, 0, deck, setup.cells)
    shuffle(game, game.cards, setup.cells)
    fill(game.remaining, 0, len(game.remaining), 0)
    for cell in range(setup.cells):
        game.remaining[deck[cell] - 1] += 1
    fill(game.laid, 0, setup.cells, 1)
    game.any_laid = 1
    game.on_table = setup.cells
    game.mover = 0


@jitable
def lay_face_down(game: Record, cell: int, card: int) -> None:
    game.cards[cell] = card
    game.remaining[card - 1] += 1
    game.on_table += 1
    game.laid[cell] = game.any_laid = 1


@jitable
def turn_up(game: Record, cell: int) -> None:
    game.face_up[game.showing] = cell
    game.showing += 1


@jitable
def flipped_card(game: Record) -> int:
    return game.cards[game.face_up[game.showing - 1]]


@jitable
def take(game: Record) -> None:
    """The face-up cards leave the table."""
    for index in range(game.showing):
        cell = game.face_up[index]
        game.remaining[game.cards[cell] - 1] -= 1
        game.cards[cell] = HOLE
    game.on_table -= game.showing
    game.taken = game.showing
    game.showing = 0
    game.asked = Decision.FLIP


@jitable
def pass_turn(game: Record, setup: Record) -> None:
    for _ in range(setup.players):
        game.mover = seat_after(setup, game.mover, 1)
        if not game.out[game.mover]:
            return


@jitable
def turn_back(game: Record, setup: Record) -> None:
    """The face-up cards are turned back, and the turn passes."""
    game.turned_back = game.showing
    game.showing = 0
    game.asked = Decision.FLIP
    pass_turn(game, setup)


@jitable
def seat_after(setup: Record, seat: int, places: int) -> int:
    later = seat + places
    return later - setup.players if later >= setup.players else later


@jitable
def offer(game: Record, choice: int) -> None:
    game.offers[game.offered] = choice
    game.offered += 1


DECLINE = 0  # The first choice of every task that has any.


@jitable
def ask_or_turn_back(game: Record, setup: Record, decision: Decision) -> None:
    """A choice is put to the mover only if there is an option besides declining."""
    if game.offered:
        offer(game, DECLINE)
        game.asked = decision
    else:
        turn_back(game, setup)


@jitable
def is_over(game: Record) -> bool:
    return game.asked == Decision.GAME_OVER


@jitable
def still_playing(game: Record, setup: Record) -> int:
    playing = 0
    for seat in range(setup.players):
        playing += game.out[seat] == 0
    return playing


@jitable
def award(game: Record, setup: Record, seat: int, place: int, sharing: int) -> None:
    """Those who share a place get the mean worth of the places that they cover."""
    game.place[seat] = place
    game.worth[seat] = (setup.players - 2 * place + 2 - sharing) / (setup.players - 1)
    game.out[seat] = 1
    game.placed += 1


@jitable
def finish(game: Record, setup: Record, seat: int) -> None:
    award(game, setup, seat, game.placed + 1, 1)


@jitable
def rank_by_standing(game: Record, setup: Record, seat: int) -> tuple[int, int]:
    """The seat's place, and how many share it."""
    place, sharing = 1, 0
    for other in range(setup.players):
        place += game.standing[other] > game.standing[seat]
        sharing += game.standing[other] == game.standing[seat]
    return place, sharing


AHEAD_OF_ALL = 10_000  # A standing that no progress reaches.


@jitable
def end_by_standing(game: Record, setup: Record) -> None:
    """End the game. Seats without a place take the remaining ones by `game.standing`."""
    for seat in range(setup.players):
        if game.place[seat]:
            game.standing[seat] = AHEAD_OF_ALL
    for seat in range(setup.players):
        if not game.place[seat]:
            place, sharing = rank_by_standing(game, setup, seat)
            award(game, setup, seat, place, sharing)
    game.asked = Decision.GAME_OVER
    game.offered = 0
