"""The examples in agents/examples, used by name as their docstrings say."""

from pathlib import Path

import numpy as np
import pytest
from engine.scripts import GAMES, play_at_random, replay
from rules.referee import WATER, Game

import tournament_env as te

EXAMPLES = Path(__file__).parents[2] / "agents" / "examples"


@pytest.fixture(autouse=True)
def _examples_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize(("sightings", "others"), [(1, 19), (2, 78), (3, 178)])
def test_act_r_recalls_a_card_for_longer_the_more_often_it_was_seen(sightings, others):
    """It lasts while sum(lag ** -0.5) is above exp(-1.5)."""
    game = Game("egg", players=2, memory=["actr:ActR,noise=0", "none"])
    game.do(*["flip 0"] * sightings, *["flip 1"] * others)
    assert 0 in game.known(0)
    game.do("flip 1")
    assert 0 not in game.known(0)


def test_act_r_noise_makes_recall_an_even_chance_at_the_threshold():
    batch = te.Batch("egg", 500, players=2, memory=["actr:ActR", "none"])
    batch.reset()
    passes = np.argsort(batch.state()[:, :100] == 1, axis=1, kind="stable")  # No water_1.
    for cell in [0] + [1] * 19:
        batch.step(passes[:, cell])
    assert batch.seen()[np.arange(500), 0, passes[:, 0]].mean() == pytest.approx(0.5, abs=0.08)


def test_act_r_drops_what_is_dealt_anew():
    game = Game("egg_lake_match", players=2, memory="actr:ActR,threshold=-9")
    game.flip(*WATER[1:3])
    game.finish_egg(0)
    assert game.known(0) == {}


@pytest.mark.parametrize("task", te.TASKS)
def test_act_r_recalls_some_of_what_was_shown_and_nothing_else(task):
    own, perfect = (
        te.Layout(task).split(play_at_random(te.Batch(task, 2, memory=memory), 150).observation)
        for memory in ("actr:ActR", "perfect")
    )
    assert (own["cards"] == perfect["cards"] * own["seen"]).all()
    assert 0 < own["seen"].sum() < perfect["seen"].sum()


def test_act_r_is_short_and_refuses_arguments_that_make_no_sense():
    assert len((EXAMPLES / "actr.py").read_text().splitlines()) < 60
    with pytest.raises(ValueError, match="decay > 0"):
        te.env("egg", memory="actr:ActR,decay=0")


@pytest.mark.parametrize("task", te.TASKS)
def test_the_minimal_agent_plays_legally_and_flips_unknown_cards_first(task):
    batch = te.Batch(task, 4, strict=True)
    agent, step = te.make_agent("minimal:Explorer", batch.layout, 4), batch.reset()
    for _ in range(40):
        seen = batch.layout.split(step.observation)["seen"]
        step = batch.step(agent.act(step.observation, step.action_mask, np.arange(4)))
        flips = np.flatnonzero(step.action < batch.layout.cells)
        assert not seen[flips, step.action[flips]].any()


@pytest.mark.parametrize("task", te.TASKS)
def test_the_note_taker_rebuilds_perfect_recall(task):
    recent, perfect = (replay(task, memory, players=3) for memory in ("recent", "perfect"))
    agent, steps = te.make_agent("note_taker:NoteTaker", recent.layout, GAMES), recent.steps
    expected = perfect.views["cards"][:, :, 1]
    for moment, is_to_move in enumerate((steps.seat == 1) & ~steps.terminated):
        if len(games := np.flatnonzero(is_to_move)):
            agent.act(steps.observation[moment, games], steps.action_mask[moment, games], games)
            assert np.array_equal(agent.notes[games], expected[moment, games])


def test_in_the_arena_the_note_taker_beats_a_bot_that_takes_no_notes():
    agents = ["note_taker:NoteTaker", "saboteur@actr:ActR,threshold=0", "minimal:Explorer"]
    entrants = te.evaluate("dragons", agents, games=30, players=3, strict=True)["entrants"]
    assert [entrant["stateful"] for entrant in entrants] == [True, False, False]
    assert entrants[0]["win_rate"] > 0.7
