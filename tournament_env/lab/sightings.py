"""What a player has been shown, worked out from its tokens alone."""

import numpy as np

from tournament_env.lab.tasks import Flips

NEVER = -1


class Sightings:
    """With a `capacity`, it holds what `last:K` does: the K cards turned back most recently.

    A capacity of 0 is no memory, which still leaves the card of the present token.
    """

    def __init__(self, like: Flips, capacity: int | None = None) -> None:
        """`like` only gives the sizes."""
        (games, cells), faces = like.allowed.shape, like.wanted.shape[1]
        self._rows, self._capacity, self._time = np.arange(games), capacity, 0
        # The extra column takes the token that begins a game, which has no cell.
        self._shown_at = np.full((games, cells + 1), NEVER, np.int32)
        self._faces = np.zeros((games, cells + 1), np.int64)
        self._was_taken = np.zeros((games, cells + 1), np.bool_)
        self._first_face = self._rows[:, None] * faces

    def note(self, flips: Flips) -> None:
        rows, shown_at = self._rows, self._shown_at
        self._time += 1
        forgets = flips.starts | (self._capacity == 0)
        shown_at[forgets], self._was_taken[forgets] = NEVER, False
        shown_at[rows, flips.cell] = np.where(flips.taken, NEVER, self._time)
        self._faces[rows, flips.cell] = flips.face
        self._was_taken[rows, flips.cell] = flips.taken
        self.known = (shown_at[:, :-1] != NEVER) & flips.allowed
        if self._capacity:
            is_full = self.known.sum(axis=1) > self._capacity
            oldest = np.where(self.known, shown_at[:, :-1], self._time + 1).argmin(axis=1)
            shown_at[rows[is_full], oldest[is_full]] = NEVER
            self.known[rows[is_full], oldest[is_full]] = False
        self._unknown = flips.allowed & ~self.known
        self._showed_wanted = flips.wanted.ravel()[self._first_face + self._faces[:, :-1]]

    @property
    def known_and_wanted(self) -> np.ndarray:
        return self.known & self._showed_wanted

    @property
    def promising(self) -> np.ndarray:
        """The cells known to hold a wanted card or, if there are none, the unknown cells."""
        certain = self.known_and_wanted
        return np.where(certain.any(axis=1, keepdims=True), certain, self._unknown)

    @property
    def stale(self) -> np.ndarray:
        """The cells whose last known card had a wanted face, and has been taken since."""
        return self._was_taken[:, :-1] & self._showed_wanted

    @property
    def ages(self) -> np.ndarray:
        """The flips since each known card was last shown."""
        return self._time - self._shown_at[:, :-1]
