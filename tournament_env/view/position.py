"""A whole position as scenes: the cards on the table, and a panel for each seat."""

from collections.abc import Sequence

from tournament_env.engine.moves import Move
from tournament_env.kit import cards
from tournament_env.kit.layout import Layout
from tournament_env.kit.scene import Scene
from tournament_env.view.views import Position


def card(layout: Layout, code: int) -> Scene:
    return cards.face(layout.variant.faces[code - 1], layout.game.load_picture().glyph)


def panel(
    view: Position, seat: int, choices: Sequence[str] = (), traced: Sequence[Move] = ()
) -> Scene:
    """With a mark for each of the mover's `choices` on it, and a trace of each move in `traced`."""
    picture = view.layout.game.load_picture()
    scene = picture.panel(view, seat, choices)
    traces = (
        shape for move in traced for shape in picture.trace(view, seat, move.seat, move.action)
    )
    return scene._replace(shapes=(*scene.shapes, *traces))


def status(view: Position, seat: int) -> str:
    place = view.value("place", seat)
    parts = [f"place {place}" * bool(place), view.layout.game.load_picture().status(view, seat)]
    return ", ".join(filter(None, parts))
