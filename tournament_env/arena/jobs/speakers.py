"""The text agents of a job, and the transcripts that spare them from being asked twice."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import Columns, Tally
from tournament_env.engine.agents import AgentError
from tournament_env.engine.seating import Seating
from tournament_env.policies.restrained import unrestrained
from tournament_env.policies.text import transcript as transcripts
from tournament_env.policies.text.player import Settings, TextPlayer, labels_for
from tournament_env.policies.text.questions import PROMPT_VERSION
from tournament_env.policies.text.transcript import Transcript
from tournament_env.policies.text.venue import Venue


class Speaker:
    """A text agent in one role of one match."""

    def __init__(self, trial: Seating, role: int) -> None:
        self._role, games = role, trial.games
        self.settings = self._player(trial).settings
        labels = labels_for(trial.entrants[role].name, self.settings, games.layout)
        labels |= {"seed": games.seed, "deals": games.deals}
        self.venue = Venue(labels, self.settings.quiet, is_strict=games.strict)
        self._bad_replies: list[dict[str, Any]] = []

    def _player(self, seating: Seating) -> TextPlayer:
        return unrestrained(seating.agents[self._role])

    def seat(self, seating: Seating) -> None:
        self._player(seating).enter(self.venue, seating.first_game)

    def columns(self, seating: Seating) -> Columns:
        player = self._player(seating)
        if seating.first_game == 0:  # This chunk is played even when a job goes on.
            self._bad_replies = player.bad_replies
        counts = np.stack([player.decisions, player.retried], axis=1)
        return {f"replies_{self._role}": counts}

    def describe(self) -> dict[str, Any]:
        return {
            "model": self.settings.name,
            "prompt_version": PROMPT_VERSION,
            "conversation": self.settings.conversation,
            "max_characters": self.settings.max_characters,
        }

    def summary(self, tally: Tally) -> dict[str, Any]:
        decisions, retried = tally.total(f"replies_{self._role}")
        return {
            "decisions": int(decisions),
            "calls": int(decisions + retried),
            "retried": int(retried),
            "replaced": int(tally.total("forbidden")[self._role]),
            "bad_examples": self._bad_replies,
        }


def speakers_in(trial: Seating) -> dict[int, Speaker]:
    return {
        role: Speaker(trial, role)
        for role, agent in trial.agents.items()
        if isinstance(unrestrained(agent), TextPlayer)
    }


@contextmanager
def transcribed(by_match: Sequence[Sequence[Speaker]], out: Path | None) -> Iterator[None]:
    """Give each speaker its transcript for the length of a job. After it, none may call again."""
    speakers = [speaker for each in by_match for speaker in each]
    opened: dict[Path, Transcript] = {}
    try:
        for match, each in enumerate(by_match):
            for speaker in each:
                if (path := _path_for(speaker.settings, out)) not in opened:
                    opened[path] = Transcript(path)
                speaker.venue.transcript, speaker.venue.labels["match"] = opened[path], match
        yield
    except BaseException as error:
        kept = [path for path, transcript in opened.items() if len(transcript)]
        temporary = {speaker.settings.unfinished for speaker in speakers}
        _clear_temporary(speakers, set(opened) - set(kept))
        if kept and all(speaker.venue.may_call for speaker in speakers):
            advice = " ".join(_how_to_go_on(path, path in temporary) for path in kept)
            if isinstance(error, AgentError):
                raise AgentError(f"{str(error).rstrip('.')}. {advice}") from error
            print(advice, file=sys.stderr)
        raise
    _clear_temporary(speakers, set(opened))
    for speaker in speakers:
        speaker.venue.may_call = False


def _path_for(settings: Settings, out: Path | None) -> Path:
    if settings.transcript is not None:
        return settings.transcript
    if out is not None:
        return (out / transcripts.FILE).absolute()
    if settings.unfinished is None:
        if not settings.quiet:
            print(
                f"{settings.name!r}: its transcript is deleted once this job has finished. "
                "To keep it, give the job an out folder.",
                file=sys.stderr,
            )
        settings.unfinished = Path(tempfile.mkdtemp(prefix="tournament-"), transcripts.FILE)
    return settings.unfinished


def _clear_temporary(speakers: Sequence[Speaker], paths: set[Path]) -> None:
    for settings in (speaker.settings for speaker in speakers):
        if settings.unfinished in paths:
            shutil.rmtree(settings.unfinished.parent, ignore_errors=True)
            settings.unfinished = None


def _how_to_go_on(path: Path, is_temporary: bool) -> str:
    how = " with this agent, or with one that is given that file as transcript=" * is_temporary
    return f"The replies so far are in {path}. To go on, run the same job again{how}."
