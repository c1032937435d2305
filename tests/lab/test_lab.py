import functools
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from arena.players import run_command
from lab import sequence_models

from tournament_env import lab
from tournament_env.arena import load_result
from tournament_env.lab import protocol
from tournament_env.lab.catalogue import BASELINES, find_models
from tournament_env.lab.jobs import Run, Scale
from tournament_env.lab.store import PUBLISHED, Store
from tournament_env.lab.vetting import vet

SAMPLE = Path(__file__).parents[1] / "samples" / "lab_v1"
LEAKY = "lab.sequence_models:Leaky,keep=0.5"
QUICK = {"budget": 0.002, "seeds": 2}


def figures(result):
    """All but the processor's time."""
    tiers = [tier for model in result["models"] for tier in model["tiers"].values()]
    return [result["tiers"], *(tier | {"cpu_seconds": 0} for tier in tiers)]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    return lab.run([LEAKY, "none"], out=folder, **QUICK), folder


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(Run, "do", lambda *_: pytest.fail("A run was trained."))


def test_a_result_has_a_score_for_each_model_and_their_paired_difference(finished):
    result, folder = finished
    assert [model["model"] for model in result["models"]] == [LEAKY, "none"]
    leaky, none = (model["tiers"]["small"] for model in result["models"])
    assert leaky["score_ci"][0] < leaky["score"] < leaky["score_ci"][1]
    assert leaky["score"] == pytest.approx(np.mean(leaky["score_by_seed"]))
    assert len(set(leaky["score_by_seed"])) == 2
    assert (leaky["state_bytes"], leaky["parameters"], none["state_bytes"]) == (256, 4160, 0)
    assert leaky["learning_rate"] == protocol.LEARNING_RATES[np.argmax(leaky["validation_returns"])]
    (difference,) = result["tiers"]["small"]["differences"]
    assert difference["score"] == pytest.approx(leaky["score"] - none["score"])
    assert not result["official"] and "not comparable" in str(result)
    assert load_result(folder) == result


def test_the_learning_rate_is_chosen_without_the_test_deals_or_the_reported_seeds(finished):
    keys = [key for key, _ in json.loads((finished[1] / "runs.json").read_text())["pieces"]]
    runs = [(key["deals"], key["seed"]) for key in keys if key.get("model") == "none"]
    assert sorted(runs) == [("test", 0), ("test", 1), *[("validation", protocol.SEARCH_SEED)] * 3]


def test_a_stopped_job_goes_on_with_workers_and_ends_as_one_that_was_not(finished, tmp_path):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.run([LEAKY, "none"], out=tmp_path, progress=stop, **QUICK)
    told = []
    again = lab.run(
        [LEAKY, "none"], out=tmp_path, workers=2, progress=lambda *a: told.append(a), **QUICK
    )
    assert figures(again) == figures(finished[0])
    assert told[0][0] > told[-1][1] / 2 and told[-1][0] == told[-1][1]


@pytest.mark.usefixtures("no_training")
def test_a_folder_imports_its_models_only_if_they_are_trusted(finished, capsys):
    words = "lab", "--out", str(finished[1]), "--budget", "0.002", "--seeds", "2", "--json"
    code, _, error = run_command(capsys, *words)
    assert code == 2 and "--trust lab.sequence_models" in error
    code, printed, _ = run_command(capsys, *words, "--trust", "lab.sequence_models")
    assert (code, json.loads(printed)) == (0, finished[0])


def test_a_folder_refuses_a_model_that_has_changed_under_its_name(finished):
    before = (finished[1] / "runs.json").read_bytes()
    with pytest.raises(ValueError, match="has changed"):
        lab.run({LEAKY: functools.partial(sequence_models.Leaky, keep=0.6)}, out=finished[1])
    assert (finished[1] / "runs.json").read_bytes() == before


@pytest.mark.usefixtures("no_training")
def test_a_folder_of_version_1_is_read(tmp_path):
    stored = load_result(shutil.copytree(SAMPLE, tmp_path / "lab"))
    again = lab.run(out=tmp_path / "lab", budget=0.002, seeds=1)
    assert again["models"][0]["tiers"]["small"]["score"] == pytest.approx(
        stored["models"][0]["tiers"]["small"]["score"]
    )


