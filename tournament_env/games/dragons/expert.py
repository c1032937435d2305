"""What the expert does differently in dragons.

Nobody can take another's cards, so the race is to *know* a whole row. A player with no champion,
or one who is burning, cannot be set on fire. The expert stays so until the row is in sight.
"""

import numpy as np

from tournament_env.compiled.jit import Record, jitable, wide
from tournament_env.games.dragons.observation import View
from tournament_env.games.dragons.outlook import (
    OUT_OF_REACH,
    lacking_in,
    prospect,
    spare_spells,
    wanted,
)
from tournament_env.games.dragons.rules import Kind, place_in_row
from tournament_env.kit.bots import Idea, Turn, follows
from tournament_env.kit.table import NO_COLOUR


@jitable
def wants(setup: Record, turn: Turn, view: View, known: np.ndarray, card: int) -> bool:
    """Whether to take a card that it could use."""
    colour, is_champion = wide(setup.colour[card]), setup.kind[card] == Kind.CHAMPION
    if not (is_champion or view.burning[0]):
        return True
    lacking = lacking_in(setup, view, known, 0, colour)
    is_best = lacking == prospect(setup, turn.seen, view, known, 0)[0]
    if follows(turn, Idea.PICK_CARDS) and not is_best:
        return False
    fires = turn.seen.remaining[setup.card[Kind.FIRE.value, colour] - 1]
    is_safe = fires == 0 or spare_spells(setup, view, known, 0, colour) >= fires
    is_contested = is_champion and is_rivals(setup, view, NO_COLOUR)
    return lacking == 0 or is_safe or is_contested or not follows(turn, Idea.HOLD_BACK)


@jitable
def threat(setup: Record, turn: Turn, view: View, known: np.ndarray, rival: int) -> int:
    """How much a fire on this rival is wanted. With bystanders, it waits until the last moment."""
    lacking = lacking_in(setup, view, known, rival, wide(view.colour[rival]))
    if follows(turn, Idea.TIME_ATTACKS) and setup.players > 2 and lacking > 1:
        return 0
    return OUT_OF_REACH - lacking if follows(turn, Idea.AIM_ATTACKS) else 1 + view.progress[rival]


@jitable
def rate_cards(setup: Record, view: View, known: np.ndarray, worth: np.ndarray) -> None:
    """First its row's cards, the sooner needed the better; then spare spells; then fires."""
    for card in range(1, setup.faces + 1):
        kind, colour = setup.kind[card], setup.colour[card]
        is_open = view.colour[0] == NO_COLOUR and not is_rivals(setup, view, colour)
        if kind == Kind.FIRE:
            worth[card] = 1 + (colour == view.colour[0])
        elif is_open or colour == view.colour[0]:
            worth[card] = 3 * (kind == Kind.SMALL_SPELL)
            if known[card] <= wanted(setup, view, 0, kind):
                worth[card] = 4
                for place in range(setup.row_length - 1, place_in_row(view, setup, 0) - 1, -1):
                    if setup.row[place] == kind:
                        worth[card] = 4 + setup.row_length - place


@jitable
def is_rivals(setup: Record, view: View, colour: int) -> bool:
    found = False
    for rival in range(1, setup.players):
        found |= view.colour[rival] == colour
    return found
