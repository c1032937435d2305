"""Running sums over games, and 95% intervals that resample deals.

The games of one deal are not independent, so a deal is the unit of resampling. Deals are dealt
round a fixed number of groups, and only each group's sums are kept, so memory does not grow with
the games. A resample gives each group a random weight (the Bayesian bootstrap). It is the same
weight in every tally, so statistics of matches on the same deals are paired without more ado.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Columns = dict[str, np.ndarray]  # The first axis of each is the game.

GROUPS = 600
RESAMPLES = 4000
# Shares of a win, rewards and points are all whole twelfths, so sums are exact in any order.
TWELFTHS = 12
# Each resample also holds this much of a deal at each end of the scale. Without it, a record of no
# wins would have an interval of no width, and a few games would seem to prove too much.
PRIOR_DEALS = 0.2


@functools.cache
def _weights() -> tuple[np.ndarray, np.ndarray]:
    """For each resample, the weights of the groups and of the two ends."""
    random = np.random.default_rng(0)
    groups = random.exponential(size=(GROUPS, RESAMPLES))
    return groups, random.gamma(PRIOR_DEALS, size=(2, RESAMPLES))


def resample(sums: np.ndarray) -> np.ndarray:
    """From sums whose first axis is the group, totals whose last axis is the resample."""
    return np.tensordot(sums, _weights()[0][: len(sums)], axes=(0, 0))


def interval(draws: np.ndarray, value: float) -> list[float]:
    """The middle 95% of the resamples, stretched if need be to hold the estimate."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return [float(min(low, value)), float(max(high, value))]


@dataclass(frozen=True)
class Estimate:
    value: float
    draws: np.ndarray  # One for each resample.

    def named(self, name: str) -> dict[str, Any]:
        return {name: self.value, f"{name}_ci": interval(self.draws, self.value)}


class Tally:
    """The sums of a match's columns, for each group of deals."""

    def __init__(self, games: int, players: int) -> None:
        self.games, self.players = games, players
        self.deals = -(-games // players)
        self._sums: Columns = {}

    def add(self, games: range, columns: Mapping[str, np.ndarray]) -> None:
        groups = np.arange(games.start, games.stop) // self.players % GROUPS
        for name, values in {**columns, "games": np.ones(len(games))}.items():
            if name not in self._sums:
                self._sums[name] = np.zeros((min(self.deals, GROUPS), *values.shape[1:]), np.int64)
            np.add.at(self._sums[name], groups, np.rint(values * float(TWELFTHS)).astype(np.int64))

    def __getitem__(self, name: str) -> np.ndarray:
        return self._sums[name] / TWELFTHS

    def total(self, name: str) -> np.ndarray:
        return self._sums[name].sum(axis=0) / TWELFTHS

    def mean(
        self, sums: np.ndarray, scale: tuple[float, float], counts: np.ndarray | None = None
    ) -> Estimate:
        """The mean of a quantity that lies on `scale`, over the games or else over `counts`."""
        counts = self["games"] if counts is None else counts
        ends = _weights()[1] * max(1.0, counts.sum() / self.deals)
        draws = (resample(sums) + np.dot(scale, ends)) / (resample(counts) + ends.sum(axis=0))
        return Estimate(float(np.rint(sums * TWELFTHS).sum() / (counts.sum() * TWELFTHS)), draws)
