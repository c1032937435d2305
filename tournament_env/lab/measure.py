"""Playing the first game of every row, and counting what explains the result.

Counts are summed over groups of rows. The groups are the same for every player, so that intervals
can be paired.
"""

from typing import Any

import numpy as np

from tournament_env.lab.protocol import GROUPS
from tournament_env.lab.sightings import Sightings
from tournament_env.lab.tasks import Player, Task

# These give the lowest value of each bin.
BINS = {
    "recall_by_age": (0, 1, 2, 4, 8, 16, 32, 64, 128),
    "recall_by_load": (1, 3, 5, 9, 13, 17, 25, 33, 49),
}


class Diagnostics:
    """Looks at each decision at which the player had been shown a card that it now wants.

    The last axis of a count is (no, yes).
    """

    def __init__(self, task: Task) -> None:
        self._task, self._sightings = task, Sightings(task.flips)
        games = len(task.flips.cell)
        self._groups = np.arange(games) * GROUPS // games
        self.counts = {name: np.zeros((GROUPS, len(edges), 2), int) for name, edges in BINS.items()}
        self.counts["stale_errors"] = np.zeros((GROUPS, 2), int)

    def note(self, actions: np.ndarray, is_playing: np.ndarray) -> None:
        flips, seen = self._task.flips, self._sightings
        seen.note(flips)
        rows = np.flatnonzero(is_playing & flips.acts & seen.known_and_wanted.any(axis=1))
        targets, groups = seen.known_and_wanted[rows], self._groups[rows]
        took = seen.known_and_wanted[rows, actions[rows]].astype(int)
        levels = {
            "recall_by_age": np.where(targets, seen.ages[rows], np.iinfo(np.int32).max).min(axis=1),
            "recall_by_load": seen.known[rows].sum(axis=1),
        }
        for name, edges in BINS.items():
            bins = np.searchsorted(edges, levels[name], side="right") - 1
            np.add.at(self.counts[name], (groups, bins, took), 1)
        stale = (seen.stale & flips.allowed)[rows]
        was_fooled = stale[np.arange(len(rows)), actions[rows]].astype(int)
        np.add.at(self.counts["stale_errors"], (groups, was_fooled), stale.any(axis=1))

    def as_lists(self) -> dict[str, Any]:
        return {name: counts.tolist() for name, counts in self.counts.items()}


def mean_returns(task: Task, player: Player, diagnostics: Diagnostics | None = None) -> list[float]:
    """Each group's mean return."""
    is_playing = np.ones(len(task.flips.cell), np.bool_)
    returns = np.zeros(len(is_playing))
    while is_playing.any():
        actions = player.act(task.flips)
        if diagnostics:
            diagnostics.note(actions, is_playing)
        returns += task.step(actions).reward * is_playing
        is_playing &= ~task.flips.starts
    return returns.reshape(GROUPS, -1).mean(axis=1).round(6).tolist()
