import copy
import pickle
import warnings

import numpy as np
import pettingzoo
import pytest
from envs.support import (
    MEMORIES,
    VARIANTS,
    assert_nothing_shared,
    bot_policy,
    choose,
    env_id,
    forbidden,
    plain,
    play,
    worth,
)
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, seed_test
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import wrappers

import tournament_env as te

every_task = pytest.mark.parametrize("task", te.TASKS)


def started(task="dragons", seed=0, **settings):
    env = te.env(task, **settings)
    env.reset(seed=seed)
    return env


def position(env):
    views = [env.observe(agent) for agent in env.possible_agents]
    public = (env.agents, env.agent_selection, env.rewards, env.terminations, env.truncations)
    return plain((views, public, env.infos, env.last(), env.state(), env.places))


@every_task
@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_pettingzoos_own_checks_pass(task, encoding):
    def make():
        return te.env(task, encoding=encoding, max_steps=40, render_mode="ansi")

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # These two are said of every env with a Dict observation, PettingZoo's own by name aside.
        warnings.filterwarnings("ignore", "Observation is not a NumPy array")
        warnings.filterwarnings("ignore", "Observation space for each agent probably should be")
        api_test(make(), num_cycles=20)
        seed_test(make, num_cycles=20)


@every_task
@pytest.mark.filterwarnings("ignore:An action that action_mask forbids")
def test_pettingzoos_state_checks_pass(task):
    # Of its second env, meant to be a parallel one, it asks only what an AEC env has too.
    state_test(te.env(task, max_steps=30), te.env(task), num_cycles=20)


@every_task
def test_make_gives_the_bare_env_and_turns_cycles_into_decisions(task):
    env = pettingzoo.make("aec", env_id(task), players=3, max_cycles=7)
    assert env is env.unwrapped and env.metadata["is_parallelizable"] is False
    env.reset(seed=0)
    given = play(env)
    assert [terminated for _, _, _, terminated, _, _ in given] == [False] * 21 + [True] * 3
    assert [info["timeout"] for *_, info in given] == [False] * 21 + [True] * 3
    assert not any(truncated for *_, truncated, _ in given)


@every_task
@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_a_seed_gives_the_games_of_row_0_of_a_batch(task, memory, encoding):
    settings = {"memory": memory, "encoding": encoding, "max_steps": 30, "deals": "test"}
    env, batch = started(task, 5, **settings), te.Batch(task, 2, seed=5, **settings)
    step = batch.reset()
    for _ in range(2):
        while env.places is None:
            seen, agent = env.last()[0], env.agent_selection
            assert agent == f"player_{step.seat[0]}"
            assert env.observation_space(agent).contains(seen)
            assert np.array_equal(seen["observation"], step.observation[0])
            assert np.array_equal(seen["action_mask"], step.action_mask[0])
            step = batch.step(batch.random_actions())
            env.step(step.action[0])
            assert np.array_equal(np.float32(list(env.rewards.values())), step.rewards[0])
        assert step.terminated[0] and list(env.places.values()) == step.places[0].tolist()
        env.reset()
    assert np.array_equal(env.state(), batch.state()[0])


@pytest.mark.parametrize(("task", "options"), VARIANTS)
def test_both_ways_of_reading_rewards_give_the_worth_of_the_place(task, options):
    env = started(task, **options)
    policy = bot_policy(env.layout)
    from_last, from_rewards = dict.fromkeys(env.agents, 0.0), dict.fromkeys(env.agents, 0.0)
    paid = set()
    for agent in env.agent_iter():
        seen, reward, terminated, _, _ = env.last()
        assert type(reward) is float and (terminated or agent not in paid)
        assert set(env.terminations.values()) == {terminated}
        assert (env.places is not None) == terminated
        from_last[agent] += reward
        env.step(None if terminated else policy(seen))
        for other, reward in env.rewards.items():
            assert type(reward) is float and not (reward and other in paid)
            from_rewards[other] += reward
            paid |= {other} if reward else set()
    expected = {agent: worth(env.places, agent) for agent in env.possible_agents}
    assert from_last == from_rewards == pytest.approx(expected, abs=1e-12)
    assert sum(from_last.values()) == pytest.approx(0, abs=1e-12)


