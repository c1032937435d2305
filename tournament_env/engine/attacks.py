"""Counting each seat's attacks, and its passes: flips of a known card that change nothing."""

from enum import IntEnum

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.engine.decisions import decide
from tournament_env.engine.legal import is_legal
from tournament_env.kit.memories import seen
from tournament_env.kit.registry import hook
from tournament_env.kit.table import MAX_PLAYERS, NOBODY, Decision

ITSELF = 0  # In place of a victim's rank among the attacker's rivals, which starts at 1.
_OUT = -1  # In place of progress.

progress = hook("rules", "progress")


class Intent(IntEnum):
    BY_CHANCE = 0
    DELIBERATE = 1  # The seat knew the card before it flipped it.


COUNTS = np.dtype(
    [
        ("attacks", "i4", (MAX_PLAYERS, len(Intent), MAX_PLAYERS)),  # By seat, intent and rank.
        ("passes", "i4", (MAX_PLAYERS,)),
        ("knew", "i4"),  # Of the last flip, which a choice may follow.
    ]
)


@jitable
def decide_and_count(game: Record, setup: Record, action: int, counts: np.ndarray, row: int) -> int:
    """As `decide`. Nothing is counted if `counts` is empty."""
    seat, before = game.mover, scratch(MAX_PLAYERS, np.int64)
    if len(counts):
        for player in range(setup.players):
            before[player] = _OUT if game.out[player] else progress(game, setup, player)
        if game.asked == Decision.FLIP or game.asked == Decision.ANNOUNCED_FLIP:
            is_flip = game.asked == Decision.FLIP and action < setup.cells
            is_chosen = is_flip and is_legal(game, setup, action)
            counts[row].knew = is_chosen and seen.knows(game, setup, seat, action)
    action = decide(game, setup, action)
    if len(counts):
        count(game, setup, seat, before, counts[row])
    return action


@jitable
def count(game: Record, setup: Record, seat: int, before: np.ndarray, counts: Record) -> None:
    victim = game.attacked
    if victim == NOBODY:
        counts.passes[seat] += counts.knew and game.turned_back > 0
        return
    rank = 1
    for rival in range(setup.players):
        rank += rival != seat and before[rival] > before[victim]
    counts.attacks[seat, counts.knew, ITSELF if victim == seat else rank] += 1
