import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tournament_env as te

GAMES = 6


def rollout(task, steps, seed, **settings):
    """Saboteurs, who move many times in a row, with games that sometimes sit a step out."""
    batch = te.Batch(task, GAMES, seed, players=3, **settings)
    bot, random = te.make_agent("saboteur", batch.layout, seed=seed), np.random.default_rng(seed)
    step, trajectories, log = batch.reset(), te.Trajectories(), []
    for _ in range(steps):
        seats, actions = step.seat, bot.act(step.observation, step.action_mask, np.arange(GAMES))
        step = batch.step(actions, active=random.random(GAMES) < 0.9)
        trajectories.add(seats, step)
        log.append((seats, step))
    return trajectories, log


def by_hand(log, values, last_values, gamma, gae_lambda):
    """Forward in time, a list for each seat and game, and the textbook sum over each."""
    expected = {}
    for game in range(GAMES):
        lists, closed = [[], [], []], []
        for time, (seats, step) in enumerate(log):
            if step.action[game] >= 0:
                lists[seats[game]].append([time, 0.0])
            for seat in np.flatnonzero(step.finished[game]):
                if lists[seat]:
                    lists[seat][-1][1] += step.rewards[game, seat]
                closed.append((lists[seat], 0.0))
                lists[seat] = []
        for seat, decisions in enumerate(lists):
            if last_values is not None:
                closed.append((decisions, last_values[game, seat]))
            elif decisions:
                closed.append((decisions[:-1], values[decisions[-1][0], game]))
        for decisions, last in closed:
            chain = [values[time, game] for time, _ in decisions] + [last]
            errors = [r + gamma * chain[i + 1] - chain[i] for i, (_, r) in enumerate(decisions)]
            for i, (time, _) in enumerate(decisions):
                weights = (gamma * gae_lambda) ** np.arange(len(errors) - i)
                expected[time, game] = weights @ errors[i:]
    return expected


@given(
    task=st.sampled_from(["dragons", "egg"]),
    steps=st.integers(1, 200),
    seed=st.integers(0, 99),
    gamma=st.sampled_from([1.0, 0.9]),
    gae_lambda=st.sampled_from([0.0, 0.7, 1.0]),
    has_last=st.booleans(),
    autoreset=st.booleans(),
)
def test_advantages_are_those_of_each_seats_own_list(
    task, steps, seed, gamma, gae_lambda, has_last, autoreset
):
    trajectories, log = rollout(task, steps, seed, autoreset=autoreset, max_steps=130)
    random = np.random.default_rng(seed)
    values, last = random.normal(size=(steps, GAMES)), random.normal(size=(GAMES, 3))
    last = last if has_last else None
    found = trajectories.transitions(values, last, gamma, gae_lambda)
    expected = by_hand(log, values, last, gamma, gae_lambda)
    assert set(map(tuple, np.argwhere(found.valid).tolist())) == set(expected)
    assert [found.advantage[at] for at in expected] == pytest.approx([*expected.values()], abs=1e-3)


def test_every_seat_of_a_finished_game_gets_its_reward_at_its_last_decision():
    trajectories, log = rollout("egg", 400, 0, autoreset=False)
    found = trajectories.transitions(np.zeros((400, GAMES)), gae_lambda=1.0)
    paid = sum(step.rewards for _, step in log)
    assert found.done.sum() == 3 * GAMES and not found.reward[~found.done].any()
    times, games = np.nonzero(found.valid)
    assert (found.target[times, games] == paid[games, found.seat[times, games]]).all()
    times, games = np.nonzero(found.valid & ~found.done)
    assert (found.seat[found.next_step[times, games], games] == found.seat[times, games]).all()


def test_bad_shapes_are_named_and_lose_nothing():
    trajectories, log = rollout("dragons", 3, 0)
    with pytest.raises(ValueError, match="seats must be"):
        trajectories.add(0, log[0][1])
    with pytest.raises(ValueError, match=r"values must have shape \(3, 6\)"):
        trajectories.transitions(np.zeros(3))
    assert trajectories.transitions(np.zeros((3, GAMES))).seat.shape == (3, GAMES)
    with pytest.raises(ValueError, match="No step"):
        trajectories.transitions(np.zeros((3, GAMES)))
