"""The bots for dragons."""

import numpy as np

from tournament_env.bots.common import NO_CELL, Bot, any_legal, any_of, flippable, forget_oldest
from tournament_env.compiled.jit import Record, jitable
from tournament_env.engine.observers.common import read_cards
from tournament_env.engine.observers.dragons import read
from tournament_env.rules.dragons import Kind, can_use
from tournament_env.rules.table import NO_COLOUR, Decision


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, luck: np.uint64) -> int:
    seen, view = read_cards(row, setup), read(row, setup)
    if bot == Bot.RANDOM:
        return any_legal(mask, luck)
    if seen.decision == Decision.FORGET:
        return forget_oldest(setup, seen)
    for card in range(1, setup.faces + 1):
        if can_use(view, setup, 0, card):
            cell = any_of(flippable(setup, seen, mask, card), luck)
            if cell != NO_CELL:
                return cell
    if bot == Bot.SABOTEUR:
        leader = 1
        for seat in range(2, setup.players):
            if view.progress[seat] > view.progress[leader]:
                leader = seat
        if view.colour[leader] != NO_COLOUR and not view.burning[leader]:
            fire = setup.card[Kind.FIRE.value, view.colour[leader]]
            cell = any_of(flippable(setup, seen, mask, fire), luck)
            if cell != NO_CELL:
                return cell
    cell = any_of(flippable(setup, seen, mask, 0), luck)
    return cell if cell != NO_CELL else any_legal(mask, luck)
