"""`tournament/solitaire-v0`, as a Gymnasium env and as a native vector env."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tournament_env.envs import common
from tournament_env.lab.solitaire import Solitaire
from tournament_env.support.checks import flags, integers, one_of, seed_or_entropy
from tournament_env.support.copies import OwnsArrays

_OPTIONS = ("cards", "faces", "length", "deals")
_FIRST_ROW = np.zeros(1, np.int64)


class SolitaireEnv(gymnasium.Env[np.ndarray, Any]):
    """An observation is one token: the cell flipped, its face, whether it was taken, and the face
    that is wanted. An episode is truncated after `length` flips."""

    def __init__(self, *, render_mode: str | None = None, **options: Any) -> None:
        self._games = _games(1, render_mode, options)
        self.observation_space, self.action_space = _spaces(self._games)
        self.metadata = {"render_modes": []}  # An older SyncVectorEnv writes into it.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        games = self._games
        drawn = common.seed_from_generator(self, not games.started) if seed is None else seed
        if drawn is not None:
            games.seed(games.rows, seed_or_entropy(drawn), games.rows)
        super().reset(seed=None if seed is None else seed_or_entropy(seed))
        games.deal(games.rows)
        return games.tokens[0].copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        games = self._games
        if not games.started or games.are_over()[0]:
            raise RuntimeError("No episode is in progress. Call reset() to deal one.")
        is_taken = games.flip(games.rows, np.array([common.one_action(action, games.cards)]))
        return games.tokens[0].copy(), float(is_taken[0]), False, bool(games.are_over()[0]), {}


class SolitaireVectorEnv(OwnsArrays, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """As a `SyncVectorEnv` of `SolitaireEnv`s, except that one seed deals every row its games."""

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.autoreset_mode = common.autoreset_mode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self._games = _games(num_envs, render_mode, options)
        self.num_envs = self._games.num_games
        self.single_observation_space, self.single_action_space = _spaces(self._games)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`seed` is one seed, or a list with a seed or None for each row."""
        games, mask = self._games, common.reset_option(options, "reset_mask")
        rows = games.rows if mask is None else games.rows[flags("reset_mask", mask, self.num_envs)]
        if len(rows) < self.num_envs and not games.started:
            raise RuntimeError("The first reset deals every row, so it takes no reset_mask.")
        own_seeds = []
        if isinstance(seed, list | tuple) or np.ndim(seed):
            if len(seed) != self.num_envs:
                raise ValueError(
                    f"seed must be one seed or a list of {self.num_envs}, not of {len(seed)}."
                )
            own_seeds = [(row, seed_or_entropy(seed[row])) for row in rows if seed[row] is not None]
            seed = None
        drawn = common.seed_from_generator(self, not games.started) if seed is None else seed
        if drawn is not None:
            games.seed(rows, seed_or_entropy(drawn), rows)
        for row, own_seed in own_seeds:  # Such a row plays as a single env with that seed does.
            games.seed(games.rows[[row]], own_seed, _FIRST_ROW)
        super().reset(seed=None if seed is None else seed_or_entropy(seed))
        games.deal(rows)
        return games.tokens.copy(), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        games, due = self._games, self._games.are_over()
        if not games.started:
            raise RuntimeError("No episode is in progress. Call reset() to deal them.")
        if due.any() and self.autoreset_mode is AutoresetMode.DISABLED:
            raise RuntimeError(
                f"The episode in row {due.argmax()} is over, and autoreset is disabled. "
                'Call reset(options={"reset_mask": truncated}) first.'
            )
        cells = integers("actions", actions, self.num_envs)[~due]
        if len(wrong := cells[(cells < 0) | (cells >= games.cards)]):
            raise ValueError(f"An action is a cell from 0 to {games.cards - 1}, not {wrong[0]}.")
        rewards = np.zeros(self.num_envs, np.float32)
        rewards[~due] = games.flip(games.rows[~due], cells)
        truncated, infos = games.are_over() & ~due, {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and truncated.any():
            due, infos = truncated, self._final_infos(truncated)
        if due.any():
            games.deal(games.rows[due])
        return games.tokens.copy(), rewards, np.zeros_like(truncated), truncated, infos

    def _final_infos(self, ended: np.ndarray) -> dict[str, Any]:
        finals = np.full(self.num_envs, None, object)
        for row in np.flatnonzero(ended):
            finals[row] = self._games.tokens[row].copy()
        marks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        return {"final_obs": finals, "final_info": {}} | marks


def _games(count: int, render_mode: str | None, options: dict[str, Any]) -> Solitaire:
    if render_mode is not None:
        raise ValueError("Solitaire is not rendered. Leave render_mode out.")
    for name in options:
        one_of("solitaire option", name, _OPTIONS)
    return Solitaire(count, **options)


def _spaces(games: Solitaire) -> tuple[MultiDiscrete, Discrete]:
    return MultiDiscrete([games.cards + 1, games.faces + 1, 2, games.faces]), Discrete(games.cards)
