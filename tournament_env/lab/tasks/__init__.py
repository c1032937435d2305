"""The tasks that a sequence model is trained on. Each is a stream with one token for each flip."""

from typing import NamedTuple, Protocol

import numpy as np


class Flips(NamedTuple):
    """The latest flip of each game, and what the player is asked next.

    A network is given nothing else. In a rollout, each array has a first axis for the step.
    """

    cell: np.ndarray  # int64. It is the number of cells before a game's first flip.
    face: np.ndarray  # int64. It is the number of faces before a game's first flip.
    taken: np.ndarray  # Whether the card left its cell.
    wanted: np.ndarray  # bool (games, faces)
    allowed: np.ndarray  # bool (games, cells)
    acts: np.ndarray  # Whether the next flip is the player's. If not, its action is ignored.
    starts: np.ndarray  # Whether a new game begins here.


class Outcome(NamedTuple):
    reward: np.ndarray  # What is reported.
    bonus: np.ndarray  # What training adds to it.


class Task(Protocol):
    """Many games, each of which is dealt anew in the step that ends it."""

    cells: int
    faces: int
    flips: Flips

    def step(self, actions: np.ndarray) -> Outcome:
        """Make one flip in each game, and replace `flips`."""


class Player(Protocol):
    def act(self, flips: Flips) -> np.ndarray:
        """A cell for each game. It is called once for every flip."""
