"""Each entrant's attacks and passes, as means over the games of a match."""

from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import Columns, Tally
from tournament_env.engine.counts import ITSELF, Intent

ROW_COLUMNS = ("deliberate_attacks", "chance_attacks", "passes")
_INTENTS = {"deliberate": Intent.DELIBERATE, "chance": Intent.BY_CHANCE}


def columns(counts: np.ndarray, seats: np.ndarray) -> Columns:
    """From the engine's counts, which go by seat. `seats` has each game's seat of each entrant."""
    games, players = np.arange(len(seats))[:, None], seats.shape[1]
    attacks = counts["attacks"][games, seats, :, :players]
    on_rivals = attacks.sum(axis=3) - attacks[..., ITSELF]
    return {
        "attacks": attacks,
        "passes": counts["passes"][games, seats],
        **{f"{name}_attacks": on_rivals[..., intent] for name, intent in _INTENTS.items()},
    }


def summary(tally: Tally, role: int) -> dict[str, Any]:
    means, attacks = tally.total("attacks")[role] / tally.games, {}
    for name, intent in _INTENTS.items():
        attacks[name] = tally.mean_count(tally[f"{name}_attacks"][:, role]).named("mean") | {
            "by_rank": np.delete(means[intent], ITSELF).tolist(),
            "on_itself": float(means[intent, ITSELF]),
        }
    return {
        "attacks": attacks,
        "passes": tally.mean_count(tally["passes"][:, role]).named("mean"),
    }
