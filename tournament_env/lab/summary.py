"""From the stored pieces of one tier to the figures that a result holds."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.lab import protocol
from tournament_env.lab.estimates import Estimate, ratio, share
from tournament_env.lab.measure import BINS
from tournament_env.lab.plan import Entry
from tournament_env.lab.store import Record

_FEWEST_CASES = 100  # A share of fewer decisions than this is left out.
_FLAT_WITHIN = 0.02  # From this near to a perfect score, more memory makes no clear difference.


class TierSummary:
    def __init__(self, tier: protocol.Tier, scripts: Record) -> None:
        self._tier, self._scripts = tier, scripts
        self._zero = np.array(scripts["no_memory"])
        self._span = scripts["returns"][-1] - self._zero

    def of_tier(self, entries: Sequence[tuple[int, Entry]]) -> dict[str, Any]:
        """Each entry comes with its index among the result's models."""
        tier, scripts = self._tier, self._scripts
        return {
            "about": tier.about,
            "aids": list(tier.aids),
            "training_flips": tier.flips,
            "games": tier.test_games,
            "scripts_sweep": tier.is_solitaire,
            "no_memory": self._earned(self._zero),
            "curve": [
                {"k": size} | self._earned(returns)
                for size, returns in zip(scripts["sizes"], scripts["returns"], strict=True)
            ],
            "differences": [
                {"first": first, "second": second} | self._difference(one, other).named("score")
                for (first, one), (second, other) in itertools.combinations(entries, 2)
            ],
        }

    def of_entry(self, entry: Entry) -> dict[str, Any]:
        records = entry.finished_runs()

        def stacked(key: str) -> np.ndarray:
            return np.array([record[key] for record in records])

        returns = stacked("returns")
        found = self._earned(returns) | {
            "seeds": len(records),
            "score_by_seed": [self._score(each).value for each in returns],
            "learning_rate": entry.learning_rate(),
            "validation_returns": entry.trial_returns(),
            "diverged": int(stacked("diverged").sum()),
            "parameters": records[0]["parameters"],
            "state_bytes": int(stacked("state_bytes").max()),
            "cpu_seconds": float(stacked("cpu_seconds").mean()),
            "training_rewards": [record["curve"] for record in records],
            "stale_errors": _share_of(stacked("stale_errors")),
        }
        capacities = [self._capacity(each) for each in self._score(returns)]
        found |= {"equivalent_capacity": capacities[0], "equivalent_capacity_ci": capacities[1:]}
        for name, edges in BINS.items():
            by_bin = np.moveaxis(stacked(name), 2, 0)
            found[name] = [{"from": low} | _share_of(by_bin[i]) for i, low in enumerate(edges)]
        if self._tier.is_solitaire:
            zero, perfect = np.array(self._scripts["longer"])
            found |= ratio(stacked("longer") - zero, perfect - zero).named("longer_score")
        return found

    def _score(self, returns: Any) -> Estimate:
        return ratio(returns - self._zero, self._span)

    def _earned(self, returns: Any) -> dict[str, Any]:
        return self._score(returns).named("score") | ratio(returns).named("mean_return")

    def _difference(self, first: Entry, second: Entry) -> Estimate:
        """A seed gives two models the same encoder and the same deals, so seeds are paired too."""
        pairs = zip(first.finished_runs(), second.finished_runs(), strict=False)
        return ratio(
            [np.subtract(one["returns"], two["returns"]) for one, two in pairs], self._span
        )

    def _capacity(self, score: float) -> float | str:
        """The K at which the script with `last:K` has this score."""
        levels = np.maximum.accumulate(
            [self._score(each).value for each in self._scripts["returns"]]
        )
        if score > 1 - _FLAT_WITHIN:
            return "above"
        return float(np.interp(score, levels, self._scripts["sizes"]))


def _share_of(counts: np.ndarray) -> dict[str, Any]:
    cases = int(counts.sum())
    found = {"share": None, "share_ci": None}
    return {"cases": cases} | (share(counts).named("share") if cases >= _FEWEST_CASES else found)
