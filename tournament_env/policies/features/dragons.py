"""The features of dragons."""

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.engine.observers.dragons import read
from tournament_env.policies.features.common import (
    ONE,
    Described,
    OfFace,
    OfSeat,
    note_attack,
    note_need,
)
from tournament_env.rules.dragons import ROW_LENGTH, Kind, can_use, fire_victim
from tournament_env.rules.table import NO_COLOUR, NOBODY

BURNING = OfSeat.OWN.value
PLACE_IN_ROW = BURNING + 1  # One column for each.


@jitable
def describe(row: np.ndarray, mask: np.ndarray, setup: Record, out: Described) -> None:
    view = read(row, setup)
    for seat in range(setup.players):
        colour, done = view.colour[seat], view.progress[seat] % ROW_LENGTH
        out.seats[seat, BURNING] = ONE * view.burning[seat]
        out.seats[seat, PLACE_IN_ROW + done] = ONE
        if colour == NO_COLOUR:
            for card in range(1, setup.faces + 1):
                if can_use(view, setup, seat, card):
                    note_need(out, seat, card, 0)
            continue
        if view.burning[seat]:
            note_need(out, seat, setup.card[Kind.SMALL_SPELL.value, colour], 0)
        for place in range(done, ROW_LENGTH):
            wait = place - done + view.burning[seat]
            note_need(out, seat, setup.card[setup.row[place], colour], wait)
    for card in range(1, setup.faces + 1):
        if setup.kind[card] == Kind.FIRE:
            out.faces[card, OfFace.HOSTILE.value] = ONE
            victim = fire_victim(view, setup, setup.colour[card])
            if victim != NOBODY:
                note_attack(out, victim, card)
