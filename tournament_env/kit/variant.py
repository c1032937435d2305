"""What a task's options come to: its deck, its table and its actions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from tournament_env.kit.table import COLOURS, MAX_PLAYERS, NO_COLOUR
from tournament_env.support.checks import whole_number


class Face(NamedTuple):
    kind: IntEnum
    colour: int = NO_COLOUR

    @property
    def name(self) -> str:
        kind = self.kind.name.lower()
        return kind if self.colour == NO_COLOUR else f"{COLOURS[self.colour - 1]}_{kind}"


@dataclass(frozen=True, eq=False)
class Variant:
    options: dict[str, Any]  # With the defaults filled in, as JSON values.
    faces: tuple[Face, ...]
    deck: tuple[int, ...]  # The first deal's cards. A card is 1 + its face's index.
    width: int
    max_steps: int
    max_progress: int
    max_face_up: int = 0  # At a decision.
    choices: dict[str, int] = field(default_factory=dict)  # Each verb's number of actions.
    setup: dict[str, Any] = field(default_factory=dict)  # Values for the game's SETUP_FIELDS.
    board: Any = None

    @property
    def players(self) -> int:
        return int(self.options["players"])


def check_players(players: object) -> int:
    return whole_number("players", players, 2, MAX_PLAYERS)


def deck_of(copies: dict[Face, int], faces: Sequence[Face]) -> tuple[int, ...]:
    return tuple(1 + faces.index(face) for face, count in copies.items() for _ in range(count))
