"""A run's logs as CSV: a row for each update, and a row for each match of a validation."""

import csv
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tournament_env.learn.folder import LOG, TENSORBOARD, VALIDATION
from tournament_env.support import files

COLUMNS = {
    LOG: (
        *("decisions", "games", "mean_reward", "win_rate", "seconds", "cpu_seconds", "env_seconds"),
        *("learning_rate", "policy_loss", "value_loss", "recall_loss", "teacher_loss", "entropy"),
        *("approx_kl", "explained_variance", "first_ratio_error"),
        *("all_games", "game_length", "clock_share"),
    ),
    VALIDATION: (
        *("decisions", "opponents", "games", "mean_reward", "mean_reward_low", "mean_reward_high"),
        *("win_rate", "game_length", "clock_share"),
    ),
}


def read_log(folder: Path, name: str = LOG) -> list[dict[str, str]]:
    """The complete rows: a kill may have cut the last one short."""
    if not (folder / name).exists():
        return []
    with (folder / name).open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = list(csv.DictReader(line for line in file if line.endswith("\n")))
    if not all((row.get("decisions") or "").isdigit() for row in rows):
        raise ValueError(f"The log {folder / name} is damaged. Remove it to go on without it.")
    return rows


class Logs:
    """Both files, and the same figures for TensorBoard."""

    def __init__(self, folder: Path, decisions: int) -> None:
        """Rows past `decisions` are dropped: a resumed run is about to make them again."""
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        for name, columns in COLUMNS.items():
            rows = [row for row in read_log(folder, name) if int(row["decisions"]) <= decisions]
            with files.atomic(folder / name) as draft, _open(draft, "w") as file:
                kept = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
                kept.writeheader()
                kept.writerows(rows)
        self._board = SummaryWriter(
            str(folder / TENSORBOARD), purge_step=decisions + 1, flush_secs=5
        )

    def write_update(self, decisions: int, measures: Mapping[str, float]) -> None:
        """A measure's name is TensorBoard's group, a slash, and its column."""
        finite = {name: value for name, value in measures.items() if math.isfinite(value)}
        for name, value in finite.items():
            self._board.add_scalar(name, value, decisions)
        self._append(LOG, decisions, {name.partition("/")[2]: x for name, x in finite.items()})

    def write_validation(self, decisions: int, row: Mapping[str, Any]) -> None:
        for name in ("mean_reward", "win_rate", "game_length", "clock_share"):
            self._board.add_scalar(f"validation/{row['opponents']}/{name}", row[name], decisions)
        self._append(VALIDATION, decisions, row)

    def _append(self, name: str, decisions: int, row: Mapping[str, Any]) -> None:
        cells = {key: f"{x:.6g}" if isinstance(x, float) else x for key, x in row.items()}
        with _open(self._folder / name, "a") as file:
            writer = csv.DictWriter(file, COLUMNS[name], lineterminator="\n")
            writer.writerow({"decisions": decisions} | cells)

    def flush(self) -> None:
        self._board.flush()

    def close(self) -> None:
        self._board.close()


def _open(path: Path, mode: str) -> Any:
    return path.open(mode, encoding="utf-8", newline="")
