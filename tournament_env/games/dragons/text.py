"""The rows of dragons, as text."""

from tournament_env.games.dragons.rules import ROW, ROW_LENGTH, Kind
from tournament_env.kit.text import View, bar, colour_name

ATTACKED = "is set on fire"
CODES = {
    Kind.CHAMPION: "ch",
    Kind.SMALL_DRAGON: "sd",
    Kind.SMALL_SPELL: "ss",
    Kind.BIG_DRAGON: "BD",
    Kind.BIG_SPELL: "BS",
    Kind.GOLDEN_EGG: "eg",
    Kind.FIRE: "fi",
}


def player(view: View, seat: int) -> list[str]:
    progress = view.value("progress", seat)
    rows = (progress - row * ROW_LENGTH for row in range(view.layout.options["rows"]))
    bars = " ".join(bar(min(max(done, 0), ROW_LENGTH), ROW_LENGTH) for done in rows)
    if not view.value("playing", seat):
        need = ""
    elif view.value("burning", seat):
        need = "BURNING, needs a small spell"
    else:
        need = f"needs a {ROW[progress % ROW_LENGTH].name.lower().replace('_', ' ')}"
    return [bars, colour_name(view.value("colour", seat)), need]


def boards(view: View) -> list[str]:
    return []
