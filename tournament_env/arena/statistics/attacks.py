"""Each entrant's attacks and passes, as means over the games of a match."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.arena.reports.blocks import Entry, Table, label, with_interval
from tournament_env.arena.statistics.tally import Columns, Tally
from tournament_env.engine.counts import ITSELF, Intent

ROW_COLUMNS = ("deliberate_attacks", "chance_attacks", "passes")
_INTENTS = {"deliberate": Intent.DELIBERATE, "chance": Intent.BY_CHANCE}
_SCALE = (0, 1)  # For the intervals' prior alone: a count has no upper end.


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
        attacks[name] = tally.mean(tally[f"{name}_attacks"][:, role], _SCALE).named("mean") | {
            "by_rank": np.delete(means[intent], ITSELF).tolist(),
            "on_itself": float(means[intent, ITSELF]),
        }
    return {
        "attacks": attacks,
        "passes": tally.mean(tally["passes"][:, role], _SCALE).named("mean"),
    }


def table(entrants: Sequence[Entry]) -> Table:
    def row(entrant: Entry) -> list[str]:
        deliberate, chance = (entrant["attacks"][name] for name in _INTENTS)
        return [
            label(entrant),
            with_interval(deliberate, "mean", "{:.2f}".format),
            " / ".join(f"{mean:.2f}" for mean in deliberate["by_rank"]),
            f"{chance['mean']:.2f}",
            f"{deliberate['on_itself'] + chance['on_itself']:.2f}",
            f"{entrant['passes']['mean']:.2f}",
        ]

    return Table(
        "Attacks and passes in a game",
        ["agent", "deliberate [95%]", "by victim's rank", "by chance", "on itself", "passes"],
        [row(entrant) for entrant in entrants],
        "Deliberate: with a card that it knew. Rank 1 is its leading rival. "
        "A pass is a known card turned back.",
    )
