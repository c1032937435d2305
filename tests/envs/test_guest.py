"""The envs as guests in someone's program: its generators, its numbers and its paths."""

import json
import pickle
import random
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
import torch
import typer
from envs.support import choose, choose_all, env_id, plain, play
from typer.testing import CliRunner

import tournament_env as te
from tournament_env.cli.main import app

RUN = Path(__file__).parents[1] / "samples" / "run"
DRAGONS = env_id("dragons")


def every_interface(number, seed):
    """A little of each. All of its numbers go through `number`."""
    options = {"players": 3, "rows": 1, "colours": 4, "fires": 1, "max_passes": 2}
    options = {name: number(value) for name, value in options.items()}
    seated = options | {"seat": number(1), "max_steps": number(1000)}
    seed = None if seed is None else number(seed)
    aec = pettingzoo.make("aec", DRAGONS, max_cycles=number(3), **options)
    aec.reset(seed=seed)
    gym = gymnasium.make(DRAGONS, **seated)
    vector = gymnasium.make_vec(DRAGONS, number(2), **seated)
    vec_env = te.sb3_env("dragons", number(2), seed=seed, **seated)
    batch = te.Batch("dragons", number(2), seed, number(1), **options)
    step, agent = batch.reset(), te.make_agent("random", batch.layout, number(2), seed)
    results = [
        aec.resample("player_0", seed).table(),
        play(aec),
        gym.step(choose(gym.reset(seed=seed)[0])),
        vector.step(choose_all(vector.reset(seed=seed)[0])),
        vector.reset(seed=[seed, seed]),
        vec_env.step(choose_all(vec_env.reset())),
        vec_env.seed(seed),
        batch.step(agent.act(step.observation, step.action_mask, np.arange(2))),
    ]
    return plain(results)


@pytest.mark.parametrize("number", [np.int64, np.uint16, np.float64, np.float32, float, np.array])
def test_any_whole_number_is_a_number(number):
    assert every_interface(number, 1000) == every_interface(int, 1000)


def test_an_agents_factory_is_given_plain_integers():
    layout = te.Layout("dragons")
    given = te.make_agent(lambda _, *numbers: numbers, layout, 1e3, np.float64(7))
    assert given == (1000, 7) and set(map(type, given)) == {int}
    for bad in ({"num_games": 1.5}, {"num_games": 0}, {"seed": -1}):
        with pytest.raises(ValueError, match="whole number"):
            te.make_agent("greedy", layout, **bad)
    with pytest.raises(ValueError, match="layout must be"):
        te.make_agent("greedy", "dragons")


@pytest.mark.parametrize("seed", [None, 3])
def test_the_callers_generators_are_neither_moved_nor_drawn_from(seed):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return plain((random.getstate(), legacy, torch.get_rng_state().numpy()))

    before, first = states(), every_interface(int, seed)
    assert states() == before
    assert (every_interface(int, seed) == first) == (seed is not None)


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "home"


def moves_of(agent):
    batch = te.Batch("dragons", 64, players=2)
    batch.reset()
    for _ in range(8):
        step = batch.step(batch.random_actions())
    player = te.make_agent(agent, batch.layout, 64)
    return player.act(step.observation, step.action_mask, np.arange(64)).tolist()


@pytest.mark.parametrize("name", ["ppo", "expert", "envs.support:Picker", "a@b", "a+no-passes"])
def test_a_path_is_a_folder_whatever_its_name(name, home):
    with pytest.raises(ValueError, match="there is no folder"):
        moves_of(Path(f"./{name}"))
    shutil.copytree(RUN, name)
    shutil.copytree(RUN, home / name)
    spellings = (Path(f"./{name}"), f"./{name}", Path("~", name), f"~/{name}", f"~/{name}@last:3")
    assert list(map(moves_of, spellings)) == [moves_of(RUN)] * 5
    if name in ("ppo", "expert"):
        assert moves_of(name) != moves_of(RUN)


def test_an_env_takes_its_opponents_weights_to_a_worker_that_has_no_such_folder(home):
    def first_steps(envs):
        envs.seed(0)
        return plain(envs.step(choose_all(envs.reset())))

    shutil.copytree(RUN, "run")
    envs = te.sb3_env("dragons", 4, players=2, opponents="./run")
    sent = pickle.dumps(envs)
    shutil.rmtree("run")
    assert first_steps(pickle.loads(sent)) == first_steps(envs)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("runs/mine", "there is no folder .*here.runs.mine"),
        ("~/mine@last:8", r"there is no folder .*home.mine\."),
        (RUN / "agent.json", "is a file"),
    ],
)
def test_a_missing_folder_says_so(name, message, home):
    with pytest.raises(ValueError, match=message):
        te.make_agent(name, te.Layout("dragons"))


def test_every_flag_that_takes_an_integer_takes_1e1_and_every_path_takes_a_tilde(home):
    found = {10: set(), home / "x": set()}
    for command in typer.main.get_command(app).commands.values():
        needed = ["word" for each in command.params if each.required]

        def read(flag, text, command=command, needed=needed):
            words = [*needed, f"{flag.opts[0]}={text}"]
            return command.make_context("", words, resilient_parsing=True).params[flag.name]

        for flag in (each for each in command.params if each.opts[0].startswith("--")):
            kind = str(command.callback.__annotations__.get(flag.name)).partition(",")[0]
            if "Path" in kind:
                assert Path(read(flag, "~/x")) == home / "x"
                found[home / "x"].add(flag.name)
            elif read(flag, "10") == 10:
                assert read(flag, "1e1") == 10
                found[10].add(flag.name)
    assert found[10] >= {"games", "seed", "steps", "workers", "max_steps", "port", "rounds"}
    assert found[home / "x"] >= {"out", "export", "report", "replay", "gif"}


def test_a_command_plays_1e1_games_and_writes_at_home(home):
    words = ["arena", "dragons", "greedy", "--players=2e0", "--json", "--out=~/job", "--games"]
    assert json.loads(CliRunner().invoke(app, [*words, "1e1"]).stdout)["games"] == 10
    assert (home / "job").is_dir() and not any(Path().iterdir())
    for bad in ("1.5", "1e999", "nan", "true"):
        assert CliRunner().invoke(app, [*words, bad]).exit_code == 2
