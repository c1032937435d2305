"""Putting off Ctrl-C and SIGTERM until a run can be saved."""

import signal
import threading
from typing import Any, Self

_DEFAULTS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class DeferredSignals:
    """Notes the signal, and raises it as the block ends. A second Ctrl-C is not put off.

    A signal for which the caller has a handler of its own is left to that handler.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._ours: list[int] = []

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._ours = [each for each in _DEFAULTS if signal.getsignal(each) is _DEFAULTS[each]]
        self.listen()
        return self

    def listen(self) -> None:
        """Call this again after anything that may have set handlers of its own."""
        for number in self._ours:
            signal.signal(number, self._note)

    def _note(self, number: int, _: Any) -> None:
        self.received = number
        if number == signal.SIGINT:
            signal.signal(number, _DEFAULTS[number])

    def __exit__(self, kind: object, *_: object) -> None:
        for number in self._ours:
            signal.signal(number, _DEFAULTS[number])
        if kind is None and self.received == signal.SIGINT:
            raise KeyboardInterrupt
        if kind is None and self.received is not None:
            raise SystemExit(128 + self.received)  # As a shell reports a death by that signal.
