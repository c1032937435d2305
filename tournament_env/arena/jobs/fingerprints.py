"""Telling whether a chunk that is played again is the one that a result counted."""

import hashlib
from array import array

import numpy as np

from tournament_env.arena.jobs.chunks import CHUNK_GAMES

# This column has a hash of how each game went, with a second axis for the contest's matches.
FINGERPRINT = "fingerprint"
_UNKNOWN = 0


class Fingerprints:
    """Eight bytes for each chunk of one match, in the order played."""

    def __init__(self) -> None:
        self._digests = array("Q")

    def note(self, hashes: np.ndarray | None) -> None:
        """Add the next chunk. One that a job of format 1 stored has no hashes."""
        self._digests.append(_UNKNOWN if hashes is None else _digest(hashes))

    def knows(self, games: range) -> bool:
        return self._digests[games.start // CHUNK_GAMES] != _UNKNOWN

    def fit(self, games: range, hashes: np.ndarray) -> bool:
        return self._digests[games.start // CHUNK_GAMES] == _digest(hashes)


def _digest(hashes: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(hashes.tobytes(), digest_size=8).digest())
