"""A JSON Lines file with every prompt and reply, from which a reply can be had again."""

import codecs
import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

FILE = "transcript.jsonl"
FORMAT, VERSION = "tournament-env transcript", 1
MAX_LINE_BYTES = 64_000_000
# A reply is used again only for a call that is the same in all of these.
_IDENTITY = (
    *("agent", "model", "env", "seed", "deals", "match"),
    *("game", "seat", "turn", "attempt", "prompt"),
)
_LINE_START = json.dumps({"format": FORMAT}).encode()[:-1]
_THREADS = threading.Lock()


def _key(call: Mapping[str, Any]) -> bytes:
    parts = (call[name] for name in _IDENTITY)
    # pandas writes 3 back as 3.0 if its column has a null.
    whole = [int(part) if isinstance(part, float) and part.is_integer() else part for part in parts]
    return hashlib.blake2b(json.dumps(whole).encode(), digest_size=16).digest()


class Transcript:
    """Lines are only ever added. Several processes may share the file."""

    def __init__(self, path: Path) -> None:
        """This reads what is there, and so finds a wrong or unwritable file before any call."""
        self.path, self._replies = path, dict[bytes, str]()
        self._bytes_read = self._lines_read = 0
        with self._opened():
            pass

    def __len__(self) -> int:
        return len(self._replies)

    def __deepcopy__(self, _: dict[int, Any]) -> "Transcript":
        return self

    def reply_to(self, call: Mapping[str, Any]) -> str | None:
        return self._replies.get(_key(call))

    def add(self, record: Mapping[str, Any]) -> None:
        """A record is a call with its `reply`. Of two replies to one call, the first stands."""
        # ASCII alone, so that no character of a reply can end a line or steer a terminal.
        line = json.dumps({"format": FORMAT, "format_version": VERSION, **record}).encode() + b"\n"
        with self._opened() as file:
            file.write(line)
            self._bytes_read += len(line)
            self._lines_read += 1
            if record["match"] is not None:  # Only the arena looks replies up.
                self._replies.setdefault(_key(record), record["reply"])

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        """The file, to add to, once all that others have added is read."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
            with _THREADS, lock, open(self.path, "a+b") as file:
                self._catch_up(file)
                yield file
        except OSError as error:
            raise ValueError(
                f"Cannot write the transcript {self.path}: {error.strerror}. "
                "Name a file in a folder that you can write to."
            ) from None

    def _catch_up(self, file: BinaryIO) -> None:
        if file.seek(0, os.SEEK_END) < self._bytes_read:  # It was moved away or replaced.
            self._bytes_read = self._lines_read = 0
        file.seek(self._bytes_read)
        while line := file.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES:
                raise self._refusal(f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")
            is_ended, text = line.endswith(b"\n"), line.removeprefix(codecs.BOM_UTF8).strip()
            if text and not self._note(text):
                if is_ended or not _LINE_START.startswith(text[: len(_LINE_START)]):
                    raise self._refusal("is not a line of a transcript of tournament-env")
                file.truncate(self._bytes_read)  # A kill cut this line short.
                return
            if not is_ended:
                file.write(b"\n")
                file.flush()
            self._bytes_read, self._lines_read = file.tell(), self._lines_read + 1

    def _note(self, text: bytes) -> bool:
        """Take in a line, and say whether it is a record."""
        try:
            record = json.loads(text.decode())
        except (ValueError, RecursionError):
            return False
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            return False
        if record.get("format_version") not in range(1, VERSION + 1):
            raise self._refusal(
                f"has format version {record.get('format_version')!r:.20}, and this package reads "
                f"up to version {VERSION}",
                "Upgrade tournament-env.",
            )
        if not (record.keys() >= set(_IDENTITY) and isinstance(record.get("reply"), str)):
            raise self._refusal("lacks a part of its call or its reply")
        self._replies.setdefault(_key(record), record["reply"])
        return True

    def _refusal(self, problem: str, advice: str = "") -> ValueError:
        advice = advice or "Repair or remove that line, save as UTF-8, or name another transcript."
        return ValueError(
            f"Line {self._lines_read + 1:,} of {self.path} {problem}. The file is left as it was. "
            + advice
        )
