"""A second thread, for work that releases the GIL.

Work is cut in the same places whether or not the thread is there, so a run's results do not depend
on the number of cores.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import torch

Answer = TypeVar("Answer")
_MIN_HALF = 128  # Rows. On fewer, waking a thread and calling torch twice cost more than they save.


class Helper:
    def __init__(self, is_on: bool) -> None:
        prepare = functools.partial(torch.set_num_threads, 1)
        self._pool = ThreadPoolExecutor(1, "tournament", prepare) if is_on else None

    def halve(self, work: Callable[[slice], Answer], rows: slice) -> list[Answer]:
        """Do the work on each half of the rows at once, unless they are few."""
        middle = (rows.start + rows.stop) // 2
        if middle - rows.start < _MIN_HALF:
            return [work(rows)]
        first, second = slice(rows.start, middle), slice(middle, rows.stop)
        if self._pool is None:
            return [work(first), work(second)]
        elsewhere = self._pool.submit(work, second)
        try:
            return [work(first), elsewhere.result()]
        except BaseException:
            wait([elsewhere])  # It must not go on writing to the caller's arrays.
            raise

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
