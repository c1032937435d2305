"""One seat of many games, as a Stable-Baselines3 VecEnv."""

import time
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from tournament_env.envs import common
from tournament_env.envs.common import Observation
from tournament_env.envs.one_seat import OneSeat, Outcome, row_of
from tournament_env.kit.registry import Task
from tournament_env.support.checks import seed_or_entropy
from tournament_env.support.copies import OwnsArrays
from tournament_env.view.window import Window

_METHODS = ("action_masks", "render")


class SB3Env(OwnsArrays, VecEnv):
    """Each column is one seat's stream, from a decision to its next. Every array is fresh.

    To checkpoint the games, pickle it, or save `core.games.snapshot()` and `episode_lengths`.
    """

    def __init__(
        self,
        task: Task,
        num_envs: int,
        *,
        seed: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        """`settings` are those of `OneSeat`."""
        self.render_mode = common.check_render_mode(render_mode)
        self._window = Window()
        self.core = OneSeat(task, num_envs, seed, **settings)
        self.layout, self._rows = self.core.layout, self.core.games.all_rows
        action_space = gymnasium.spaces.Discrete(self.layout.num_actions)
        super().__init__(len(self._rows), common.observation_space(self.layout), action_space)
        self.metadata = common.render_metadata()
        self.episode_lengths = np.zeros(self.num_envs, np.int64)
        self._actions: np.ndarray | None = None
        self._start_time = time.time()

    def seed(self, seed: int | None = None) -> list[int | None]:
        """One seed for all rows, at the next reset. With seed + row, runs would share deals."""
        self._seeds = [seed_or_entropy(seed)] * self.num_envs
        return list(self._seeds)

    def reset(self) -> Observation:
        options = self._options
        self._reset_options()  # First, so that a refused deal is not tried again.
        self.core.begin(self._rows, self._seeds[0], options)
        self._reset_seeds()
        self.episode_lengths[:] = 0
        return self.core.observe(self._rows)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        outcome = self.core.step(self._actions)
        self.episode_lengths += 1
        actions, counts = outcome.infos["action"].tolist(), outcome.infos["illegal"].tolist()
        infos: list[dict[str, Any]] = [
            {"action": action, "illegal": count, "timeout": False}
            for action, count in zip(actions, counts, strict=True)
        ]
        if len(ended := self._rows[outcome.ended]):
            self._note_endings(infos, outcome, ended)
            self.episode_lengths[ended] = 0
            self.core.begin(ended)
        rewards = outcome.rewards.astype(np.float32)
        return self.core.observe(self._rows), rewards, outcome.ended, infos

    def _note_endings(
        self, infos: list[dict[str, Any]], outcome: Outcome, ended: np.ndarray
    ) -> None:
        rewards, lengths = outcome.rewards, self.episode_lengths
        elapsed = round(time.time() - self._start_time, 6)
        for row, last in zip(ended.tolist(), self.core.observe_each(ended), strict=True):
            info = infos[row] = row_of(outcome.infos, row)
            info["episode"] = {"r": rewards.item(row), "l": lengths.item(row), "t": elapsed}
            info["terminal_observation"] = last
            info["TimeLimit.truncated"] = False  # The clock is a rule with a result.

    def action_masks(self) -> np.ndarray:
        """Every row's mask, as bools."""
        return self.core.action_masks(self._rows)

    def render(self, mode: str | None = None) -> Any:
        """What a bystander sees of the first game. `env_method("render")` gives them all."""
        mode = common.check_render_mode(mode) or self.render_mode
        return common.draw(self.core.games, 0, mode, self._window)

    def env_method(
        self, method_name: str, *_: Any, indices: VecEnvIndices = None, **__: Any
    ) -> list[Any]:
        rows = self._chosen(indices)
        if method_name == "action_masks":
            return list(self.core.action_masks(rows))
        if method_name == "render":
            return [
                common.draw(self.core.games, row, self.render_mode, self._window) for row in rows
            ]
        raise AttributeError(
            f"The rows of this VecEnv have the methods {' and '.join(_METHODS)}, "
            f"not {method_name!r}."
        )

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._chosen(indices))) != self.num_envs:
            raise ValueError("All rows of this VecEnv share their attributes. Pass indices=None.")
        setattr(self, attr_name, value)

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        """SB3 asks for a Monitor to learn whether infos have `episode`, which ours do."""
        return [wrapper_class is Monitor] * len(self._chosen(indices))

    def close(self) -> None:
        self._window.close()

    def _chosen(self, indices: VecEnvIndices) -> np.ndarray:
        if indices is None:
            return self._rows
        return self._rows[[indices] if isinstance(indices, int | np.integer) else list(indices)]
