"""Writing a result's rows as CSV or Parquet, a piece at a time so that memory stays flat."""

import importlib.util
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tournament_env.arena.reports.rows import Rows
from tournament_env.arena.stored import origin
from tournament_env.support.extras import MissingExtraError
from tournament_env.support.files import atomic

# A Parquet writer keeps a note of every piece until it closes, so its pieces are larger.
_CHUNKS_IN_PIECE = {".csv": 1, ".parquet": 10}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_rows_file(path: str | os.PathLike[str]) -> str:
    """The file's format, if we can write it."""
    suffix = Path(path).suffix.lower()
    if suffix not in _CHUNKS_IN_PIECE:
        raise ValueError(f"Cannot tell the format of {path}. End its name with .csv or .parquet.")
    if suffix == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise MissingExtraError("Parquet needs pyarrow. Write a .csv, or: pip install pyarrow")
    return suffix


def write_rows(rows: Rows, path: str | os.PathLike[str], result: Mapping[str, Any]) -> None:
    """Each row says where it came from, so that files can be joined and still be traced."""
    suffix, source = check_rows_file(path), origin(result)
    if result["seed"] >= 2**63:  # A column of integers cannot hold it.
        source["seed"] = str(result["seed"])
    pieces = (piece.assign(**source) for piece in rows.pieces(_CHUNKS_IN_PIECE[suffix]))
    with atomic(path) as draft:
        (_write_csv if suffix == ".csv" else _write_parquet)(pieces, draft)


def _write_csv(pieces: Iterator[Any], path: Path) -> None:
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for index, piece in enumerate(pieces):
            names = {name: _no_formula(name) for name in piece["agent"].unique()}
            piece["agent"] = piece["agent"].map(names)
            piece.to_csv(file, index=False, header=index == 0)


def _write_parquet(pieces: Iterator[Any], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    table = next(tables)
    with pq.ParquetWriter(path, table.schema) as writer:
        while table is not None:
            writer.write_table(table)
            table = next(tables, None)


def _no_formula(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    is_risky = name.startswith(_FORMULA_STARTS) or name.lstrip().startswith(_FORMULA_STARTS)
    return f"'{name}" if is_risky else name
