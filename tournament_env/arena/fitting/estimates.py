"""From the likelihood of every memory to the best one, its intervals and how well it fits."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline

from tournament_env.arena.fitting import search
from tournament_env.arena.fitting.evidence import Evidence, Standing
from tournament_env.arena.fitting.likelihood import EXPLORING, LAPSE, PASSING, TAKES
from tournament_env.arena.fitting.search import DECAY, HALF_LIVES, LAPSES, LAST, NOTICES

# How far below its peak the log-likelihood may be inside a 95% interval. The first is half of
# chi-squared's quantile. That does not hold for a whole number, which gets odds of 20 to 1.
_SMOOTH_DROP, ODDS_OF_20 = 1.92, math.log(20)
_FINE_HALF_LIVES = np.geomspace(HALF_LIVES[0], HALF_LIVES[-1], 1000)
_AGES = (0, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # The lowest of each bin.
_FEWEST_IN_BIN, _MISFIT_LEVEL = 5, 0.001
NONE, PERFECT = "none", "perfect"


class Candidate(NamedTuple):
    """The best memory of one form, such as `last:K,notice=P`."""

    kind: str
    size: float  # K or H. For NONE and PERFECT, it is the K that gives the same.
    notice: float
    gain: float
    score: float  # The gain, less a price for each number that was fitted.

    @property
    def text(self) -> str:
        head = f"{self.kind}:{self.size:g}" if self.kind in (LAST, DECAY) else self.kind
        return head if self.notice == 1 else f"{head},notice={self.notice:g}"

    def includes(self, other: "Candidate") -> bool:
        """Whether the other's form is a special case of this one."""
        has_notice = self.notice < 1 or other.notice == 1
        return other.kind == NONE or (
            has_notice and self.kind != NONE and other.kind in (self.kind, PERFECT)
        )


