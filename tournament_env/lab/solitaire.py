"""The rules of solitaire, a one-player recall task, for many games at once.

One face is wanted. A flip that shows it pays 1: the card is taken, an unseen card is laid in its
place, and the face of a random card on the table is wanted next. Any other card is turned back.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from tournament_env.compiled import streams as random_streams
from tournament_env.engine.games import DEALS
from tournament_env.support.checks import one_of, whole_number
from tournament_env.support.copies import OwnsArrays

MAX_CARDS = 4096
MAX_LENGTH = 1_000_000
MAX_CELLS = 2**26  # Over all games.
FLIPS_PER_CARD = 4  # The default length.

# The engine's hash of a key and an index. As plain Python, it works on whole arrays too.
_branch: Callable[[Any, Any], Any] = random_streams.branch


class Token(IntEnum):
    """The entries of an observation."""

    CELL = 0  # The cell that was flipped, or `cards` before the first flip.
    FACE = 1  # The face that it showed, or `faces` before the first flip.
    TAKEN = 2  # 1 if that was the wanted face, so that the cell now holds an unseen card.
    WANTED = 3  # The face that is wanted now.


class Solitaire(OwnsArrays):
    """A game depends on its seed, its split of deals, its row and its episode alone.

    The n-th card that a game lays is the same whoever plays it, which pairs two players' results.
    """

    def __init__(
        self,
        num_games: int,
        cards: int = 16,
        faces: int | None = None,
        length: int | None = None,
        deals: str = "train",
    ) -> None:
        self.cards = cards = whole_number("cards", cards, 2, MAX_CARDS)
        faces = max(cards // 2, 2) if faces is None else faces
        self.faces = whole_number("faces", faces, 2, MAX_CARDS)
        length = FLIPS_PER_CARD * cards if length is None else length
        self.length = whole_number("length", length, 1, MAX_LENGTH)
        self.deals = one_of("deals", deals, DEALS)
        what = f"With {cards:,} cards, the number of games"
        self.num_games = count = whole_number(what, num_games, 1, MAX_CELLS // cards)
        self.rows, self.started = np.arange(count), False
        self.tokens = np.zeros((count, len(Token)), np.int64)
        self._table = np.zeros((count, cards), np.int16)
        self._flips = np.zeros(count, np.int64)
        self._row_keys, self._game_keys, self._episodes, self._draws = (
            np.zeros(count, np.uint64) for _ in range(4)
        )

    def seed(self, rows: np.ndarray, seed: int, streams: np.ndarray) -> None:
        """Start the rows' series of games afresh. Each stream of a seed is another series."""
        sequence = np.random.SeedSequence(seed, spawn_key=(DEALS.index(self.deals),))
        key = sequence.generate_state(1, np.uint64)
        self._row_keys[rows] = _branch(key, streams)
        self._episodes[rows] = 0

    def deal(self, rows: np.ndarray) -> None:
        self._game_keys[rows] = _branch(self._row_keys[rows], self._episodes[rows])
        self._episodes[rows] += 1
        self.started = True
        self._draws[rows] = self._flips[rows] = 0
        self._table[rows] = self._draw(rows, self.cards) % self.faces
        self.tokens[rows] = self.cards, self.faces, 0, 0
        self._want_the_face_at(rows, self._draw(rows, 1)[:, 0] % self.cards)

    def flip(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Whether each flip took its card."""
        shown = self._table[rows, cells]
        is_taken = shown == self.tokens[rows, Token.WANTED]
        self.tokens[rows, Token.CELL], self.tokens[rows, Token.FACE] = cells, shown
        self.tokens[rows, Token.TAKEN] = is_taken
        self._flips[rows] += 1
        takers = rows[is_taken]
        for_new_card, for_wanted = self._draw(takers, 2).T
        self._table[takers, cells[is_taken]] = for_new_card % self.faces
        self._want_the_face_at(takers, for_wanted % self.cards)
        return is_taken

    def are_over(self) -> np.ndarray:
        return self._flips >= self.length

    def _want_the_face_at(self, rows: np.ndarray, cells: np.ndarray) -> None:
        self.tokens[rows, Token.WANTED] = self._table[rows, cells]

    def _draw(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Each game's next `count` random whole numbers."""
        indices = self._draws[rows, None] + np.arange(count, dtype=np.uint64)
        self._draws[rows] += count
        return (_branch(self._game_keys[rows, None], indices) >> 1).astype(np.int64)
