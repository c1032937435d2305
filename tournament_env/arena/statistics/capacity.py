"""Equivalent capacity: the K at which a player with `last:K` earns as much."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import REWARD_SCALE, Estimate, Tally, interval

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64)
# The curve is flat from the first K that is not clearly further behind a perfect memory than this
# share of all that memory is worth.
FLAT_WITHIN = 0.02
# Every resample holds a little of a deal at each end of the scale. Were that the same deal for a
# player and for the curve, it would cancel, and a few tied games would seem to prove them equal.
# On this scale the two differ there by the whole range of rewards, as in a paired difference.
_SCALE_AGAINST_CURVE = (-3, 3)


def reward(tally: Tally) -> Estimate:
    return tally.mean(tally["reward"][:, 0], REWARD_SCALE)


class Curve:
    """Mean reward by K, from the tallies of a `ladder`."""

    def __init__(self, tallies: Sequence[Tally], cells: int) -> None:
        self._sizes = np.array([0, *SIZES[: len(tallies) - 2], cells])
        self._rewards = [reward(tally) for tally in tallies]
        self.none, self.perfect = self._rewards[0], self._rewards[-1]
        margin = FLAT_WITHIN * abs(self.perfect.value - self.none.value)
        gaps = (
            interval(self.perfect.draws - each.draws, self.perfect.value - each.value)
            for each in self._rewards
        )
        self._flat = next(index for index, (least, _) in enumerate(gaps) if least <= margin)
        self.flat_from = int(self._sizes[self._flat])

    def summary(self) -> dict[str, Any]:
        points = [
            {"k": int(size)} | each.named("mean_reward")
            for size, each in zip(self._sizes, self._rewards, strict=True)
        ]
        return {"flat_from": self.flat_from, "curve": points}

    def capacity(self, tally: Tally) -> dict[str, Any]:
        """That of a match's first entrant, on the curve's own deals.

        The estimate, or the high end of its interval, is "above" where the curve is flat.
        """
        earned = tally.mean(tally["reward"][:, 0], _SCALE_AGAINST_CURVE)
        # Column 0 holds the estimates and the rest hold the resamples.
        levels = np.array([[each.value, *each.draws] for each in self._rewards])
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