class Estimates:
    def __init__(self, evidence: Evidence, report: Callable[[int, int], None]) -> None:
        self._evidence, self._coarse = evidence, search.survey(evidence, report)
        smooth = CubicSpline(np.log(HALF_LIVES), self._coarse[DECAY], axis=1)
        self._gains = {LAST: self._coarse[LAST], DECAY: smooth(np.log(_FINE_HALF_LIVES))}
        self._sizes = {LAST: np.arange(evidence.most_shown + 1), DECAY: _FINE_HALF_LIVES}
        self.candidates = sorted(self._candidates(), key=lambda each: -each.score)
        self.best = self.candidates[0]
        self._family = DECAY if self.best.kind == DECAY else LAST

    def _candidates(self) -> list[Candidate]:
        """The price is that of the Bayesian information criterion. The mixture of ways counts 1."""
        price = max(math.log(len(self._evidence.chosen)) / 2, 1)
        found = [Candidate(NONE, 0, 1, 0, 0)]
        for kind, family, columns in (
            (PERFECT, LAST, slice(-1, None)),
            (LAST, LAST, slice(1, -1)),
            (DECAY, DECAY, slice(None)),
        ):
            for rows in (slice(0, 1), slice(1, None)):
                gains = self._gains[family][rows, columns]
                if gains.size:
                    row, column = np.unravel_index(gains.argmax(), gains.shape)
                    size, notice = self._sizes[family][columns][column], float(NOTICES[rows][row])
                    gain, fitted = float(gains.max()), 1 + (kind != PERFECT) + (notice < 1)
                    found.append(
                        Candidate(kind, _rounded(size), notice, gain, gain - price * fitted)
                    )
        return found

    def size_interval(self, family: str) -> list[float | None]:
        """Of K or H, whatever the `notice`. None stands for no upper end."""
        profile, sizes = self._gains[family].max(axis=0), self._sizes[family]
        inside = sizes[profile >= profile.max() - (ODDS_OF_20 if family == LAST else _SMOOTH_DROP)]
        ends = np.append(inside, [self.best.size] * (self.best.kind == family))
        low, high = (
            int(end) if family == LAST else _rounded(end) for end in (min(ends), max(ends))
        )
        return [low, None if inside[-1] == sizes[-1] else high]

    def notice_interval(self) -> list[float]:
        """It reaches half way to the next values of the grid."""
        profile = self._gains[self._family].max(axis=1)
        inside = NOTICES[: len(profile)][profile >= profile.max() - _SMOOTH_DROP]
        ends, half_step = [*inside, self.best.notice], NOTICES[-1] / 2
        low = 0 if min(ends) == NOTICES[-1] else min(ends) - half_step
        return [round(float(low), 3), round(float(min(max(ends) + half_step, 1)), 3)]

    def profiles(self) -> dict[str, dict[str, list[float]]]:
        """Each family's gains by size, and by `notice`, with the other at its best."""
        return {
            family: {
                "sizes": list(map(_rounded, self._sizes[LAST] if family == LAST else HALF_LIVES)),
                "by_size": gains.max(axis=0).round(2).tolist(),
                "notices": NOTICES[: len(gains)].tolist(),
                "by_notice": gains.max(axis=1).round(2).tolist(),
            }
            for family, gains in self._coarse.items()
        }

    def habits(self) -> dict[str, Any]:
        """The lapse rate and the other ways, and the takes that the best memory predicts."""
        best, family = self.best, self._family
        low, high = self.size_interval(family)
        sizes = np.array([best.size, low, self._sizes[family][-1] if high is None else high], float)
        weighing = search.weigh(self._evidence, family, best.notice, sizes)
        memories = sizes.astype(int).tolist() if family == LAST else [0, 1, 2]
        profile = np.max([search.gains_by_lapse(weighing, each) for each in set(memories)], axis=0)
        inside = np.flatnonzero(profile >= profile.max() - _SMOOTH_DROP)
        weights = weighing.weights[:, memories[0]].round(3)
        if best.kind == NONE:  # Without a memory, every way is the same as a lapse.
            weights = np.eye(len(weights))[LAPSE]
        # The grid's next values outside are the ends, since the true ends lie between the two.
        ends = LAPSES[max(inside[0] - 1, 0)], LAPSES[min(inside[-1] + 1, len(LAPSES) - 1)]
        return {
            "lapse": weights[LAPSE],
            "lapse_ci": [min(ends[0], weights[LAPSE]), max(ends[1], weights[LAPSE])],
            "exploring": weights[EXPLORING],
            "passing": weights[PASSING],
            **_takes_by_age(self._evidence, weighing.chances[:, TAKES, memories[0]].clip(0, 1)),
        }


def _rounded(size: float) -> float:
    return float(f"{size:.3g}")


def _takes_by_age(evidence: Evidence, chances: np.ndarray) -> dict[str, Any]:
    bins, ages, misfits = [], evidence.usable_ages, []
    for low, above in itertools.zip_longest(_AGES, _AGES[1:]):
        among = (ages >= low) & (ages < (above or np.inf))
        if cases := int(among.sum()):
            taken = int((evidence.chosen[among] == Standing.USABLE).sum())
            expected, variance = chances[among].sum(), (chances * (1 - chances))[among].sum()
            interval = stats.binomtest(taken, cases).proportion_ci(method="wilson")
            bins.append(
                {"from": low, "to": above and above - 1, "cases": cases, "taken": taken}
                | {"share": taken / cases, "share_ci": list(interval)}
                | {"predicted": expected / cases}
            )
            if cases >= _FEWEST_IN_BIN:  # The 1 keeps a single surprise from counting as proof.
                misfits.append((taken - expected) ** 2 / (variance + 1))
    fits = not misfits or stats.chi2.sf(sum(misfits), len(misfits)) > _MISFIT_LEVEL
    return {"taken_by_age": bins, "predicts_takes": bool(fits)}
