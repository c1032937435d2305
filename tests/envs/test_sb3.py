import copy
import functools
import multiprocessing
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from envs.support import assert_nothing_shared, choose_all, env_id, forbidden, plain, row_of
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecMonitor,
    VecVideoRecorder,
)

import tournament_env as te

every_task = pytest.mark.parametrize("task", te.TASKS)


def run(envs, seen, steps):
    results = []
    for _ in range(steps):
        results.append(envs.step(choose_all(seen)))
        seen = results[-1][0]
    return results


def row_0(results):
    """What SB3 reads of the first row, apart from the time."""
    rows = []
    for seen, rewards, dones, infos in results:
        keys = ("action", "illegal", "timeout")
        keys += ("seat", "place", "terminal_observation", "TimeLimit.truncated") * int(dones[0])
        totals = [np.float32(infos[0]["episode"][key]) for key in "rl"] if dones[0] else []
        rows.append(
            (row_of(seen, 0), np.float32(rewards[0]), dones[0], [infos[0][k] for k in keys], totals)
        )
    return plain(rows)


@every_task
def test_sb3s_own_check_passes(task):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "An action that action_mask forbids")
        check_env(gymnasium.make(env_id(task)), skip_render_check=False)


@every_task
@pytest.mark.parametrize(
    "settings",
    [
        {"max_steps": 22},
        {"max_steps": 2, "encoding": "onehot"},
        {"max_steps": 22, "memory": "slots:2", "opponents": "envs.support:Counter@recent"},
    ],
)
def test_row_0_is_the_gymnasium_env_under_sb3s_own_wrappers(task, settings):
    native = te.sb3_env(task, num_envs=5, seed=3, **settings)
    looped = VecMonitor(DummyVecEnv([lambda: gymnasium.make(env_id(task), **settings)]))
    looped.seed(3)
    results = run(native, native.reset(), 24)
    assert row_0(results) == row_0(run(looped, looped.reset(), 24))
    assert any(dones[0] for _, _, dones, _ in results)


def test_every_column_is_one_seats_stream_and_losers_are_paid():
    envs = te.sb3_env("dragons", num_envs=8, seed=0)
    seen, losses = envs.reset(), 0
    for after, rewards, dones, infos in run(envs, seen, 40):
        assert rewards.dtype == np.float32 and dones.dtype == bool and not rewards[~dones].any()
        for row, info in enumerate(infos):
            last = info["terminal_observation"] if dones[row] else row_of(after, row)
            seats = [envs.layout.split(o["observation"])["seat"] for o in (row_of(seen, row), last)]
            assert seats[0] == seats[1] and ("episode" in info) == dones[row]
            assert last in envs.observation_space and last["action_mask"].any()
        seen, losses = after, losses + (rewards == np.float32(-1 / 3)).sum()
    assert losses >= 8


def test_nothing_returned_is_shared():
    envs = te.sb3_env("dragons", num_envs=3, seed=0, max_steps=6)
    seen = envs.reset()
    assert_nothing_shared([seen, envs.env_method("action_masks"), *run(envs, seen, 5)])


def test_neighbouring_seeds_share_no_deal_and_a_seed_is_used_once():
    envs = te.sb3_env("dragons", num_envs=16, seat=0)

    def deals(seed=None):
        if seed is not None:
            envs.seed(seed)
        envs.reset()
        return set(map(bytes, envs.core.games.state()))

    first, following, neighbour = deals(0), deals(), deals(1)
    assert len(first | following | neighbour) == 48 and deals(0) == first


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_goes_on_with_the_same_games(copier):
    opponents = ["saboteur@decay:8", "envs.support:Counter", "envs.support:Dicer"]
    envs = te.sb3_env("dragons", num_envs=3, seed=0, max_steps=20, opponents=opponents)
    seen = run(envs, envs.reset(), 7)[-1][0]
    assert row_0(run(copier(envs), seen, 15)) == row_0(run(envs, seen, 15))


def test_two_arrays_restore_the_games():
    envs, resumed = (te.sb3_env("egg", num_envs=3, seed=seed, max_steps=20) for seed in (0, 1))
    seen = run(envs, envs.reset(), 7)[-1][0]
    resumed.reset()
    resumed.core.games.records[:] = envs.core.games.records
    resumed.episode_lengths[:] = envs.episode_lengths
    assert row_0(run(resumed, seen, 15)) == row_0(run(envs, seen, 15))


def test_each_row_may_have_a_chosen_deal_once():
    envs, table = te.sb3_env("dragons", num_envs=2, seed=0, seat=0), te.env("dragons")
    table.reset(seed=0)
    deal = sorted(table.table(), key=lambda name: name != "red_champion")
    envs.set_options([{}, {"deal": deal}])
    for expected in (True, False):
        envs.reset()
        cards = envs.core.games.state()[:, :64]
        is_chosen = [[envs.layout.faces[card - 1] for card in row] == deal for row in cards]
        assert is_chosen == [False, expected]
    envs.set_options([{"deal": deal}])
    with pytest.raises(ValueError, match="each of the 2 rows"):
        envs.reset()


