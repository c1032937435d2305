"""The chance of each of a player's flips, under many memories at once.

`held[cell, memory]` is the chance that the player holds that card, given its earlier flips. A card
that it failed to take was probably forgotten, so missing it again says little. The cards are
treated as independent of one another, which is exact for `last:K` when every flip is noticed.
"""

import numpy as np

from tournament_env.arena.fitting.evidence import Happening, Standing
from tournament_env.arena.fitting.ranks import put_first, shares_holding, take_out
from tournament_env.compiled.jit import jitable
from tournament_env.compiled.kernel import Kernel

Array = np.ndarray

# The ways to choose a flip, which a player mixes.
LAPSE = 0  # Any card.
GREEDY = 1  # A usable card that it holds, and else a card that it does not hold.
EXPLORING = 2  # A card that it does not hold, even if it holds a usable one.
PASSING = 3  # A usable card that it holds, and else another that it holds.
WAYS = 4
TAKES = 4  # After the ways comes the chance that it flips a usable card that had been shown.
# The rows of the space to work in.
NONE_USABLE, HELD_USABLE, HELD_USELESS, IF_HELD, TOTAL, SLOPE, SHARES, WORK_ROWS = range(8)
_TINY = 1e-7


def weigh_flips(
    happenings: Array,
    standings: Array,
    options: Array,
    keep: Array,
    notice: float,
    noticed: Array,
    weights: Array,
    chances: Array,
    cards: Array,
    lists: Array,
    spare: Array,
    work: Array,
) -> None:
    """Fill `chances`, of shape (flips, WAYS + 1, memories).

    `keep` has each memory's chance to keep a card over one flip. If it is empty, memory K is
    `last:K`, and `noticed` has rows of draws for its histories, the first of them all true.
    The last four arguments are space to work in.
    """
    held, prior, ranks, peaks = cards[0], cards[1], lists[0], lists[1]
    cells, memories = held.shape
    is_list, flip = len(keep) == 0, 0
    for index in range(len(happenings)):
        what, cell = happenings[index, 0], happenings[index, 1]
        if what == Happening.NEW_GAME.value:
            for each in range(cells):
                forget(held, prior, each)
                for history in range(len(spare)):
                    ranks[each, history] = peaks[each, history] = 0
        elif what == Happening.CARD_GONE.value:
            forget(held, prior, cell)
            if is_list:
                take_out(ranks, peaks, cell, spare)
        elif what == Happening.ANY_FLIP.value:
            for each in range(cells):
                for memory in range(len(keep)):
                    held[each, memory] *= keep[memory]
        elif what == Happening.OWN_FLIP.value:
            if is_list:
                follow_lists(held, prior, peaks, standings[flip], work[SHARES])
            add_up(held, standings[flip], work)
            weigh(held, standings[flip], cell, options[flip], weights, chances[flip], work)
            learn(held, standings[flip], cell, weights, work)
            flip += 1
        else:
            is_own = what == Happening.OWN_CARD_BACK.value
            chance = 1.0 if is_own else notice
            for memory in range(memories):
                held[cell, memory] += chance * (1 - held[cell, memory])
                prior[cell, memory] += chance * (1 - prior[cell, memory])
            if is_list:
                draws = noticed[0 if is_own else 1 + index % (len(noticed) - 1)]
                put_first(ranks, peaks, cell, draws, spare)


@jitable
def forget(held: Array, prior: Array, cell: int) -> None:
    for memory in range(held.shape[1]):
        held[cell, memory] = prior[cell, memory] = 0.0


@jitable
def follow_lists(held: Array, prior: Array, peaks: Array, standing: Array, shares: Array) -> None:
    """`prior` knows nothing of the player's flips. `held` falls in the same proportion."""
    for cell in range(len(standing)):
        if standing[cell] != Standing.UNSHOWN.value:
            shares_holding(peaks, cell, shares)
            for size in range(len(shares)):
                ratio = shares[size] / max(prior[cell, size], _TINY)
                held[cell, size], prior[cell, size] = min(held[cell, size] * ratio, 1), shares[size]


@jitable
def add_up(held: Array, standing: Array, work: Array) -> None:
    memories = held.shape[1]
    for memory in range(memories):
        work[NONE_USABLE, memory], work[HELD_USABLE, memory], work[HELD_USELESS, memory] = 1, 0, 0
    for cell in range(len(standing)):
        if standing[cell] == Standing.USABLE.value:
            for memory in range(memories):
                work[NONE_USABLE, memory] *= 1 - held[cell, memory]
                work[HELD_USABLE, memory] += held[cell, memory]
        elif standing[cell] == Standing.USELESS.value:
            for memory in range(memories):
                work[HELD_USELESS, memory] += held[cell, memory]


