"""Short errors for users' code that numba cannot compile, or that fails as plain Python."""

import re
import traceback
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_NOT_THE_USERS = re.compile(r"[/\\](numba|numpy|llvmlite)[/\\]|^<(string|frozen)|^unknown")
_PLACE = re.compile(r'File "(.+?)", line (\d+)|During: .* at (.+?) \((\d+)\)')
_FILLER = re.compile(
    r"Failed in |Rejected as |Of which |- Of which |Overload |With argument|There are \d+ cand"
    r"|raised from |During:|File \"|<source|\^|\w*Error: Failed in |>>> <?function|Pass \w+"
)
_ADVICE = {
    "Untyped global name": "Mark each function that a rule calls with @jitable.",
    "NRT required": "A rule cannot allocate. Keep arrays in the state, or use scratch().",
}


class GameError(ValueError):
    """A game's own code is at fault."""


def _is_users(file: str) -> bool:
    return not file.startswith(_PACKAGE) and not _NOT_THE_USERS.search(file)


def compile_failure(subject: str, error: Exception) -> GameError:
    """numba nests a report for each caller, with the innermost place and the cause first."""
    report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    found = ((match[1] or match[3], match[2] or match[4]) for match in _PLACE.finditer(report))
    places = [(str(Path(file).resolve()), line) for file, line in found if "<" not in file]
    file, line = next((place for place in places if _is_users(place[0])), ("", ""))
    lines = [each.strip() for each in report.splitlines()]
    causes = [each for each in lines if each and not _FILLER.match(each)] or [repr(error)]
    # Each caller repeats this line, so the last is about the call that numba could not make.
    calls = [index for index, each in enumerate(causes) if each.startswith("No implementation")]
    cause = causes[0]
    if calls:
        last = causes[calls[-1] + 1 :]
        is_ours = "register_jitable" in causes[calls[-1]] or "<function" in causes[calls[-1]]
        inner = last[1:] if last and last[0].startswith(">>>") else last
        cause = inner[0] if is_ours and inner else f"numba cannot make the call {last[0][4:]}"
    cause = re.sub(r"(Bounded)?Record\(.*", "a record", cause)
    advice = "".join(f" {text}" for key, text in _ADVICE.items() if key in report)
    place = f"{file}, line {line}: " if file else ""
    return GameError(f"numba cannot compile {subject}. {place}{cause:.300}{advice}")


def place_of(error: BaseException) -> str:
    """The innermost line of the user's own code in a traceback, or else the innermost of all."""
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    frame = next((each for each in frames if _is_users(each.filename)), frames[0])
    return f"{frame.filename}, line {frame.lineno}"
