"""Bradley-Terry ratings on the Elo scale, fitted by choix, with intervals from refitting."""

import math

import choix
import numpy as np

from tournament_env.arena.statistics.tally import Estimate, resample

ELO = 400 / math.log(10)
REFITS = 1000
# Each side of a pair is granted this many wins, so that an agent that never wins has a rating.
PRIOR_WINS = 0.5


def ratings(ahead: np.ndarray) -> list[Estimate]:
    """`ahead[group, i, j]` is how often i finished ahead of j. The ratings have a mean of 0."""
    is_pair = 1 - np.eye(ahead.shape[1])
    strengths = _fit(ahead.sum(axis=0) + PRIOR_WINS * is_pair, None)
    counts = np.moveaxis(resample(ahead), -1, 0)[:REFITS]
    # Half of the prior is drawn, which gives a clean sweep an interval of some width.
    priors = PRIOR_WINS / 2 + np.random.default_rng(0).gamma(PRIOR_WINS / 2, size=counts.shape)
    draws = np.array([_fit(wins, strengths) for wins in counts + priors * is_pair])
    return [
        Estimate(float(ELO * value), ELO * each)
        for value, each in zip(strengths, draws.T, strict=True)
    ]


def _fit(wins: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    return choix.ilsr_pairwise_dense(wins, initial_params=start, max_iter=10_000, tol=1e-5)
