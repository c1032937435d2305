"""Playing one game again from its first position, a decision at a time."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tournament_env.engine.actions import action_name
from tournament_env.engine.games import Games
from tournament_env.engine.loops import NO_ACTION
from tournament_env.engine.records import NO_BOT
from tournament_env.kit.registry import module_of
from tournament_env.kit.table import NOBODY, Decision


@dataclass(frozen=True)
class Event:
    """One decision, and what everyone saw come of it."""

    seat: int
    action: str
    card: str | None  # The face that was flipped.
    victim: int | None
    text: str

    @property
    def is_public(self) -> bool:
        return not self.action.startswith("forget")


def event_of(games: Games, before: np.void, action: int) -> Event:
    """The decision that led from `before` to the position in row 0."""
    layout, after = games.layout, games.records[0]
    seat, name = int(before["mover"]), action_name(layout, before, action)
    card = layout.faces[before["cards"][action] - 1] if action < layout.cells else None
    victim = None if after["attacked"] == NOBODY else int(after["attacked"])
    outcomes = []
    if victim is not None:
        outcomes.append(f"player_{victim} {module_of(layout._task.game, 'drawing').ATTACKED}")
    elif after["taken"]:
        outcomes.append("taken" if after["taken"] == 1 else "all five taken")
    elif after["turned_back"]:
        outcomes.append("turned back" if after["turned_back"] == 1 else "all five turned back")
    if after["any_laid"]:
        laid = np.flatnonzero(after["laid"])
        cells = ", ".join(map(str, laid))
        outcomes.append(
            "a fresh deal" if len(laid) == layout.cells else f"water returns to {cells}"
        )
    outcomes += ["the clock has run out"] * int(after["timeout"])
    for player in range(layout.players):
        if after["place"][player] > before["place"][player]:
            outcomes.append(f"player_{player} takes place {after['place'][player]}")
        elif after["out"][player] > before["out"][player]:
            outcomes.append(f"player_{player} is out")
    said = f"player_{seat}: {name}" + (f", {card}" if card else "")
    return Event(seat, name, card, victim, "; ".join([said, *outcomes]) + ".")


def step(games: Games, action: int) -> Event:
    """Make one decision in a single game: this action or, for NO_ACTION, a bot's."""
    before, setup = games.records[0].copy(), games.setups[0]
    if action == NO_ACTION or setup["ends_with_first_role"]:
        action = int(games.play(games.all_rows, np.array([action], np.int64), once=True)[0])
    else:  # This loop has no bots in it to compile.
        action = games.loops.step_one.run(games.records, games.setups, action)[0]
    return event_of(games, before, action)


class Journal:
    """What it takes to play a row's game again. The bots' moves follow from its first record."""

    def __init__(self, games: Games, row: int = 0) -> None:
        self.row, self.first = row, games.records[row : row + 1].copy()
        self.actions: list[int] = []  # Those carried out for anyone but a bot.
        self.recalled: list[np.ndarray] = []  # After each decision, if users' memories take part.

    def note_recall(self, games: Games) -> None:
        self.recalled.append(games.records["ledger"][self.row].copy())

    def start(self, games: Games) -> Games:
        """A game of its own at the first position, in which no user's memory is called."""
        again = copy.copy(games)
        again.records, again.models, again.counts = self.first.copy(), [], games.counts[:0]
        again.num_games, again.all_rows = 1, games.all_rows[:1]
        return again

    def events(self, again: Games) -> Iterator[Event]:
        """Move what `start` gave through the game."""
        actions, recalled, record = iter(self.actions), iter(self.recalled), again.records[0]
        while record["asked"] != Decision.GAME_OVER:
            is_bot = again.setups["bots"][0, record["role"][record["mover"]]] != NO_BOT
            action = NO_ACTION if is_bot else next(actions, None)
            if action is None:
                return
            event = step(again, action)
            again.records["ledger"][0] = next(recalled, record["ledger"])
            yield event
