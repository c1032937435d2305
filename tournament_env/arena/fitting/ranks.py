"""The chance that `last:K` holds a card, for every K at once.

A card's rank is 1 + the number of cards on the table that were noticed after it. `last:K` holds it
for as long as that has never passed K. Which flips a player noticed is unknown, so several
histories are followed side by side, each with its own draws. Arrays are (cells, histories).
"""

import numpy as np

from tournament_env.compiled.jit import jitable
from tournament_env.kit.table import MAX_CELLS

Array = np.ndarray


@jitable
def put_first(ranks: Array, peaks: Array, cell: int, noticed: Array, spare: Array) -> None:
    for history in range(len(spare)):
        rank = ranks[cell, history]
        spare[history] = (rank if rank else MAX_CELLS) if noticed[history] else 0
    for other in range(len(ranks)):
        for history in range(len(spare)):
            rank = ranks[other, history]
            rank = np.int8(rank + ((rank > 0) & (rank < spare[history])))
            ranks[other, history], peaks[other, history] = rank, max(rank, peaks[other, history])
    for history in range(len(spare)):
        if noticed[history]:
            ranks[cell, history] = peaks[cell, history] = 1


@jitable
def take_out(ranks: Array, peaks: Array, cell: int, spare: Array) -> None:
    for history in range(len(spare)):
        spare[history] = ranks[cell, history] if ranks[cell, history] else MAX_CELLS
        ranks[cell, history] = peaks[cell, history] = 0
    for other in range(len(ranks)):
        for history in range(len(spare)):
            ranks[other, history] -= ranks[other, history] > spare[history]


@jitable
def shares_holding(peaks: Array, cell: int, shares: Array) -> None:
    """For each K, the share of the histories in which the card is held."""
    histories = peaks.shape[1]
    for size in range(len(shares)):
        shares[size] = 0.0
    for history in range(histories):
        shares[min(peaks[cell, history], len(shares) - 1)] += 1.0 / histories
    shares[0] = 0.0  # These never noticed it.
    for size in range(1, len(shares)):
        shares[size] += shares[size - 1]
