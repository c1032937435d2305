"""Intervals that cover both the training seeds and the test deals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def named(self, key: str) -> dict[str, Any]:
        return {key: self.value, f"{key}_ci": [self.low, self.high]}


def ratio(numerators: Any, denominators: Any = 1.0) -> Estimate:
    """A ratio of two means, with a 95% interval. The axes are the seed and the group of deals.

    Every seed plays the same deals, so the two are crossed, and each adds the variance of its own
    mean. The quantile is Student's, with Welch's degrees of freedom. One seed shows no variance
    between seeds, and its interval covers the deals alone.
    """
    above, below = np.broadcast_arrays(np.atleast_2d(numerators), denominators)
    value = float(above.mean() / below.mean())
    errors = (above - value * below) / below.mean()  # This is the delta method.
    means = [each for each in (errors.mean(axis=1), errors.mean(axis=0)) if len(each) > 1]
    variances = np.array([each.var(ddof=1) / len(each) for each in means])
    if not variances.any():
        return Estimate(value, value, value)
    freedom = variances.sum() ** 2 / (variances**2 / [len(each) - 1 for each in means]).sum()
    margin = float(stdtrit(freedom, 0.975) * variances.sum() ** 0.5)
    return Estimate(value, value - margin, value + margin)


def share(counts: np.ndarray) -> Estimate:
    """Of counts whose axes are the seed, the group, and (no, yes)."""
    return Estimate(*np.clip(ratio(counts[..., 1], counts.sum(axis=-1)), 0, 1).tolist())
