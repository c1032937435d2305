"""The finished chunks of one job, on disk."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.arena.jobs.fingerprints import FINGERPRINT
from tournament_env.arena.statistics.tally import Columns
from tournament_env.arena.stored import plain, read_stamped, stamp, write_json
from tournament_env.support.files import atomic, clear_drafts

JOB_FILE = "job.json"


class Checkpoint:
    """A folder that belongs to one job. With no folder, nothing is kept.

    A name does not show that an agent's code or weights are what they were. So each match's first
    chunk is always played again, and must come out as it was saved.
    """

    def __init__(self, folder: Path | None, kind: str, matches: list[dict[str, Any]]) -> None:
        self._folder = folder
        self._found: set[str] = set()
        if folder is None:
            return
        job = plain({"kind": kind, "matches": matches})
        if (folder / JOB_FILE).exists():
            # A later release may go on with a job, since a game's version fixes how it is played.
            stored = read_stamped(folder / JOB_FILE, "job")
            if difference := _first_difference({key: stored.get(key) for key in job}, job, "job"):
                raise self._refusal(f"holds another job: {difference}")
            self._found = {path.name for path in (folder / "chunks").glob("*.npz")}
        elif folder.exists() and not (folder.is_dir() and _is_empty(folder)):
            raise self._refusal("exists and holds no job of the arena")
        else:
            write_json(folder / JOB_FILE, stamp("job", kind) | job)
        clear_drafts(folder)

    def needs(self, index: int, games: range) -> bool:
        """Whether the chunk has to be played. The answer stays the same throughout a run."""
        return games.start == 0 or not self.has(index, games)

    def has(self, index: int, games: range) -> bool:
        """Whether an earlier run finished the chunk."""
        return _name(index, games) in self._found

    def load(self, index: int, games: range) -> Columns:
        path = self._path(index, games)
        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            raise ValueError(f"{path} is damaged. Delete it, and it is played again.") from None

    def store(self, index: int, games: range, columns: Columns) -> None:
        if self._folder is None:
            return
        if not self.has(index, games):
            arrays: dict[str, Any] = columns
            # A copy of this job that is starting may clear the draft. It then plays the chunk too.
            with suppress(FileNotFoundError), atomic(self._path(index, games)) as draft:
                np.savez_compressed(draft, **arrays)
            return
        before = self.load(index, games)
        if FINGERPRINT not in before:  # Format 1 has none.
            columns = {name: now for name, now in columns.items() if name != FINGERPRINT}
        if not all(np.array_equal(before.get(name, ()), now) for name, now in columns.items()):
            raise self._refusal(
                "holds games that these agents no longer play: an agent's code or weights have "
                "changed, or it draws on randomness other than its seed"
            )

    def _path(self, index: int, games: range) -> Path:
        assert self._folder is not None
        return self._folder / "chunks" / _name(index, games)

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(f"{self._folder} {problem}. It is left as it was; name another folder.")


def _name(index: int, games: range) -> str:
    return f"{index}-{games.start}.npz"


def _is_empty(folder: Path) -> bool:
    """Hidden files do not count: a kill may leave a draft."""
    return all(path.name.startswith(".") for path in folder.iterdir())


def _first_difference(there: Any, here: Any, name: str) -> str | None:
    if there == here:
        return None
    if isinstance(there, dict) and isinstance(here, dict):
        key = next(key for key in [*here, *there] if there.get(key, ...) != here.get(key, ...))
        return _first_difference(there.get(key, "absent"), here.get(key, "absent"), key)
    if isinstance(there, list) and isinstance(here, list):
        if len(there) != len(here):
            return f"it has {len(there)} {name}, and this one has {len(here)}"
        unlike = next(pair for pair in zip(there, here, strict=True) if pair[0] != pair[1])
        return _first_difference(*unlike, name)
    return f"its {name!r} is {there!r:.80}, and this one's is {here!r:.80}"