def test_an_early_finisher_is_paid_at_once_and_stays_until_the_end():
    env = started("egg")
    policy = bot_policy(env.layout)
    while not any(env.rewards.values()):
        env.step(policy(env.last()[0]))
    (winner,) = (agent for agent, reward in env.rewards.items() if reward == 1.0)
    assert winner in env.agents and not any(env.terminations.values()) and env.places is None
    later = [(reward, over) for agent, _, reward, over, *_ in play(env, policy) if agent == winner]
    assert later == [(1.0, True)]


def test_types_are_those_that_libraries_expect():
    env = te.env("dragons", max_steps=8)
    assert env.observation_space("player_1") is env.observation_space("player_1")
    assert env.action_space("player_1") is env.action_space("player_1")
    assert env.action_space("player_1") is not env.action_space("player_2")
    assert env.state_space is env.state_space
    env.reset(seed=np.int64(0), options={"unheard of": 1})
    kinds = iter([int, np.int32, np.int64, np.uint8, np.array] * 2)
    for _, seen, _, terminated, truncated, info in play(env, lambda o: next(kinds)(choose(o))):
        assert seen["observation"].dtype == seen["action_mask"].dtype == np.int8
        assert type(terminated) is type(truncated) is bool
        assert {key: type(value) for key, value in info.items()} == {
            "action": int,
            "illegal": int,
            "timeout": bool,
        }


@pytest.mark.parametrize(("task", "options"), VARIANTS)
def test_no_bound_is_empty(task, options):
    env = te.env(task, **options)
    for space in (*env.observation_space("player_0").values(), env.state_space):
        assert (space.low < space.high).all()


@pytest.mark.filterwarnings("ignore:An action that action_mask forbids")
@given(task=st.sampled_from(te.TASKS), memory=st.sampled_from(MEMORIES), steps=st.integers(0, 25))
def test_a_reset_from_any_position_equals_a_fresh_env(task, memory, steps):
    env, fresh = (started(task, 3, memory=memory, max_steps=20) for _ in range(2))
    play(env, forbidden, limit=steps)
    env.reset(seed=3)
    assert position(env) == position(fresh)
    assert plain(play(env)) == plain(play(fresh))


@every_task
def test_observe_is_pure_and_valid_for_every_seat_at_any_time(task):
    env, twin = (started(task, memory="decay:5", max_steps=30) for _ in range(2))
    given = []
    while env.agents:
        for agent in env.possible_agents:
            seen = env.observe(agent)
            assert env.observation_space(agent).contains(seen) and seen["observation"].any()
            if env.places:
                assert seen["action_mask"].all()
            else:
                assert seen["action_mask"].any() == (agent == env.agent_selection)
        assert env.state_space.contains(env.state())
        given += play(env, limit=1)
    assert plain(given) == plain(play(twin))


@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_nothing_returned_is_shared_or_changed_later(encoding):
    env, kept = started(max_steps=6, encoding=encoding), []
    for agent in env.agent_iter():
        results = (env.last(), env.last(), env.observe(agent), env.state(), env.table())
        attributes = (env.rewards, env.terminations, env.agents, env.infos[agent])
        kept.append((results, attributes, plain((results, attributes))))
        env.step(None if results[0][2] else choose(results[2]))
    env.reset()
    assert all(plain((results, attributes)) == then for results, attributes, then in kept)
    assert_nothing_shared(results for results, _, _ in kept)


@every_task
def test_recall_built_from_recent_observations_is_perfect(task):
    recent, perfect = started(task, memory="recent"), started(task)
    layout, policy = recent.layout, bot_policy(recent.layout)
    recalled = {agent: np.zeros(layout.cells, np.int8) for agent in recent.agents}
    while perfect.places is None:
        cards, seen = recalled[recent.agent_selection], perfect.last()[0]
        now = layout.split(recent.last()[0]["observation"])
        cards[(now["on_table"] == 0) | (now["dealt"] == 1)] = 0
        cards[now["seen"] == 1] = now["cards"][now["seen"] == 1]
        assert np.array_equal(cards, layout.split(seen["observation"])["cards"])
        action = policy(seen)
        recent.step(action)
        perfect.step(action)


@every_task
def test_a_users_memory_is_told_of_every_step(task):
    env = started(task, memory=["envs.support:Notebook", "perfect"], players=2)
    policy = bot_policy(env.layout)
    for _ in env.agent_iter(150):
        own, perfect = (env.observe(agent)["observation"] for agent in env.possible_agents)
        assert np.array_equal(env.layout.split(own)["cards"], env.layout.split(perfect)["cards"])
        play(env, policy, limit=1)


