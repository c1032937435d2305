"""Adding up each seat's attacks and passes over a game, from its events."""

from enum import IntEnum

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.compiled.streams import branch
from tournament_env.engine.decisions import decide
from tournament_env.kit.game import Game
from tournament_env.kit.table import MAX_PLAYERS

ITSELF = 0  # In place of a victim's rank among the attacker's rivals, which starts at 1.
_OUT = -1  # In place of progress.


class Intent(IntEnum):
    BY_CHANCE = 0
    DELIBERATE = 1  # The seat chose to flip a card that it knew.


COUNTS = np.dtype(
    [
        ("actions_hash", "u8"),  # Of all the game's actions, in order.
        ("attacks", "i4", (MAX_PLAYERS, len(Intent), MAX_PLAYERS)),  # By seat, intent and rank.
        ("passes", "i4", (MAX_PLAYERS,)),
    ]
)


@jitable
def decide_and_count(
    game: Game, state: Record, setup: Record, action: int, counts: np.ndarray, row: int
) -> int:
    """As `decide`. Nothing is counted if `counts` is empty."""
    before = scratch(MAX_PLAYERS, np.int64)
    for player in range(setup.players if len(counts) else 0):
        before[player] = _OUT if state.out[player] else game.progress(state, setup, player)
    action = decide(game, state, setup, action)
    if len(counts):
        counts[row].actions_hash = branch(counts[row].actions_hash, action)
        count(state.event, setup, before, counts[row])
    return action


@jitable
def count(event: Record, setup: Record, progress: np.ndarray, counts: Record) -> None:
    seat, victim = event.seat, event.victim
    counts.passes[seat] += event.passed and not event.replaced
    if event.attacked:
        rank = 1
        for rival in range(setup.players):
            rank += rival != seat and progress[rival] > progress[victim]
        is_deliberate = event.knew and not event.replaced
        intent = Intent.DELIBERATE.value if is_deliberate else Intent.BY_CHANCE.value
        counts.attacks[seat, intent, ITSELF if victim == seat else rank] += 1
