"""A row for each game and seat: as a DataFrame, as CSV and as Parquet."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.arena.statistics.tally import Columns
from tournament_env.arena.stored import origin
from tournament_env.engine.agents import Entrant
from tournament_env.support.checks import flag
from tournament_env.support.extras import MissingExtraError
from tournament_env.support.files import atomic

MAX_GAMES_WITH_ROWS = 10_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Rows:
    """Gathers the named columns of some lineups' games, and builds the table when asked."""

    def __init__(self, lineups: Sequence[Sequence[str]], columns: Sequence[str]) -> None:
        self._lineups, self._columns = lineups, columns
        self._chunks: list[list[Columns]] = [[] for _ in lineups]

    def keep(self, lineup: int, columns: Columns) -> None:
        self._chunks[lineup].append({name: columns[name] for name in self._columns})

    def frame(self) -> Any:
        import pandas as pd

        frames = [pd.DataFrame(self._table(lineup)) for lineup in range(len(self._lineups))]
        return pd.concat(frames, ignore_index=True)

    def _table(self, lineup: int) -> dict[str, Any]:
        names, chunks = self._lineups[lineup], self._chunks[lineup]
        players = len(names)
        kept = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in self._columns}
        game, entrant = np.divmod(np.arange(kept["place"].size), players)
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
            column = values.ravel() if values.ndim == 2 else values[game]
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


def check_rows_file(path: str | os.PathLike[str]) -> str:
    """The file's format, if we can write it."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise ValueError(f"Cannot tell the format of {path}. End its name with .csv or .parquet.")
    if suffix == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise MissingExtraError("Parquet needs pyarrow. Write a .csv, or: pip install pyarrow")
    return suffix


def write_rows(frame: Any, path: str | os.PathLike[str], result: Mapping[str, Any]) -> None:
    """Each row says where it came from, so that files can be joined and still be traced."""
    suffix = check_rows_file(path)
    frame = frame.assign(**origin(result))
    if result["seed"] >= 2**63:  # Past what a column of integers holds.
        frame["seed"] = str(result["seed"])
    with atomic(path) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        else:
            names = {name: _as_text(name) for name in frame["agent"].unique()}
            frame.assign(agent=frame["agent"].map(names)).to_csv(draft, index=False)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    is_risky = name.startswith(_FORMULA_STARTS) or name.lstrip().startswith(_FORMULA_STARTS)
    return f"'{name}" if is_risky else name
