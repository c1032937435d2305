"""The ways to make an env: two functions, and an id for each task in the libraries' registries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from tournament_env.envs.aec import Env
from tournament_env.games import GAMES
from tournament_env.kit import registry
from tournament_env.kit.registry import Task
from tournament_env.support.extras import require_extra

if TYPE_CHECKING:
    from tournament_env.envs.sb3 import SB3Env


def env(
    task: Task,
    *,
    memory: str | Sequence[str] = "perfect",
    deals: str = "train",
    strict: bool = False,
    render_mode: str | None = None,
    **options: Any,
) -> Env:
    """A PettingZoo AEC env, whose agents are `player_0` and so on.

    `memory` is one spec or a list with one for each seat. `options` are the task's own, with
    `encoding`, `render_view`, and `max_steps` or `max_cycles`.
    """
    return Env(task, memory=memory, deals=deals, strict=strict, render_mode=render_mode, **options)


def sb3_env(task: Task, num_envs: int = 1, *, seed: int | None = None, **settings: Any) -> "SB3Env":
    """A Stable-Baselines3 VecEnv in which the learner plays one seat of each game.

    `settings` are `opponents` (one agent, or a list with one for each other seat), `seat` (drawn
    for each game if None), `memory` (the learner's), `deals`, `strict`, `render_mode`, and the
    task's options with `encoding` and `max_steps`.
    """
    require_extra("train", "sb3_env")
    from tournament_env.envs.sb3 import SB3Env

    return SB3Env(task, num_envs, seed=seed, **settings)


def register(game: Task) -> None:
    """Let a game be named like our own, with an id in PettingZoo's and Gymnasium's registries.

    `game` is a `tournament_env.kit.Game`, or its `module:attribute`.
    """
    found = registry.find_game(game)
    registry.add_game(found)
    # A worker process knows nothing of this call, but can import the game.
    _add_ids(found.env_id, registry.reference_of(found) or f"{found.name}-v{found.version}")


def register_installed() -> None:
    """A plug-in gets its ids here, and is imported only when one of them is used."""
    for game in GAMES:
        _add_ids(game.env_id, game.name)
    for name, version in registry.plug_ins():
        if name not in (game.name for game in GAMES):
            _add_ids(f"tournament/{name}-v{version}", f"{name}-v{version}")


def _add_ids(env_id: str, task: str) -> None:
    """Entry points and tasks are strings, so that a spec can be written as JSON."""
    pettingzoo.aec_registry.pop(env_id, None)
    pettingzoo.register("aec", env_id, f"{__package__}.aec:Env", kwargs={"task": task})
    gymnasium.registry.pop(env_id, None)
    gymnasium.register(
        env_id,
        entry_point=f"{__package__}.gym:GymEnv",
        vector_entry_point=f"{__package__}.gym_vector:GymVectorEnv",
        kwargs={"task": task},
    )
