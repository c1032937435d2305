"""A trained agent's folder: `agent.json` and `weights.safetensors`. Neither can hold code."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.engine.agents import Agent
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.policies.settings import Shape, read_settings, within
from tournament_env.support import files
from tournament_env.support.extras import require_extra
from tournament_env.support.imports import require_trust

FORMAT = 1
DESCRIPTION, WEIGHTS = "agent.json", "weights.safetensors"
MAX_DESCRIPTION_BYTES = 262_144
MAX_WEIGHTS_BYTES = 2**30


@dataclass(frozen=True)
class Description:
    task: str
    memory: str
    env_version: int = within(0, 0, 10**6)
    options: dict[str, Any] = field(default_factory=dict)
    network: Shape = field(default_factory=Shape)
    decisions: int = within(0, 0, 2**62)

    @classmethod
    def of(cls, layout: Layout, memory: str, network: Shape, decisions: int) -> "Description":
        return cls(layout.task, memory, layout.version, layout.observed_options, network, decisions)

    def fits(self, layout: Layout) -> bool:
        ours = self.task, self.env_version, self.options
        return ours == (layout.task, layout.version, layout.observed_options)

    def game(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.options.items() if value is not None)
        return f"{self.task}-v{self.env_version} ({', '.join(options)})"


def check_format(stated: object, supported: int, what: str) -> None:
    if type(stated) is not int or stated < 1:
        raise ValueError(f"{what} must be a whole number such as {supported}, not {stated!r:.100}.")
    if stated > supported:
        raise ValueError(
            f"{what} is {stated}, and this release reads up to {supported}. Upgrade tournament-env."
        )


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    text = files.read_text(path, "agent's description", MAX_DESCRIPTION_BYTES)
    try:
        table = json.loads(text)
        if not isinstance(table, dict):
            raise ValueError("It is not a JSON object.")
        check_format(table.pop("format", None), FORMAT, "Its format")
        return read_settings(Description, table)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


@dataclass(frozen=True, eq=False)
class TrainedAgent:
    """An agent's factory. It holds the weights, so workers need no file, and see no later one."""

    description: Description
    weights: dict[str, np.ndarray]
    encoding = "index"

    @property
    def memory(self) -> str:
        return self.description.memory

    @property
    def stateful(self) -> bool:
        return bool(self.description.network.core)

    def __call__(self, layout: Layout, num_games: int, seed: int) -> Agent:
        from tournament_env.policies.network_agent import NetworkAgent, network_with

        network = network_with(self.weights, layout._encoded("index"), self.description.network)
        return NetworkAgent(network, num_games, seed)


def save_agent(folder: Path, agent: TrainedAgent) -> None:
    from safetensors.numpy import save

    with files.atomic(folder / WEIGHTS) as draft:
        draft.write_bytes(save(agent.weights))
    table = {"format": FORMAT} | dataclasses.asdict(agent.description)
    files.write_text(folder / DESCRIPTION, json.dumps(table, indent=2) + "\n")


def agents_in(folder: Path) -> list[Path]:
    """The folder, if it is an agent, or else those just inside it, such as one for each task."""
    if (folder / DESCRIPTION).is_file():
        return [folder]
    return sorted(path.parent for path in folder.glob(f"*/{DESCRIPTION}"))


def shipped_agents() -> dict[str, Path]:
    folders = sorted(files.shipped("agents").glob("*/"))
    return {folder.name: folder for folder in folders if agents_in(folder)}


def load_agent(folder: Path, layout: Layout, name: str) -> TrainedAgent:
    """The one agent in a folder that was trained for this game."""
    found = {path: read_description(path) for path in agents_in(folder)}
    if not found:
        raise ValueError(
            f"The folder {folder} is not an agent: it has no {DESCRIPTION}. "
            "Name the --out folder of `tournament train`."
        )
    fitting = [path for path, description in found.items() if description.fits(layout)]
    if not fitting:
        trained_for = " and ".join(dict.fromkeys(each.game() for each in found.values()))
        asked = Description.of(layout, "", Shape(), 0).game()
        raise ValueError(
            f"The agent {name!r} was trained for {trained_for}, and cannot play {asked}."
        )
    if len(fitting) > 1:
        raise ValueError(
            f"The folder {folder} holds several agents. Name one: {', '.join(map(str, fitting))}."
        )
    description = found[fitting[0]]
    outside = description.network.core, parse_memory(description.memory).model
    require_trust(outside, f"The agent {name!r}")
    require_extra("train", f"The trained agent {name!r}")
    try:
        agent = TrainedAgent(description, _read_weights(fitting[0] / WEIGHTS))
        agent(layout, 1, 0)  # So that weights of the wrong shape are refused before any game.
    except ValueError as error:
        raise ValueError(f"Cannot load the agent {name!r}. {error}") from error
    return agent


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        if path.stat().st_size > MAX_WEIGHTS_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_WEIGHTS_BYTES:,} bytes.")
        weights = load(path.read_bytes())
    except (OSError, SafetensorError, KeyError) as error:
        raise ValueError(f"{path} is missing or damaged: {error}.") from None
    if any(np.isnan(array).any() for array in weights.values()):
        raise ValueError(f"{path} holds weights that are not numbers.")
    return weights
