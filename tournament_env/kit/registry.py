"""The tasks, and the modules that make up each one's game."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tournament_env.compiled.jit import chosen_by_type
from tournament_env.kit.variant import Variant
from tournament_env.support.checks import one_of, unknown

Options = dict[str, Any]
_PLAYER_COUNTS: tuple[Options, ...] = ({}, {"players": 3}, {"players": 2})
_FOLDERS = {
    "rules": "rules",
    "observer": "observation",
    "bots": "bots",
    "drawing": "text",
    "picture": "picture",
}


@dataclass(frozen=True)
class Task:
    """`game` names a module in each of `_FOLDERS`. Its rules have a function named as the task."""

    name: str
    game: str
    summary: str
    variants: tuple[Options, ...] = _PLAYER_COUNTS  # Those that the docs list and the tests cover.
    version: int = 0

    @property
    def env_id(self) -> str:
        return f"tournament/{self.name}-v{self.version}"

    @property
    def option_names(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self._make_variant).parameters)

    @property
    def _make_variant(self) -> Callable[..., Variant]:
        return getattr(module_of(self.game, "rules"), self.name)

    def variant(self, options: Options) -> Variant:
        names = self.option_names
        for name in options:
            if name not in names:
                raise unknown(
                    f"{self.name} option", name, (*names, "max_steps", "memory", "encoding")
                )
        return self._make_variant(**options)


REGISTRY = {
    task.name: task
    for task in (
        Task(
            "dragons",
            "dragons",
            "Build a row of one colour while the others set you on fire.",
            (*_PLAYER_COUNTS, {"players": 3, "colours": 4}, {"players": 2, "rows": 2}),
        ),
        Task("egg", "quintets", "Collect four quintets, and spoil the others' pools."),
        Task("lake", "quintets", "Collect five quintets, card by card or announced."),
        Task("egg_lake_match", "quintets", "Egg and then lake, for points."),
        Task("egg_lake_combined", "quintets", "Egg and lake on one table of 120 cards."),
        Task("maze", "maze", "Lay a path to the goal, and block the others' boards."),
    )
}
TASKS = tuple(REGISTRY)


def find_task(name: object) -> Task:
    return REGISTRY[one_of("task", name, REGISTRY)]


def module_of(game: str, aspect: str) -> ModuleType:
    return importlib.import_module(f"tournament_env.games.{game}.{_FOLDERS[aspect]}")


def game_marker(game: str) -> str:
    """The field that tells one game's setup record from another's."""
    return f"is_{game}"


def hook(aspect: str, name: str) -> Callable[..., Any]:
    """For compiled code, the function `name` of whichever game its second argument is the setup."""

    def choose(*arguments: Any) -> Callable[..., Any]:
        games = (task.game for task in REGISTRY.values())
        game = next(game for game in games if game_marker(game) in arguments[1].fields)
        return getattr(module_of(game, aspect), name)

    return chosen_by_type(choose)
