"""A position as plain text. It is drawn from an observation, and so can show nothing more.

Each game's module has `CODES`, a short name for each kind of card; `player(view, seat)`, the
entries of a seat's line; and `boards(view)`, any lines to go below those.
"""

import numpy as np

from tournament_env.engine.games import Games
from tournament_env.engine.layout import Layout
from tournament_env.engine.registry import module_of
from tournament_env.rules.table import COLOURS, NO_COLOUR, Decision
from tournament_env.view.common import View, columns, flowed

_CELL_WIDTH = 6
_FACE_DOWN, _RETURNED, _HOLE = "::", "~~", "."
_INITIALS = dict(zip(COLOURS, "rgkb", strict=True))
_ASKED = {
    Decision.FLIP: "flip",
    Decision.FORGET: "forget a card",
    Decision.ANNOUNCED_FLIP: "flip for an announced quintet",
    Decision.SPOIL: "spoil a pool, or decline",
    Decision.OBSTACLE: "place an obstacle",
    Decision.LAY: "lay the tile, or decline",
    Decision.CLEAR: "clear an obstacle, or decline",
    Decision.BLOCK: "block a board, or decline",
}


def seat_view(layout: Layout, observation: np.ndarray) -> str:
    """What a seat knows, from its observation in the index encoding."""
    view = View(layout._encoded("index"), observation)
    return _draw(view, f"as player_{view.observer} knows it")


def bystander_view(games: Games, row: int) -> str:
    """What is public, with the cards that are face up or were turned back just now."""
    rows, seats = np.array([row], np.int64), np.zeros(1, np.int64)
    view = View(games.index_layout, games.observe(rows, seats, games.index_layout)[0][0])
    record, cards = games.records[row], view.fields["cards"]
    in_sight = record["face_up"][: record["showing"] + record["turned_back"]]
    cards[:] = 0
    cards[in_sight] = record["cards"][in_sight]
    view.fields["decision"][0] = record["asked"]  # That a seat must forget is its own affair.
    return _draw(view, "as a bystander sees it")


def _draw(view: View, whose: str) -> str:
    layout = view.layout
    drawing = module_of(layout._task.game, "drawing")
    decision = Decision(view.number("decision"))
    mover = (view.observer + view.number("mover")) % layout.players
    is_over = decision == Decision.GAME_OVER
    players = [
        [
            f"{'>' if seat == mover and not is_over else ' '} player_{seat}",
            f"place {place}" if (place := view.value("place", seat)) else "",
            *drawing.player(view, seat),
        ]
        for seat in range(layout.players)
    ]
    heading = [
        f"{layout.task}, {whose}, with {view.number('clock')}% of the clock left",
        "The game is over." if is_over else f"player_{mover} is to {_ASKED[decision]}.",
    ]
    parts = (heading, columns(players), drawing.boards(view), *_table(view, drawing.CODES))
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _table(view: View, codes: dict[int, str]) -> tuple[list[str], list[str]]:
    """The cards in their rows, and a key to the marks that were used."""
    layout, fields = view.layout, view.fields
    marks = [_FACE_DOWN if is_there else _HOLE for is_there in fields["on_table"]]
    key = {_FACE_DOWN: "face down", _HOLE: "hole"}
    for cell in np.flatnonzero(fields.get("returned", ())):
        marks[cell], key[_RETURNED] = _RETURNED, "returned water"

    known = np.flatnonzero(fields["cards"])
    faces = {cell: layout._variant.faces[fields["cards"][cell] - 1] for cell in known}
    for cell, face in faces.items():
        marks[cell] = codes[face.kind]
        if face.colour != NO_COLOUR:
            marks[cell] = f"{_INITIALS[COLOURS[face.colour - 1]]}.{marks[cell]}"
    for colour in sorted({face.colour for face in faces.values()} - {NO_COLOUR}):
        key[_INITIALS[COLOURS[colour - 1]]] = COLOURS[colour - 1]
    for kind in sorted({face.kind for face in faces.values()}):
        key[codes[kind]] = kind.name.lower().replace("_", " ")
    for number in filter(None, fields.get("face_up", ())):
        marks[number - 1], key["[ ]"] = f"[{marks[number - 1]}]", "face up"

    rows = [("", [f"+{column}" for column in range(layout.width)])] + [
        (str(first), marks[first : first + layout.width])
        for first in range(0, layout.cells, layout.width)
    ]
    lines = [
        f"{label:>3} {''.join(f'{mark:^{_CELL_WIDTH}}' for mark in row)}".rstrip()
        for label, row in rows
    ]
    return lines, flowed(f"{mark} = {meaning}" for mark, meaning in key.items())
