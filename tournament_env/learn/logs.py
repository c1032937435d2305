"""A run's log: a row for each update, as CSV and for TensorBoard."""

import csv
import math
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter
from torch.utils.tensorboard import SummaryWriter

from tournament_env.learn.curve import read_log
from tournament_env.learn.run import LOG, TENSORBOARD
from tournament_env.support import files

COLUMNS = (
    *("decisions", "games", "mean_reward", "win_rate", "seconds", "cpu_seconds", "env_seconds"),
    *("learning_rate", "policy_loss", "value_loss", "recall_loss", "teacher_loss", "entropy"),
    *("approx_kl", "explained_variance", "first_ratio_error"),
)


class Logs(KVWriter):
    def __init__(self, folder: Path, decisions: int) -> None:
        """Rows past `decisions` are dropped: a resumed run is about to make them again."""
        rows = read_log(folder) if (folder / LOG).exists() else []
        with files.atomic(folder / LOG) as draft, draft.open("w", newline="") as file:
            kept = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
            kept.writeheader()
            kept.writerows(row for row in rows if int(row["decisions"]) <= decisions)
        self._file = (folder / LOG).open("a", newline="")
        self._csv = csv.DictWriter(self._file, COLUMNS, lineterminator="\n")
        self._board = SummaryWriter(str(folder / TENSORBOARD), purge_step=decisions + 1)

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        row: dict[str, object] = {"decisions": step}
        for key, value in key_values.items():
            if math.isfinite(value):
                self._board.add_scalar(key, value, step)
                row[key.partition("/")[2]] = f"{value:.6g}"
        self._csv.writerow(row)
        self._file.flush()
        self._board.flush()

    def close(self) -> None:
        self._file.close()
        self._board.close()
