"""Calling a user's function: several calls at once, in batches, and again after a failure."""

import asyncio
import functools
import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from tournament_env.policies.text.prompts import Prompt
from tournament_env.policies.text.replies import MAX_REPLY

FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # Seconds before a call is tried again. The wait doubles.
Keep = Callable[[int, str, float], None]  # It takes a prompt's index, its reply and the seconds.
_LOOP_LOCK = threading.Lock()


class CallError(Exception):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


@dataclass(frozen=True)
class Caller:
    function: Callable[[Any], Any]
    concurrency: int
    batch_size: int | None  # With None, the function takes one prompt and not a list.
    retries: int

    def answer(self, prompts: Sequence[Prompt], keep: Keep) -> None:
        """Hand each reply to `keep` as it arrives, from any thread.

        After a failure no call is begun, and those in flight are still awaited and kept.
        """
        size, stop = self.batch_size or 1, threading.Event()
        batches = [range(len(prompts))[at : at + size] for at in range(0, len(prompts), size)]

        def work(batch: range) -> None:
            try:
                self._answer_batch(prompts, batch, keep, stop)
            except BaseException:
                stop.set()
                raise

        if self.concurrency == 1:  # Some clients and devices are tied to the caller's thread.
            for batch in batches:
                work(batch)
            return
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                futures = [pool.submit(work, batch) for batch in batches]
                wait(futures, return_when=FIRST_EXCEPTION)
            finally:
                stop.set()
        for future in futures:
            future.result()

    def _answer_batch(
        self, prompts: Sequence[Prompt], batch: range, keep: Keep, stop: threading.Event
    ) -> None:
        for failures in range(self.retries + 1):
            if stop.wait(min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT) if failures else 0):
                return
            asked, began = [prompts[index] for index in batch], time.monotonic()
            try:
                returned = _settled(self.function(asked if self.batch_size else asked[0]))
            except Exception as error:
                if failures < self.retries:
                    continue
                times = f"{failures + 1} times in a row, last" if failures else "once,"
                # A service's message may quote a reply, so it is escaped.
                said = f"{type(error).__name__}: {str(error)[:500]!r}"
                raise CallError(batch[0], f"Its function failed {times} with {said}.") from error
            seconds = round(time.monotonic() - began, 3)
            for index, reply in zip(batch, self._replies(returned, batch), strict=True):
                keep(index, _as_reply(reply, index), seconds)
            return

    def _replies(self, returned: Any, batch: range) -> Sequence[Any]:
        if self.batch_size is None:
            return [returned]
        is_list = isinstance(returned, Sequence) and not isinstance(returned, str | bytes)
        if not is_list or len(returned) != len(batch):
            found = f"{len(returned)}" if is_list else f"a {type(returned).__name__}"
            raise CallError(
                batch[0],
                "With batch_size, its function must return a list with a reply for each prompt. "
                f"For {len(batch)} it returned {found}.",
            )
        return list(returned)


def _as_reply(reply: Any, index: int) -> str:
    if reply is None:  # Chat services give this for a refusal, which is only a bad reply.
        return ""
    if not isinstance(reply, str):
        raise CallError(
            index, f"Its function must return the reply's text, not a {type(reply).__name__}."
        )
    # Half of a surrogate pair could not be sent on, or read from the transcript by every tool.
    whole = reply.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole[: MAX_REPLY + 1]


def _settled(returned: Any) -> Any:
    if not inspect.isawaitable(returned):
        return returned
    with _LOOP_LOCK:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(_awaited(returned), loop).result()


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


@functools.cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop serves all calls, since a client's connections belong to the loop that made them.

    It has a thread of its own because a notebook's thread is already running a loop.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
