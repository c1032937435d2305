"""A two-player game of the engine against a bot, with a token for each flip by either seat."""

import numpy as np

from tournament_env.engine.batch import Batch, Step
from tournament_env.engine.games import DEALS
from tournament_env.lab.tasks import Flips, Outcome
from tournament_env.policies.names import make_agent


class _Table(Batch):
    def usable(self) -> np.ndarray:
        """The faces that each mover could use, which follow from the public fields."""
        return self._games.usable(self._games.all_rows)


class DuelTask:
    """The player has seat 0 in even rows and seat 1 in odd ones.

    Its tokens hold only what is public: the flip, the holes, and the faces that it could use now.
    The observations, which show the cards that a seat remembers, go to the bot alone.
    """

    def __init__(self, games: int, seed: int, deals: str, task: str, bot: str, memory: str) -> None:
        self._table = table = _Table(task, games, seed, memory=memory, deals=deals, players=2)
        self.cells, self.faces = table.layout.cells, len(table.layout.faces)
        self._bot = make_agent(bot, table.layout, games, seed * len(DEALS) + DEALS.index(deals))
        self._rows = np.arange(games)
        self._seats = self._rows % 2
        self._look(table.reset(), np.ones(games, np.bool_))

    def step(self, actions: np.ndarray) -> Outcome:
        """The bonus is 1 for each wanted card that the player takes."""
        before, step = self.flips, self._step
        replies = self._bot.act(step.observation, step.action_mask, self._rows)
        step = self._table.step(np.where(before.acts, actions, replies))
        faces = self._look(step, step.terminated)
        bonuses = before.wanted[self._rows, faces].astype(np.float32)
        return Outcome(step.rewards[self._rows, self._seats], bonuses)

    def _look(self, step: Step, starts: np.ndarray) -> np.ndarray:
        """Returns the faces that were flipped, even in the games that have just ended."""
        self._step, events = step, self._table.events()
        acts, faces = step.seat == self._seats, events.card - 1
        self.flips = Flips(
            cell=np.where(starts, self.cells, events.cell),
            face=np.where(starts, self.faces, faces),
            taken=events.taken & ~starts,
            wanted=self._table.usable() & acts[:, None],
            allowed=step.action_mask[:, : self.cells] != 0,
            acts=acts,
            starts=starts,
        )
        return faces
