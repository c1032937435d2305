"""Every call is kept, and none is made twice."""

import codecs
import json
import re
import tempfile
from pathlib import Path

import pytest
from arena.players import run_command
from arena.test_output import Page
from text import models
from text.models import Recorded, any_legal, careful, play

import tournament_env as te
from tournament_env.arena import load_result
from tournament_env.arena.contests import match
from tournament_env.arena.jobs import chunks, fingerprints, runner

SAMPLE = Path(__file__).parents[1] / "samples" / "transcript.jsonl"
ODD = '=1+1,"</td><script>x</script>$\\f{$ [red]&amp; \x1b[2J\x00\r\n\u2028\u202e\ud83d 龍'


def records(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def agent(model, **settings):
    return te.text_agent(model, **{"name": "m", "conversation": True} | settings)


def sample_match(model, transcript):
    return play(agent(model, transcript=transcript), 1, max_steps=6)


def test_every_prompt_and_reply_is_in_the_transcript(tmp_path):
    model = Recorded(lambda prompt: "Hm" if len(model.prompts) == 1 else any_legal(prompt))
    result = play(agent(model), out=tmp_path)
    lines = records(tmp_path / "transcript.jsonl")
    assert [line["prompt"] for line in lines] == model.prompts
    assert (lines[0]["reply"], lines[0]["problem"]) == ("Hm", "It names no action.")
    assert [line["reply"] for line in lines[1:]] == list(map(any_legal, model.prompts[1:]))
    made = result.decisions().query("agent == 'm'")
    used = sorted((line["game"], line["turn"], line["seat"], line["action"]) for line in lines[1:])
    assert [(game, seat, action) for game, _, seat, action in used] == list(
        zip(made.game, made.seat, made.action, strict=True)
    )


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_stopped_job_goes_on_and_asks_nothing_twice(tmp_path, concurrency):
    whole, before, after = Recorded(), Recorded(fails_from=25), Recorded()
    expected = play(agent(whole), 6)
    with pytest.raises(ValueError, match=r"replies so far are in .*run the same job again"):
        play(agent(before, concurrency=concurrency), 6, out=tmp_path)
    assert len(records(tmp_path / "transcript.jsonl")) == len(before.prompts) >= 25
    assert play(agent(after), 6, out=tmp_path) == expected
    assert sorted(before.prompts + after.prompts) == sorted(whole.prompts)


def test_even_without_a_folder_a_stop_loses_nothing_and_an_end_leaves_nothing(capsys):
    def interrupted(prompt):
        if len(model.prompts) == 9:
            raise KeyboardInterrupt
        return any_legal(prompt)

    player = agent(model := Recorded(interrupted))
    with pytest.raises(KeyboardInterrupt):
        play(player)
    (path,) = re.findall(r"replies so far are in (\S+)\. ", capsys.readouterr().err)
    assert len(records(path)) == 8
    assert play(player)["entrants"][0]["replies"]["calls"] == len(model.prompts) - 1
    assert not list(Path(tempfile.gettempdir()).iterdir())


@pytest.mark.parametrize("has_folder", [False, True])
def test_replays_and_decisions_never_call_the_model(tmp_path, monkeypatch, has_folder):
    for module in (chunks, fingerprints, runner, match):
        monkeypatch.setattr(module, "CHUNK_GAMES", 2)
    # Like a model that samples, it would not give the same reply twice.
    model = Recorded(lambda prompt: any_legal(f"{len(model.prompts)}\n{prompt}"))
    result = play(agent(model), 6, out=tmp_path if has_folder else None)
    model.fails_from, calls = 0, len(model.prompts)
    if has_folder:
        assert result == (result := play(agent(model), 6, out=tmp_path))
    assert result.replay(5).agents == [models.OPPONENT, "m"]
    assert (result.decisions().agent == "m").sum() == calls
    assert model.failures == 0


def test_a_finished_job_whose_transcript_is_gone_is_refused_without_a_call(tmp_path):
    play(agent(any_legal), out=tmp_path)
    (tmp_path / "transcript.jsonl").unlink()
    with pytest.raises(ValueError, match="never put to the model again"):
        play(agent(model := Recorded()), out=tmp_path)
    assert not model.prompts


def test_another_model_does_not_get_these_replies(tmp_path, monkeypatch):
    def run(name, **settings):
        player = agent(model := Recorded(), name=name, transcript=tmp_path / "calls.jsonl")
        monkeypatch.setattr(models, "AGENT", player)
        play("text.models:AGENT", **settings)
        return len(model.prompts)

    assert run("small", out=tmp_path / "job") > run("small") == 0
    assert run("large") > 0
    with pytest.raises(ValueError, match="its 'model' is 'small', and this one's is 'large'"):
        run("large", out=tmp_path / "job")


def test_a_transcript_that_cannot_be_written_costs_no_more_calls(tmp_path):
    def spoiling(prompt):
        (path := tmp_path / "calls.jsonl").unlink()
        path.mkdir()
        return any_legal(prompt)

    model = Recorded(spoiling)
    with pytest.raises(ValueError, match="Cannot write the transcript"):
        play(agent(model, transcript=tmp_path / "calls.jsonl"), 8)
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        (lambda data: data, 0),
        (lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n\r\n").rstrip(), 0),
        (lambda data: data.replace(b'"seed": 0,', b'"seed": 0.0,'), 0),
        (lambda data: data[:-40], 1),  # As a kill leaves it.
    ],
)
def test_the_stored_sample_still_answers_todays_prompts(tmp_path, change, calls):
    """If this fails because a prompt's words have changed, raise PROMPT_VERSION."""
    (path := tmp_path / "calls.jsonl").write_bytes(change(SAMPLE.read_bytes()))
    result = sample_match(model := Recorded(careful), path)
    assert len(model.prompts) == calls
    assert result["entrants"][0]["replies"]["calls"] == len(records(SAMPLE)) > 2
    assert result["entrants"][0]["text"]["prompt_version"] == 1
    assert sample_match(Recorded(fails_from=0), path) == result


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"my notes", "Line 1 of .* is not a line of a transcript"),
        (lambda data: data.replace(b"}\n", b"\n", 1), "Line 1 of .* is not a line"),
        (lambda data: data.decode().encode("utf-16"), "save as UTF-8"),
        (lambda data: data.replace(b'"reply"', b'"said"'), "lacks a part"),
        (lambda data: data.replace(b'_version": 1', b'_version": 2'), "Upgrade"),
    ],
)
def test_a_file_that_is_no_transcript_is_refused_and_left_alone(tmp_path, change, message):
    (path := tmp_path / "calls.jsonl").write_bytes(data := change(SAMPLE.read_bytes()))
    with pytest.raises(ValueError, match=message):
        sample_match(model := Recorded(), path)
    assert (path.read_bytes(), model.prompts) == (data, [])


