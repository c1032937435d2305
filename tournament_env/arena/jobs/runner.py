"""Playing matches to the end: in chunks, on any executor, going on where an earlier run stopped."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

from tournament_env.arena.jobs.checkpoint import Checkpoint
from tournament_env.arena.jobs.chunks import CHUNK_GAMES, chunk_with
from tournament_env.arena.jobs.executor import Executor
from tournament_env.arena.reports.result import RESULT_FILE, Replayable, Result
from tournament_env.arena.reports.rows import Rows
from tournament_env.arena.statistics.tally import Columns, Tally
from tournament_env.arena.stored import stamp

Progress = Callable[[int, int], None]
Folder = str | os.PathLike[str]


class Contest(Protocol):
    """A match, or something made of matches."""

    games: int
    players: int
    is_compiled: bool  # No Python runs between decisions.

    def play(self, games: range) -> Columns: ...

    def describe(self) -> dict[str, Any]: ...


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
        self._out = None if out is None else Path(out)

    def play(self, contests: Sequence[Contest], rows: Rows | None = None) -> list[Tally]:
        tallies = [Tally(contest.games, contest.players) for contest in contests]
        done, total = 0, sum(contest.games for contest in contests)
        saved = Checkpoint(self._out, self._kind, [contest.describe() for contest in contests])
        pieces = ((contests[i], games) for i, games in _chunks(contests) if saved.needs(i, games))
        threads = all(contest.is_compiled for contest in contests)
        with closing(self._executor.map(_play, pieces, threads=threads)) as played:
            for index, games in _chunks(contests):
                if saved.needs(index, games):
                    saved.store(index, games, columns := next(played))
                else:
                    columns = saved.load(index, games)
                tallies[index].add(games, columns)
                if rows is not None:
                    rows.keep(index, columns)
                done += len(games)
                if self._progress is not None:
                    self._progress(done, total)
        return tallies

    def result(
        self, summary: dict[str, Any], rows: Rows | None = None, matches: Sequence[Replayable] = ()
    ) -> Result:
        result = Result(stamp("result", self._kind) | summary, rows, matches)
        if self._out is not None:
            result.save(self._out / RESULT_FILE)
        return result
