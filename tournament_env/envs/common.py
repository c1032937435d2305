"""What the adapters share: spaces, checks, and the questions that one game can be asked."""

import copy
import functools
import operator
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from tournament_env.checks import one_of, unknown
from tournament_env.engine import actions
from tournament_env.engine.games import Games
from tournament_env.engine.layout import Layout
from tournament_env.engine.registry import find_task
from tournament_env.rules.table import HOLE

Observation = dict[str, np.ndarray]
RENDER_MODES = ("ansi",)


class RenderModeError(ValueError, TypeError):
    """SB3's `make_vec_env` asks for pictures, and does without only if it gets a TypeError."""


def check_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_MODES:
        raise RenderModeError(*unknown("render_mode", mode, RENDER_MODES).args)
    return mode


def make_layout(task: str, options: dict[str, Any], *own_settings: str) -> Layout:
    """A mistyped name may be meant for the adapter, so the hint draws on its settings too."""
    if "seed" in options:
        raise ValueError("This env takes its seed when it is reset, as in env.reset(seed=0).")
    shared = ("max_steps", "encoding", "memory", "deals", "strict", "render_mode")
    names = (*find_task(task).option_names, *shared, *own_settings)
    for name in options:
        one_of(f"{task} option", name, names)
    return Layout(task, **options)


def box(high: np.ndarray) -> spaces.Box:
    return spaces.Box(np.zeros_like(high), high, dtype=np.int8)


def observation_space(layout: Layout) -> spaces.Dict:
    mask = box(np.ones(layout.num_actions, np.int8))
    return spaces.Dict({"observation": box(layout.high), "action_mask": mask})


def agent_names(layout: Layout) -> list[str]:
    return [f"player_{seat}" for seat in range(layout.players)]


def one_action(action: Any, limit: int) -> int:
    """The action as an int, whichever library's integer it came as."""
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if 0 <= number < limit and type(action) is not bool:
        return number
    raise ValueError(
        f"Action {action!r:.100} is outside the space: actions are integers from 0 to {limit - 1}."
    )


def reset_option(options: Any, name: str) -> Any:
    """One of `reset`'s options, or None. Unknown keys are left alone, as the libraries require."""
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f'options must be a dict like {{"deal": names}}, not {options!r:.100}.')
    return None if options is None else options.get(name)


def chosen_deal(games: Games, options: Any) -> np.ndarray | None:
    names = reset_option(options, "deal")
    return None if names is None else games.read_deal(names)


def draw(games: Games, row: int, mode: str | None) -> str | None:
    if mode is None:
        warnings.warn('Nothing is rendered unless the env has render_mode="ansi".', stacklevel=3)
        return None
    from tournament_env.view.text import bystander_view

    games.require_started()
    return bystander_view(games, row)


class OneGame:
    """The methods of an env that holds a single game."""

    _games: Games
    layout: Layout
    render_mode: str | None

    @property
    def _record(self) -> np.void:
        self._games.require_started()
        return self._games.records[0]

    def table(self) -> list[str | None]:
        """The truth: a face name for each cell, or None for a hole."""
        cards = self._record["cards"][: self.layout.cells].tolist()
        return [None if card == HOLE else self.layout.faces[card - 1] for card in cards]

    def action_name(self, action: int) -> str:
        """The action's name in this position, such as "flip 12", whether or not it is legal."""
        number = one_action(action, self.layout.num_actions)
        return actions.action_name(self.layout, self._record, number)

    def parse_action(self, name: str) -> int:
        """The action that has this name in this position."""
        return actions.parse_action(self.layout, self._record, name)

    @property
    def places(self) -> dict[str, int] | None:
        """None until the episode is over, and then every place that is final."""
        games = self._games
        if not games.are_over(games.all_rows)[0]:
            return None
        places = zip(agent_names(self.layout), self._record["place"].tolist(), strict=False)
        return {agent: place for agent, place in places if place}

    def state(self) -> np.ndarray:
        """The full truth: the cards, then every seat's observation in the index encoding."""
        self._games.require_started()
        return self._games.state()[0]

    @functools.cached_property
    def state_space(self) -> spaces.Box:
        return box(self._games.state_high)

    def clone(self) -> Self:
        """An independent env in the same position, with the same deals to come."""
        return copy.deepcopy(self)

    def render(self) -> Any:
        """What a bystander sees, as text."""
        return draw(self._games, 0, self.render_mode)
