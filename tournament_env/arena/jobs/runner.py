"""Playing matches to the end: in chunks, on any executor, going on where an earlier run stopped."""

import functools
import itertools
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from tournament_env.arena.jobs.checkpoint import Checkpoint
from tournament_env.arena.jobs.chunks import CHUNK_GAMES, chunk_with
from tournament_env.arena.jobs.executor import Executor
from tournament_env.arena.jobs.fingerprints import FINGERPRINT, Fingerprints
from tournament_env.arena.jobs.speakers import Speaker, transcribed
from tournament_env.arena.replays.decisions import Witnessed
from tournament_env.arena.replays.replay import Replay
from tournament_env.arena.reports.result import RESULT_FILE, Replayer, Result
from tournament_env.arena.reports.rows import Rows
from tournament_env.arena.statistics.tally import Columns, Tally
from tournament_env.arena.stored import plain, stamp
from tournament_env.support.files import path_of

Progress = Callable[[int, int], None]
Folder = str | os.PathLike[str]


class Contest(Protocol):
    """A match, or something made of matches."""

    games: int
    players: int
    is_compiled: bool  # Whether no Python runs between decisions.
    speakers: list[Speaker]  # Its text agents.

    def play(self, games: range) -> Columns: ...

    def describe(self) -> dict[str, Any]: ...


class Replayable(Protocol):
    def replay(self, game: int, fingerprints: Fingerprints) -> Replay: ...

    def witnessed(self, fingerprints: Fingerprints) -> Iterator[Witnessed]: ...


def _play(piece: tuple[Contest, range]) -> Columns:
    contest, games = piece
    return contest.play(games)


def _chunks(contests: Sequence[Contest]) -> Iterator[tuple[int, range]]:
    for index, contest in enumerate(contests):
        for start in range(0, contest.games, CHUNK_GAMES):
            yield index, chunk_with(start, contest.games)


class Runner:
    """How one command's games are run. Nothing here changes what comes of them."""

    def __init__(
        self,
        kind: str,
        workers: int,
        ray: str | None,
        out: Folder | None,
        progress: Progress | None,
    ) -> None:
        if progress is not None and not callable(progress):
            raise ValueError(f"progress must be a function of (done, total), not {progress!r}.")
        self._kind, self._executor, self._progress = kind, Executor(workers, ray), progress
        if not isinstance(out, str | os.PathLike | None):
            raise ValueError(f"out must be the path of a folder, not {out!r}.")
        self._out = None if out is None else path_of(out)
        # By the index of the contest, and then of the match within it.
        self._fingerprints: dict[int, list[Fingerprints]] = {}

    def play(self, contests: Sequence[Contest], rows: Rows | None = None) -> list[Tally]:
        tallies = [Tally(contest.games, contest.players) for contest in contests]
        done, total = 0, sum(contest.games for contest in contests)
        self._fingerprints = {}
        saved = Checkpoint(self._out, self._kind, [contest.describe() for contest in contests])
        with (
            transcribed([contest.speakers for contest in contests], self._out),
            closing(self._spread(contests, saved)) as played,
        ):
            for index, games in _chunks(contests):
                if not saved.needs(index, games):
                    columns = saved.load(index, games)
                elif (contest := contests[index]).speakers:
                    for speaker in contest.speakers:
                        speaker.venue.may_call = not saved.has(index, games)
                    saved.store(index, games, columns := contest.play(games))
                else:
                    saved.store(index, games, columns := next(played))
                self._note(index, columns.pop(FINGERPRINT, None))
                tallies[index].add(games, columns)
                if rows is not None:
                    rows.keep(index, columns)
                done += len(games)
                if self._progress is not None:
                    self._progress(done, total)
        return tallies

    def _spread(
        self, contests: Sequence[Contest], saved: Checkpoint
    ) -> Generator[Columns, None, None]:
        """The chunks that have no text agent. Those that have one stay in this process, so that
        a model is loaded once, and its limit on concurrent calls holds for the whole job."""
        sent = [contest for contest in contests if not contest.speakers]
        if not sent and not self._executor.is_serial:
            warnings.warn(
                "A text agent plays in the calling process, so workers and ray have no effect "
                "here. Give text_agent a concurrency or a batch_size.",
                stacklevel=4,
            )
        pieces = (
            (contests[index], games)
            for index, games in _chunks(contests)
            if saved.needs(index, games) and not contests[index].speakers
        )
        return self._executor.map(_play, pieces, threads=all(each.is_compiled for each in sent))

    def _note(self, index: int, hashes: np.ndarray | None) -> None:
        """A contest's first chunk is always played, so it shows how many matches there are."""
        count = 0 if hashes is None else hashes.shape[1]
        matches = self._fingerprints.setdefault(index, [Fingerprints() for _ in range(count)])
        for match, fingerprints in enumerate(matches):
            fingerprints.note(None if hashes is None else hashes[:, match])

    def result(
        self, summary: dict[str, Any], rows: Rows | None = None, matches: Sequence[Replayable] = ()
    ) -> Result:
        """To offer replays, give all the `matches` that were just played, in their order."""
        noted = itertools.chain.from_iterable(self._fingerprints.values())
        replayers = [
            Replayer(
                functools.partial(match.replay, fingerprints=fingerprints),
                functools.partial(match.witnessed, fingerprints),
            )
            for match, fingerprints in zip(matches, noted, strict=False)
        ]
        result = Result(plain(stamp("result", self._kind) | summary), rows, replayers)
        if self._out is not None:
            result.save(self._out / RESULT_FILE)
        return result
