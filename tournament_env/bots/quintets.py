"""The bots for egg, lake, the match and the combined game."""

import numpy as np

from tournament_env.bots.common import (
    NO_CELLS,
    NO_MOVE,
    Bot,
    Turn,
    any_of,
    either,
    explore,
    forget_oldest,
    holding,
    is_any,
    legal_or_any,
    read_turn,
)
from tournament_env.compiled.bits import Cells
from tournament_env.compiled.jit import Record, jitable
from tournament_env.engine.legal import first_choice
from tournament_env.engine.observers.quintets import View, read
from tournament_env.rules.quintets import (
    FULL_POOL,
    QUINTET,
    SPOIL,
    Kind,
    can_be_spoiled,
    can_use,
    is_usable_fifth,
)
from tournament_env.rules.table import DECLINE, HOLE, NO_COLOUR, Decision


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, luck: np.uint64) -> int:
    turn, view = read_turn(bot, setup, row, mask, luck), read(row, setup)
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif turn.seen.decision == Decision.FORGET:
        action = forget_oldest(setup, turn)
    elif turn.seen.decision == Decision.SPOIL:
        action = first_choice(setup) + (DECLINE if bot == Bot.GREEDY else leader(setup, turn))
    elif turn.seen.decision == Decision.ANNOUNCED_FLIP:
        action = go_on_announcing(setup, turn, view)
    else:
        action = flip(setup, turn, view)
    return legal_or_any(turn, action)


@jitable
def flip(setup: Record, turn: Turn, view: View) -> int:
    cells = NO_CELLS
    for card in range(1, setup.faces + 1):
        if can_use(view, setup, 0, card):
            cells = either(cells, holding(turn, card))
    if is_any(cells):
        return any_of(turn, cells)
    closed_eggs = known_closed_eggs(setup, turn)
    if turn.bot == Bot.SABOTEUR and is_any(closed_eggs) and not can_be_spoiled(view, 0):
        for rival in range(1, setup.players):
            if can_be_spoiled(view, rival):
                return any_of(turn, closed_eggs)
    return explore(turn, closed_eggs)


@jitable
def known_closed_eggs(setup: Record, turn: Turn) -> Cells:
    card = setup.card[Kind.CLOSED_EGG.value, NO_COLOUR]
    return NO_CELLS if card == HOLE else holding(turn, card)


@jitable
def leader(setup: Record, turn: Turn) -> int:
    """The choice that spoils the leader's pool."""
    choice, most = DECLINE, -1
    for rival in range(1, setup.players):
        if turn.mask[first_choice(setup) + SPOIL + rival - 1] and turn.seen.progress[rival] > most:
            choice, most = SPOIL + rival - 1, turn.seen.progress[rival]
    return choice


@jitable
def go_on_announcing(setup: Record, turn: Turn, view: View) -> int:
    """Flip a known card that the quintet lacks, or else an unknown one."""
    shown = 0  # A bit for each water card, and one for the fifth.
    for index in range(QUINTET):
        card = turn.seen.face_up_cards[index]
        shown |= (card != HOLE) << min(setup.kind[card], FULL_POOL)
    cells = NO_CELLS
    for card in range(1, setup.faces + 1):
        position = min(setup.kind[card], FULL_POOL)
        fits = position < FULL_POOL or is_usable_fifth(view, setup, 0, card)
        if fits and not (shown >> position) & 1:
            cells = either(cells, holding(turn, card))
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)