def test_the_vecenv_protocol():
    envs = te.sb3_env("dragons", num_envs=3, seed=0, render_mode="ansi")
    seen = envs.reset()
    assert np.array_equal(get_action_masks(envs), seen["action_mask"])
    assert np.array_equal(envs.env_method("action_masks", indices=2), seen["action_mask"][2:])
    assert envs.get_attr("layout", [0, 2]) == [envs.layout] * 2
    assert envs.has_attr("action_masks") and not envs.has_attr("nothing")
    assert envs.env_method("render")[0] == envs.render() != envs.env_method("render")[1]
    envs.set_attr("note", 1)
    assert envs.get_attr("note") == [1, 1, 1]
    with pytest.raises(ValueError, match="share their attributes"):
        envs.set_attr("note", 2, indices=0)
    with pytest.raises(AttributeError, match="action_masks and render"):
        envs.env_method("nothing")


def test_forbidden_actions_are_counted_and_bad_ones_change_nothing():
    envs = te.sb3_env("dragons", num_envs=2, seed=0, max_steps=20)
    seen = envs.reset()
    with pytest.warns(UserWarning, match="replaced"):
        seen, _, _, infos = envs.step(np.array([choose_all(seen)[0], forbidden(seen)[1]]))
    assert [info["illegal"] for info in infos] == [0, 1]
    twin = copy.deepcopy(envs)
    with pytest.raises(ValueError, match="in game 1 is outside the space"):
        envs.step(np.array([0, 128]))
    assert row_0(run(envs, seen, 8)) == row_0(run(twin, seen, 8))


def test_maskable_ppo_makes_an_update_with_legal_actions_alone():
    envs = te.sb3_env("dragons", num_envs=4, strict=True, max_steps=24)
    model = MaskablePPO(
        "MultiInputPolicy", envs, n_steps=16, batch_size=64, n_epochs=1, seed=0, device="cpu"
    )
    before = model.policy.parameters_to_vector().copy()
    model.learn(64)
    assert len(model.ep_info_buffer) >= 4
    assert not np.array_equal(before, model.policy.parameters_to_vector())


@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
def test_make_vec_env_takes_our_ids():
    envs = make_vec_env(env_id("dragons"), n_envs=2, seed=0, env_kwargs={"players": 2})
    seen = envs.reset()
    assert np.array_equal(get_action_masks(envs), seen["action_mask"])


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_our_ids_work_in_worker_processes(method):
    native = te.sb3_env("dragons", seed=3, max_steps=12)
    expected = row_0(run(native, native.reset(), 8))
    make = functools.partial(gymnasium.make, f"tournament_env:{env_id('dragons')}", max_steps=12)
    envs = VecMonitor(SubprocVecEnv([make], start_method=method))
    try:
        envs.seed(3)
        assert row_0(run(envs, envs.reset(), 8)) == expected
    finally:
        envs.close()


def test_a_row_answers_as_it_does_in_sb3s_own_vec_env():
    settings = {"max_steps": 8, "render_mode": "rgb_array"}
    native = te.sb3_env("dragons", seed=3, **settings)
    looped = DummyVecEnv([lambda: gymnasium.make(env_id("dragons"), **settings)])
    looped.seed(3)

    def answers(envs):
        seen, found = envs.reset(), []
        for _ in range(8):
            found.append([*envs.reset_infos, envs.get_attr("action_masks")[0]()])
            seen = envs.step(choose_all(seen))[0]
        names = ("render_mode", "metadata", "action_space", "np_random_seed", "opponents", "seat")
        found += [envs.get_attr(name) for name in names]
        found += [envs.has_attr(name) for name in (*names, "spec", "action_masks", "nothing")]
        pictures = (*envs.get_images(), envs.render(), *envs.env_method("render"))
        return plain([found, envs.get_attr("spec")[0].id, [each.tobytes() for each in pictures]])

    found = answers(native)
    assert found == answers(looped)
    assert len({info["seat"] for info, _ in found[0][:8]}) > 1


def test_each_row_has_its_own_image_and_reset_infos():
    envs = te.sb3_env("dragons", num_envs=3, seed=0, max_steps=8, render_mode="rgb_array")
    seen = run(envs, envs.reset(), 7)[-1][0]
    seats = envs.layout.split(seen["observation"])["seat"][:, 0].tolist()
    assert [info["seat"] for info in envs.reset_infos] == seats
    images = envs.get_images()
    assert len({image.tobytes() for image in images}) == 3
    assert not np.array_equal(envs.env_method("render", view="truth", indices=0)[0], images[0])
    with pytest.warns(UserWarning, match="rgb_array"):
        assert te.sb3_env("dragons", num_envs=2).get_images() == [None, None]


def test_sb3s_recorder_makes_a_film(tmp_path):
    envs = te.sb3_env("dragons", num_envs=2, seed=0, render_mode="rgb_array")
    envs = VecVideoRecorder(envs, str(tmp_path), lambda step: step == 0, video_length=2)
    run(envs, envs.reset(), 3)
    envs.close()
    (film,) = tmp_path.iterdir()
    assert film.stat().st_size > 5000


def test_sb3s_evaluation_counts_whole_games_and_keeps_the_masks():
    envs = te.sb3_env("dragons", num_envs=2, seed=0, strict=True, max_steps=12)
    model = MaskablePPO("MultiInputPolicy", envs, device="cpu")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rewards, lengths = evaluate_policy(model, envs, 6, return_episode_rewards=True)
    assert len(rewards) == 6 and max(lengths) <= 12 and any(rewards)


def test_copies_of_an_env_that_was_never_seeded_play_their_own_games():
    def deal(envs):
        envs = copy.deepcopy(envs)
        envs.reset()
        return envs.core.games.state().tobytes()

    unseeded, seeded = te.sb3_env("dragons"), te.sb3_env("dragons", seed=0)
    assert deal(unseeded) != deal(unseeded) and deal(seeded) == deal(seeded)
