"""What every function of the arena returns."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tournament_env.arena.replays.decisions import Witnessed, frame_or_file
from tournament_env.arena.replays.replay import Replay
from tournament_env.arena.reports import terms
from tournament_env.arena.reports.blocks import Block, Table
from tournament_env.arena.reports.export import write_rows
from tournament_env.arena.reports.kinds import KINDS
from tournament_env.arena.reports.rows import Rows
from tournament_env.arena.stored import read_stamped, write_json
from tournament_env.support.checks import one_of, whole_number
from tournament_env.support.files import path_of, write_text

RESULT_FILE = "result.json"


class Replayer(NamedTuple):
    """What plays one match's games again."""

    replay: Callable[[int], Replay]
    witnessed: Callable[[], Iterator[Witnessed]]


class Result(dict[str, Any]):
    """A result is the dict that `--json` prints, with methods to save it and to report it.

    It prints as tables, and a notebook shows it with its plots.
    """

    def __init__(
        self,
        summary: dict[str, Any],
        rows: Rows | None = None,
        replayers: Sequence[Replayer] = (),
    ) -> None:
        super().__init__(summary)
        self._rows, self._replayers = rows, replayers

    def __getstate__(self) -> dict[str, Any]:
        """A copy does without the agents, which may not pickle, and so without replays."""
        return vars(self) | {"_replayers": ()}

    def _kept_rows(self) -> Rows:
        if self._rows is None:
            raise ValueError(
                "This result has no rows. evaluate, compare and cup keep them, unless "
                "keep_rows=False; a result that was loaded has none."
            )
        return self._rows

    @functools.cached_property
    def rows(self) -> Any:
        """A pandas DataFrame with a row for each game and seat."""
        return self._kept_rows().frame()

    def replay(self, game: int, match: int = 0) -> Replay:
        """A game of `rows`, played again and checked against the one that was counted.

        `match` is a comparison's agent, or a cup's task.
        """
        replayers = self._kept_replayers()
        return replayers[whole_number("match", match, 0, len(replayers) - 1)].replay(game)

    def decisions(
        self,
        path: str | os.PathLike[str] | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Any:
        """A DataFrame with a row for each decision of each game, which is played again for it.

        Given a `.csv` or `.parquet`, it writes that instead, a piece at a time.
        """
        return frame_or_file(self._witnessed(progress), path)

    def _witnessed(self, progress: Callable[[int, int], None] | None) -> Iterator[Witnessed]:
        replayers, done = self._kept_replayers(), 0
        for match, replayer in enumerate(replayers):
            for part in replayer.witnessed():
                yield replace(part, match=match) if len(replayers) > 1 else part
                done += len(part.agents)
                if progress is not None:
                    progress(done, len(replayers) * self["games"])

    def _kept_replayers(self) -> Sequence[Replayer]:
        if not self._replayers:
            raise ValueError("Only a result that evaluate, compare or cup returned has replays.")
        return self._replayers

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the rows to a `.csv` or `.parquet` file, a piece at a time."""
        write_rows(self._kept_rows(), path, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON that `load_result` reads."""
        write_json(path, self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page with the tables and plots."""
        from tournament_env.arena.reports.report import page

        write_text(path, page(self, self._blocks()))

    def _blocks(self) -> list[Block]:
        return [*KINDS[self["kind"]](self), *terms.terms_of(self["kind"])]

    def __str__(self) -> str:
        from tournament_env.arena.reports.text import as_text

        blocks = self._blocks() if self["kind"] in terms.PRINTED else KINDS[self["kind"]](self)
        return "\n\n".join(as_text(block) for block in blocks if isinstance(block, Table))

    def _repr_html_(self) -> str:
        from tournament_env.arena.reports.report import fragment

        return fragment(self._blocks())


def load_result(path: str | os.PathLike[str]) -> Result:
    """Read a result that was saved, printed with `--json`, or left in the folder given as `out`."""
    file = path_of(path) / RESULT_FILE if path_of(path).is_dir() else path
    result = Result(read_stamped(file, "result"))
    one_of(f"kind of result in {file}", result.get("kind"), KINDS)
    try:
        str(result)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"The result {file} is damaged: {error!r}.") from None
    return result