@jitable
def weigh(
    held: Array,
    standing: Array,
    cell: int,
    options: float,
    weights: Array,
    chances: Array,
    work: Array,
) -> None:
    """The chance of this flip in each way, and what `learn` needs."""
    is_usable = standing[cell] == Standing.USABLE.value
    usable_cards = weapons = 0
    for each in range(len(standing)):
        usable_cards += standing[each] == Standing.USABLE.value
        weapons += standing[each] == Standing.WEAPON.value
    unarmed = options / (options + weapons)  # The share of blind flips that hit no weapon.
    for memory in range(held.shape[1]):
        none, usable = work[NONE_USABLE, memory], work[HELD_USABLE, memory]
        useless, chosen = work[HELD_USELESS, memory], held[cell, memory]
        # The cards that it does not hold: if it holds no usable one, and in any case.
        others = max(options - useless, 0) + _TINY * options
        unheld = max(options - useless - usable, 0) + _TINY * options
        if standing[cell] == Standing.WEAPON.value:  # This only shows that it took no card.
            lapse = exploring = explore = passing = 1.0
            take = slope = 0.0
        else:
            lapse, exploring = unarmed / options, unarmed * (1 - chosen + _TINY) / unheld
            take = (1 - none) * chosen / (usable + _TINY) if is_usable else 0.0
            explore = unarmed * (1 + _TINY - (0.0 if is_usable else chosen)) / others
            known = 0.0 if is_usable else unarmed * chosen / max(useless, 1)
            passing = known + max(1 - useless, 0) * explore
            slope = (
                weights[GREEDY, memory] * none * explore / max(others, 1)
                + weights[EXPLORING, memory] * exploring / max(unheld, 1)
                - weights[PASSING, memory] * none * known / max(useless, 1)
            )
        chances[LAPSE, memory], chances[EXPLORING, memory] = lapse, exploring
        chances[GREEDY, memory] = take + none * explore
        chances[PASSING, memory] = take + none * passing
        careless = weights[LAPSE, memory] * lapse + weights[EXPLORING, memory] * exploring
        total = (
            careless
            + weights[GREEDY, memory] * chances[GREEDY, memory]
            + weights[PASSING, memory] * chances[PASSING, memory]
        )
        work[IF_HELD, memory], work[TOTAL, memory] = careless, total
        work[SLOPE, memory] = slope / total
        chances[TAKES, memory] = (
            weights[LAPSE, memory] * unarmed * usable_cards / options
            + weights[EXPLORING, memory] * unarmed * (usable_cards - usable) / unheld
            + weights[GREEDY, memory] * (1 - none + none * unarmed * usable_cards / others)
            + weights[PASSING, memory] * (1 - none)
        )


@jitable
def learn(held: Array, standing: Array, chosen: int, weights: Array, work: Array) -> None:
    """Bayes' rule, for each card that was not flipped."""
    took = 1.0 if standing[chosen] == Standing.USABLE.value else 0.0
    for cell in range(len(standing)):
        if standing[cell] == Standing.USABLE.value and cell != chosen:
            for memory in range(held.shape[1]):
                chance = held[cell, memory]
                share = took * held[chosen, memory] / (work[HELD_USABLE, memory] - chance + 1)
                taking = weights[GREEDY, memory] + weights[PASSING, memory]
                if_held = work[IF_HELD, memory] + taking * share
                held[cell, memory] = min(chance * if_held / work[TOTAL, memory], 1)
        elif standing[cell] == Standing.USELESS.value and cell != chosen:
            for memory in range(held.shape[1]):
                chance = held[cell, memory]
                chance *= 1 + (1 - chance) * work[SLOPE, memory]
                # Numbers that are almost zero are slow to multiply.
                held[cell, memory] = min(chance, 1) if chance > _TINY else 0.0


def mix_ways(chances: Array, weights: Array, first_free: int, rounds: int, work: Array) -> None:
    """Improve each memory's weights by expectation-maximisation, but not those before one way."""
    memories = weights.shape[1]
    for _ in range(rounds):
        for way in range(WAYS):
            for memory in range(memories):
                work[way, memory] = _TINY
        for flip in range(len(chances)):
            for memory in range(memories):
                work[WAYS, memory] = 1 / (
                    weights[LAPSE, memory] * chances[flip, LAPSE, memory]
                    + weights[GREEDY, memory] * chances[flip, GREEDY, memory]
                    + weights[EXPLORING, memory] * chances[flip, EXPLORING, memory]
                    + weights[PASSING, memory] * chances[flip, PASSING, memory]
                )
            for way in range(WAYS):
                for memory in range(memories):
                    work[way, memory] += chances[flip, way, memory] * work[WAYS, memory]
        for memory in range(memories):
            room = total = 0.0
            for way in range(first_free, WAYS):
                room += weights[way, memory]
                total += weights[way, memory] * work[way, memory]
            for way in range(first_free, WAYS):
                weight = weights[way, memory] * work[way, memory] * room / total
                weights[way, memory] = max(weight, _TINY**2)


WEIGH_FLIPS = Kernel(weigh_flips, "the fit of memories", {})
MIX_WAYS = Kernel(mix_ways, "the fit of memories", {})
