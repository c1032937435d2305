"""Recipes: TOML files that say what to train, against whom, and how."""

import dataclasses
import json
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tournament_env.games import GAMES
from tournament_env.kit.bots import BOTS
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.registry import find_game
from tournament_env.policies.names import code_named_by
from tournament_env.policies.settings import Shape, lower_keys, read_settings, within
from tournament_env.policies.trained import check_format
from tournament_env.support import files
from tournament_env.support.checks import one_of, unknown
from tournament_env.support.imports import require_trust

VERSION = 1
MAX_BYTES = 131_072
MAX_SEED = 2**32 - 1
MAX_SNAPSHOTS, MAX_POOL_AGENTS = 10, 8  # With a role for each seat, they fit the engine's 64.
MAX_ROLLOUT = 2**20  # Decisions, which are all held at once.


@dataclass(frozen=True)
class Tuning:
    """A recipe's `[ppo]`."""

    games: int = within(1024, 1, 65_536)
    rollout: int = within(16, 1, 4096)
    batch: int = within(1024, 2, MAX_ROLLOUT)
    epochs: int = within(1, 1, 100)
    learning_rate: float = within(2e-3, 0, 1)
    gamma: float = within(1.0, 0, 1)
    gae_lambda: float = within(0.6, 0, 1)
    clip: float = within(0.2, 0, 10)
    entropy: float = within(0.01, 0, 10)
    value: float = within(0.5, 0, 100)
    shaping: float = within(0.02, 0, 10)
    recall: float = within(0.0, 0, 100)

    def __post_init__(self) -> None:
        decisions = self.games * self.rollout
        if decisions > MAX_ROLLOUT:
            raise ValueError(f"ppo.games times ppo.rollout is past the limit of {MAX_ROLLOUT:,}.")
        if decisions % self.batch:
            raise ValueError(
                f"ppo.batch, {self.batch}, must divide ppo.games times ppo.rollout, {decisions}."
            )


@dataclass(frozen=True)
class SelfPlay:
    """A recipe's `[pool]`. With no agents and no snapshots, every game has the fixed opponents."""

    agents: list[str] = field(default_factory=list)
    snapshots: int = within(0, 0, MAX_SNAPSHOTS)
    snapshot_every: int = within(500_000, 1, 10**12)
    fixed_share: float = within(0.25, 0.01, 1)
    snapshot_share: float = within(0.25, 0, 1)

    def __post_init__(self) -> None:
        if isinstance(self.agents, str):
            object.__setattr__(self, "agents", [self.agents])
        if len(self.agents) > MAX_POOL_AGENTS:
            raise ValueError(f"pool.agents may name at most {MAX_POOL_AGENTS}.")
        if self.snapshots and self.fixed_share + self.snapshot_share > 1:
            raise ValueError("pool.fixed_share and pool.snapshot_share add up to more than 1.")


@dataclass(frozen=True)
class Teaching:
    """A recipe's `[teacher]`: a bot to imitate, less and less, for the first `steps` decisions."""

    bot: str = ""
    steps: int = within(500_000, 1, 10**12)

    def __post_init__(self) -> None:
        if self.bot:
            object.__setattr__(self, "bot", one_of("teacher.bot", self.bot.lower(), BOTS))


