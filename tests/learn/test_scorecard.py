"""`te.scorecard`, and its command."""

import json
import shutil
import statistics
from pathlib import Path

import pytest
from learn.tiny import tiny, tournament

import tournament_env as te
from tournament_env.arena import load_result
from tournament_env.learn import train

SAMPLE = Path(__file__).parents[1] / "samples" / "arena_results_v1" / "scorecard.json"
NARROW = {"tasks": "dragons", "players": 3, "memories": "last:14"}
FLAGS = ["--task", "dragons", "--players", "3", "--memory", "LAST:14", "--games", "60"]


def marks(result):
    return {
        (cell["players"], cell["max_passes"], cell["memory"], cell["table"]): cell["trained_on"]
        for cell in result["cells"]
    }


def test_a_cell_is_a_comparison_with_the_best_bot_on_the_same_deals():
    result = te.scorecard("greedy", 300, 5, **NARROW)
    assert [cell["table"] for cell in result["cells"]] == ["greedy", "saboteur", "expert"]
    for cell in result["cells"]:
        table = f"{cell['table']}@last:14"
        gaps = {
            bot: te.compare("dragons", "greedy@last:14", f"{bot}@last:14", table, 300, 5, players=3)
            for bot in ("greedy", "saboteur", "expert")
        }
        least = min(each["difference"]["mean_reward"] for each in gaps.values())
        gap = gaps[cell["best_bot"]["agent"]]["difference"]
        assert (cell["gain"], cell["gain_ci"]) == (least, gap["mean_reward_ci"])
    gains = [cell["gain"] for cell in result["cells"]]
    assert min(gains) < 0
    assert (result["worst"]["gain"], result["median_gain"]) == (
        min(gains),
        statistics.median(gains),
    )


def test_it_shows_the_known_faults_of_ppo():
    result = te.scorecard("ppo", 200, tasks="dragons", players=[3, 4], memories="last:8")
    assert result["worst"]["gain_ci"][1] < -0.1
    assert (result["behind"], result["ahead"], result["held_out"]["played"]) == (3, 0, 3)
    assert [each["players"] for each in result["refused"]] == [3]
    assert "It refused 1 " in str(result)
    assert result["self_play"][0]["length_ratio"] > 2.5


def test_it_marks_just_the_cells_that_the_recipe_has(tmp_path, no_pictures):
    extra = [{"players": 3, "max_passes": 0}, {"players": 4, "memory": "last:8"}]
    pool = {"agents": ["expert@last:8"], "snapshots": 0}
    recipe = tiny(mixture={"extra": extra}, opponents="greedy", pool=pool)
    train(recipe, tmp_path / "run")
    grid = {"tasks": "dragons", "players": [3, 4], "memories": ["perfect", "last:8"]}
    found = marks(te.scorecard(tmp_path / "run", 1, max_steps=20, **grid))
    assert len(found) == 18
    assert {cell for cell, is_trained in found.items() if is_trained is not False} == {
        (4, None, "perfect", "greedy"),
        (3, 0, "perfect", "greedy"),
        (4, None, "last:8", "greedy"),
        (4, None, "last:8", "expert"),
    }

    train(recipe, tmp_path / "alone", self_play=1)
    train(recipe, tmp_path / "later", self_play=1, start={"agent": tmp_path / "run"})
    shutil.copytree(tmp_path / "run", tmp_path / "bare", ignore=lambda *_: ["recipe.toml"])
    for name, mark in {"alone": False, "later": None, "bare": None}.items():
        result = te.scorecard(tmp_path / name, 1, max_steps=20, **grid | {"players": 4})
        assert set(marks(result).values()) == {mark}


def test_where_the_game_is_solved_it_adds_the_regret():
    small = {"players": 2, "fires": 1, "duels": 1, "max_steps": 100}
    result = te.scorecard("greedy", 100, tasks="dragons", memories="perfect", **small)
    (found,) = result["optimal"]
    assert found["regret"] == te.regret("dragons", "greedy", 100, max_passes=0, **small)["regret"]
    assert "Against optimal" in str(result)


def test_the_command_gives_the_functions_result_and_a_report(tmp_path, capsys):
    assert tournament("scorecard", "expert", *FLAGS, "--json", "--report", tmp_path / "a.html") == 0
    assert json.loads(capsys.readouterr().out) == te.scorecard("expert", 60, **NARROW)
    assert "Gains in dragons" in (tmp_path / "a.html").read_text("utf-8")


def test_the_stored_sample_opens_and_leads_with_its_worst_cell():
    result = load_result(SAMPLE)
    assert f"{result['worst']['gain']:+.3f}" in str(result).splitlines()[2]


@pytest.mark.parametrize(
    ("agent", "changes", "message"),
    [
        ("expret", {}, "expert"),
        ("expert@last:8", {}, "without an @"),
        ("ppo", {}, "was trained for"),
        ("expert", {"players": 5}, "players must be"),
        ("expert", {"tasks": []}, "Name a task"),
        ("expert", {"memories": "lest:8"}, "last"),
        ("expert", {"games": 0}, "games must be"),
        ("expert", {"memory": "last:8"}, "memories"),
    ],
)
def test_bad_input_is_named(agent, changes, message):
    with pytest.raises(ValueError, match=message):
        te.scorecard(agent, **NARROW | changes)
