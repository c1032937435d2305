"""Playing a recorded game through the engine, and checking each step on the way."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from tournament_env.arena.replays.decisions import Witnessed
from tournament_env.engine.games import Games
from tournament_env.engine.journal import make_move
from tournament_env.engine.moves import Move
from tournament_env.engine.witness import Witness
from tournament_env.kit.game import Game
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import Kind, parse_memories
from tournament_env.policies.names import MAX_NAME
from tournament_env.support.checks import whole_number

PERSON = "you"  # The name of a person at the table.
MAX_STEPS = 50_000
MAX_SECONDS = 1_000_000


class Playback:
    """The positions of one game, from the contents of its replay."""

    def __init__(self, contents: dict[str, Any], game: Game) -> None:
        self._contents, self._game = contents, game

    @property
    def agents(self) -> list[str]:
        return list(self._contents["agents"])

    @property
    def places(self) -> list[int]:
        """By seat, and 0 where a place is not final."""
        *_, (games, _) = self._positions()
        return games.places(0).tolist()

    def history(self) -> list[str]:
        """The public moves, as an env's `history` gives them."""
        return [move.text for _, move in self._positions() if move and move.is_public]

    def _witnessed(self) -> Witnessed:
        for games, move in self._positions():
            if move is None:
                witness = Witness(games)
            else:
                witness.note(games.all_rows, move.before, np.array([move.number]))
        seconds = np.array([step.get("seconds", np.nan) for step in self._contents["steps"]], float)
        agents = np.array([self.agents], object)
        return Witnessed(games.layout, witness.log(), agents, self._contents, seconds=seconds)

    def _start(self) -> Games:
        contents, options = self._contents, self._contents["options"]
        if not isinstance(options, dict):
            raise ValueError("Its options must be a table.")
        for name in self._game.file_options:
            if "\n" not in str(options.get(name) or "\n"):
                raise ValueError(f"In its options, a {name} is text and no path.")
        layout = Layout(self._game, **options)
        seat_names(contents["agents"], layout.players)
        seed = whole_number("Its seed", contents["seed"], 0, 2**1024)
        specs = parse_memories(contents["memories"], layout.players)
        games = Games(layout, 1, specs, seed=seed, deals=contents["deals"], with_models=False)
        # The file's name for the series of deals is "slot".
        games.series[0] = whole_number("Its slot", contents["slot"], 0, 2**62)
        games.reset(games.all_rows)
        games.skip_to(whole_number("Its episode", contents["episode"], 0, 2**62))
        games.reset(games.all_rows)
        if contents["deal"] is not None:
            games.lay_out(0, games.read_deal(contents["deal"]))
        return games

    def _positions(self) -> Iterator[tuple[Games, Move | None]]:
        """The first position, and the one after each step. It is one game, changed in place."""
        games, steps = self._start(), self._contents["steps"]
        if not isinstance(steps, list) or len(steps) > MAX_STEPS:
            raise ValueError(f"Its steps must be a list of at most {MAX_STEPS:,}.")
        yield games, None
        for number, step in enumerate(steps, start=1):
            try:
                move = _take(games, step)
            except ValueError as error:
                raise ValueError(f"Step {number} does not fit. {error}") from None
            yield games, move


def seat_names(agents: Any, players: int) -> list[str]:
    is_list = isinstance(agents, list | tuple) and len(agents) == players
    if not is_list or not all(isinstance(name, str) and len(name) <= MAX_NAME for name in agents):
        raise ValueError(f"agents must be a list of {players} names, one for each seat.")
    return list(agents)


def check_seconds(seconds: Any) -> float:
    if type(seconds) not in (int, float) or not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(
            f"A response time is from 0 to {MAX_SECONDS:,} seconds, not {seconds!r:.50}."
        )
    return float(seconds)


def _take(games: Games, step: Any) -> Move:
    layout, rows = games.layout, games.all_rows
    if not isinstance(step, dict):
        raise ValueError("It is not a table.")
    if games.are_over(rows)[0]:
        raise ValueError("The game is already over.")
    action = games.parse_action(0, step.get("action", ""))
    if not games.observe(rows, games.movers(rows))[1][0, action]:
        raise ValueError(f"{step['action']!r} is not legal there.")
    move = make_move(games, action)
    if (step.get("seat"), step.get("card")) != (move.seat, move.card):
        raise ValueError(f"It says {json.dumps(step):.200}, but the game has: {move.text}")
    check_seconds(step.get("seconds", 0))
    modelled = [seat for seat, spec in enumerate(games.memories) if spec.kind == Kind.MODEL]
    for seat, cell, card in step.get("recalled", ()):
        if type(seat) is not int or seat not in modelled:
            raise ValueError(f"It recalls for seat {seat!r:.20}, which has no user's memory.")
        at = whole_number("A recalled cell", cell, 0, layout.cells - 1)
        card = whole_number("A recalled card", card, 0, len(layout.faces))
        games.set_recalled(seat, at, card)
    return move
