"""A whole position as scenes: the cards on the table, and a panel for each seat."""

from collections.abc import Sequence
from types import ModuleType

from tournament_env.kit import cards
from tournament_env.kit.layout import Layout
from tournament_env.kit.registry import module_of
from tournament_env.kit.scene import Scene
from tournament_env.kit.text import View


def _art(layout: Layout) -> ModuleType:
    return module_of(layout._task.game, "picture")


def card(layout: Layout, code: int) -> Scene:
    return cards.face(layout._variant.faces[code - 1], _art(layout).glyph)


def panel(view: View, seat: int, choices: Sequence[str] = ()) -> Scene:
    return _art(view.layout).panel(view, seat, choices)


def status(view: View, seat: int) -> str:
    place = view.value("place", seat)
    parts = [f"place {place}" * bool(place), _art(view.layout).status(view, seat)]
    return ", ".join(filter(None, parts))
