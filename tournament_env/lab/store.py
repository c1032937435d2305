"""The finished pieces of the lab's work, which one file keeps so that none is done twice."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from tournament_env.arena.stored import read_stamped, stamp
from tournament_env.lab import protocol
from tournament_env.support.files import write_text

Record = dict[str, Any]

RUNS_FILE = "runs.json"
PUBLISHED = Path(__file__).with_name("published.json")
_WHAT = "lab record"
_MAX_BYTES = 1_000_000_000  # A run takes about 5,000.


class Store:
    """Several processes may add to one file. With no file, the pieces are kept in memory."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self.signatures: dict[str, list[float]] = {}
        self._records: dict[str, Record] = {}
        self._read()

    @classmethod
    def in_folder(cls, folder: Path) -> "Store":
        # Hidden files do not count, since a kill may leave a lock or a draft.
        is_new = not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))
        if not (is_new or (folder / RUNS_FILE).is_file()):
            raise ValueError(
                f"{folder} exists and holds no work of the lab. It is left as it was; name "
                "another folder."
            )
        return cls(folder / RUNS_FILE)

    def __contains__(self, key: Record) -> bool:
        return _spelled(key) in self._records

    def __getitem__(self, key: Record) -> Record:
        return self._records[_spelled(key)]

    def put(self, key: Record, record: Record) -> None:
        self._change(lambda: self._records.setdefault(_spelled(key), record))

    def admit(self, signatures: dict[str, list[float]]) -> None:
        """A name does not show that a model's code is what it was, so its outputs are compared."""

        def add() -> None:
            for name, now in signatures.items():
                before = self.signatures.get(name, now)
                is_same = before[0] == now[0] and np.allclose(
                    before, now, 0, 1e-3 * np.ptp(now[1:]) + 2e-3
                )
                if not is_same and any(
                    json.loads(key).get("model") == name for key in self._records
                ):
                    raise ValueError(
                        f"The model {name} has changed since its runs in {self._file} were made. "
                        "They are left as they were; name another folder, or rename the model."
                    )
                self.signatures[name] = before if is_same else now

        self._change(add)

    def _change(self, change: Callable[[], object]) -> None:
        if self._file is None:
            change()
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._file.with_name(".lock")):
            self._read()
            change()
            head = stamp(_WHAT, "lab") | {"protocol": protocol.VERSION, "models": self.signatures}
            # With a line for each piece, two versions of the file can be compared.
            lines = (f"[{key},{_spelled(record)}]" for key, record in sorted(self._records.items()))
            write_text(
                self._file, _spelled(head)[:-1] + ',"pieces":[\n' + ",\n".join(lines) + "\n]}\n"
            )

    def _read(self) -> None:
        if self._file is None or not self._file.exists():
            return
        stored = read_stamped(self._file, _WHAT, _MAX_BYTES)
        if stored.get("protocol") != protocol.VERSION:
            raise ValueError(
                f"{self._file} follows protocol {stored.get('protocol')!r} of the lab, and this "
                f"package follows protocol {protocol.VERSION}. Name another folder."
            )
        try:
            self.signatures = dict(stored["models"])
            self._records = {_spelled(key): dict(record) for key, record in stored["pieces"]}
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The {_WHAT} {self._file} is damaged: {error!r}.") from None


def _spelled(value: Record) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
