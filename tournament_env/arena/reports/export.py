"""Writing a result's rows to a file."""

import os
from collections.abc import Mapping
from typing import Any

from tournament_env.arena.reports.rows import Rows
from tournament_env.arena.stored import origin_columns
from tournament_env.support.tables import check_table_file, write_table

# A Parquet writer keeps a note of every piece until it closes, so its pieces are larger.
_CHUNKS_IN_PIECE = {".csv": 1, ".parquet": 10}


def write_rows(rows: Rows, path: str | os.PathLike[str], result: Mapping[str, Any]) -> None:
    pieces = rows.pieces(_CHUNKS_IN_PIECE[check_table_file(path)])
    write_table((piece.assign(**origin_columns(result)) for piece in pieces), path)
