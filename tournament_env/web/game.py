"""One game of a person against agents."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.arena.contests import cup
from tournament_env.arena.fitting.evidence import Seat
from tournament_env.arena.replays.playback import MAX_SECONDS, PERSON, check_seconds
from tournament_env.arena.replays.replay import Replay
from tournament_env.engine.agents import Entrant
from tournament_env.engine.journal import position_of
from tournament_env.engine.moves import Move, move_between
from tournament_env.engine.seating import Seating
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.narration import Names, Prompt
from tournament_env.kit.rulebook import rules_of
from tournament_env.view import narrator
from tournament_env.view.views import Position, view_of


class PersonsGame:
    """The person is shown what a bystander sees. Their seat's memory only serves to mark passes."""

    def __init__(
        self, layout: Layout, agents: Sequence[Any], seat: int, seed: int, series: int
    ) -> None:
        self.layout, self.seat = layout, seat
        self.rivals = [cup.entrant_for(agent, layout) for agent in agents]
        entrants = [Entrant(PERSON, parse_memory("perfect")), *self.rivals]
        self.agents = [entrants[(at - seat) % layout.players].name for at in range(layout.players)]
        self._seating = seating = Seating(layout, 1, entrants, plays_to_end=True, seed=seed)
        self._games, self._rows = seating.games, seating.games.all_rows
        self._games.series[0], seating.followed_row = series, 0
        seating.deal(self._rows, seat, seed)
        self._games.play(self._rows[:0])  # Compile now, and not at the first click.
        self.names = narrator.names_at(self.view, seat)
        self.moves: list[Move] = []  # The public ones.
        self.told: list[narrator.Told] = []  # Each of those, in words.
        self._steps, self._seconds = 0, dict[int, float]()
        self.start_timer()

    @property
    def view(self) -> Position:
        return view_of(self._games, 0)

    @property
    def places(self) -> list[int]:
        return self._games.places(0).tolist()

    @property
    def is_over(self) -> bool:
        return bool(self._games.are_over(self._rows)[0])

    @property
    def is_timeout(self) -> bool:
        return bool(self._games.timeouts(0))

    @property
    def awaits_person(self) -> bool:
        return not self.is_over and self._games.movers(self._rows)[0] == self.seat

    @property
    def legal(self) -> list[str]:
        if not self.awaits_person:
            return []
        mask = self._games.observe(self._rows, self._games.movers(self._rows))[1][0]
        actions = np.flatnonzero(mask).tolist()
        return [self._games.action_name(0, each) for each in actions]

    def prompt(self, names: Names) -> Prompt:
        return narrator.prompt(self._games, names)

    def start_timer(self) -> None:
        """A response time counts from the last call of this, or else from the last move."""
        self._asked_at = time.monotonic()

    def act(self, name: str, seconds: Any = None) -> None:
        """Make the person's move. A bare number flips that card. A refusal changes nothing.

        `seconds` is the response time, from a caller that can measure it better.
        """
        if not self.awaits_person:
            raise ValueError("It is not your turn.")
        waited = min(time.monotonic() - self._asked_at, MAX_SECONDS)
        seconds = check_seconds(waited if seconds is None else seconds)
        before = position_of(self._games)
        action = before.parse_action(0, f"flip {name}" if name.strip().isdigit() else name)
        if (spelled := before.action_name(0, action)) not in self.legal:
            raise ValueError(f"You cannot {spelled} now.")
        self._seating.carry_out(self._rows, np.array([action], np.int64), once=True)
        self._seconds[self._steps] = seconds
        self._note(move_between(before, self._games, action))

    def advance(self) -> None:
        """Let the agent whose turn it is make its next public move."""
        made = len(self.moves)
        while len(self.moves) == made and not (self.is_over or self.awaits_person):
            before = position_of(self._games)
            action = int(self._seating.move(self._rows, once=True)[0])
            self._note(move_between(before, self._games, action))

    def _note(self, move: Move) -> None:
        self._steps += 1
        if move.is_public:
            self.moves.append(move)
            self.told.append(narrator.tell(move, self.names))
            self.names = narrator.names_at(self.view, self.seat, self.names)
        self.start_timer()

    @functools.cached_property
    def replay(self) -> Replay:
        """Of the game once it is over."""
        return Replay._record(self._games, self._seating.journal, self.agents, self._seconds)

    @functools.cached_property
    def evidence(self) -> Seat:
        return Seat(self.layout, self.replay._witnessed().log.entries, self.seat)

    def rules(self) -> str:
        return rules_of(self.layout)
