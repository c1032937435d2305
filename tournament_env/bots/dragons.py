"""The bots for dragons."""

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
from tournament_env.engine.observers.dragons import View, read
from tournament_env.rules.dragons import Kind, can_use
from tournament_env.rules.table import NO_COLOUR, Decision


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, luck: np.uint64) -> int:
    turn, view = read_turn(bot, setup, row, mask, luck), read(row, setup)
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif turn.seen.decision == Decision.FORGET:
        action = forget_oldest(setup, turn)
    else:
        action = flip(setup, turn, view)
    return legal_or_any(turn, action)


@jitable
def flip(setup: Record, turn: Turn, view: View) -> int:
    cells = NO_CELLS
    for card in range(1, setup.faces + 1):
        if can_use(view, setup, 0, card):
            cells = either(cells, holding(turn, card))
    if turn.bot == Bot.SABOTEUR and not is_any(cells):
        cells = fires_for_leader(setup, turn, view)
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)


@jitable
def fires_for_leader(setup: Record, turn: Turn, view: View) -> Cells:
    fires, most = NO_CELLS, -1
    for rival in range(1, setup.players):
        colour = view.colour[rival]
        if colour != NO_COLOUR and not view.burning[rival] and view.progress[rival] > most:
            known = holding(turn, setup.card[Kind.FIRE.value, colour])
            if is_any(known):
                fires, most = known, view.progress[rival]
    return fires
