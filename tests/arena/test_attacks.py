import numpy as np
import pytest

import tournament_env as te


def counted_by_hand(replay):
    """From the public events alone, which is enough when every memory is perfect."""
    counts, shown, knew = np.zeros((3, len(replay.agents)), int), set(), False
    for line in replay.history():
        seat, words = int(line[7]), line.split()
        if words[1] == "flip":
            knew = words[2] in shown
            shown.add(words[2])
        is_attack = any(mark in line for mark in ("on fire", "spoiled", "blocked"))
        if is_attack and f"; player_{seat} " not in line.partition(" is out")[0][9:]:
            counts[0 if knew else 1, seat] += 1
        counts[2, seat] += knew and "turned back" in line
    return counts


@pytest.mark.parametrize("task", ["dragons", "egg", "maze"])
def test_the_counts_are_those_of_the_games_events(task):
    result = te.evaluate(task, ["saboteur", "expert", "random", "greedy"], 8)
    for game, rows in result.rows.groupby("game"):
        columns = rows.sort_values("seat")[["deliberate_attacks", "chance_attacks", "passes"]]
        assert columns.T.to_numpy().tolist() == counted_by_hand(result.replay(game)).tolist()
    for entrant, rows in zip(result["entrants"], result.rows.groupby("entrant"), strict=True):
        deliberate = entrant["attacks"]["deliberate"]
        assert deliberate["mean"] == pytest.approx(rows[1].deliberate_attacks.mean())
        assert deliberate["mean"] == pytest.approx(sum(deliberate["by_rank"]))


def test_the_saboteur_attacks_the_leader_most_and_greedy_only_by_chance():
    saboteur, greedy, *_ = te.evaluate("dragons", ["saboteur", "greedy"], 1200)["entrants"]
    first, second, third = saboteur["attacks"]["deliberate"]["by_rank"]
    assert first > second > third > 0
    assert greedy["attacks"]["deliberate"]["mean"] == 0 < greedy["attacks"]["chance"]["mean"]


@pytest.mark.parametrize("task", ["dragons", "egg", "maze"])
def test_an_agent_without_attacks_makes_none_on_purpose(task):
    result = te.compare(task, "saboteur", "saboteur+no-attacks", "greedy", 120, players=2)
    free, masked = (each["attacks"] for each in result["entrants"])
    assert free["deliberate"]["mean"] > 10 * masked["deliberate"]["mean"]
    assert masked["chance"]["mean"] > 0
    assert result["entrants"][1]["forbidden_actions"] == 0


def test_an_agent_without_passes_makes_none_and_still_attacks():
    free, masked = te.compare("dragons", "random", "Random+No-Passes", "greedy", 200)["entrants"]
    assert free["passes"]["mean"] > 3 > 0.05 > masked["passes"]["mean"]
    assert masked["attacks"]["deliberate"]["mean"] > 0


def test_a_restraint_keeps_the_memory_and_a_wrong_one_is_named():
    entrant = te.evaluate("dragons", "greedy+no-passes@last:4", 4)["entrants"][0]
    assert entrant["memory"] == "last:4"
    with pytest.raises(ValueError, match=r"Did you mean '\+no-attacks'"):
        te.evaluate("dragons", "greedy+no-attack", 4)


def test_without_blocks_no_dead_end_is_ever_placed():
    result = te.compare("maze", "expert+no-blocks", "expert+no-attacks", "greedy", 12, players=2)
    without, with_finds = (each["attacks"] for each in result["entrants"])
    assert without["chance"]["mean"] == without["deliberate"]["mean"] == 0
    assert with_finds["chance"]["mean"] > 0
    assert result["entrants"][0]["forbidden_actions"] == 0
    with pytest.raises(ValueError, match="Only the maze"):
        te.evaluate("dragons", ["expert+no-blocks", "greedy"], 4)
