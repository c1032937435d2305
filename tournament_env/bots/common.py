"""What the bots of all games share.

Each game's module has `act(bot, setup, observation, mask, luck) -> action`. `luck` is one random
draw, and of `setup` a bot reads only what the task's options fix.
"""

from enum import IntEnum

import numpy as np

from tournament_env.compiled import bits
from tournament_env.compiled.bits import Cells
from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import part
from tournament_env.compiled.streams import below
from tournament_env.engine.observers.common import Cards

NO_CELL = -1


class Bot(IntEnum):
    RANDOM = 0
    GREEDY = 1
    SABOTEUR = 2


SUMMARIES = {
    Bot.RANDOM: "Plays any legal action.",
    Bot.GREEDY: "Takes what it knows it needs, else flips an unknown card. Does not attack.",
    Bot.SABOTEUR: "As greedy, and attacks the leader whenever it has no known card to take.",
}
BOTS = {bot.name.lower(): bot for bot in Bot}


@jitable
def any_legal(mask: np.ndarray, luck: np.uint64) -> int:
    legal = 0
    for action in range(len(mask)):
        legal += mask[action]
    skip = below(luck, legal)
    for action in range(len(mask)):
        skip -= mask[action]
        if skip < 0:
            return action
    return 0


@jitable
def flippable(setup: Record, seen: Cards, mask: np.ndarray, card: int) -> Cells:
    """The cells that may be flipped and are believed to hold this card; for 0, the unknown ones."""
    legal = bits.cells_equal(part(mask, 0, setup.cells), setup.cells, 1)
    return bits.both(legal, bits.cells_equal(seen.cards, setup.cells, card))


@jitable
def any_of(cells: Cells, luck: np.uint64) -> int:
    return bits.nth(cells, below(luck, bits.size(cells))) if bits.size(cells) else NO_CELL


@jitable
def forget_oldest(setup: Record, seen: Cards) -> int:
    oldest = NO_CELL
    for cell in range(setup.cells):
        if seen.seen[cell] and (oldest == NO_CELL or seen.age[cell] > seen.age[oldest]):
            oldest = cell
    return setup.cells + oldest
