"""POPGym's own Concentration envs, read as a stream of tokens."""

import gymnasium
import numpy as np

from tournament_env.engine.games import DEALS
from tournament_env.lab.tasks import Flips, Outcome


class ConcentrationTask:
    """A token is made from the last action, observation and reward, and the turn's first card.

    That card's face is the wanted one. Cards that lie face up are masked.
    """

    def __init__(self, games: int, seed: int, deals: str, level: str) -> None:
        from popgym.envs import concentration

        self._envs = [getattr(concentration, f"Concentration{level}")() for _ in range(games)]
        sequence = np.random.SeedSequence(seed, spawn_key=(DEALS.index(deals),))
        for env, own_seed in zip(self._envs, sequence.generate_state(games), strict=True):
            env.reset(seed=int(own_seed))
        self.cells, self.faces = int(env.action_space.n), env.facedown_card
        self._rows, everyone = np.arange(games), np.ones(games, np.bool_)
        self._is_matched = np.zeros((games, self.cells), np.bool_)
        self.flips = Flips(
            cell=np.full(games, self.cells),
            face=np.full(games, self.faces),
            taken=~everyone,
            wanted=np.zeros((games, self.faces), np.bool_),
            allowed=~self._is_matched,
            acts=everyone,
            starts=everyone,
        )

    def step(self, actions: np.ndarray) -> Outcome:
        """The bonus brings a pair's reward up to 1, as on the other tasks."""
        rows, before = self._rows, self.flips
        faces, rewards, starts = map(np.array, zip(*map(_flip, self._envs, actions), strict=True))
        is_pair = rewards > 0
        self._is_matched[rows[is_pair], actions[is_pair]] = True
        self._is_matched[rows[is_pair], before.cell[is_pair]] = True
        self._is_matched[starts] = False
        is_first_card = ~before.wanted.any(axis=1) & ~starts
        allowed = ~self._is_matched
        allowed[rows[is_first_card], actions[is_first_card]] = False
        self.flips = Flips(
            cell=np.where(starts, self.cells, actions),
            face=np.where(starts, self.faces, faces),
            taken=is_pair & ~starts,
            wanted=(faces[:, None] == np.arange(self.faces)) & is_first_card[:, None],
            allowed=allowed,
            acts=before.acts,
            starts=starts,
        )
        rewards = rewards.astype(np.float32)
        return Outcome(rewards, is_pair * (1 - rewards))


def _flip(env: gymnasium.Env, cell: int) -> tuple[int, float, bool]:
    observation, reward, terminated, truncated, _ = env.step(cell)
    if is_over := terminated or truncated:
        env.reset()
    return observation[cell], float(reward), is_over