COPIERS = [lambda env: env.clone(), copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


@given(
    task=st.sampled_from(te.TASKS),
    memory=st.sampled_from(MEMORIES),
    steps=st.integers(0, 32),
    copier=st.sampled_from(COPIERS),
)
def test_a_copy_keeps_the_position_and_goes_its_own_way(task, memory, steps, copier):
    env = started(task, memory=memory, max_steps=30)
    play(env, limit=steps)
    before, twin = position(env), copier(env)
    rest = plain(play(twin))
    assert position(env) == before and plain(play(env)) == rest
    env.reset()
    twin.reset()
    assert position(env) == position(twin)


@every_task
def test_a_chosen_deal_is_laid_out_and_spares_the_later_deals(task):
    env, twin = started(task), started(task)
    deal = sorted(env.table())
    env.reset(seed=0, options={"deal": deal})
    assert env.table() == deal
    env.reset()
    twin.reset()
    assert env.table() == twin.table() != deal


def test_a_chosen_deal_is_played():
    env = started()
    deal = sorted(env.table())
    env.reset(options={"deal": deal})
    cell = deal.index("red_champion")
    env.step(env.parse_action(f"flip {cell}"))
    assert env.table() == [*deal[:cell], None, *deal[cell + 1 :]]
    assert env.agent_selection == "player_0"


@every_task
def test_legal_actions_go_to_names_and_back(task):
    env = started(task, memory="slots:5")
    policy, verbs = bot_policy(env.layout, "saboteur"), set()
    for _ in env.agent_iter(300):
        seen = env.last()[0]
        action = int(np.flatnonzero(seen["action_mask"])[-1])
        if (verb := env.action_name(action).split()[0]) not in verbs:
            assert env.parse_action(env.action_name(action).upper()) == action
            assert action in env.layout.actions[verb]
            verbs.add(verb)
        play(env, policy, limit=1)
    assert {"flip", "forget"} <= verbs


def test_unseeded_envs_differ_and_so_do_the_streams_of_deals():
    tables = [started(seed=None).table() for _ in range(2)]
    tables += [started(deals=deals).table() for deals in ("train", "validation", "test")]
    assert len(set(map(tuple, tables))) == 5


def test_a_forbidden_action_is_replaced_counted_and_warned_of_once():
    env, counts = started(), dict.fromkeys(te.env("dragons").possible_agents, 0)
    with pytest.warns(UserWarning, match="replaced") as said:
        for agent in env.agent_iter(12):
            seen = env.last()[0]
            env.step(forbidden(seen))
            counts[agent] += 1
            assert env.infos[agent]["illegal"] == counts[agent]
            assert seen["action_mask"][env.infos[agent]["action"]]
    assert len(said) == 1 and said[0].filename == __file__


BAD_CALLS = [
    *[
        (lambda env, action=action: env.step(action), "outside the space")
        for action in (-1, 128, 2**70, 1.0, "3", None, True, [1], np.array([1]), np.float32(2))
    ],
    (lambda env: env.step(64), "forget 0.* is forbidden"),
    (lambda env: env.reset(seed=-1), "seed must be"),
    (lambda env: env.reset(seed=1.5), "seed must be"),
    (lambda env: env.reset(seed=1, options="deal"), "options must be a dict"),
    (lambda env: env.reset(seed=1, options={"deal": ["red_fire"]}), "list of 64"),
    (lambda env: env.reset(seed=1, options={"deal": ["red_fire"] * 64}), "not the deck"),
    (lambda env: env.reset(seed=1, options={"deal": ["red_fir"] * 64}), "'red_fire'"),
    (lambda env: env.observe("player_4"), "Unknown agent"),
    (lambda env: env.observe([0]), "Unknown agent"),
    (lambda env: env.action_space(0), "Unknown agent"),
    (lambda env: env.action_name(128), "outside the space"),
    (lambda env: env.parse_action("flip 64"), "nearest"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS)
def test_bad_input_leaves_the_game_as_it_was(call, message):
    env = started(strict=True, max_steps=12)
    play(env, limit=5)
    twin = env.clone()
    with pytest.raises(ValueError, match=message):
        call(env)
    assert position(env) == position(twin) and plain(play(env)) == plain(play(twin))
    env.reset()
    twin.reset()
    assert env.table() == twin.table()


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("dragon", {}, "Did you mean 'dragons'"),
        ("dragons", {"player": 3}, "Did you mean 'players'"),
        ("dragons", {"players": 5}, "players must be"),
        ("dragons", {"memory": "perfekt"}, "Did you mean 'perfect'"),
        ("dragons", {"memory": ["none"]}, "list of 4"),
        ("dragons", {"render_mode": "ascii"}, "Unknown render_mode"),
        ("dragons", {"max_cycles": 0}, "max_cycles must be"),
        ("dragons", {"max_cycles": 5, "max_steps": 9}, "only one"),
    ],
)
def test_bad_settings_are_refused(task, settings, message):
    with pytest.raises(ValueError, match=message):
        te.env(task, **settings)