@dataclass(frozen=True)
class Recipe:
    task: str
    steps: int = within(1_000_000, 1, 10**12)
    seed: int = within(0, 0, MAX_SEED)
    memory: str = "perfect"
    opponents: str | list[str] = "saboteur"
    device: str = "cpu"
    threads: int = within(1, 1, 256)
    checkpoint_every: int = within(250_000, 1, 10**12)
    options: dict[str, Any] = field(default_factory=dict)
    network: Shape = field(default_factory=Shape)
    ppo: Tuning = field(default_factory=Tuning)
    pool: SelfPlay = field(default_factory=SelfPlay)
    teacher: Teaching = field(default_factory=Teaching)

    def __post_init__(self) -> None:
        if self.network.core and self.ppo.batch % self.ppo.rollout:
            raise ValueError(
                "A core learns from whole rollouts: ppo.rollout must divide ppo.batch."
            )
        if self.ppo.recall and not self.network.core:
            raise ValueError("ppo.recall is a loss for a core, and network.core names none.")
        object.__setattr__(self, "task", self.task.lower())
        object.__setattr__(self, "memory", parse_memory(self.memory).text)
        names = (*find_game(self.task).option_names, "max_steps")
        for name in self.options:
            if name in ("memory", "opponents", "steps", "seed"):
                raise ValueError(f"The key {name!r} belongs at the top, before any [table].")
            one_of(f"{self.task} option", name, names)
        # A board is held as its text, so that the recipe stands alone.
        settled = {name: self.layout.options.get(name) for name in self.options}
        object.__setattr__(self, "options", {k: v for k, v in settled.items() if v is not None})

    @property
    def layout(self) -> Layout:
        return Layout(self.task, **self.options)

    @property
    def opponent_names(self) -> list[str]:
        return [self.opponents] if isinstance(self.opponents, str) else self.opponents

    def outside_names(self) -> list[str]:
        """Every string in it that may be `module:attribute`."""
        names = [self.network.core, parse_memory(self.memory).model]
        for opponent in (*self.opponent_names, *self.pool.agents):
            names += code_named_by(opponent)
        return names

    def replace(self, **changes: Any) -> "Recipe":
        """A checked copy. A dict, as in `ppo={"epochs": 3}`, changes only the keys that it has."""
        table = dataclasses.asdict(self)
        for key, value in changes.items():
            is_table = isinstance(value, dict) and isinstance(table.get(key), dict)
            table[key] = table[key] | value if is_table else value
        if table["task"] != self.task:
            table["options"] = changes.get("options", {})
        return read_settings(Recipe, table)

    def to_toml(self) -> str:
        return _toml({"version": VERSION} | dataclasses.asdict(self), "")


def _spelled(value: object) -> str:
    """JSON spells strings, numbers, booleans and lists as TOML does, but for one character."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False).replace("\x7f", "\\u007f")


def _toml(table: dict[str, Any], prefix: str) -> str:
    text = ""
    for key, value in table.items():
        if not isinstance(value, dict):
            spelled = key if key.isascii() and key.isidentifier() else _spelled(key)
            text += f"{spelled} = {_spelled(value)}\n"
    for key, value in table.items():
        if isinstance(value, dict) and value:
            text += f"\n[{prefix}{key}]\n{_toml(value, f'{prefix}{key}.')}"
    return text


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(files.shipped("train/recipes").glob("*.toml"))}


def load_recipe(recipe: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> Recipe:
    """One of ours by its name, or any by its path. `trust` names modules that it may import."""
    name, shipped = os.fspath(recipe), shipped_recipes()
    path = shipped.get(name.strip().lower(), Path(os.path.expanduser(name)))
    if not path.suffix and len(path.parts) < 2 and not os.path.isfile(path):
        raise unknown("recipe", name, [*shipped, "the path of a TOML file"])
    loaded = read_recipe(path)
    require_trust(loaded.outside_names(), f"The recipe {path}", trust)
    return loaded


def read_recipe(path: Path) -> Recipe:
    """This imports nothing that the recipe names."""
    text = files.read_text(path, "recipe", MAX_BYTES)
    try:
        table = lower_keys(tomllib.loads(text))
        check_format(table.pop("version", VERSION), VERSION, "Its version")
        for name in table:
            if any(name in (*task.option_names, "max_steps") for task in GAMES):
                raise ValueError(f"The key {name!r} belongs under [options].")
        if isinstance(table.get("options"), dict):
            options = table["options"] = lower_keys(table["options"])
            if isinstance(board := options.get("board"), str) and "\n" not in board:
                options["board"] = str(path.parent / board)
        return read_settings(Recipe, table)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"The recipe {path} is not valid TOML: {error}.") from None
    except ValueError as error:
        raise ValueError(f"The recipe {path} cannot be used. {error}") from None
