"""Running a compiled loop over parts of a batch at once."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

MAX_THREADS = 256
# Waking a thread costs as much as stepping a few thousand games, so smaller shares would lose.
MIN_SHARE = 8192


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def shares(num_games: int, threads: int) -> list[slice]:
    """The rows of each thread. There are no more threads than can help."""
    count = max(1, min(threads, usable_cores(), num_games // MIN_SHARE))
    return [
        slice(num_games * part // count, num_games * (part + 1) // count) for part in range(count)
    ]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="tournament")


def run_shares(
    loop: Callable[..., Any], parts: list[slice], games: np.ndarray, setups: np.ndarray, *rest: Any
) -> list[Any]:
    """Call the loop on each part of `games` and of the arrays in `rest`, all at once."""
    if len(parts) == 1:
        return [loop(games, setups, *rest)]

    def run(part: slice) -> Any:
        arguments = (each[part] if isinstance(each, np.ndarray) else each for each in rest)
        return loop(games[part], setups, *arguments)

    others = [_pool(os.getpid()).submit(run, part) for part in parts[1:]]
    try:
        first = run(parts[0])
    finally:
        results = [other.result() for other in others]
    return [first, *results]
