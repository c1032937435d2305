"""A setting that is changed in a running env takes effect, or is refused."""

import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from envs.support import Picker, choose, choose_all, env_id, plain, row_of
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecMonitor

import tournament_env as te

SHORT = {"max_steps": 14}
RUN = Path(__file__).parents[1] / "samples" / "run"
OPPONENTS = [
    "expert",
    "greedy@last:2",
    "saboteur@slots:1",
    "envs.support:Counter",
    ["random@recent", "envs.support:Picker@envs.support:Notebook", "greedy@decay:2"],
]


def vec_env(count=4, **settings):
    return te.sb3_env("dragons", count, seed=0, **SHORT | settings)


class Games:
    """All that each row is shown, game by game."""

    def __init__(self, envs):
        self.envs, self.seen = envs, envs.reset()
        self.rows = [[[]] for _ in range(envs.num_envs)]

    def play(self, steps):
        for _ in range(steps):
            before = self.seen
            self.seen, rewards, dones, infos = self.envs.step(choose_all(before))
            for row, games in enumerate(self.rows):
                last = infos[row].get("terminal_observation")
                games[-1].append(plain((row_of(before, row), rewards[row], last)))
                games += [[]] * int(dones[row])
        return self

    def finished(self):
        for row, games in enumerate(self.rows):
            yield from ((row, number, game) for number, game in enumerate(games[:-1]))


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
@pytest.mark.parametrize("first", range(len(OPPONENTS)))
def test_new_opponents_play_from_each_rows_next_deal(first):
    old, new = OPPONENTS[first], OPPONENTS[first - 1]
    before, after = (Games(vec_env(opponents=each)).play(30).rows for each in (old, new))
    games = Games(VecMonitor(vec_env(opponents=old))).play(6)
    dealt = list(map(len, games.rows))
    games.envs.set_attr("opponents", new)
    assert games.envs.get_attr("opponents") == [new] * 4
    for row, number, game in games.play(14).finished():
        assert game == (before if number < dealt[row] else after)[row][number]
        assert before[row][number] != after[row][number]
    assert all(len(games.rows[row]) > dealt[row] + 1 for row in range(4))


def test_opponents_can_be_changed_at_every_step_far_more_often_than_there_are_roles():
    def lineup(step):
        kinds = [f"greedy@decay:{2 + step / 50}", "envs.support:Counter", f"expert@last:{step}"]
        return kinds[step % 3 :] + kinds[: step % 3]

    games, met = Games(vec_env(3)), {}
    for step in range(100):
        games.envs.set_attr("opponents", lineup(step))
        for row, dealt in enumerate(games.play(1).rows):
            met.setdefault((row, len(dealt) - 1), step)
    for row, number, game in games.finished():
        if number in (3, 11, 19):
            steady = Games(vec_env(3, opponents=lineup(met[row, number])))
            while len(steady.rows[row]) <= number + 1:
                steady.play(1)
            assert game == steady.rows[row][number]
    assert min(map(len, games.rows)) > 20


def test_rows_can_have_opponents_of_their_own_and_a_copy_keeps_them():
    envs = vec_env()
    envs.set_attr("opponents", "random", indices=[1, 3])
    assert envs.get_attr("opponents") == ["saboteur", "random"] * 2
    rows = Games(pickle.loads(pickle.dumps(envs))).play(12).rows
    for first, name in enumerate(("saboteur", "random")):
        assert rows[first::2] == Games(vec_env(opponents=name)).play(12).rows[first::2]


def test_a_seed_then_gives_the_games_of_an_env_that_was_made_with_those_opponents():
    lineup = ["greedy", "greedy", "envs.support:Dicer"]
    envs = Games(vec_env(opponents="envs.support:Dicer")).play(2).envs
    envs.opponents = lineup
    Games(envs).play(5).envs.seed(0)
    assert Games(envs).play(12).rows == Games(vec_env(opponents=lineup)).play(12).rows


def test_more_opponents_at_once_than_there_are_roles_are_refused():
    envs = Games(vec_env(70)).envs
    with pytest.raises(ValueError, match="63 different opponents at once"):
        for row in range(70):
            envs.set_attr("opponents", f"greedy@last:{row}", indices=row)
    assert envs.get_attr("opponents", [59, 60]) == ["greedy@last:59", "saboteur"]
    Games(envs).play(2)


def test_a_folder_is_one_opponent_until_its_weights_change(tmp_path):
    from tournament_env.policies.names import is_same_player, resolve
    from tournament_env.policies.trained import save_agent

    layout, folder = te.Layout("dragons", players=2), shutil.copytree(RUN, tmp_path / "run")
    for name in (folder, f"{folder}+no-passes"):
        assert is_same_player(resolve(name, layout), resolve(name, layout))
    first, trained_on = resolve(folder, layout), resolve(folder, layout).factory
    name = min(trained_on.weights)
    trained_on.weights[name] = trained_on.weights[name] + 1
    save_agent(folder, trained_on)
    assert not is_same_player(first, resolve(folder, layout))


