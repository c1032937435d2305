"""Equivalent capacity: the K at which a player with `last:K` does as well."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import REWARD_SCALE, WIN_SCALE, Estimate, Tally, interval

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64)
# The curve is flat from the first K that is not clearly further behind a perfect memory than this
# share of all that memory is worth.
FLAT_WITHIN = 0.02


@dataclass(frozen=True)
class Measure:
    """How well a match's first entrant did: the sums by group, and their counts if not games."""

    name: str
    scale: tuple[int, int]
    sums: Callable[[Tally], np.ndarray]
    counts: Callable[[Tally], np.ndarray | None] = lambda tally: None

    def of(self, tally: Tally) -> Estimate:
        return tally.mean(self.sums(tally), self.scale, self.counts(tally))

    def against_curve(self, tally: Tally) -> Estimate:
        """Every resample holds a little of a deal at each end of the scale. Were that the same deal
        for a player and for the curve, it would cancel, and a few tied games would seem to prove
        them equal. Here the two differ there by the whole scale, as in a paired difference."""
        low, high = self.scale
        return tally.mean(self.sums(tally), (2 * low - high, 2 * high - low), self.counts(tally))


REWARD = Measure("mean_reward", REWARD_SCALE, lambda tally: tally["reward"][:, 0])
CHANCES_TAKEN = Measure(
    "chances_taken",
    WIN_SCALE,
    lambda tally: tally["taken_by_age"][:, :, 1].sum(axis=1),
    lambda tally: tally["taken_by_age"].sum(axis=(1, 2)),
)


class Curve:
    """A measure by K, from the tallies of a `ladder`."""

    def __init__(self, tallies: Sequence[Tally], cells: int, measure: Measure = REWARD) -> None:
        self._sizes, self._measure = np.array([0, *SIZES[: len(tallies) - 2], cells]), measure
        self._levels = [measure.of(tally) for tally in tallies]
        self.none, self.perfect = self._levels[0], self._levels[-1]
        margin = FLAT_WITHIN * abs(self.perfect.value - self.none.value)
        gaps = (
            interval(self.perfect.draws - each.draws, self.perfect.value - each.value)
            for each in self._levels
        )
        self._flat = next(index for index, (least, _) in enumerate(gaps) if least <= margin)
        self.flat_from = int(self._sizes[self._flat])

    def summary(self) -> dict[str, Any]:
        points = [
            {"k": int(size)} | each.named(self._measure.name)
            for size, each in zip(self._sizes, self._levels, strict=True)
        ]
        return {"flat_from": self.flat_from, "curve": points}

    def capacity(self, tally: Tally) -> dict[str, Any]:
        """That of a match's first entrant, on the curve's own deals.

        The estimate, or the high end of its interval, is "above" where the curve is flat.
        """
        earned = self._measure.against_curve(tally)
        # Column 0 holds the estimates and the rest hold the resamples.
        levels = np.array([[each.value, *each.draws] for each in self._levels])
        rising = np.vstack([levels[: self._flat], np.minimum(levels[self._flat], levels[-1])])
        level = np.append(earned.value, earned.draws)
        value, *lows = self._size_for(level, rising, ties_count=False)
        highs = self._size_for(level, rising, ties_count=True)[1:]
        low = min(np.quantile(lows, 0.025, method="nearest"), value, self.flat_from)
        high = max(np.quantile(highs, 0.975, method="nearest"), value)
        value, low, high = ("above" if np.isinf(k) else float(k) for k in (value, low, high))
        return {"equivalent_capacity": value, "equivalent_capacity_ci": [low, high]}

    def _size_for(self, level: np.ndarray, curve: np.ndarray, ties_count: bool) -> np.ndarray:
        """The length of K over which the curve lies below the level, or infinity from its top on.

        On a rising curve that is where the two cross. Unlike a crossing, it is defined where noise
        makes the curve dip.
        """
        lower, upper = np.minimum(curve[:-1], curve[1:]), np.maximum(curve[:-1], curve[1:])
        on_flats = (level >= lower if ties_count else level > lower).astype(float)
        below = np.divide(level - lower, upper - lower, out=on_flats, where=upper > lower)
        sizes = np.diff(self._sizes[: len(curve)]) @ below.clip(0, 1)
        return np.where(level >= curve[-1], np.inf, sizes)
