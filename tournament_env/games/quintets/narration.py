"""The second task in sentences."""

from tournament_env.games.quintets.rules import (
    EGG_QUINTETS,
    FULL_POOL,
    LAKE_QUINTETS,
    QUINTET,
    Choice,
    Part,
)
from tournament_env.kit.narration import (
    Deed,
    Names,
    Narration,
    Prompt,
    Turn,
    ask_plainly,
    counted,
    label_plainly,
    tell_plainly,
    what_is_usable,
)
from tournament_env.kit.table import Decision
from tournament_env.kit.text import View, colour_name


def tell(deed: Deed) -> str:
    if deed.verb == "announce":
        return f"{deed.who} announced a quintet, and must flip five cards."
    if deed.victim == deed.seat:
        whose = deed.names.possessive(deed.seat)
        return f"{deed.who} flipped {deed.card}, which spoiled {whose} own pool."
    if deed.victim is not None:
        return f"{deed.who} spoiled {deed.names.possessive(deed.victim)} pool with {deed.card}."
    if deed.turned_back == QUINTET:
        return f"{deed.who} flipped {deed.card}. The five are no quintet, and were turned back."
    if deed.taken == QUINTET or (deed.taken and deed.before.value("pool", deed.seat) == FULL_POOL):
        which = "the announced" if deed.taken == QUINTET else "a"
        lake = " On to the lake!" * (deed.gained("part") > 0)
        return f"{deed.who} completed {which} quintet with {deed.card}.{lake}"
    return tell_plainly(deed)


def ask(turn: Turn) -> Prompt | None:
    if turn.decision == Choice.SPOIL:
        return Prompt("spoil a rival's pool, or decline", "Either way your turn ends.")
    if turn.decision == Decision.FURTHER_FLIP:
        number = 1 + sum(map(bool, turn.view.fields["face_up"]))
        advice = what_is_usable(turn) or "They cannot make a quintet now, but all must be flipped."
        return Prompt(f"flip card {number} of your {QUINTET}", advice)
    return ask_plainly(turn)


def label(action: str, names: Names) -> str:
    verb, *numbers = action.split()
    if verb == "spoil":
        return f"Spoil {names.possessive(int(numbers[0]))} pool"
    return "Announce a quintet" if verb == "announce" else label_plainly(action, names)


def standing(view: View, seat: int) -> str:
    part, spoiled = Part(view.value("part", seat)), view.value("spoiled", seat)
    needed = EGG_QUINTETS if part == Part.EGG else LAKE_QUINTETS
    reserved = colour_name(view.value("colour", seat))
    parts = [
        counted(view.value("half_points", seat) / 2, "point") if _is_match(view) else "",
        f"{view.value('quintets', seat)} of {needed} {part.name.lower()} quintets",
        f"{view.value('pool', seat)} of {FULL_POOL} water" * bool(view.value("pool", seat)),
        f"{spoiled} spoiled" * bool(spoiled),
        f"{reserved} pair" * bool(reserved),
    ]
    return ", ".join(filter(None, parts))


def _is_match(view: View) -> bool:
    return "half_points" in view.fields


def places(view: View) -> str:
    if _is_match(view):
        return "Each part gives points by place. The larger sum wins, and the lake breaks a tie."
    return "Players are placed in the order in which they finished their quintets."


def progress(view: View) -> str:
    by_cards = "their quintets, and then the water in their pools"
    return (
        f"their points, with the unfinished part scored by {by_cards}"
        if _is_match(view)
        else by_cards
    )


NARRATION = Narration(
    tell, ask, label, standing=standing, out="finished this part", places=places, progress=progress
)