class Unmakable(Picker):
    def __init__(self, layout, num_games, seed):
        raise OSError("No such model")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("opponents", "exprt", "Did you mean 'expert'"),
        ("opponents", ["greedy"], "list of 3"),
        ("opponents", Unmakable, "No such model"),
        ("opponents", "greedy@envs.support:Picker", "no method 'see'"),
        ("opponent", "expert", "Did you mean 'opponents'"),
        ("seat", 4, "from 0 to 3"),
        ("strict", "yes", "True or False"),
        ("render_mode", "ascii", "Unknown render_mode"),
        *(
            (name, value, "fixed when the env is made")
            for name, value in {
                "memory": "last:8",
                "players": 2,
                "max_steps": 9,
                "max_passes": 0,
                "rewards": "winner",
                "fires": 1,
                "encoding": "onehot",
                "deals": "test",
                "task": "egg",
                "num_envs": 2,
                "layout": None,
                "seed": 1,
            }.items()
        ),
    ],
)
def test_what_cannot_take_effect_is_refused_and_changes_nothing(name, value, message):
    games = Games(vec_env(2)).play(1)
    with pytest.raises(ValueError, match=message):
        games.envs.set_attr(name, value)
    assert games.play(8).rows == Games(vec_env(2)).play(9).rows


def test_the_seat_strictness_and_the_render_mode_can_be_changed():
    games = Games(vec_env(seat=0))
    envs = games.envs
    envs.set_attr("seat", np.int64(2))
    for steps, seat in ((1, 0), (12, 2)):
        assert (envs.layout.split(games.play(steps).seen["observation"])["seat"] == seat).all()
    envs.set_attr("render_mode", "ansi")
    assert "bystander" in envs.render()
    envs.env_method("set_wrapper_attr", "strict", True)
    with pytest.raises(ValueError, match="is forbidden"):
        envs.step(np.full(4, 64))
    with pytest.raises(ValueError, match="one value for all"):
        envs.set_attr("seat", 1, indices=0)


def test_every_setting_is_read_back_and_may_be_set_to_what_it_is():
    settings = {"opponents": "greedy", "seat": 1, "memory": "last:3", "deals": "test"}
    settings |= {"strict": True, "players": 3, "encoding": "onehot", "max_passes": 2, **SHORT}
    envs = vec_env(2, **settings)
    for name, value in settings.items():
        envs.set_attr(name, value)
        assert envs.get_attr(name) == envs.env_method("get_wrapper_attr", name) == [value] * 2
    assert gymnasium.make(envs.get_attr("spec")[0]).unwrapped.memory == "last:3"


def test_gymnasiums_vector_envs_change_their_opponents_alike():
    def run(mode, opponents=None):
        envs = gymnasium.make_vec(env_id("dragons"), 2, vectorization_mode=mode, **SHORT)
        results = [envs.reset(seed=[5, 9])]
        if opponents:
            envs.set_attr("opponents", opponents)
        results += [(envs.get_attr("opponents"), envs.call("action_masks"), envs.call("players"))]
        seen = results[0][0]
        for _ in range(15):
            results.append(envs.step(choose_all(seen)))
            seen = results[-1][0]
        return plain(results)

    native = run("vector_entry_point", OPPONENTS[-2:])
    assert native == run("sync", OPPONENTS[-2:]) and native[2:] != run("sync")[2:]
    envs = gymnasium.make_vec(env_id("dragons"), 2)
    with pytest.raises(ValueError, match="each of the 2 rows"):
        envs.set_attr("opponents", ["greedy"] * 3)
    with pytest.raises(ValueError, match="one value for all"):
        envs.set_attr("seat", [0, 1])
    with pytest.raises(AttributeError, match="action_masks and render"):
        envs.call("reset")


@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
def test_a_single_env_keeps_its_game_and_its_history_when_its_opponents_change():
    def histories(change):
        envs = make_vec_env(env_id("dragons"), seed=0, env_kwargs={"memory": "last:2", **SHORT})
        envs.reset()
        env, found = envs.envs[0].unwrapped, []
        if change:
            envs.env_method("set_wrapper_attr", "opponents", OPPONENTS[-1])
        for _ in range(2):
            is_over = False
            while not is_over:
                mask = env.action_masks()
                is_over = env.step(choose({"observation": env.state(), "action_mask": mask}))[2]
            found.append(env.history())
            env.reset()
        return found

    changed, steady = histories(True), histories(False)
    assert changed[0] == steady[0] and changed[1] != steady[1]
