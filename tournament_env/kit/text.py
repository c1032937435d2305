"""What a game's text is made from: an observation with seats by their own numbers, and columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from tournament_env.kit.table import COLOURS, NO_COLOUR, Decision
from tournament_env.kit.variant import Variant

LINE_WIDTH = 80


class View:
    """The fields of one observation in the index encoding. It is all that a drawing is given."""

    def __init__(self, variant: Variant, fields: dict[str, np.ndarray]) -> None:
        self.variant, self.fields = variant, fields
        self.observer = self.number("seat")

    @property
    def mover(self) -> int | None:
        if self.number("decision") == Decision.GAME_OVER:
            return None
        return (self.observer + self.number("mover")) % self.variant.players

    def number(self, field: str) -> int:
        return int(self.fields[field][0])

    def row(self, field: str, seat: int) -> np.ndarray:
        """A seat's part of a field. An observation lists the seats from the observer's on."""
        return self.fields[field][(seat - self.observer) % self.variant.players]

    def value(self, field: str, seat: int) -> int:
        return int(self.row(field, seat))


def progress_line(view: View, seat: int) -> list[str]:
    return [f"progress {view.value('progress', seat)} of {view.variant.max_progress}"]


def no_lines(view: View) -> list[str]:
    return []


@dataclass(frozen=True, kw_only=True)
class Text:
    """How a game reads as text. Every field has a plain default."""

    codes: Mapping[int, str] = field(default_factory=dict)  # A short name for each kind of card.
    player: Callable[[View, int], list[str]] = progress_line  # The entries of a seat's line.
    boards: Callable[[View], list[str]] = no_lines  # Lines to go below the seats'.
    questions: Mapping[int, str] = field(default_factory=dict)  # What each decision asks for.
    attacked: str = "is attacked"  # What an attack's victim suffers.
    verbs: Mapping[str, str] = field(default_factory=dict)  # A line on each, for language models.

    def question(self, decision: int) -> str:
        shared: dict[int, str] = {
            Decision.FLIP: "flip",
            Decision.FORGET: "forget a card",
            Decision.FURTHER_FLIP: "flip another card",
        }
        return {**shared, **self.questions}.get(decision, "choose")

    def codes_for(self, variant: Variant) -> dict[int, str]:
        """A kind with no code gets the start of its name or, if those would clash, its number."""
        starts = {
            int(face.kind): face.kind.name.lower()[: 2 if face.colour else 4]
            for face in variant.faces
        }
        if len(set(starts.values())) < len(starts):
            starts = {kind: str(kind + 1) for kind in starts}
        return {**starts, **self.codes}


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
