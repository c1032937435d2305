"""A run's folder: the names of its files, and who may write to it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tournament_env.policies.trained import check_format
from tournament_env.support import files

FORMAT = 2  # Of the summary and the logs. It added the validation log, and columns for own games.
RECIPE, SUMMARY, CHECKPOINT = "recipe.toml", "summary.json", "checkpoint.safetensors"
LOG, VALIDATION, TENSORBOARD = "progress.csv", "validation.csv", "tensorboard"
CURVE, KEPT, LOCK = "curve.png", "kept.png", ".lock"
_MAX_SUMMARY_BYTES = 262_144


def is_free(folder: Path) -> bool:
    """A kill may leave the lock, and a draft of a file that was being written."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(path.name == LOCK or path.name.startswith(files.DRAFT) for path in folder.iterdir())


def require_free(folder: Path) -> None:
    if not is_free(folder):
        has_run = (folder / RECIPE).exists() or any(folder.glob(f"*/{RECIPE}"))
        advice = "Go on with it by --resume, or choose" if has_run else "Choose"
        what = "holds a run" if has_run else "exists and is not an empty folder"
        raise ValueError(f"{folder} already {what}. {advice} another folder with --out.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of the folder. The system frees the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(
            f"Another process is training into {folder}. Wait for it to end, or choose another "
            "folder with --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    try:
        summary = json.loads(files.read_text(path, "summary", _MAX_SUMMARY_BYTES))
        check_format(summary["format"], FORMAT, f"The format of {path}")
        return summary | {"changes": dict(summary["changes"])}
    except (json.JSONDecodeError, LookupError, TypeError) as error:
        raise ValueError(f"The summary {path} is damaged: {error!r}.") from None
