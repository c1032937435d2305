"""An agent with a memory of its own, which rebuilds perfect recall from `recent` observations.

From this folder: tournament arena dragons note_taker:NoteTaker saboteur
"""

import numpy as np

from tournament_env import Layout, make_agent


class NoteTaker:
    """Writes down every card that it is shown, and lets the saboteur play from the notes."""

    stateful = True
    memory = "recent"  # Its default. Each card is shown at one decision, and then no more.
    encoding = "index"

    def __init__(self, layout: Layout, num_games: int, seed: int) -> None:
        self.layout = layout
        self.notes = np.zeros((num_games, layout.cells), np.int8)
        self.player = make_agent("saboteur", layout, num_games, seed)

    def reset(self, games: np.ndarray) -> None:
        self.notes[games] = 0

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        observations = observations.copy()
        view = self.layout.split(observations)
        still_there = (view["on_table"] == 1) & (view["dealt"] == 0)
        notes = np.where(view["seen"], view["cards"], self.notes[games] * still_there)
        self.notes[games] = view["cards"][:] = notes
        view["seen"][:] = notes != 0
        return self.player.act(observations, masks, games)
