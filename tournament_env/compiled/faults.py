"""Short errors for users' code that numba cannot compile, or that fails as plain Python."""

import re
import traceback
from pathlib import Path
from types import CodeType

from numba.core import event

_PACKAGE = str(Path(__file__).parents[1])
_LIBRARY = re.compile(r"[/\\](numba|numpy|llvmlite)[/\\]|^<(string|frozen)")
_HINTS = {
    "Untyped global name": "Mark each function that a rule calls with @jitable.",
    "Cannot bind": "Its arguments are not those that the function takes.",
    "has no field": "Add it to the game's state_fields or setup_fields.",
}
_GENERAL_HINT = "Rules use numbers, loops and the records' arrays, and cannot allocate."


class GameError(ValueError):
    """A game's own code is at fault."""


def _is_users(file: str) -> bool:
    return not file.startswith(_PACKAGE) and not _LIBRARY.search(file)


class Culprit(event.Listener):
    """Watches a compilation for the innermost function of a user's that fails.

    numba reports the failure again for each caller, which comes to pages.
    """

    def __init__(self) -> None:
        self._found: tuple[CodeType, BaseException] | None = None
        self._has_failed_callee: list[bool] = []  # For each function that is being compiled.

    def on_start(self, _: event.Event) -> None:
        self._has_failed_callee.append(False)

    def on_end(self, ended: event.Event) -> None:
        is_explained = self._has_failed_callee.pop()
        code, error = ended.data["dispatcher"].py_func.__code__, ended._exc_details
        if error is not None and not is_explained and _is_users(code.co_filename):
            self._found, is_explained = (code, error[1]), True
        if error is not None and is_explained and self._has_failed_callee:
            self._has_failed_callee[-1] = True

    def failure(self, subject: str, outermost: Exception) -> GameError:
        code, error = self._found or (None, outermost)
        report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        lines = [line.strip() for line in report.splitlines() if line.strip()] or [repr(error)]
        cause = next((line for line in lines if not line.startswith("Failed in")), lines[0])
        if call := re.search(r"^ *>>> (.*)", report, re.MULTILINE):
            cause = f"There is no compiled form of {call[1]}"
        if named := re.search(r"(Untyped global name|The record has no field) '\w+'", report):
            cause = named[0]  # It may lie in a function that this one calls.
        cause = re.sub(r"Record_\w{24}", "record", cause.partition(" Raised from")[0]).rstrip(".")
        hint = next((text for key, text in _HINTS.items() if key in report), _GENERAL_HINT)
        place = ""
        if code is not None:
            name = re.escape(Path(code.co_filename).name)
            found = re.search(rf'{name}(?:", line | \()(\d+)', report)
            place = f"{code.co_filename}, line {found[1] if found else code.co_firstlineno}: "
        return GameError(f"numba cannot compile {subject}. {place}{cause:.300}. {hint}")


def place_of(error: BaseException) -> str:
    """The innermost line of the user's own code in a traceback, or else the innermost of all."""
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    frame = next((each for each in frames if _is_users(each.filename)), frames[0])
    return f"{frame.filename}, line {frame.lineno}"
