"""Dragons in sentences."""

from tournament_env.kit.narration import (
    Deed,
    Narration,
    Prompt,
    Turn,
    tell_plainly,
    what_is_usable,
)
from tournament_env.kit.text import View, colour_name


def tell(deed: Deed) -> str:
    if deed.victim == deed.seat:
        burner = deed.names.object(deed.seat)
        return f"{deed.who} flipped {deed.card}, which set {burner} on fire."
    if deed.victim is not None:
        return f"{deed.who} set {deed.names.object(deed.victim)} on fire with {deed.card}."
    if deed.gained("burning") < 0:
        return f"{deed.who} put the fire out with {deed.card}."
    if deed.gained("colour") > 0:
        owned = colour_name(colour(deed.after, deed.seat))
        return f"{deed.who} took {deed.card}, and with it the colour {owned}."
    if deed.gained("colour") < 0:
        return f"{deed.who} completed a row with {deed.card}."
    return tell_plainly(deed)


def ask(turn: Turn) -> Prompt:
    fire = "You are on fire! " * turn.view.value("burning", turn.seat)
    return Prompt("flip a card", fire + what_is_usable(turn))


def colour(view: View, seat: int) -> int:
    return view.value("colour", seat)


def standing(view: View, seat: int) -> str:
    cards = f"{view.value('progress', seat)} of {view.variant.max_progress} cards"
    return cards + ", on fire" * view.value("burning", seat)


def places(view: View) -> str:
    rows = "a row" if view.variant.options["rows"] == 1 else "both rows"
    others = ", and the others share second place" * (view.variant.players > 2)
    return f"The first to complete {rows} wins{others}."


NARRATION = Narration(
    tell,
    ask,
    colour=colour,
    standing=standing,
    places=places,
    progress=lambda view: "the number of cards in their rows",
)
