"""A person's game against agents, or their cup of three. The terminal and the page both use it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env import kit
from tournament_env.arena.contests import cup
from tournament_env.arena.contests.match import MAX_GAMES, fill_seats
from tournament_env.arena.replays.replay import Replay
from tournament_env.engine.agents import Entrant
from tournament_env.engine.journal import position_of
from tournament_env.engine.moves import Move, move_between
from tournament_env.engine.seating import Seating
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.registry import is_ours, tasks
from tournament_env.support.checks import one_of, seed_or_entropy, whole_number
from tournament_env.support.imports import REFERENCE
from tournament_env.view.views import Position, view_of

CUP, PERSON = "cup", "you"
_SHARED_RULES = Path(kit.__file__).with_name("rules.txt")


class PersonsGame:
    """The person is shown what a bystander sees. Their seat's memory only serves to mark them."""

    def __init__(
        self, layout: Layout, agents: Sequence[Any], seat: int, seed: int, series: int
    ) -> None:
        self.layout, self.seat = layout, seat
        person = Entrant(PERSON, parse_memory("perfect"))
        entrants = [person, *(cup.entrant_for(agent, layout) for agent in agents)]
        self.names = [entrants[(at - seat) % layout.players].name for at in range(layout.players)]
        self._seating = seating = Seating(layout, 1, entrants, plays_to_end=True, seed=seed)
        self._games, self._rows = seating.games, seating.games.all_rows
        self._games.series[0], seating.followed_row = series, 0
        seating.deal(self._rows, seat, seed)
        self._games.play(self._rows[:0])  # Compile now, and not at the first click.
        self.moves: list[Move] = []
        self.recall = dict.fromkeys(("chances", "taken", "wasted"), 0)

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
    def awaits_person(self) -> bool:
        return not self.is_over and self._games.movers(self._rows)[0] == self.seat

    @property
    def legal(self) -> list[str]:
        if not self.awaits_person:
            return []
        mask = self._games.observe(self._rows, self._games.movers(self._rows))[1][0]
        actions = np.flatnonzero(mask).tolist()
        return [self._games.action_name(0, each) for each in actions]

    def act(self, name: str) -> None:
        """Make the person's move. A bare number flips that card. A refusal changes nothing."""
        if not self.awaits_person:
            raise ValueError("It is not your turn.")
        before = position_of(self._games)
        action = before.parse_action(0, f"flip {name}" if name.strip().isdigit() else name)
        if (spelled := before.action_name(0, action)) not in self.legal:
            raise ValueError(f"You cannot {spelled} now.")
        if before.are_to_flip(0) and action < self.layout.cells:
            self._mark_flip(action)
        self._seating.carry_out(self._rows, np.array([action], np.int64), once=True)
        self.moves.append(move_between(before, self._games, action))

    def _mark_flip(self, cell: int) -> None:
        shown = view_of(self._games, 0, f"player_{self.seat}").fields["cards"]
        useful = np.pad(self._games.usable(self._rows)[0], (1, 0))[shown]
        self.recall["chances"] += int(useful.any())
        self.recall["taken"] += int(useful[cell])
        self.recall["wasted"] += int(shown[cell] != 0 and not useful[cell])

    def advance(self) -> None:
        """Let the agent whose turn it is make its next public move."""
        while not (self.is_over or self.awaits_person):
            before = position_of(self._games)
            action = int(self._seating.move(self._rows, once=True)[0])
            if (move := move_between(before, self._games, action)).is_public:
                self.moves.append(move)
                return

    def replay(self) -> Replay:
        return Replay._record(self._games, self._seating.journal, self.names)

    def rules(self) -> str:
        game = self.layout.game
        if game.rules_for_people is None:
            return game.summary or f"The game {game.name} comes with no rules for people."
        pages = [_SHARED_RULES] * is_ours(game) + [game.rules_for_people]
        usual, options = Layout(game).options, self.layout.options
        changed = [f"{name} = {value}" for name, value in options.items() if name not in usual]
        note = [f"These options change the rules above: {', '.join(changed)}.\n"] * bool(changed)
        return "\n".join([*(page.read_text(encoding="utf-8") for page in pages), *note])


class Sitting:
    def __init__(
        self, task: str, agents: Sequence[Any], seat: int, seed: int | None, options: dict[str, Any]
    ) -> None:
        is_cup = (
            not REFERENCE.fullmatch(task)
            and one_of("task", task.rpartition("-v")[0] or task, (*tasks(), CUP)) == CUP
        )
        layouts = cup.layouts_for(options) if is_cup else [Layout(task, **options)]
        players, seed = layouts[0].players, seed_or_entropy(seed)
        rivals = fill_seats(agents or "saboteur@last:8", players - 1, "opponents")
        seat = whole_number("seat", seat, 0, players - 1)
        self.games = [
            PersonsGame(each, rivals, seat, seed, i * MAX_GAMES) for i, each in enumerate(layouts)
        ]
        self.game = self.games[0]

    @property
    def is_over(self) -> bool:
        return self.game is self.games[-1] and self.game.is_over

    def go_on(self) -> None:
        """Begin the cup's next task, once this one is over."""
        if self.game.is_over and not self.is_over:
            self.game = self.games[self.games.index(self.game) + 1]

    def verdict(self) -> list[str]:
        """Of a game that is over: the places, how well the person remembered, and the cup."""
        game = self.game
        chances, taken, wasted = game.recall.values()
        lines = [
            *_ranking(game.names, game.places, [""] * len(game.names)),
            f"Flips when a card that you could use had been shown: {chances}. "
            f"You took such a card in {taken}{f' ({taken / chances:.0%})' if chances else ''}.",
            f"Flips of a shown card that you could not use, attacks and passes included: {wasted}.",
        ]
        if self.is_over and len(self.games) > 1:
            scores = cup.score({each.layout.task: np.array([each.places]) for each in self.games})
            points = [f", {points:g} points" for points in scores["points"][0]]
            lines += ["The cup:", *_ranking(game.names, scores["place"][0].tolist(), points)]
        return lines


def _ranking(names: Sequence[str], places: Sequence[int], notes: Sequence[str]) -> list[str]:
    order = sorted(range(len(names)), key=places.__getitem__)
    return [f"Place {places[seat]}: player_{seat}, {names[seat]}{notes[seat]}" for seat in order]