def test_the_callers_generators_and_torch_settings_are_left_alone(finished):
    def states():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy, torch.get_rng_state().tolist(), torch.get_default_dtype()

    torch.set_default_dtype(torch.float64)
    try:
        before = states()
        with torch.inference_mode():
            result = lab.run("none", **QUICK)
        assert states() == before
    finally:
        torch.set_default_dtype(torch.float32)
    assert figures(result)[1] == figures(finished[0])[2]


def test_a_report_keeps_a_models_name_as_text_and_says_that_a_run_diverged(tmp_path):
    name = "<script>$x^$</script>"
    result = lab.run({name: sequence_models.overflows_in_training}, "DRAGONS", 1, budget=0.002)
    result.report(tmp_path / "lab.html")
    page = (tmp_path / "lab.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and page.count("<img") >= 3
    assert "stopped early" in page and "Aids: recall loss" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gru --tier smal", "Did you mean 'small'"),
        ("gru --seeds 0", "seeds must be"),
        ("gru --budget nan", "budget multiplies"),
        ("gru --budget 0.5 --published", "cannot be compared"),
        ("gru --deals train", "Choose from: test, validation"),
        ("gru --out .", "holds no work of the lab"),
        ("gru --report lab.pdf", ".html"),
        ("lab.sequence_models:peeks", "looks ahead"),
    ],
)
@pytest.mark.usefixtures("no_training")
def test_the_command_refuses_bad_input(words, message, capsys):
    code, printed, error = run_command(capsys, "lab", *words.split())
    assert (code, printed) == (2, "") and message in error


def test_the_trainer_teaches_a_memory_to_recall():
    tier = protocol.Tier("", functools.partial(protocol.SolitaireTask, cards=8), 120_000, 128)
    scripts = Scale("", tier, "validation").do()
    (model,) = find_models("linear-attention")
    returns = Run("", tier, "validation", model, 0, 0.004).do()["returns"]
    assert np.mean(returns) > np.mean(scripts["returns"][scripts["sizes"].index(3)])


def test_the_published_runs_are_those_of_these_baselines_and_these_deals():
    published = Store(PUBLISHED)
    for model in find_models("baselines"):
        assert vet(model) == pytest.approx(published.signatures[model.name], abs=0.01)
    scale = Scale("small", protocol.TIERS["small"], "test")
    assert scale.do()["returns"] == published[scale.key]["returns"]


@pytest.mark.usefixtures("no_training")
def test_the_published_runs_tell_the_baselines_apart():
    result = lab.run(tiers="all", published=True)
    found = {model["model"]: model["tiers"] for model in result["models"]}
    assert list(found) == list(BASELINES) and result["official"]
    for tier in ("small", "medium", "dragons"):
        assert found["running-sum"][tier]["score"] < 0.3
        assert max(each[tier]["score"] for each in found.values()) > 0.5
    assert all(each[tier]["seeds"] == 3 for each in found.values() for tier in ("small", "medium"))


def test_version_1_is_frozen():
    constants = {k: v for k, v in vars(protocol).items() if k.isupper() and k[0] != "_"}
    tiers = {
        name: (t.flips, t.test_games, t.has_recall_loss)
        for name, t in constants.pop("TIERS").items()
    }
    assert constants == {
        "VERSION": 1,
        "WIDTH": 64,
        "GAMES": 128,
        "SEQUENCE": 32,
        "MINIBATCH": 32,
        "DISCOUNT": 0.3,
        "GAE_LAMBDA": 0.8,
        "CLIP": 0.2,
        "VALUE_WEIGHT": 0.25,
        "RECALL_WEIGHT": 2.0,
        "ENTROPY_WEIGHT": 0.05,
        "MAX_GRADIENT_NORM": 1.0,
        "ADAM_FACTOR": 2,
        "LEARNING_RATES": (0.0015, 0.004, 0.01),
        "SEARCH_SHARE": 0.25,
        "SEARCH_SEED": 1000000,
        "DEAL_SEED": 0,
        "GROUPS": 32,
        "LONGER": 4,
    }
    assert tiers == {
        "small": (2097152, 2048, False),
        "medium": (1572864, 1024, True),
        "dragons": (1048576, 2048, True),
        "large": (1572864, 512, True),
        "concentration-easy": (524288, 256, True),
        "concentration-medium": (524288, 256, True),
        "concentration-hard": (524288, 256, True),
    }
