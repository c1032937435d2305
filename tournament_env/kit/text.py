"""An observation as a reader wants it: seats by their own numbers, and text in columns."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from tournament_env.kit.layout import Layout
from tournament_env.kit.table import COLOURS, NO_COLOUR, Decision

LINE_WIDTH = 80
ASKED = {
    Decision.FLIP: "flip",
    Decision.FORGET: "forget a card",
    Decision.ANNOUNCED_FLIP: "flip for an announced quintet",
    Decision.SPOIL: "spoil a pool, or decline",
    Decision.OBSTACLE: "place an obstacle",
    Decision.LAY: "lay the tile, or decline",
    Decision.CLEAR: "clear an obstacle, or decline",
    Decision.BLOCK: "block a board, or decline",
}


def agent_names(layout: Layout) -> list[str]:
    return [f"player_{seat}" for seat in range(layout.players)]


class View:
    """The fields of one observation in the index encoding. It is all that a drawing is given."""

    def __init__(self, layout: Layout, observation: np.ndarray, whose: str) -> None:
        self.layout, self._whose = layout, whose
        self.fields: dict[str, np.ndarray] = layout.split(observation)
        self.observer = self.number("seat")
        self.just_flipped = [int(number) - 1 for number in self.fields.get("face_up", ()) if number]
        self.returned = np.flatnonzero(self.fields.get("returned", ())).tolist()

    @property
    def mover(self) -> int | None:
        if self.number("decision") == Decision.GAME_OVER:
            return None
        return (self.observer + self.number("mover")) % self.layout.players

    @property
    def heading(self) -> str:
        return f"{self.layout.task}, {self._whose}, with {self.number('clock')}% of the clock left"

    @property
    def question(self) -> str:
        if self.mover is None:
            return "The game is over."
        return f"player_{self.mover} is to {ASKED[Decision(self.number('decision'))]}."

    def number(self, field: str) -> int:
        return int(self.fields[field][0])

    def row(self, field: str, seat: int) -> np.ndarray:
        """A seat's part of a field. An observation lists the seats from the observer's on."""
        return self.fields[field][(seat - self.observer) % self.layout.players]

    def value(self, field: str, seat: int) -> int:
        return int(self.row(field, seat))


def colour_name(colour: int) -> str:
    return "" if colour == NO_COLOUR else COLOURS[colour - 1]


def bar(done: int, total: int) -> str:
    return f"[{'#' * done:.<{total}}]"


def columns(rows: Iterable[Sequence[str]], gap: int = 2) -> list[str]:
    """Lines in which the rows' entries align. A column that is empty throughout takes no room."""
    filled = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    padded = [[entry.ljust(max(map(len, column))) for entry in column] for column in filled]
    return [(" " * gap).join(entries).rstrip() for entries in zip(*padded, strict=True)]


def flowed(items: Iterable[str]) -> list[str]:
    """The items with commas between, on as many lines as they need. None is split."""
    lines: list[str] = []
    for item in items:
        if lines and len(f"{lines[-1]}, {item},") <= LINE_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [*(f"{line}," for line in lines[-1:]), item]
    return lines
