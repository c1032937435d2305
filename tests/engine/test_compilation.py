"""The compiler and its cache, in fresh processes on a copy of the package.

A cold start takes seconds, so each process is made to answer several questions. Every one of them
steps on threads, forks, and steps again in both the child and the parent.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from engine import digest

import tournament_env as te

TASK = "dragons"
SEAT_1_STARTS = """

@jitable
def start(game, setup):
    table.deal(game, setup, setup.deck)
    game.mover = 1
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "shipped")
    return shutil.copytree(Path(te.__file__).parent, tmp_path / "tournament_env", ignore=ignore)


def launch(package, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.Popen(
        [sys.executable, *(arguments or (digest.__file__, TASK))],
        env=inherited | {"PYTHONPATH": str(package.parent)} | variables,
        cwd=package.parent,
        stdout=subprocess.PIPE,
        text=True,
    )


def answer(process):
    try:
        printed = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return json.loads(printed)


def assert_plays_as_this_process_does(process, package):
    found = answer(process)
    assert Path(found["package"]).parent == package
    assert set(found["digests"]) == {digest.digest(TASK)}


def cached(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ci]")}


def test_cold_processes_share_one_cache_which_does_not_hide_an_edited_rule(package):
    for process in [launch(package), launch(package)]:
        assert_plays_as_this_process_does(process, package)
    files = cached(package)
    assert files

    assert_plays_as_this_process_does(launch(package), package)
    assert cached(package) == files

    with open(package / "games" / "dragons" / "rules.py", "a") as rules:
        rules.write(SEAT_1_STARTS)
    first_mover = f"import tournament_env as te; print(te.Batch({TASK!r}, 1).reset().seat[0])"
    assert answer(launch(package, "-c", first_mover)) == 1


def test_with_nowhere_to_write_with_bounds_checks_and_on_a_plain_processor(package, tmp_path):
    """Files stand where the cache's folders would go, which stops even the superuser."""
    blocked = tmp_path / "home"
    for path in [blocked, *(module.parent / "__pycache__" for module in package.rglob("*.py"))]:
        path.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "USERPROFILE"), str(blocked))
    process = launch(package, NUMBA_BOUNDSCHECK="1", NUMBA_CPU_NAME="generic", **homes)
    assert_plays_as_this_process_does(process, package)
    assert not cached(tmp_path)
