"""Any change to a deal, a rule, a memory, an observation or an action's number fails here."""

from itertools import zip_longest

import pytest
from playthroughs.record import path_of, playthrough

import tournament_env as te

ADVICE = (
    "If the change is meant, raise the version of a task that has been released, "
    "and run: python tests/playthroughs/record.py"
)


@pytest.mark.parametrize("task", te.TASKS)
def test_the_game_is_as_it_was_recorded(task):
    recorded = path_of(task).read_text("utf-8").splitlines()
    for number, (line, expected) in enumerate(zip_longest(playthrough(task), recorded), start=1):
        assert line == expected, f"{path_of(task).name} differs at line {number}. {ADVICE}"
    assert recorded[-1].endswith("timeout: False")
