"""What the expert does differently in the quintet tasks.

All seats draw on the same water, so a card that is shown and not taken is a gift to the others.
"""

import numpy as np

from tournament_env.compiled.bits import NO_CELLS, Cells, count_bits, either, without
from tournament_env.compiled.jit import Record, jitable
from tournament_env.games.quintets.observation import View
from tournament_env.games.quintets.outlook import blind_flip, places_known
from tournament_env.games.quintets.rules import (
    FULL_POOL,
    QUINTET,
    Kind,
    Part,
    can_use,
    is_usable_fifth,
)
from tournament_env.kit.bots import UNSEEN, Idea, Turn, follows, holding
from tournament_env.kit.table import NO_COLOUR

_MARGIN = 0.25  # A pass that gains fewer cards than this loses more in tempo.
_FLIP_ANYWAY = np.uint64(8)  # Once in so many turns, so that experts do not wait for ever.


@jitable
def appeal(setup: Record, turn: Turn, view: View, known: np.ndarray, card: int) -> int:
    """How much it wants a known card that it could use. At 0 it leaves the card."""
    kind, colour = setup.kind[card], setup.colour[card]
    if kind == Kind.WATER_4 and view.part[0] == Part.EGG and follows(turn, Idea.HOLD_BACK):
        # A full pool that has to wait for its egg would be spoiled.
        is_threatened = known[setup.card[Kind.CLOSED_EGG.value, NO_COLOUR]]
        return 0 if is_threatened and not places_known(setup, view, known) >> FULL_POOL else 1
    if kind < Kind.DWELLING or not follows(turn, Idea.PICK_CARDS):
        return 1
    if colour == NO_COLOUR:  # It takes first what its rivals need and few are known of.
        rivals = 0
        for rival in range(1, setup.players):
            rivals += turn.seen.playing[rival] and is_usable_fifth(view, setup, rival, card)
        return 10 + rivals - known[card]
    if view.colour[0] != NO_COLOUR:  # Nobody else can take this one.
        return 1
    partner = setup.card[Kind.CHAMPION.value + Kind.HOSTAGE.value - kind, colour]
    return 30 if known[partner] else 20


@jitable
def hiding_places(setup: Record, turn: Turn, view: View, known: np.ndarray) -> Cells:
    """Known cards whose flip does nothing, if a new card would serve the rivals more."""
    cells = NO_CELLS
    if turn.random_bits % _FLIP_ANYWAY:
        own, rivals = blind_flip(setup, turn.seen, view, known)
        if own + _MARGIN < rivals:
            for card in range(1, setup.faces + 1):
                if setup.kind[card] != Kind.CLOSED_EGG and not can_use(view, setup, 0, card):
                    cells = either(cells, holding(turn, card))
    return cells


@jitable
def should_announce(setup: Record, view: View, known: np.ndarray) -> bool:
    """With a card or two to find, any card that fits earns another try."""
    return 1 <= QUINTET - count_bits(places_known(setup, view, known)) <= 2


@jitable
def announced_flips(turn: Turn, fitting: Cells, is_sure: bool, is_hopeless: bool) -> Cells:
    """It searches first, while most cards fit. Once that has failed, it shows nothing new."""
    if is_hopeless:
        return without(turn.flippable, holding(turn, UNSEEN))
    return fitting if is_sure else NO_CELLS


@jitable
def rate_cards(setup: Record, view: View, known: np.ndarray, worth: np.ndarray) -> None:
    """A card is worth more the sooner it is needed, and a second copy waits a quintet longer."""
    for card in range(1, setup.faces + 1):
        kind, later = setup.kind[card], QUINTET * min(known[card] - 1, 3)
        if kind < FULL_POOL:
            worth[card] = 30 - later - (kind - view.pool[0] + QUINTET) % QUINTET
        elif is_usable_fifth(view, setup, 0, card):
            worth[card] = 34 - later  # Fifth cards are rare.
        elif view.part[0] == Part.EGG and kind <= Kind.CLOSED_EGG and kind != Kind.AJAR_EGG:
            worth[card] = 27 - 2 * later if later < 15 else 0
