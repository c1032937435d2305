"""Reading the state of games in progress, so that code above the engine needs no raw record."""

from typing import Any, NamedTuple

import numpy as np

from tournament_env.kit.layout import Layout
from tournament_env.kit.table import Decision

Rows = Any  # An array of rows, or one row. Each result has that leading shape, and is a copy.


class Changes(NamedTuple):
    """The cells whose cards the last decision moved, as bools of shape (games, cells)."""

    turned_back: np.ndarray
    taken: np.ndarray
    laid: np.ndarray


def first_face_up(face_up: np.ndarray, counts: np.ndarray, cells: int) -> np.ndarray:
    """Bools of shape (games, cells), for the first so many of each game's `face_up`."""
    marked = np.zeros((len(face_up), cells), np.bool_)
    games, indices = np.nonzero(np.arange(face_up.shape[1]) < counts[:, None])
    marked[games, face_up[games, indices]] = True
    return marked


def changes_in(records: np.ndarray, rows: np.ndarray, cells: int) -> Changes:
    face_up = records["face_up"][rows]
    turned_back, taken = (
        first_face_up(face_up, records[name][rows], cells) for name in ("turned_back", "taken")
    )
    return Changes(turned_back, taken, records["laid"][rows, :cells] != 0)


class Standings:
    layout: Layout
    records: np.ndarray

    def _by_seat(self, field: str, rows: Rows) -> np.ndarray:
        return np.array(self.records[field][rows, : self.layout.players])

    def movers(self, rows: Rows) -> np.ndarray:
        return self.records["mover"][rows].astype(np.int64)

    def are_over(self, rows: Rows) -> np.ndarray:
        return self.records["asked"][rows] == Decision.GAME_OVER.value

    def asked(self, rows: Rows) -> np.ndarray:
        """The public decision code. That the mover must first forget a card is private."""
        return self.records["asked"][rows]

    def are_to_flip(self, rows: Rows) -> np.ndarray:
        """Whether the mover is asked for the first flip of a move."""
        return (self.asked(rows) == Decision.FLIP.value) & (self.records["forgetting"][rows] == 0)

    def timeouts(self, rows: Rows) -> np.ndarray:
        return self.records["timeout"][rows] != 0

    def steps(self, rows: Rows) -> np.ndarray:
        """The decisions on the clock so far."""
        return self.records["steps"][rows]

    def episodes(self, rows: Rows) -> np.ndarray:
        """The number of the game in progress, counting from 0."""
        return self.records["episode"][rows] - 1

    def roles(self, rows: Rows) -> np.ndarray:
        return self._by_seat("role", rows)

    def places(self, rows: Rows) -> np.ndarray:
        """By seat, and 0 until final."""
        return self._by_seat("place", rows)

    def rewards(self, rows: Rows) -> np.ndarray:
        """What each seat's place is worth, and 0 until it is final."""
        return self._by_seat("worth", rows)

    def are_out(self, rows: Rows) -> np.ndarray:
        return self._by_seat("out", rows) != 0

    def forbidden(self, rows: Rows) -> np.ndarray:
        """How many of each seat's actions were replaced."""
        return self._by_seat("illegal", rows)

    def cards(self, rows: Rows) -> np.ndarray:
        """The true cards."""
        return np.array(self.records["cards"][rows, : self.layout.cells])

    def recalled(self, row: int, seats: list[int]) -> np.ndarray:
        """What the users' memories in these seats recall, of shape (seats, cells)."""
        return self.records["ledger"][row, seats, : self.layout.cells]

    def changes(self, rows: np.ndarray) -> Changes:
        return changes_in(self.records, rows, self.layout.cells)

    def in_sight(self, row: int) -> list[int]:
        """The cells that are face up, or that the last decision turned back."""
        state = self.records[row]
        return state["face_up"][: state["showing"] + state["turned_back"]].tolist()
