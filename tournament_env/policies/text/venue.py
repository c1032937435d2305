"""Where a text agent plays: how its calls are labelled, and where their replies are kept."""

import sys
import time
from dataclasses import dataclass, field
from typing import Any

from tournament_env.policies.text.transcript import Transcript

SECONDS_BETWEEN_REPORTS = 30


@dataclass
class Venue:
    """A match of the arena gives one to each text agent in it. Elsewhere an agent makes its own."""

    labels: dict[str, Any]  # What every line of the transcript says of these games.
    is_quiet: bool
    transcript: Transcript | None = None
    is_strict: bool = False  # Whether a second bad reply is an error.
    may_call: bool = True  # This is false while finished games are played again.
    _calls: int = 0
    _has_reused: bool = False
    _reported: float = field(default_factory=time.monotonic)

    def stored_reply(self, call: dict[str, Any]) -> str | None:
        """Only a match fixes its games well enough that a call can be known again."""
        if self.transcript is None or self.labels["match"] is None:
            return None
        return self.transcript.reply_to(call)

    def note_reuse(self) -> None:
        if self.may_call and not self._has_reused and self.transcript is not None:
            self._has_reused = True
            self._say(
                f"using the replies that {self.transcript.path} has under this name. "
                "If the model has changed, give it another name or transcript."
            )

    def note_call(self, games_in_play: int) -> None:
        self._calls += 1
        if time.monotonic() - self._reported >= SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self._say(f"{self._calls:,} calls answered, {games_in_play:,} games in play")

    def _say(self, text: str) -> None:
        if not self.is_quiet:
            print(f"{self.labels['agent']!r}: {text}", file=sys.stderr, flush=True)
