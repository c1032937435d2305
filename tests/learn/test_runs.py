import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from learn.tiny import ROLLOUT, log_of, tiny, tiny_file, weights_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tournament_env as te
from tournament_env.learn import load_recipe, train, train_seeds
from tournament_env.learn.kept import slots_by_use
from tournament_env.learn.recipe import shipped_recipes
from tournament_env.policies.settings import CORES

pytestmark = pytest.mark.usefixtures("no_pictures")
SAMPLE = Path(__file__).parents[1] / "samples" / "run"
STEPS = 8 * ROLLOUT


class CrashError(Exception):
    pass


def stopping_at(decisions, stop):
    return lambda done, total: done == decisions and stop()


def crash():
    raise CrashError


def untimed(folder):
    return [{k: v for k, v in row.items() if "seconds" not in k} for row in log_of(folder)]


def test_a_run_leaves_its_logs_pictures_and_summary(finished_run):
    assert [row["decisions"] for row in log_of(finished_run)] == ["128", "256"]
    events = EventAccumulator(str(finished_run / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("train/value_loss")] == [128, 256]
    for picture in ("curve.png", "kept.png"):
        assert (finished_run / picture).read_bytes().startswith(b"\x89PNG")
    summary = json.loads((finished_run / "summary.json").read_text())
    assert (summary["decisions"], summary["finished"]) == (256, True)
    assert summary["decisions_per_second"] > 0 <= summary["env_share"] < 1
    assert load_recipe(finished_run / "recipe.toml") == tiny(memory="slots:4")


@pytest.mark.filterwarnings("error:An action that action_mask forbids")
@pytest.mark.parametrize("name", shipped_recipes())
def test_every_recipe_trains_from_a_ratio_of_one(name, tmp_path):
    # A short clock, so that games begin in the middle of sequences.
    train(tiny(name, steps=3 * ROLLOUT, options={"max_steps": 25}), tmp_path)
    log = log_of(tmp_path)
    assert sum(int(row["games"]) for row in log) > 0
    assert max(float(row["first_ratio_error"]) for row in log) < 1e-4
    assert min(float(row["approx_kl"]) for row in log[:1]) > 0


def test_it_learns_to_beat_bots_that_play_at_random(tmp_path):
    ppo = {"games": 64, "rollout": 8, "batch": 128, "learning_rate": 0.01, "shaping": 0.2}
    train(tiny(steps=10_000, ppo=ppo, options={"players": 2, "colours": 2}), tmp_path)
    result = te.evaluate("dragons", [tmp_path, "random"], games=200, players=2)
    assert result["entrants"][0]["win_rate"] > 0.9


def test_the_recall_loss_teaches_a_core_what_it_was_shown(tmp_path):
    recipe = tiny("recurrent-easy", steps=30 * ROLLOUT, network={"cell_width": 16})
    train(recipe, tmp_path, ppo={"learning_rate": 0.03})
    losses = [float(row["recall_loss"]) for row in log_of(tmp_path)]
    assert losses[-1] < max(losses) / 3


def test_shaping_is_left_out_of_the_logged_reward(tmp_path):
    train(tiny(steps=STEPS, ppo={"shaping": 10}), tmp_path)
    rewards = [float(row["mean_reward"]) for row in log_of(tmp_path) if row["mean_reward"]]
    assert rewards
    assert all(-0.34 < reward <= 1 for reward in rewards)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("maze", {"opponents": "random"}),
        ("slots-egg", {"opponents": "saboteur@decay:9"}),
        *[("recurrent-easy", {"network": {"core": c}}) for c in (*CORES, "learn.own_cores:Leaky")],
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(name, changes, tmp_path):
    recipe = tiny(
        name, steps=5 * ROLLOUT, checkpoint_every=2 * ROLLOUT, options={"max_steps": 30}, **changes
    )
    train(recipe, tmp_path / "whole")
    with pytest.raises(CrashError):
        train(recipe, tmp_path / "broken", progress=stopping_at(4 * ROLLOUT, crash))
    resumed = []
    train(recipe, tmp_path / "broken", resume=True, progress=lambda done, _: resumed.append(done))
    assert resumed == [3 * ROLLOUT, 4 * ROLLOUT, 5 * ROLLOUT]
    assert weights_of(tmp_path / "broken") == weights_of(tmp_path / "whole")
    assert untimed(tmp_path / "broken") == untimed(tmp_path / "whole")
    assert max(float(row["first_ratio_error"]) for row in log_of(tmp_path / "whole")) < 1e-4


def test_a_process_that_is_killed_resumes_to_the_same_weights(tmp_path):
    recipe, out = tiny_file(tmp_path, steps=60 * ROLLOUT, checkpoint_every=1), tmp_path / "killed"
    command = [sys.executable, "-m", "tournament_env", "train", recipe, "--out", out, "--seed", "3"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (out / "agent.json").exists() or len(log_of(out)) < 3:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    train(recipe, out, resume=True, checkpoint_every=10**6)
    train(recipe, tmp_path / "whole", seed=3, checkpoint_every=10**6)
    assert weights_of(out) == weights_of(tmp_path / "whole")


def test_ctrl_c_leaves_an_agent_and_loses_nothing(tmp_path):
    press = stopping_at(3 * ROLLOUT, lambda: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(tiny(steps=STEPS), tmp_path, progress=press)
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert json.loads((tmp_path / "agent.json").read_text())["decisions"] == 3 * ROLLOUT
    assert te.evaluate("dragons", [tmp_path, "greedy"], games=4, strict=True)["games"] == 4


def test_a_run_is_never_overwritten(finished_run, tmp_path):
    before = weights_of(finished_run)
    with pytest.raises(ValueError, match=r"already holds a run.*--resume"):
        train(tiny(), finished_run)
    with pytest.raises(ValueError, match="memory = 'slots:4', not 'perfect'"):
        train(tiny(), finished_run, resume=True)
    train(tiny(memory="slots:4"), finished_run, resume=True)
    assert weights_of(finished_run) == before

    (tmp_path / "notes.txt").write_text("mine")
    for out, resume in ((tmp_path, False), (tmp_path, True), (tmp_path / "notes.txt", False)):
        with pytest.raises(ValueError, match="not an empty folder"):
            train(tiny(), out, resume=resume)
    with pytest.raises(ValueError, match="no run to resume"):
        train(tiny(), tmp_path / "typo", resume=True)


@pytest.mark.parametrize(
    ("content", "message"), [(b"junk", "is damaged"), (None, "cannot be resumed")]
)
def test_a_bad_checkpoint_leaves_the_agent_as_it_was(finished_run, tmp_path, content, message):
    path = shutil.copytree(finished_run, tmp_path / "run") / "checkpoint.safetensors"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        train(tiny(memory="slots:4"), path.parent, resume=True, steps=STEPS)
    assert weights_of(path.parent) == weights_of(finished_run)


def test_the_stored_sample_can_be_trained_further(tmp_path):
    run = shutil.copytree(SAMPLE, tmp_path / "run")
    rows, done = len(log_of(run)), int(log_of(run)[-1]["decisions"])
    assert train(run / "recipe.toml", run, resume=True, steps=done + 1)["decisions"] > done
    assert len(log_of(run)) == rows + 1


def test_resuming_against_a_users_class_says_that_it_deals_anew(tmp_path):
    recipe = tiny(opponents="envs.support:Dicer", steps=ROLLOUT)
    train(recipe, tmp_path)
    with pytest.warns(UserWarning, match="cannot bring back the games"):
        assert train(recipe, tmp_path, resume=True, steps=2 * ROLLOUT)["finished"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"opponents": "sabotuer"}, "Did you mean 'saboteur'"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"device": "cuda:99"}, "cannot use the device 'cuda:99'"),
        ({"network": {"core": "gru", "arguments": {"hiden": 3}}}, "could not be made.*hiden"),
        ({"network": {"core": "learn.own_cores:WrongShape"}}, r"returned \(1, 16, 256\)"),
        ({"network": {"core": "learn.own_cores:NoState"}}, "and NoneType"),
        ({"network": {"core": "learn.own_cores:Broken"}}, "Broken' failed in .*oops"),
    ],
)
def test_a_run_that_cannot_begin_writes_nothing(changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tiny(**changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_seeds_differ_and_each_is_the_run_of_that_seed_on_any_worker(tmp_path):
    summaries = train_seeds(tiny(), tmp_path / "many", 2, workers=2, seed=5)
    train(tiny(), tmp_path / "one", seed=6)
    assert [summary["seed"] for summary in summaries] == [5, 6]
    first, second = (weights_of(tmp_path / "many" / f"seed-{seed}") for seed in (5, 6))
    assert first != second == weights_of(tmp_path / "one")


def test_seeds_that_never_began_resume_with_the_changes_of_the_first(tmp_path):
    with pytest.raises(CrashError):
        train_seeds(tiny(), tmp_path, 2, steps=3 * ROLLOUT, progress=stopping_at(ROLLOUT, crash))
    summaries = train_seeds(tiny(), tmp_path, 2, resume=True)
    assert [summary["decisions"] for summary in summaries] == [3 * ROLLOUT] * 2


def test_what_is_kept_fits_the_slots():
    assert 3 < slots_by_use("saboteur", tiny(memory="slots:4")).sum() <= 4
