"""The research options in every contest."""

from fractions import Fraction

import numpy as np
import pytest

import tournament_env as te
from tournament_env.arena.statistics.tally import Tally


def test_a_winners_share_of_a_ninth_is_added_exactly():
    result = te.evaluate("dragons", "greedy", 400, rewards="winner", max_steps=50)
    assert 1 / 9 in set(result.rows["reward"])
    for entrant, rows in result.rows.groupby("entrant"):
        total = sum(Fraction(reward).limit_denominator(100) for reward in rows["reward"])
        assert result["entrants"][entrant]["mean_reward"] == float(total / 400)


def test_a_tally_rounds_no_other_number():
    values, tally = np.random.default_rng(0).random(3000) / 1000, Tally(3000, 2)
    tally.add(range(3000), {"loss": values})
    assert tally.total("loss") == pytest.approx(values.sum(), rel=1e-12)
    assert tally.mean(tally["loss"], (0, 1)).value == pytest.approx(values.mean(), rel=1e-12)
