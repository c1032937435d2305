"""Results on disk, rows, reports and the commands."""

import base64
import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from arena.players import SMALL, named, run_command

import tournament_env as te
from tournament_env.arena import load_result
from tournament_env.arena.reports.result import KINDS

SAMPLES = Path(__file__).parent.parent / "samples"
HOSTILE = '<script>x</script>"$\\f{$ & 龍'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_a_saved_result_says_how_it_was_made_and_loads_again(tmp_path):
    result = te.evaluate("dragons", "greedy", 6, 9, players=3, colours=4)
    result.save(tmp_path / "saved.json")
    loaded = load_result(tmp_path / "saved.json")
    assert (loaded, str(loaded)) == (result, str(result))
    assert loaded["env"] == "tournament/dragons-v0"
    assert loaded["options"] == {"players": 3, "rows": 1, "colours": 4, "max_steps": 3000}
    assert (loaded["seed"], loaded["package_version"]) == (9, te.__version__)
    with pytest.raises(ValueError, match="has no rows"):
        loaded.export(tmp_path / "rows.csv")


@pytest.mark.parametrize("kind", KINDS)
def test_results_of_format_1_load_and_make_a_report(kind, tmp_path):
    result = load_result(SAMPLES / "arena_results_v1" / f"{kind}.json")
    result.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert str(result).splitlines()[0] in page.text
    assert "0.1.0" in page.text
    assert page.sources
    assert all(source.startswith("data:image/svg+xml;base64,") for source in page.sources)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (lambda text: text[:100], "not JSON"),
        (lambda text: "[]", "not a result"),
        (lambda text: text.replace('"evaluate"', '"os"'), "Unknown kind"),
        (lambda text: text.replace('"entrants"', '"x"'), "damaged"),
    ],
)
def test_a_file_that_is_no_result_is_refused(tmp_path, spoil, message):
    text = (SAMPLES / "arena_results_v1" / "evaluate.json").read_text()
    (tmp_path / "result.json").write_text(spoil(text))
    with pytest.raises(ValueError, match=message):
        load_result(tmp_path)


def test_a_name_stays_text_in_a_report(tmp_path):
    te.evaluate("dragons", [named(HOSTILE), "greedy"], 4, **SMALL).report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    assert HOSTILE in page.text
    picture = ElementTree.fromstring(base64.b64decode(page.sources[0].partition(",")[2]))
    assert HOSTILE in picture.itertext()


def test_a_name_cannot_steer_a_terminal():
    text = str(te.evaluate("dragons", named("a\x1b[2J\nb"), 2, **SMALL))
    assert r"a\x1b[2J\nb" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", '=a,"b"\nc'])
def test_a_name_is_no_formula_in_a_csv(tmp_path, name):
    te.evaluate("dragons", [named(name), "greedy"], 2, **SMALL).export(tmp_path / "rows.CSV")
    with open(tmp_path / "rows.CSV", newline="", encoding="utf-8") as file:
        assert [row["agent"] for row in csv.DictReader(file)] == [f"'{name}", "greedy"] * 2


@pytest.mark.parametrize("seed", [3, 2**70])
@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_exported_rows_read_back(tmp_path, suffix, read, seed):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    result = te.evaluate("dragons", ["saboteur", "greedy"], 12, seed)
    result.export(tmp_path / f"rows.{suffix}")
    table = read(tmp_path / f"rows.{suffix}")
    pd.testing.assert_frame_equal(table[result.rows.columns], result.rows)
    assert json.loads(table["options"][0]) == result["options"]
    assert int(table["seed"][0]) == seed


@pytest.mark.parametrize(
    ("words", "call"),
    [
        (
            "arena dragons arena.players:Talker greedy --players 3 --colours 4 --memory last:9",
            lambda: te.evaluate(
                "dragons",
                ["arena.players:Talker", "greedy"],
                10,
                4,
                players=3,
                colours=4,
                memory="last:9",
            ),
        ),
        (
            "compare dragons greedy saboteur --against random --against greedy",
            lambda: te.compare("dragons", "greedy", "saboteur", ["random", "greedy"], 10, 4),
        ),
        (
            "crossplay dragons greedy saboteur --deals validation",
            lambda: te.crossplay("dragons", ["greedy", "saboteur"], 10, 4, deals="validation"),
        ),
        ("cup greedy --max-steps 90", lambda: te.cup("greedy", 10, 4, max_steps=90)),
        ("study dragons last:4 --players 2", lambda: te.study("dragons", "last:4", 10, 4, **SMALL)),
    ],
)
def test_a_command_prints_what_its_function_returns(capsys, words, call):
    words = [*words.split(), "--games", 10, "--seed", 4]
    (code, as_json, progress), (_, as_text, _) = (
        run_command(capsys, *words, *flags) for flags in (["--json"], [])
    )
    assert code == 0
    assert "games: " in progress
    assert json.loads(as_json) == (result := call())
    assert as_text == f"{result}\n"


def test_the_json_of_a_match_has_its_promised_shape(capsys, tmp_path):
    files = {"--out": "job", "--export": "new/rows.csv", "--report": "page.html"}
    flags = [word for flag, name in files.items() for word in (flag, tmp_path / name)]
    words = "arena dragons random saboteur@last:8 --games 10 --json"
    printed = json.loads(run_command(capsys, *words.split(), *flags)[1])
    assert (printed["games"], printed["timeouts"]) == (10, 0)
    assert [each["agent"] for each in printed["entrants"]] == ["random", *["saboteur@last:8"] * 3]
    promised = {"agent", "stateful", "win_rate", "win_rate_ci", "mean_place", "mean_reward"}
    assert promised <= printed["entrants"][0].keys()
    assert load_result(tmp_path / "job") == printed
    assert len(pd.read_csv(tmp_path / "new" / "rows.csv")) == 40
    assert "saboteur@last:8" in Page(tmp_path / "page.html").text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("arena dragons greedy --export rows.xlsx", ".csv or .parquet"),
        ("arena dragons greedy --report page.txt", "with .html"),
        ("arena dragons greedy --report file/page.html", "Cannot write"),
        ("arena egg greedy --rows 2", "Unknown egg option 'rows'"),
        ("arena dragons arena.players:Raiser", "'arena.players:Raiser' failed in game 7"),
        ("study dragons last:many", "K must be a whole number.*The forms are"),
        ("benchmark greedy --tier eazy", "Did you mean 'easy'"),
    ],
)
def test_bad_input_is_one_line_before_any_game_ends(capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    code, out, error = run_command(capsys, *words.split())
    assert (code, out) == (2, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", error)
