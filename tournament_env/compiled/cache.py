"""Files that only save time. One that is damaged or cannot be written is done without."""

import contextlib
import hashlib
from pathlib import Path

import numba
from numba.misc.appdirs import AppDirs

from tournament_env.support import files

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folders() -> list[Path]:
    """Where the cache may be, in order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR).expanduser() / "tournament_env"]
    beside_package = Path(__file__).parent / "__pycache__"
    return [beside_package, Path(AppDirs("tournament_env", appauthor=False).user_cache_dir)]


def read(name: str) -> bytes | None:
    for folder in folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(data).digest() == checksum:
                return data
    return None


def write(name: str, data: bytes) -> None:
    for folder in folders():
        with contextlib.suppress(OSError):
            with files.atomic(folder / name) as draft:
                draft.write_bytes(hashlib.sha256(data).digest() + data)
            return
