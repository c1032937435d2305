"""The rows of dragons, as text."""

from tournament_env.games.dragons.rules import Kind
from tournament_env.kit.text import Text, View, bar, colour_name

CODES: dict[int, str] = {
    Kind.CHAMPION: "ch",
    Kind.SMALL_DRAGON: "sd",
    Kind.SMALL_SPELL: "ss",
    Kind.BIG_DRAGON: "BD",
    Kind.BIG_SPELL: "BS",
    Kind.GOLDEN_EGG: "eg",
    Kind.FIRE: "fi",
}


def player(view: View, seat: int) -> list[str]:
    progress, kinds = view.value("progress", seat), view.variant.setup["row"]
    rows = (progress - row * len(kinds) for row in range(view.variant.options["rows"]))
    bars = " ".join(bar(min(max(done, 0), len(kinds)), len(kinds)) for done in rows)
    if not view.value("playing", seat):
        need = ""
    elif view.value("burning", seat):
        need = "BURNING, needs a small spell"
    else:
        need = f"needs a {kinds[progress % len(kinds)].name.lower().replace('_', ' ')}"
    return [bars, colour_name(view.value("colour", seat)), need]


TEXT = Text(codes=CODES, player=player, attacked="is set on fire")
