"""One seat of many games, as a Gymnasium vector env."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tournament_env.envs import common
from tournament_env.envs.common import Observation
from tournament_env.envs.one_seat import OneSeat
from tournament_env.kit.registry import Task
from tournament_env.support.checks import flags, seed_or_entropy, unknown
from tournament_env.support.copies import OwnsArrays
from tournament_env.view.window import Window

Infos = dict[str, Any]


class GymVectorEnv(OwnsArrays, VectorEnv[Observation, np.ndarray, np.ndarray]):
    """As a `SyncVectorEnv` of `GymEnv`s, except that all rows draw their deals from one seed."""

    def __init__(
        self,
        task: Task,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        """`settings` are those of `OneSeat`."""
        self._window = Window()  # First, since an older Gymnasium closes even a refused env.
        self.autoreset_mode = _read_mode(autoreset_mode)
        self.render_mode = common.check_render_mode(render_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, **common.render_metadata()}
        self._core = OneSeat(task, num_envs, None, **settings)
        self.layout, self._rows = self._core.layout, self._core.games.all_rows
        self.num_envs = len(self._rows)
        self.single_observation_space = common.observation_space(self.layout)
        self.single_action_space = Discrete(self.layout.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._awaits_reset = np.zeros(self.num_envs, np.bool_)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Infos]:
        mask = common.reset_option(options, "reset_mask")
        chosen = self._everyone() if mask is None else flags("reset_mask", mask, self.num_envs)
        rows = self._rows[chosen]
        self._core.begin(rows, seed, [options] * len(rows))
        super().reset(seed=None if seed is None else seed_or_entropy(seed))
        self._awaits_reset[rows] = False
        return self._core.observe(self._rows), _marked(self._core.first_infos(), chosen)

    def step(
        self, actions: np.ndarray
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Infos]:
        core, due = self._core, self._rows[self._awaits_reset]
        if len(due) and self.autoreset_mode is AutoresetMode.DISABLED:
            raise RuntimeError(
                f"The episode in row {due[0]} is over, and autoreset is disabled. "
                'Call reset(options={"reset_mask": terminated}) first.'
            )
        rewards, ended, infos = core.step(actions, ~self._awaits_reset)
        finals: Infos = {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._awaits_reset = ended.copy()
        elif len(due := self._rows[ended]):
            finals = _marked({"final_obs": self._final_observations(due)}, ended)
            finals |= {"final_info": _marked(infos, ended), "_final_info": ended.copy()}
        if len(due):
            core.begin(due)
            for key, firsts in core.first_infos().items():
                infos[key][due] = firsts[due]
        truncated = np.zeros(self.num_envs, np.bool_)
        infos = _marked(infos, self._everyone()) | finals
        return core.observe(self._rows), rewards, ended, truncated, infos

    def render(self) -> tuple[Any, ...]:
        """What a bystander sees of each game. A window shows the first."""
        games, mode = self._core.games, self.render_mode
        rows = range(1 if mode == "human" else self.num_envs)
        return tuple(common.draw(games, row, mode, self._window) for row in rows)

    def close_extras(self, **_: Any) -> None:
        self._window.close()

    def _everyone(self) -> np.ndarray:
        return np.ones(self.num_envs, np.bool_)

    def _final_observations(self, rows: np.ndarray) -> np.ndarray:
        finals = np.full(self.num_envs, None, object)
        finals[rows] = self._core.observe_each(rows)
        return finals


def _marked(infos: dict[str, np.ndarray], chosen: np.ndarray) -> Infos:
    """Gymnasium's form: beside each key, `_key` tells which rows have a value."""
    marked = {}
    for key, values in infos.items():
        marked[key], marked[f"_{key}"] = values.copy(), chosen.copy()
        marked[key][~chosen] = None if values.dtype == object else 0
    return marked


def _read_mode(mode: Any) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        raise unknown("autoreset_mode", mode, (each.value for each in AutoresetMode)) from None
