"""A memory in the manner of ACT-R: a card is recalled if it was seen recently, or often.

From this folder: tournament arena dragons saboteur@actr:ActR,threshold=-1.2 saboteur@last:16
"""

import numpy as np

from tournament_env import Layout

SIGHTINGS = 8  # Of one card. Earlier ones are dropped, as they add little.


class ActR:
    """A card's activation is log(sum(lag ** -decay)) over its sightings, plus logistic noise.

    A lag counts the cards turned back since a sighting, that one included. With the defaults and
    no noise, a card seen once is recalled up to a lag of 20, and one seen twice for about 80.
    """

    def __init__(
        self,
        layout: Layout,
        num_games: int,
        seed: int,
        decay: float = 0.5,
        threshold: float = -1.5,
        noise: float = 0.25,
    ) -> None:
        if not (decay > 0 and noise >= 0):
            raise ValueError(f"ActR needs decay > 0 and noise >= 0, not {decay} and {noise}.")
        self.decay, self.threshold, self.noise = decay, threshold, noise
        self.random = np.random.default_rng(seed)
        self.now = np.zeros(num_games)
        self.faces = np.zeros((num_games, layout.cells), np.int8)
        self.luck = np.zeros((num_games, layout.cells))
        self.seen_at = np.full((num_games, layout.cells, SIGHTINGS), -np.inf)

    def see(
        self, games: np.ndarray, cells: np.ndarray, faces: np.ndarray, flippers: np.ndarray
    ) -> None:
        self.faces[games, cells] = faces
        # Drawn here and not in recall(), so that asking twice gives no second chance.
        self.luck[games, cells] = self.random.logistic(0, self.noise, len(games))
        oldest = self.seen_at[games, cells].argmin(axis=1)
        self.seen_at[games, cells, oldest] = self.now[games]
        self.now[games] += 1

    def clear(self, games: np.ndarray, cell_masks: np.ndarray) -> None:
        rows, cells = np.nonzero(cell_masks)
        self.seen_at[games[rows], cells] = -np.inf

    def recall(self, games: np.ndarray) -> np.ndarray:
        lags = self.now[games, None, None] - self.seen_at[games]
        strength = (lags**-self.decay).sum(axis=2)
        return self.faces[games] * (strength > np.exp(self.threshold - self.luck[games]))
