"""The agent `optimal`, which plays a solved game perfectly."""

import numpy as np

from tournament_env.engine.agents import Entrant
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.policies.solution import PERFECT, best_cells, require_perfect, solution_of

OPTIMAL = "optimal"


class Optimal:
    """It draws nothing at random: of flips that are alike, it makes the one in the lowest cell."""

    stateful = False
    encoding = "index"

    def __init__(self, layout: Layout, num_games: int, seed: int) -> None:
        self._solution = solution_of(layout)

    def act(self, observations: np.ndarray, masks: np.ndarray, games: object = None) -> np.ndarray:
        return best_cells(self._solution._legal_flips(np.asarray(observations), np.asarray(masks)))


def optimal_entrant(name: str, layout: Layout, memory: str | None) -> Entrant:
    """The game is solved here, so that workers find it in the cache and a refusal comes at once."""
    require_perfect(PERFECT if memory is None else parse_memory(memory), layout)
    solution_of(layout)
    return Entrant(name, PERFECT, factory=Optimal)
