"""Events, against what can be worked out from the observations around each step."""

import gymnasium
import numpy as np
import pytest
from engine.scripts import GAMES, first_game, script
from rules.referee import WATER, Game

import tournament_env as te


@pytest.mark.parametrize("task", te.TASKS)
@pytest.mark.parametrize("memory", ["last:6", "release.pins:Forgetful"])
def test_events_agree_with_the_positions_before_and_after(task, memory):
    batch = te.Batch(task, GAMES, autoreset=False, memory=memory)
    step, rows, layout = batch.reset(), np.arange(GAMES), batch.layout
    assert (batch.events().seat == -1).all()
    for actions in script(task)[:300]:
        before, truth = step, batch.state()[:, : layout.cells]
        step, events = batch.step(actions.clip(0)), batch.events()
        was, now = layout.split(before.observation), layout.split(batch.observe(before.seat))
        is_flip = (actions >= 0) & (actions < layout.cells)
        cells = np.where(is_flip, actions, 0)
        assert (events.seat == np.where(actions >= 0, before.seat, -1)).all()
        assert (events.cell == np.where(is_flip, actions, -1)).all()
        assert (events.card == truth[rows, cells] * is_flip).all()
        assert (events.knew == (was["cards"][rows, cells] != 0))[is_flip].all()
        has_left = (was["on_table"] > now["on_table"]).any(axis=1)
        assert (events.taken == has_left)[~now["dealt"].any(axis=1)].all()
        assert not (events.taken & events.turned_back).any()
        is_single = is_flip & (was["decision"][:, 0] == 0)
        assert (events.passed == events.knew & events.turned_back)[is_single].all()
        assert not events.passed[was["decision"][:, 0] == 2].any()
        assert (events.attacked == (events.victim >= 0)).all()


def test_an_attack_names_its_victim_and_a_declined_known_egg_is_a_pass():
    game = Game("egg", players=2)
    game.flip("closed_egg", *WATER, "open_egg", "closed_egg")
    event = game.env.events()
    assert (event.seat, event.knew, event.taken, event.turned_back) == (0, True, False, False)
    declined = game.env.clone()
    declined.step(declined.parse_action("decline"))
    assert declined.events().passed and declined.events().cell == -1
    game.do("spoil 1")
    event = game.env.events()
    assert (event.attacked, event.victim, event.knew, event.passed) == (True, 1, True, False)


def test_the_last_decision_of_a_game_survives_the_next_deal_and_idle_rows_have_none():
    batch = te.Batch("dragons", 2, max_steps=1)
    batch.reset()
    card = batch.state()[0, 7]
    assert batch.step([7, 7], [True, False]).terminated.tolist() == [True, False]
    events = batch.events()
    assert (events.cell.tolist(), events.card.tolist()) == ([7, -1], [card, 0])
    assert events.seat.tolist() == [0, -1]


def test_the_aec_env_gives_the_batchs_events():
    env, batch = te.env("egg"), te.Batch("egg", 1)
    env.reset(seed=0), batch.reset()
    for action in first_game("egg"):
        env.step(action), batch.step([action])
        assert env.events() == tuple(field[0] for field in batch.events())


def test_the_gymnasium_env_gives_every_decision_of_a_step():
    env = gymnasium.make("tournament/dragons-v0", seat=2).unwrapped
    observation, ended = env.reset(seed=0)[0], False
    events = env.events()
    while not ended:
        action = observation["action_mask"].argmax()
        observation, _, ended, _, _ = env.step(action)
        assert (env.events()[0].seat, env.events()[0].cell) == (2, action)
        events += env.events()
    told = [f"player_{event.seat}: flip {event.cell}" for event in events]
    assert told == [line.partition(",")[0] for line in env.history()]


def test_the_arenas_counts_are_sums_of_events():
    result = te.evaluate("egg", "expert", 8, players=2)
    assert result.rows.passes.sum() > 0 < result.rows.deliberate_attacks.sum()
    for game, rows in result.rows.groupby("game"):
        events = [move.event for _, move in result.replay(game)._positions() if move]
        for row in rows.itertuples():
            own = [event for event in events if event.seat == row.seat]
            assert row.passes == sum(event.passed for event in own)
            attacks = [event.knew for event in own if event.attacked and event.victim != row.seat]
            assert (row.deliberate_attacks, row.chance_attacks) == (
                attacks.count(True),
                attacks.count(False),
            )
