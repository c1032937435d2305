"""The agent `optimal`."""

import copy

import gymnasium
import numpy as np
import pytest
from solver.players import Staller

import tournament_env as te

SMALL = {"players": 2, "fires": 1, "duels": 1, "max_steps": 100}


def against_expert(agent):
    return te.evaluate("dragons", [agent, "expert"], 1200, strict=True, **SMALL)["entrants"][0]


def test_it_gets_its_value_against_a_rival_who_passes_whenever_it_can():
    """Against this rival, an agent that passed on a tie in values would wait for the clock."""
    solution, env = te.solve("dragons", **SMALL), te.env("dragons", strict=True, **SMALL)
    optimal, staller = (te.make_agent(each, env.layout) for each in ("optimal", Staller))
    ties = stand_offs = 0
    for seed in range(60):
        env.reset(seed=seed)
        while env.places is None:
            seen = [env.last()[0][key][None] for key in ("observation", "action_mask")]
            (action,) = (stall,) = staller.act(*seen, None)
            if env.agent_selection == "player_0":
                (action,), values = optimal.act(*seen, None), solution.action_values(env)
                promised = np.nanmax(values)
                ties += action != stall and np.isclose(values[stall], promised)
            env.step(action)
        if env.infos["player_0"]["timeout"]:
            assert env.rewards["player_0"] >= promised - 1e-6
            stand_offs += 1
    assert ties > 20 and stand_offs > 5


def test_its_restraints_take_effect():
    free = against_expert("optimal")
    assert free["passes"]["mean"] > 1 and free["attacks"]["deliberate"]["mean"] > 0.1
    assert against_expert("optimal+no-passes")["passes"]["mean"] == 0
    assert against_expert("Optimal+no-attacks")["attacks"]["deliberate"]["mean"] == 0


def test_it_is_an_opponent_in_an_env_of_any_encoding_which_can_be_copied():
    env = gymnasium.make("tournament/dragons-v0", opponents="optimal", encoding="onehot", **SMALL)
    seen, _ = env.reset(seed=0)
    twin, is_over = copy.deepcopy(env), False
    while not is_over:
        action = int(np.flatnonzero(seen["action_mask"])[-1])
        seen, paid, is_over, *_ = env.step(action)
        np.testing.assert_equal(twin.step(action)[:2], (seen, paid))
    assert paid == -1


@pytest.mark.parametrize(
    ("task", "agent", "options", "message"),
    [
        ("egg", "optimal", {"players": 2}, "it has no solver"),
        ("dragons", "optimal", {}, "players=4"),
        ("dragons", "optimal@last:8", {"players": 2}, "last:8 is not perfect"),
        ("dragons", "optimal+no-attacks", {"players": 2, "memory": "none"}, "none is not perfect"),
        ("dragons", "optimla", {"players": 2}, "Did you mean 'optimal'"),
    ],
)
def test_it_is_refused_before_anything_is_solved(task, agent, options, message, folder):
    with pytest.raises(ValueError, match=message):
        te.evaluate(task, agent, 10, **options)
    assert not folder.exists()
