import re
from pathlib import Path

import pytest

import tournament_env as te
from tournament_env.engine.events import Events
from tournament_env.envs.trajectories import Transitions
from tournament_env.kit import observation as common
from tournament_env.kit.table import Decision

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def first_column(heading):
    table = PAGE[PAGE.index(f"| {heading} |") :].split("\n\n")[0]
    return re.findall(r"^\| `(\w+)", table, re.MULTILINE)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_examples_run_and_draw_what_the_page_shows():
    names = {}
    for block in blocks("python"):
        exec(block, names)
    assert [names["text"]] == blocks("text")


def test_the_tables_agree_with_the_code():
    assert first_column("Step field") == list(te.Step._fields)
    rows = PAGE[PAGE.index("| Event field |") :].split("\n\n")[0].splitlines()
    named = [name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    assert named == list(Events._fields)
    assert first_column("Field") == list(common.fields(te.Layout("egg").variant, False, None))
    assert set(first_column("Method")) == {name for name in vars(te.Batch) if name[0] != "_"}
    assert ", ".join(f"{d.value} {d.name.lower().replace('_', ' ')}" for d in Decision) in PAGE
    assert all(f"`{name}`" in PAGE[PAGE.index("| Transition") :] for name in Transitions._fields)


@pytest.mark.parametrize("name", te.__all__)
def test_every_public_name_is_on_the_page(name):
    assert f"`te.{name}" in PAGE
