"""The pools and quintets of the second task, as text."""

from tournament_env.games.quintets.rules import (
    EGG_QUINTETS,
    FULL_POOL,
    LAKE_QUINTETS,
    Choice,
    Kind,
    Part,
)
from tournament_env.kit.table import Decision
from tournament_env.kit.text import Text, View, bar, colour_name

CODES: dict[int, str] = {
    Kind.WATER_1: "w1",
    Kind.WATER_2: "w2",
    Kind.WATER_3: "w3",
    Kind.WATER_4: "w4",
    Kind.AJAR_EGG: "ajar",
    Kind.OPEN_EGG: "open",
    Kind.CLOSED_EGG: "shut",
    Kind.DWELLING: "dwel",
    Kind.GRINDYLOW: "grin",
    Kind.MERFOLK: "merf",
    Kind.CHAMPION: "ch",
    Kind.HOSTAGE: "ho",
}


def player(view: View, seat: int) -> list[str]:
    part = Part(view.value("part", seat))
    needed = EGG_QUINTETS if part == Part.EGG else LAKE_QUINTETS
    spoiled = view.value("spoiled", seat)
    fifths = enumerate(view.row("held", seat), start=Kind.DWELLING)
    held = [CODES[Kind(kind)] for kind, is_held in fifths if is_held]
    is_match = "half_points" in view.fields
    return [
        f"{view.value('half_points', seat) / 2:g} pts" if is_match else "",
        f"{part.name.lower()} {view.value('quintets', seat)}/{needed}",
        f"pool {bar(view.value('pool', seat), FULL_POOL)}",
        colour_name(view.value("colour", seat)),
        f"{spoiled} spoiled" if spoiled else " ".join(held),
    ]


TEXT = Text(
    codes=CODES,
    player=player,
    questions={
        Decision.FURTHER_FLIP: "flip for an announced quintet",
        Choice.SPOIL: "spoil a pool, or decline",
    },
    attacked="has a pool spoiled",
    verbs={
        "spoil": "spoil P: put the face-up closed egg on player P's full pool.",
        "decline": "decline: turn the face-up closed egg back.",
        "announce": "announce: in the lake, announce a quintet, and then flip five cards.",
    },
)
