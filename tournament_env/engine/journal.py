"""Playing one game again from an earlier position, a decision at a time."""

from collections.abc import Iterator

import numpy as np

from tournament_env.engine.games import Games
from tournament_env.engine.loops import NO_ACTION
from tournament_env.engine.moves import Move, move_between
from tournament_env.engine.records import NO_BOT


def position_of(games: Games, row: int = 0) -> Games:
    """A copy of one game as it stands."""
    return games.holding(games.records[row : row + 1])


def make_move(games: Games, action: int) -> Move:
    """Make one decision in a single game: this action or, for NO_ACTION, a bot's."""
    before = position_of(games)
    if action == NO_ACTION or games.setups["ends_with_first_role"][0]:
        action = int(games.play(games.all_rows, np.array([action], np.int64), once=True)[0])
    else:  # This loop has no bots in it to compile.
        action = games.step_one(action)[0]
    return move_between(before, games, action)


class Journal:
    """What it takes to play a row's game again. The bots' moves follow from its first record."""

    def __init__(self, games: Games, row: int = 0) -> None:
        self.row, self._first = row, games.records[row : row + 1].copy()
        self.actions: list[int] = []  # Those carried out for anyone but a bot.
        self._recalled: list[np.ndarray] = []  # After each decision, if users' memories take part.

    def note_recall(self, games: Games) -> None:
        self._recalled.append(games.records["ledger"][self.row].copy())

    def bookmark(self, games: Games) -> tuple["Journal", int, int]:
        """The present position, for `since`."""
        return Journal(games, self.row), len(self.actions), len(self._recalled)

    def since(self, bookmark: tuple["Journal", int, int]) -> "Journal":
        """A journal of what has happened after a bookmark."""
        later, actions, recalled = bookmark
        later.actions, later._recalled = self.actions[actions:], self._recalled[recalled:]
        return later

    def start(self, games: Games) -> Games:
        """A game of its own at the first position, in which no user's memory is called."""
        return games.holding(self._first)

    def moves(self, again: Games) -> Iterator[Move]:
        """Move what `start` gave through the game."""
        actions, recalled, state = iter(self.actions), iter(self._recalled), again.records[0]
        while not again.are_over(0):
            is_bot = again.setups["bots"][0, state["role"][state["mover"]]] != NO_BOT
            action = NO_ACTION if is_bot else next(actions, None)
            if action is None:
                return
            move = make_move(again, action)
            again.records["ledger"][0] = next(recalled, state["ledger"])
            yield move
