"""A position as plain text. It is drawn from an observation, and so can show nothing more."""

from collections.abc import Sequence

import numpy as np

from tournament_env.kit.table import COLOURS, NO_COLOUR
from tournament_env.kit.text import columns, flowed
from tournament_env.view.views import Position

_CELL_WIDTH = 6
_FACE_DOWN, _HINTED, _HOLE = "::", "~~", "."
_INITIALS = dict(zip(COLOURS, "rgkb", strict=True))


def as_text(view: Position) -> str:
    drawing = view.layout.game.text
    players = [
        [
            f"{'>' if seat == view.mover else ' '} player_{seat}",
            f"place {place}" if (place := view.value("place", seat)) else "",
            *drawing.player(view, seat),
        ]
        for seat in range(view.layout.players)
    ]
    heading = [view.heading, view.question]
    parts = (
        heading,
        columns(players),
        drawing.boards(view),
        *_table(view, drawing.codes_for(view.variant)),
    )
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def described(view: Position, legal: Sequence[str]) -> str:
    """For a reader who is to move: the picture, the known cards by name, and the actions."""
    return (
        f"You are player_{view.observer}.\n{as_text(view)}\n"
        f"Cards that you know: {known_cards(view)}\n"
        f"Legal actions: {', '.join(legal) or 'none'}\n"
    )


def known_cards(view: Position) -> str:
    cards, faces = view.fields["cards"], view.layout.faces
    return ", ".join(f"{cell} {faces[cards[cell] - 1]}" for cell in np.flatnonzero(cards)) or "none"


def _table(view: Position, codes: dict[int, str]) -> tuple[list[str], list[str]]:
    """The cards in their rows, and a key to the marks that were used."""
    layout, fields = view.layout, view.fields
    marks = [_FACE_DOWN if is_there else _HOLE for is_there in fields["on_table"]]
    key = {_FACE_DOWN: "face down", _HOLE: "hole"}
    if hint := layout.variant.hint:
        for cell in np.flatnonzero(fields[hint.field]).tolist():
            marks[cell], key[_HINTED] = _HINTED, f"{hint.field} {hint.name}"

    known = np.flatnonzero(fields["cards"]).tolist()
    faces = {cell: layout.variant.faces[fields["cards"][cell] - 1] for cell in known}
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
