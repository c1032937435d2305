"""What a bystander saw of one player's games. No seat's memory and no hidden card is in it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tournament_env.kit.layout import Layout

MAX_FLIPS = 50_000


class Happening(IntEnum):
    NEW_GAME = 0
    ANY_FLIP = 1  # Every memory grows one flip older.
    OWN_CARD_BACK = 2
    OTHER_CARD_BACK = 3
    CARD_GONE = 4
    OWN_FLIP = 5  # The player chose this cell.


class Standing(IntEnum):
    """What a cell was to the player when it chose a flip."""

    UNSHOWN = 0  # Or else a hole, or face up.
    USELESS = 1
    USABLE = 2
    # Whether a player flips a card to attack with depends on its plans more than on its memory.
    WEAPON = 3


class Seat(NamedTuple):
    """One seat of one game."""

    layout: Layout
    entries: np.ndarray  # The game's part of a witness's log.
    seat: int


class Evidence(NamedTuple):
    happenings: np.ndarray  # A Happening and a cell on each row, for one seat after another.
    # The rest have a row for each of the player's flips.
    standings: np.ndarray  # For each cell.
    options: np.ndarray  # How many cards it could have flipped, less the weapons that were shown.
    chosen: np.ndarray  # The standing of the cell that it flipped.
    usable_ages: np.ndarray  # Of the freshest usable card that had been shown.
    most_shown: int  # The most shown cards that ever lay on the table.


def check_flips(count: int) -> None:
    if count > MAX_FLIPS:
        raise ValueError(
            f"A fit takes at most {MAX_FLIPS:,} of the player's flips. Give fewer games: "
            "a few dozen are usually enough."
        )


def flips_of(seat: Seat) -> np.ndarray:
    """Which decisions are the flips to explain.

    Those of a move that the player chose to make, such as an announcement, are left out. Players
    announce when they know the cards, so those flips would make any memory seem better than it is.
    """
    entries, event = seat.entries, seat.entries["event"]
    is_instead_of_flip = (entries["could_flip"] > 0) & (event["cell"] < 0)
    before_move = np.maximum(np.arange(len(entries)) - entries["were_up"] - 1, 0)
    return (event["seat"] == seat.seat) & (event["cell"] >= 0) & ~is_instead_of_flip[before_move]


def gather(seats: Sequence[Seat]) -> Evidence:
    cells = max(seat.layout.cells for seat in seats)
    weapons = {
        (seat.layout.task, seat.layout.variant.faces[card - 1].kind)
        for seat in seats
        for card in _attacking_cards(seat.entries["event"])
    }
    happenings: list[tuple[int, int]] = []
    standings: list[np.ndarray] = []
    most_shown = 0
    for seat in seats:
        faces = seat.layout.variant.faces
        is_weapon = [(seat.layout.task, face.kind) in weapons for face in faces]
        useless = [Standing.WEAPON if each else Standing.USELESS for each in is_weapon]
        if_useless = np.array([Standing.UNSHOWN, *useless], np.int8)
        most_shown = max(most_shown, _follow(seat, cells, if_useless, happenings, standings))

    flips = np.concatenate([seat.entries[flips_of(seat)] for seat in seats])
    table = np.array(standings, np.int8).reshape(len(flips), cells)
    options = flips["could_flip"] - (table == Standing.WEAPON).sum(axis=1)
    return Evidence(
        np.array(happenings, np.int8),
        table,
        np.maximum(options, 1).astype(np.float64),
        table[np.arange(len(flips)), flips["event"]["cell"]],
        flips["usable_age"],
        most_shown,
    )


def _attacking_cards(events: np.ndarray) -> Iterable[int]:
    """An attack may be a choice, about the card that the decision before it flipped."""
    cards = np.where(events["card"] != 0, events["card"], np.roll(events["card"], 1))
    return set(cards[events["attacked"]].tolist()) - {0}


def _follow(
    seat: Seat,
    cells: int,
    if_useless: np.ndarray,
    happenings: list[tuple[int, int]],
    standings: list[np.ndarray],
) -> int:
    """Add the seat's game to the two lists. Returns the most shown cards that it had."""
    entries, events = seat.entries, seat.entries["event"]
    shown, most_shown = np.zeros(cells, np.uint32), 0
    happenings.append((Happening.NEW_GAME, 0))
    columns = (
        *(events[name] for name in ("seat", "cell", "card")),
        *(entries[name] for name in ("usable", "face_up", "were_up", "turned_back", "taken")),
        entries["laid"].any(axis=1),
        flips_of(seat),
    )
    for index, decision in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        mover, cell, card, usable, face_up, were_up, turned_back, taken, any_laid, counts = decision
        if cell >= 0:
            if counts:
                row = np.where((usable >> shown) & 1, Standing.USABLE.value, if_useless[shown])
                row[face_up[:were_up]] = Standing.UNSHOWN
                standings.append(row)
                happenings.append((Happening.OWN_FLIP, cell))
            happenings.append((Happening.ANY_FLIP, 0))
            shown[cell] = card
        back = Happening.OWN_CARD_BACK if mover == seat.seat else Happening.OTHER_CARD_BACK
        happenings += [(back, each) for each in face_up[:turned_back]]
        gone = face_up[:taken]
        if any_laid:
            gone += np.flatnonzero(np.unpackbits(entries["laid"][index])).tolist()
        happenings += [(Happening.CARD_GONE, each) for each in gone]
        shown[gone] = 0
        most_shown = max(most_shown, int(np.count_nonzero(shown)))
    return most_shown
