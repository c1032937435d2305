"""The least that an agent needs. It plays every task.

From this folder: tournament arena dragons minimal:Explorer random
"""

import numpy as np

from tournament_env import Layout


class Explorer:
    """Flips a card that it does not know if it can, and otherwise does anything legal."""

    stateful = False
    encoding = "index"

    def __init__(self, layout: Layout, num_games: int, seed: int) -> None:
        self.layout = layout
        self.random = np.random.default_rng(seed)

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        scores = self.random.random(masks.shape)
        scores[:, self.layout.actions["flip"]] += self.layout.split(observations)["seen"] == 0
        return np.where(masks, scores, -1).argmax(axis=1)
