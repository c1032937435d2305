"""Our own figures for one task."""

from typing import Any

from tournament_env.engine.batch import Batch
from tournament_env.envs.factories import env
from tournament_env.speed.timing import Progress, alternate, spread
from tournament_env.speed.workloads import aec, batch, plain_fill

FORMAT = 1
GAMES = 4096
MANY_GAMES = 10 * GAMES

# What is measured: its label, and the case that its rate is set against.
CASES: dict[str, tuple[str, str | None]] = {
    "batch": (f"Batch, {GAMES:,} games", "fill"),
    "fresh": ("with fresh arrays", "batch"),
    "threads": ("with 2 threads", "batch"),
    "last_8": ("with last:8", "batch"),
    "many": (f"Batch, {MANY_GAMES:,} games", "batch"),
    "many_fresh": ("with fresh arrays", "fresh"),
    "many_threads": ("with 2 threads", "many"),
    "fill": ("A plain fill of the same bytes", None),
    "aec": ("AEC, last() and step()", None),
}


def survey(task: str, rounds: int, seconds: float, progress: Progress) -> dict[str, Any]:
    cases = {
        "batch": batch(task, GAMES, reuse=True),
        "fresh": batch(task, GAMES, reuse=False),
        "threads": batch(task, GAMES, reuse=True, threads=2),
        "last_8": batch(task, GAMES, reuse=True, memory="last:8"),
        "many": batch(task, MANY_GAMES, reuse=True),
        "many_fresh": batch(task, MANY_GAMES, reuse=False),
        "many_threads": batch(task, MANY_GAMES, reuse=True, threads=2),
        "fill": plain_fill(task, GAMES),
        "aec": aec(env(task)),
    }
    rates = alternate(cases, rounds, seconds, progress)
    one = Batch(task, 1)
    return {
        "steps_per_second": {name: spread(values) for name, values in rates.items()},
        "ratios": {
            name: {"against": base, **spread(rates[name] / rates[base])}
            for name, (_, base) in CASES.items()
            if base
        },
        "bytes_per_game": {
            "state": one._games.bytes_per_game,
            "step": sum(array.nbytes for array in one.reset()),
        },
    }
