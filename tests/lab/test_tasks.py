"""The lab's tasks, and the measurements on them, tried with scripts whose memory is known."""

import numpy as np
import pytest

from tournament_env.lab import protocol
from tournament_env.lab.estimates import ratio
from tournament_env.lab.measure import BINS, Diagnostics, mean_returns
from tournament_env.lab.scripts import Script
from tournament_env.lab.sightings import Sightings


def played(tier, capacity, games=64, player=Script):
    task = protocol.TIERS[tier].task(games, 0, "validation")
    script, found = player(task.flips, capacity, False, np.random.default_rng(0)), Diagnostics(task)
    returns = mean_returns(task, script, found)
    return np.mean(returns), {name: each.sum(axis=0) for name, each in found.counts.items()}


def test_recall_by_age_and_by_load_show_where_a_memory_ends():
    _, counts = played("medium", 8)
    for name, last_whole in (("recall_by_age", 4), ("recall_by_load", 5)):
        for low, (missed, took) in zip(BINS[name], counts[name], strict=True):
            assert missed == 0 if low <= last_whole else missed >= 0.3 * took
        assert counts[name][:, 0].sum() > 1000


class NeverErases(Script):
    def act(self, flips):
        return super().act(flips._replace(taken=np.zeros_like(flips.taken)))


def test_a_memory_that_keeps_taken_cards_makes_stale_errors():
    sound, fooled = (
        played("small", None, player=p)[1]["stale_errors"] for p in (Script, NeverErases)
    )
    assert sound[1] == 0 < sound[0] and fooled[1] > 0.25 * fooled.sum()


@pytest.mark.parametrize("tier", ["small", "dragons", "concentration-hard"])
def test_a_card_that_the_tokens_say_is_wanted_is_taken_when_it_is_flipped(tier):
    task = protocol.TIERS[tier].task(16, 0, "validation")
    script, seen = Script(task.flips, 6, False, np.random.default_rng(0)), Sightings(task.flips)
    sure = 0
    for _ in range(300):
        seen.note(before := task.flips)
        actions = script.act(before)
        is_sure = seen.known_and_wanted[np.arange(16), actions] & before.acts
        outcome = task.step(actions)
        goes_on = ~task.flips.starts
        assert task.flips.taken[is_sure & goes_on].all()
        assert np.allclose(np.add(*outcome)[is_sure & goes_on], 1)
        sure += is_sure.sum()
    assert sure > 100


def test_the_scripts_earn_what_is_known_for_concentration():
    assert played("concentration-hard", 0)[0] == pytest.approx(-0.82, abs=0.04)
    assert played("concentration-hard", None)[0] == pytest.approx(0.71, abs=0.04)


def test_the_bot_in_dragons_beats_no_memory_and_loses_to_a_perfect_one():
    assert played("dragons", 0)[0] < -0.7 and played("dragons", None)[0] > 0.4


@pytest.mark.parametrize("between_seeds", [0, 0.1, 1])
def test_an_interval_covers_the_truth_when_both_seeds_and_deals_vary(between_seeds):
    normal, covered = np.random.default_rng(0).normal, 0
    for _ in range(600):
        spans, luck = 10 + normal(size=32), normal(size=32)
        above = 0.4 * spans + luck + between_seeds * normal(size=(3, 1)) + normal(0, 0.3, (3, 32))
        _, low, high = ratio(above, spans)
        covered += low < 0.4 < high
    assert 0.91 < covered / 600 < 0.99
