"""A game in sentences, for the table and the replay page. They are made from public views alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tournament_env.kit.table import NO_COLOUR, Decision
from tournament_env.kit.text import View, colour_name
from tournament_env.kit.variant import Face, Variant

_ALL_OF = ("", "", "both", "all three", "all four", "all five")
_MOST_NAMED = 7  # A longer list of the cards that a player can use would not help.


class Names(NamedTuple):
    """What each seat is called. Sentences are in the past tense, which suits "you" and a name."""

    names: tuple[str, ...]
    person: int | None = None  # The seat that is "you".

    def subject(self, seat: int) -> str:
        return "You" if seat == self.person else self.names[seat]

    def object(self, seat: int) -> str:
        return "you" if seat == self.person else self.names[seat]

    def possessive(self, seat: int) -> str:
        return "your" if seat == self.person else f"{self.names[seat]}'s"


class Deed(NamedTuple):
    """One decision, as a bystander saw it."""

    before: View
    after: View
    names: Names
    seat: int
    action: str
    card: str  # The card that was flipped or chosen about, in words, or "".
    taken: int  # How many cards left the table.
    turned_back: int
    victim: int | None

    @property
    def who(self) -> str:
        return self.names.subject(self.seat)

    @property
    def verb(self) -> str:
        return self.action.split()[0]

    def gained(self, field: str) -> int:
        return self.after.value(field, self.seat) - self.before.value(field, self.seat)


class Turn(NamedTuple):
    """A decision that the person is to make."""

    view: View
    names: Names
    seat: int
    card: str  # The name of the card that is face up, or "".
    usable: Sequence[Face]  # The faces on the table that a flip could use.

    @property
    def decision(self) -> int:
        return self.view.number("decision")


class Prompt(NamedTuple):
    task: str  # It follows "Your turn:".
    advice: str = ""


def face_name(face: Face) -> str:
    """Such as "red small spell" or "obstacle B"."""
    words = [colour_name(face.colour), *face.kind.name.lower().split("_")]
    return " ".join(word.upper() if len(word) == 1 else word for word in words if word)


def with_article(face: Face, variant: Variant) -> str:
    name = face_name(face)
    if len(name.split()[-1]) == 1:
        return name
    if variant.cards.get(face) == 1:
        return f"the {name}"
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def counted(count: float, thing: str) -> str:
    return f"{count:,g} {thing}{'' if count == 1 else 's'}"


def what_is_usable(turn: Turn) -> str:
    """A sentence, or "". A kind that would do in several colours is named once, without any."""
    kinds = [face.kind for face in turn.usable]
    faces = dict.fromkeys(
        face if kinds.count(face.kind) == 1 else Face(face.kind, NO_COLOUR) for face in turn.usable
    )
    if not 0 < len(faces) <= _MOST_NAMED:
        return ""
    *others, last = (with_article(face, turn.view.variant) for face in faces)
    return f"You can use {', '.join(others)} or {last}." if others else f"You need {last}."


def tell_plainly(deed: Deed) -> str:
    if deed.verb == "decline":
        return f"{deed.who} declined{f', and turned back {deed.card}' * bool(deed.turned_back)}."
    did = f"flipped {deed.card}" if deed.verb == "flip" else f'chose "{deed.action}"'
    if deed.victim is not None:
        return f"{deed.who} {did}, which hit {deed.names.object(deed.victim)}."
    if deed.verb == "flip" and deed.taken == 1:
        return f"{deed.who} took {deed.card}."
    if count := deed.taken or deed.turned_back:
        cards = f"{_ALL_OF[count]} cards" if count > 1 else "it"
        outcome = f"took {cards}" if deed.taken else f"turned {cards} back"
        return f"{deed.who} {did}, and {outcome}."
    return f"{deed.who} {did}."


def ask_plainly(turn: Turn) -> Prompt | None:
    """None leaves the wording to the game's `Text.questions`."""
    return Prompt("flip a card", what_is_usable(turn)) if turn.decision == Decision.FLIP else None


def label_plainly(action: str, names: Names) -> str:
    return action.capitalize()


class Narration(NamedTuple):
    """Every field has a plain default."""

    tell: Callable[[Deed], str] = tell_plainly
    ask: Callable[[Turn], Prompt | None] = ask_plainly
    label: Callable[[str, Names], str] = label_plainly  # Of the button or mark for a choice.
    # The colour of cards that a seat owns, if seats own any. A seat is then called by it.
    colour: Callable[[View, int], int] | None = None
    standing: Callable[[View, int], str] | None = None  # How far a seat has come.
    out: str = "dropped out"  # What a seat did that stops playing before it has a place.
    places: Callable[[View], str] | None = None  # How the places of a whole game come about.
    progress: Callable[[View], str] | None = None  # What the clock ranks by: "placed by ...".
