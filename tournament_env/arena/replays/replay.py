"""Replays: one game in a small JSON file, from which it is rebuilt exactly."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.arena.replays.decisions import frame_or_file
from tournament_env.arena.replays.playback import MAX_STEPS, Playback, seat_names
from tournament_env.arena.stored import SCRIPT, game_of, read_stamped, stamp
from tournament_env.engine.games import Games
from tournament_env.engine.journal import Journal
from tournament_env.engine.moves import Move
from tournament_env.kit import registry
from tournament_env.kit.game import Game
from tournament_env.kit.memories.spec import Kind
from tournament_env.support.checks import whole_number
from tournament_env.support.files import write_text
from tournament_env.support.imports import require_trust
from tournament_env.view.views import agent_names

MAX_BYTES = 16_000_000
SUFFIXES = (".json", ".gif", ".html")


class Replay(Playback):
    """A game, finished or not. Get one from `Replay.of`, `Replay.load` or a result's `replay`."""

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
    def _record(
        cls,
        games: Games,
        journal: Journal,
        agents: Sequence[str],
        seconds: Mapping[int, float] | None = None,
    ) -> "Replay":
        """`seconds` are a person's response times, by the index of the step."""
        layout, again = games.layout, journal.start(games)
        specs, deal = [games.memories[role] for role in again.roles(0)], again.cards(0)
        modelled = [seat for seat, spec in enumerate(specs) if spec.kind == Kind.MODEL]
        steps, recalled = [], np.zeros_like(again.recalled(0, modelled))
        for move in journal.moves(again):
            steps.append(_step_of(move))
            before, recalled = recalled, again.recalled(0, modelled)
            if changes := np.argwhere(recalled != before).tolist():
                steps[-1]["recalled"] = [
                    [modelled[i], at, int(recalled[i, at])] for i, at in changes
                ]
            whole_number("A replay's number of steps", len(steps), 0, MAX_STEPS)
        for index, taken in (seconds or {}).items():
            steps[index]["seconds"] = round(taken, 3)
        contents = stamp("replay", "game") | {
            "format_version": 2 if seconds else 1,  # So that the first release opens all it can.
            **game_of(layout),
            "memories": [spec.text for spec in specs],
            "agents": seat_names(agents, layout.players),
            "seed": games.seed,
            "deals": games.deals,
            "slot": int(games.series[journal.row]),
            "episode": int(again.episodes(0)),
            "deal": None,
            "steps": steps,
        }
        if (cls(contents, layout.game)._start().cards(0) != deal).any():
            contents["deal"] = [(None, *layout.faces)[card] for card in deal]
        return cls(contents | {"checksum": _checksum(contents)}, layout.game)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> "Replay":
        """Read a file, and play it through to check it.

        No module that it names is imported, except an outside game's, if it is in `trust`.
        """
        contents = read_stamped(path, "replay", MAX_BYTES)
        try:
            replay = cls(contents, _find_game(contents, trust))
            for _ in replay._positions():
                pass
            if contents["checksum"] != _checksum(contents):
                raise ValueError("It was edited: its checksum does not fit.")
        except KeyError as error:
            raise ValueError(f"The replay {path} is damaged: it has no {error}.") from None
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"The replay {path} cannot be used. {error}") from None
        return replay

    def save(
        self,
        path: str | os.PathLike[str],
        view: str = "public",
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """Write a `.json` file to load again, or an `.html` page or a `.gif` of this view."""
        from tournament_env.arena.replays import pictures  # Pillow is slow to import.

        suffix = check_replay_file(path)
        if suffix == ".gif":
            pictures.write_gif(self, path, view, progress)
        else:
            write_text(path, self._json() if suffix == ".json" else pictures.page(self, view))

    def decisions(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A DataFrame with a row for each decision, or else a `.csv` or `.parquet` of them."""
        return frame_or_file([self._witnessed()], path)

    def _json(self) -> str:
        """A line for each step."""
        head = {key: value for key, value in self._contents.items() if key != "steps"}
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
        steps = ",\n".join(map(json.dumps, self._contents["steps"]))
        return "{\n" + ",\n".join([*lines, f'"steps": [\n{steps}\n]']) + "\n}\n"


def _find_game(contents: dict[str, Any], trust: Iterable[str]) -> Game:
    """A game that is registered is used as it is. Any other has to be imported."""
    env_id, reference = str(contents["env"]), str(contents.get("game", ""))
    module, _, attribute = reference.partition(":")
    if module == SCRIPT:  # A script cannot be imported, but it may be the one that is running.
        game, reference = vars(sys.modules[SCRIPT]).get(attribute), ""
        if isinstance(game, Game) and game.env_id == env_id:
            return game
    task = env_id.removeprefix("tournament/")
    if task.rpartition("-v")[0] in registry.tasks():
        game = registry.find_game(task)
        if reference in ("", registry.reference_of(game)):
            return game
    if not reference:
        raise ValueError(
            f"Unknown env version {env_id!r:.100}. If it is your game, register it first."
        )
    require_trust([reference], "It", trust)
    if (game := registry.find_game(reference)).env_id != env_id:
        raise ValueError(f"It is of {env_id:.100}, and {reference} is now {game.env_id}.")
    return game


def check_replay_file(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}. End it with {', '.join(SUFFIXES)}.")
    return suffix


def _step_of(move: Move) -> dict[str, Any]:
    return {"seat": move.seat, "action": move.action} | ({"card": move.card} if move.card else {})


def _checksum(contents: dict[str, Any]) -> str:
    """It shows an accidental edit, and does not guard against a deliberate one."""
    rest = {key: value for key, value in contents.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()[:16]
