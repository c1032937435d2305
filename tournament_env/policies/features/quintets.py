"""The features of the quintet tasks."""

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.engine.observers.common import Cards, read_cards
from tournament_env.engine.observers.quintets import View, read
from tournament_env.policies.features.common import (
    LATER,
    ONE,
    Described,
    OfFace,
    OfSeat,
    fixed,
    note_attack,
    note_need,
    note_victim,
)
from tournament_env.rules.quintets import (
    ANNOUNCE,
    FULL_POOL,
    QUINTET,
    SPOIL,
    Format,
    Kind,
    Part,
    can_be_spoiled,
    is_usable_fifth,
)
from tournament_env.rules.table import DECLINE, HOLE, Decision

# Of a seat.
IN_LAKE, QUINTETS, POINTS, SHOWN, HOPELESS, POOL = range(OfSeat.OWN, OfSeat.OWN + 6)
# Of a choice.
DECLINES, ANNOUNCES, SPOILS = range(OfSeat.OWN, OfSeat.OWN + 3)


@jitable
def describe(row: np.ndarray, mask: np.ndarray, setup: Record, out: Described) -> None:
    seen, view = read_cards(row, setup), read(row, setup)
    for seat in range(setup.players):
        out.seats[seat, IN_LAKE] = ONE * view.part[seat]
        out.seats[seat, QUINTETS] = fixed(view.quintets[seat] / 2)
        out.seats[seat, POOL + view.pool[seat]] = ONE
        if setup.format == Format.MATCH:
            out.seats[seat, POINTS] = fixed(view.half_points[seat] / setup.players)
        if seat == 0 and seen.decision == Decision.ANNOUNCED_FLIP:
            describe_announcement(seen, view, setup, out)
        elif seen.playing[seat]:
            describe_needs(view, setup, seat, out)
    for card in range(1, setup.faces + 1):
        if setup.kind[card] == Kind.CLOSED_EGG:
            out.faces[card, OfFace.HOSTILE.value] = ONE
            for seat in range(1 if can_be_spoiled(view, 0) else setup.players):
                if can_be_spoiled(view, seat):
                    note_attack(out, seat, card)
    out.choices[DECLINE, DECLINES] = out.choices[ANNOUNCE, ANNOUNCES] = ONE
    for victim in range(1, setup.players):
        note_victim(out, SPOIL + victim - 1, victim)
        out.choices[SPOIL + victim - 1, SPOILS] = ONE


@jitable
def describe_needs(view: View, setup: Record, seat: int, out: Described) -> None:
    pool = view.pool[seat]
    for card in range(1, setup.faces + 1):
        kind = setup.kind[card]
        if kind < FULL_POOL:
            note_need(out, seat, card, (kind - pool + QUINTET) % QUINTET)
        elif is_usable_fifth(view, setup, seat, card):
            note_need(out, seat, card, FULL_POOL - pool)
        elif view.part[seat] == Part.EGG and kind != Kind.AJAR_EGG and kind != Kind.CLOSED_EGG:
            note_need(out, seat, card, LATER)


@jitable
def place_in_quintet(view: View, setup: Record, card: int) -> int:
    """As a bit, or 0 for a card that has none in the observer's quintet."""
    if setup.kind[card] < FULL_POOL:
        return 1 << setup.kind[card]
    return is_usable_fifth(view, setup, 0, card) << FULL_POOL


@jitable
def describe_announcement(seen: Cards, view: View, setup: Record, out: Described) -> None:
    """Any card that is still missing will do next."""
    filled = 0
    for card in seen.face_up_cards:
        if card != HOLE:
            place = place_in_quintet(view, setup, card)
            if place & ~filled == 0:
                out.seats[0, HOPELESS] = ONE
            out.seats[0, SHOWN] += ONE // 2
            filled |= place
    for card in range(1, setup.faces + 1):
        if not out.seats[0, HOPELESS] and place_in_quintet(view, setup, card) & ~filled:
            note_need(out, 0, card, 0)
