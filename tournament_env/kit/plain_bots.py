"""The bots of a game that has none of its own. They know it only by the field `usable`."""

import numpy as np

from tournament_env.compiled.bits import NO_CELLS, either, is_any
from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.kit.bots import (
    NO_MOVE,
    Bot,
    Turn,
    any_of,
    explore,
    forget_least_useful,
    holding,
    legal_or_any,
    read_turn,
)
from tournament_env.kit.table import CARD_CODES, DECLINE, Decision, first_choice

# `saboteur` is the default opponent everywhere. It knows no attack here, so it plays as `greedy`.
NAMES = ("random", "greedy", "saboteur")


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, random_bits: np.uint64) -> int:
    turn = read_turn(bot, setup, row, mask, random_bits)
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif turn.seen.decision == Decision.FORGET:
        action = forget_least_useful(setup, turn, scratch(CARD_CODES, np.int8))
    elif is_any(turn.flippable):
        action = take_or_explore(setup, turn, row)
    else:
        action = first_offer(setup, mask)
    return legal_or_any(turn, action)


@jitable
def take_or_explore(setup: Record, turn: Turn, row: np.ndarray) -> int:
    cells = NO_CELLS
    for face in range(setup.faces):
        if row[setup.at.usable + face]:
            cells = either(cells, holding(turn, 1 + face))
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)


@jitable
def first_offer(setup: Record, mask: np.ndarray) -> int:
    """The first legal choice other than declining."""
    for action in range(first_choice(setup) + DECLINE + 1, len(mask)):
        if mask[action]:
            return action
    return NO_MOVE
