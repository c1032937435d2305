"""A row for each game and seat, kept in memory at first and then in a temporary file."""

import itertools
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import Columns
from tournament_env.engine.agents import Entrant
from tournament_env.support.checks import flag

MAX_GAMES_WITH_ROWS = 10_000_000
IN_MEMORY_BYTES = 4_000_000


class Rows:
    """Gathers the named columns of some lineups' games, and builds tables when asked."""

    def __init__(self, lineups: Sequence[Sequence[str]], columns: Sequence[str]) -> None:
        self._lineups, self._columns = lineups, columns
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()  # Readers share the file's position.
        self._chunk_count = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self._lineups, self._columns), list(self._chunks())

    def __setstate__(self, chunks: list[tuple[int, Columns]]) -> None:
        for lineup, columns in chunks:
            self.keep(lineup, columns)

    def keep(self, lineup: int, columns: Columns) -> None:
        """Add a lineup's next chunk. All of one lineup's chunks come before the next one's."""
        self._file.seek(0, os.SEEK_END)
        pickle.dump((lineup, {name: columns[name] for name in self._columns}), self._file)
        self._chunk_count += 1

    def _chunks(self) -> Iterator[tuple[int, Columns]]:
        position = 0
        for _ in range(self._chunk_count):
            with self._lock:
                self._file.seek(position)
                chunk, position = pickle.load(self._file), self._file.tell()
            yield chunk

    def frame(self) -> Any:
        import pandas as pd

        return pd.concat(self.pieces(), ignore_index=True)

    def pieces(self, chunks: int | None = None) -> Iterator[Any]:
        """The table in order, as DataFrames of at most so many chunks of one lineup."""
        import pandas as pd

        for lineup, kept in itertools.groupby(self._chunks(), key=lambda chunk: chunk[0]):
            first_game = 0
            while piece := [columns for _, columns in itertools.islice(kept, chunks)]:
                yield pd.DataFrame(self._table(lineup, first_game, piece))
                first_game += sum(len(columns["place"]) for columns in piece)

    def _table(self, lineup: int, first_game: int, chunks: list[Columns]) -> dict[str, Any]:
        names = self._lineups[lineup]
        players = len(names)
        kept = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in self._columns}
        index, entrant = np.divmod(np.arange(kept["place"].size), players)
        game = first_game + index
        table: dict[str, Any] = {"match": lineup} if len(self._lineups) > 1 else {}
        table |= {
            "game": game,
            "deal": game // players,
            "rotation": game % players,
            "seat": (game + entrant) % players,
            "entrant": entrant,
            "agent": np.array(names, object)[entrant],
        }
        for name, values in kept.items():
            column = values.ravel() if values.ndim == 2 else values[index]
            # Small integers would overflow in users' arithmetic.
            table[name] = column.astype(np.int64) if column.dtype.kind == "i" else column
        return table


def rows_if(
    is_wanted: bool, lineups: Sequence[Sequence[Entrant]], columns: Sequence[str], games: int
) -> Rows | None:
    if not flag("keep_rows", is_wanted):
        return None
    if games * len(lineups) > MAX_GAMES_WITH_ROWS:
        raise ValueError(
            f"Rows are kept for at most {MAX_GAMES_WITH_ROWS:,} games. "
            "Ask for fewer, or do without: pass keep_rows=False, or leave out --export."
        )
    return Rows([[entrant.name for entrant in lineup] for lineup in lineups], columns)