def test_an_odd_reply_stays_text_in_every_page_and_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tournament_env.arena.reports.report.draw", lambda plot: b"")
    monkeypatch.setattr(models, "AGENT", agent(lambda prompt: ODD))
    monkeypatch.chdir(tmp_path)
    code, out, err = run_command(
        capsys,
        *("arena", "dragons", "text.models:AGENT", "greedy", "--players", 2, "--games", 1),
        *("--max-steps", 6, "--out", "job", "--report", "report.html", "--replay", "replay.html"),
        *("--export", "rows.csv", "--decisions", "decisions.csv"),
    )
    assert not code
    shown = '=1+1,"</td><script>x</script>$\\f{$ [red]&amp; \\x1b[2J\\x00\\r\\n\\u2028\\u202e'
    assert "<script>x</script>" in out and not re.search("[\x00\x1b\r\u2028\u202e]", out + err)
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags and f"{shown}\ufffd 龍" in page.text
    whole = ODD.replace("\ud83d", "\ufffd")
    assert {line["reply"] for line in records("job/transcript.jsonl")} == {whole}
    assert Path("job/transcript.jsonl").read_bytes().isascii()
    assert load_result("job")["entrants"][0]["replies"]["bad_examples"][0]["reply"] == whole
    for name in ("rows.csv", "decisions.csv", "replay.html"):
        assert "=1+1" not in Path(name).read_text(encoding="utf-8")


def test_an_odd_error_stays_text_too():
    def failing(prompt):
        raise RuntimeError(ODD)

    with pytest.raises(ValueError, match="<script>") as caught:
        play(agent(failing))
    assert str(caught.value).isprintable()
