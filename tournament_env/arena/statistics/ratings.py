"""Bradley-Terry ratings on the Elo scale, fitted by choix, with intervals from refitting.

Finite ratings exist only among agents that are linked both ways by chains of wins. An agent that
never wins is infinitely far behind, and a prior that gave it a rating would move everyone's with
the number of games. So the largest linked group is rated, and the rest are left out of the fit.
"""

import math
from typing import Any

import choix
import numpy as np

from tournament_env.arena.statistics.tally import Estimate, resample

ELO = 400 / math.log(10)
REFITS = 1000
# An agent is linked to another if it finishes ahead at least this often. Were one win enough, a
# long match would sooner or later draw a hopeless agent into the fit, and shift every rating.
LINK_SHARE = 0.001
# Each side of a rated pair is granted this many wins, which keeps a short match's fit steady.
PRIOR_WINS = 0.5
_NO_RATING: dict[str, Any] = {"rating": None, "rating_ci": None}


class Ratings:
    """`ahead[group, i, j]` is how often agent i finished ahead of j in a group of deals."""

    def __init__(self, ahead: np.ndarray) -> None:
        wins = ahead.sum(axis=0)
        rated = _largest_linked_group(wins)
        estimates = _estimates(ahead[:, rated][:, :, rated]) if rated else []
        self._estimates = dict(zip(rated, estimates, strict=True))
        # With nobody rated, an agent is set against all the others.
        self._leads = (wins - wins.T)[:, rated or slice(None)].sum(axis=1)

    def of_each(self) -> list[dict[str, Any]]:
        """Each agent's `rating`, `rating_ci` and `unrated`. The ratings have a mean of 0."""
        return [
            self._estimates[agent].named("rating") | {"unrated": None}
            if agent in self._estimates
            else _NO_RATING | {"unrated": _side(lead)}
            for agent, lead in enumerate(self._leads)
        ]

    def difference(self, first: int, second: int) -> dict[str, Any]:
        """Both ratings come from the same refits, so their difference is paired."""
        if not {first, second} <= self._estimates.keys():
            return dict(_NO_RATING)
        one, other = self._estimates[first], self._estimates[second]
        return Estimate(one.value - other.value, one.draws - other.draws).named("rating")


def _side(lead: float) -> str:
    return "ahead" if lead > 0 else "behind" if lead < 0 else "level"


def _largest_linked_group(wins: np.ndarray) -> list[int]:
    """Of two groups of one size, the stronger is taken. One agent alone is no group."""
    reaches = (wins > 0) & (wins >= LINK_SHARE * (wins + wins.T))
    reaches = np.linalg.matrix_power(reaches | np.eye(len(wins), dtype=bool), len(wins))
    groups = reaches & reaches.T
    best = max(range(len(wins)), key=lambda agent: (groups[agent].sum(), reaches[agent].sum()))
    return np.flatnonzero(groups[best]).tolist() if groups[best].sum() > 1 else []


def _estimates(ahead: np.ndarray) -> list[Estimate]:
    is_pair = 1 - np.eye(ahead.shape[1])
    strengths = _fit(ahead.sum(axis=0) + PRIOR_WINS * is_pair, None)
    counts = np.moveaxis(resample(ahead), -1, 0)[:REFITS]
    # Half of the prior is drawn, which keeps the interval of a short match wide enough.
    priors = PRIOR_WINS / 2 + np.random.default_rng(0).gamma(PRIOR_WINS / 2, size=counts.shape)
    draws = np.array([_fit(wins, strengths) for wins in counts + priors * is_pair])
    return [
        Estimate(float(ELO * value), ELO * each)
        for value, each in zip(strengths, draws.T, strict=True)
    ]


def _fit(wins: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    return choix.ilsr_pairwise_dense(wins, initial_params=start, max_iter=10_000, tol=1e-5)
