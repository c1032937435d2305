"""What the bots of all games share.

A game's `bot(bot, setup, observation, mask, random_bits)` returns an action. `random_bits` is one
random draw, and of `setup` a bot reads only what the options fix. The *leader* is the rival with
the most progress among those whom the bot can attack; of equals, the one who moves sooner.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tournament_env.compiled import bits
from tournament_env.compiled.bits import Cells, is_any
from tournament_env.compiled.jit import Record, jitable, wide
from tournament_env.compiled.raw import part
from tournament_env.compiled.streams import below
from tournament_env.kit.memories.seen import MAX_AGE
from tournament_env.kit.observation import Cards, read_cards

NO_MOVE = -1
UNSEEN = 0  # The card code of a cell whose card the seat does not know.


class Bot(IntEnum):
    RANDOM = 0
    GREEDY = 1
    SABOTEUR = 2
    EXPERT = 3


class Idea(IntEnum):
    """What the expert adds to the saboteur. For ablations, each has a bit that turns it off."""

    HOLD_BACK = 4
    PICK_CARDS = 8
    TIME_ATTACKS = 16
    AIM_ATTACKS = 32
    HIDE = 64
    ANNOUNCE = 128
    KEEP_USEFUL = 256


SUMMARIES = {
    Bot.RANDOM: "Plays any legal action.",
    Bot.GREEDY: "Takes what it knows it needs, else flips an unknown card. Does not attack.",
    Bot.SABOTEUR: "As greedy, and attacks the leader whenever it has no known card to take.",
    Bot.EXPERT: "Counts what each seat lacks, holds cards back, and times and aims its attacks.",
}
BOTS = {bot.name.lower(): bot for bot in Bot}


class Turn(NamedTuple):
    """What every task gives a bot for one decision."""

    bot: int
    seen: Cards
    mask: np.ndarray
    flippable: Cells
    random_bits: np.uint64


@jitable
def read_turn(
    bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, random_bits: np.uint64
) -> Turn:
    flippable = bits.cells_equal(part(mask, 0, setup.cells), setup.cells, 1)
    return Turn(bot, read_cards(row, setup), mask, flippable, random_bits)


@jitable
def follows(turn: Turn, idea: Idea) -> bool:
    return turn.bot >= Bot.EXPERT and not turn.bot & idea.value


@jitable
def count_known(seen: Cards, known: np.ndarray) -> np.ndarray:
    """Fill CARD_CODES zeros with how many of each card the seat knows."""
    for card in seen.cards:
        known[card] += 1
    return known


@jitable
def legal_or_any(turn: Turn, action: int) -> int:
    """The action if it is legal, and otherwise any legal one, all being as likely."""
    mask = turn.mask
    if action != NO_MOVE and mask[action]:
        return action
    legal = 0
    for action in range(len(mask)):
        legal += mask[action]
    skip = below(turn.random_bits, legal)
    for action in range(len(mask)):
        skip -= mask[action]
        if skip < 0:
            return action
    return 0


@jitable
def holding(turn: Turn, card: int) -> Cells:
    """The cells that may be flipped and are believed to hold this card, or are UNSEEN."""
    return bits.both(turn.flippable, bits.cells_equal(turn.seen.cards, len(turn.seen.cards), card))


@jitable
def any_of(turn: Turn, cells: Cells) -> int:
    return bits.nth(cells, below(turn.random_bits, bits.size(cells))) if is_any(cells) else NO_MOVE


@jitable
def explore(turn: Turn, shunned: Cells) -> int:
    """Flip an unknown card or, if there is none, any that is not shunned."""
    unknown = holding(turn, UNSEEN)
    return any_of(turn, unknown if is_any(unknown) else bits.without(turn.flippable, shunned))


@jitable
def forget_least_useful(setup: Record, turn: Turn, worth: np.ndarray) -> int:
    """Forget the card of least `worth`, and of equals the oldest. All zeros ask for the oldest."""
    worst, least = NO_MOVE, 1 << 30
    for cell in range(setup.cells):
        rank = wide(worth[turn.seen.cards[cell]]) * (MAX_AGE + 1) - turn.seen.age[cell]
        if turn.mask[setup.cells + cell] and rank < least:
            worst, least = setup.cells + cell, rank
    return worst