def test_calls_out_of_order_say_what_to_do():
    env = te.env("dragons", max_steps=1, render_mode="ansi")
    early = (env.last, env.state, env.table, env.render, env.agent_iter)
    for call in (*early, lambda: env.step(0), lambda: env.observe("player_0")):
        with pytest.raises(RuntimeError, match=r"Call reset\(\) first"):
            call()
    assert env.places is None
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(ValueError, match="only valid action is None"):
        env.step(0)
    assert len(play(env)) == 4 and len(env.places) == 4
    for call in (env.last, lambda: env.step(None)):
        with pytest.raises(RuntimeError, match="every agent has left"):
            call()


def guarded(env):
    """Wrapped as PettingZoo's own board games are."""
    env = wrappers.TerminateIllegalWrapper(env, illegal_reward=-1)
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(env))


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_game_that_a_wrapper_ends_goes_as_in_pettingzoos_own_envs(is_bare):
    def endings(env):
        env.reset(seed=0)
        while env.agent_selection == env.possible_agents[0]:
            play(env, limit=1)
        env.step(64)
        # `play` reads `last`, and makes the dead steps.
        given = play(env.unwrapped if is_bare else env)
        return [(agent, *flags) for agent, _, *flags, _ in given], env.agents, env.rewards

    class Reference(type(te.env("dragons"))):
        last, _was_dead_step = pettingzoo.AECEnv.last, pettingzoo.AECEnv._was_dead_step

    found = endings(guarded(te.env("dragons", players=3)))
    assert found == endings(guarded(Reference("dragons", players=3)))
    assert found[0] == [(f"player_{i}", -1.0 * (i == 1), True, True) for i in range(3)]


@pytest.mark.parametrize("dead_steps", range(5))
def test_a_reset_after_a_wrapper_has_ended_the_game_equals_a_fresh_env(dead_steps):
    env = guarded(te.env("dragons", max_steps=12))
    env.reset(seed=1)
    play(env, limit=3)
    env.step(64)
    play(env, limit=dead_steps)
    if not env.agents:
        with pytest.raises(RuntimeError, match="every agent has left"):
            env.unwrapped.step(None)
    env.reset(seed=0)
    assert plain(play(env)) == plain(play(started(max_steps=12)))


@pytest.mark.parametrize("flags", ["terminations", "truncations"])
@pytest.mark.parametrize("ended", [["player_2"], [f"player_{seat}" for seat in range(4)]])
def test_whoever_a_wrapper_flags_every_agent_gets_one_dead_step(flags, ended):
    env = started()
    play(env, limit=2)
    getattr(env, flags).update(dict.fromkeys(ended, True))
    dead = []
    for agent in env.agent_iter(100):
        seen, _, terminated, truncated, _ = env.last()
        assert terminated == (flags == "terminations" and agent in ended)
        dead += [agent] * (terminated or truncated)
        env.step(None if terminated or truncated else choose(seen))
    assert sorted(dead) == env.possible_agents and not env.agents


def test_last_gives_what_a_subclass_observes():
    class Blind(type(te.env("dragons"))):
        def observe(self, agent):
            return agent

    env = Blind("dragons")
    env.reset()
    assert env.last()[0] == "player_0"


def test_copies_of_an_env_that_was_never_seeded_play_their_own_games():
    env = te.env("dragons")
    first, second = env.clone(), env.clone()
    first.reset()
    second.reset()
    assert first.table() != second.table()
