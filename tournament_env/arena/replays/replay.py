"""Replays: one game in a small JSON file, from which it is rebuilt exactly."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.arena.stored import read_stamped, stamp
from tournament_env.engine import journal as playback
from tournament_env.engine.actions import parse_action
from tournament_env.engine.games import Games
from tournament_env.engine.journal import Event, Journal
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import Kind, parse_memories
from tournament_env.kit.registry import REGISTRY
from tournament_env.kit.text import agent_names
from tournament_env.policies.names import MAX_NAME
from tournament_env.support.checks import one_of, whole_number
from tournament_env.support.files import write_text

MAX_BYTES = 16_000_000
MAX_STEPS = 50_000
SUFFIXES = (".json", ".gif", ".html")


class _WithoutModels(Games):
    """Users' memories are never imported. The file has what they recalled."""

    def _make_models(self) -> None:
        self.models = []


class Replay:
    """A game, finished or not. Get one from `Replay.of`, `Replay.load` or a result's `replay`."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self._contents = contents

    @classmethod
    def of(cls, env: Any, agents: Sequence[str] | None = None) -> "Replay":
        """The game so far in a PettingZoo or Gymnasium env. `agents` are names for its seats."""
        game = getattr(env, "unwrapped", env)
        if not hasattr(game, "history"):
            raise ValueError(f"A replay is of an env with one game, not of {env!r:.100}.")
        if getattr(game, "_is_resampled", False):
            raise ValueError("A resampled game has no past to replay.")
        game._games.require_started()
        return cls._record(game._games, game._journal, agents or agent_names(game.layout))

    @classmethod
    def _record(cls, games: Games, journal: Journal, agents: Sequence[str]) -> "Replay":
        layout, first, again = games.layout, journal.first[0], journal.start(games)
        specs = [games.memories[role] for role in first["role"][: layout.players]]
        modelled = [seat for seat, spec in enumerate(specs) if spec.kind == Kind.MODEL]
        steps, recalled = [], np.zeros_like(first["ledger"][modelled])
        for event in journal.events(again):
            steps.append(_step_of(event))
            before, recalled = recalled, again.records[0]["ledger"][modelled]
            if changes := np.argwhere(recalled != before).tolist():
                steps[-1]["recalled"] = [
                    [modelled[i], at, int(recalled[i, at])] for i, at in changes
                ]
            whole_number("A replay's number of steps", len(steps), 0, MAX_STEPS)
        contents = stamp("replay", "game") | {
            "env": layout._task.env_id,
            "options": layout.options,
            "memories": [spec.text for spec in specs],
            "agents": _names(agents, layout.players),
            "seed": games.seed,
            "deals": games.deals,
            "slot": int(games.slots[journal.row]),
            "episode": int(first["episode"]) - 1,
            "deal": None,
            "steps": steps,
        }
        if (cls(contents)._start().records[0]["cards"] != first["cards"]).any():
            contents["deal"] = [layout.faces[card - 1] for card in first["cards"][: layout.cells]]
        return cls(contents | {"checksum": _checksum(contents)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Replay":
        """Read a file, and play it through to check it. No module that it names is imported."""
        contents = read_stamped(path, "replay", MAX_BYTES)
        try:
            replay = cls(contents)
            for _ in replay._positions():
                pass
            if contents["checksum"] != _checksum(contents):
                raise ValueError("It was edited: its checksum does not fit.")
        except KeyError as error:
            raise ValueError(f"The replay {path} is damaged: it has no {error}.") from None
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"The replay {path} cannot be used. {error}") from None
        return replay

    @property
    def agents(self) -> list[str]:
        return list(self._contents["agents"])

    @property
    def places(self) -> list[int]:
        """By seat, and 0 where a place is not final."""
        *_, (games, _) = self._positions()
        return games.records[0]["place"][: games.layout.players].tolist()

    def history(self) -> list[str]:
        """The public events, as an env's `history` gives them."""
        return [event.text for _, event in self._positions() if event and event.is_public]

    def save(
        self,
        path: str | os.PathLike[str],
        view: str = "public",
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """Write a `.json` file to load again, an `.html` page, or a `.gif` of this view."""
        from tournament_env.arena.replays import pictures as replay_pictures

        suffix = check_replay_file(path)
        if suffix == ".gif":
            replay_pictures.write_gif(self, path, view, progress)
        else:
            write_text(path, self._json() if suffix == ".json" else replay_pictures.page(self))

    def _json(self) -> str:
        """A line for each step."""
        head = {key: value for key, value in self._contents.items() if key != "steps"}
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
        steps = ",\n".join(map(json.dumps, self._contents["steps"]))
        return "{\n" + ",\n".join([*lines, f'"steps": [\n{steps}\n]']) + "\n}\n"

    def _start(self) -> Games:
        contents, tasks = self._contents, {task.env_id: name for name, task in REGISTRY.items()}
        task, options = tasks[one_of("env version", contents["env"], tasks)], contents["options"]
        if not isinstance(options, dict) or "\n" not in str(options.get("board") or "\n"):
            raise ValueError("Its options must be a table, in which a board is text and no path.")
        layout = Layout(task, **options)
        _names(contents["agents"], layout.players)
        seed = whole_number("Its seed", contents["seed"], 0, 2**1024)
        specs = parse_memories(contents["memories"], layout.players)
        games = _WithoutModels(layout, 1, specs, seed=seed, deals=contents["deals"], strict=True)
        games.slots[0] = whole_number("Its slot", contents["slot"], 0, 2**62)
        games.reset(games.all_rows)
        games.records["episode"] = whole_number("Its episode", contents["episode"], 0, 2**62)
        games.reset(games.all_rows)
        if contents["deal"] is not None:
            games.records["cards"][0, : layout.cells] = games.read_deal(contents["deal"])
        return games

    def _positions(self) -> Iterator[tuple[Games, Event | None]]:
        """The first position, and the one after each step. It is one game, changed in place."""
        games, steps = self._start(), self._contents["steps"]
        if not isinstance(steps, list) or len(steps) > MAX_STEPS:
            raise ValueError(f"Its steps must be a list of at most {MAX_STEPS:,}.")
        yield games, None
        for number, step in enumerate(steps, start=1):
            try:
                event = _take(games, step)
            except ValueError as error:
                raise ValueError(f"Step {number} does not fit. {error}") from None
            yield games, event


def check_replay_file(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}. End it with {', '.join(SUFFIXES)}.")
    return suffix


def _names(agents: Any, players: int) -> list[str]:
    is_list = isinstance(agents, list | tuple) and len(agents) == players
    if not is_list or not all(isinstance(name, str) and len(name) <= MAX_NAME for name in agents):
        raise ValueError(f"agents must be a list of {players} names, one for each seat.")
    return list(agents)


def _step_of(event: Event) -> dict[str, Any]:
    return {"seat": event.seat, "action": event.action} | (
        {"card": event.card} if event.card else {}
    )


def _take(games: Games, step: Any) -> Event:
    layout, rows = games.layout, games.all_rows
    if not isinstance(step, dict):
        raise ValueError("It is not a table.")
    if games.are_over(rows)[0]:
        raise ValueError("The game is already over.")
    action = parse_action(layout, games.records[0], step.get("action", ""))
    if not games.observe(rows, games.movers(rows))[1][0, action]:
        raise ValueError(f"{step['action']!r} is not legal there.")
    event = playback.step(games, action)
    if (step.get("seat"), step.get("card")) != (event.seat, event.card):
        raise ValueError(f"It says {json.dumps(step):.200}, but the game has: {event.text}")
    modelled = [seat for seat, spec in enumerate(games.memories) if spec.kind == Kind.MODEL]
    for seat, cell, card in step.get("recalled", ()):
        if type(seat) is not int or seat not in modelled:
            raise ValueError(f"It recalls for seat {seat!r:.20}, which has no user's memory.")
        at = whole_number("A recalled cell", cell, 0, layout.cells - 1)
        card = whole_number("A recalled card", card, 0, len(layout.faces))
        games.records["ledger"][0, seat, at] = card
    return event


def _checksum(contents: dict[str, Any]) -> str:
    """It shows a slip of the hand. It is no signature."""
    rest = {key: value for key, value in contents.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()[:16]
