"""Moves and prompts as sentences for people, in which seats are "you" and colours."""

from typing import NamedTuple

from tournament_env.engine.games import Games
from tournament_env.engine.moves import Move
from tournament_env.engine.witness import usable_cards
from tournament_env.kit.narration import (
    Deed,
    Names,
    Narration,
    Prompt,
    Turn,
    face_name,
    with_article,
)
from tournament_env.kit.scene import INKS
from tournament_env.kit.text import colour_name
from tournament_env.view.views import Position, view_of

ORDINALS = ("", "first", "second", "third", "fourth")
# For games in which a seat owns no colour of cards. No card has any of these.
_PAWNS = {"Orange": "#c25400", "Purple": "#7b3fb3", "Teal": "#00796b", "Brown": "#6d4c41"}
_INKS = _PAWNS | {colour_name(colour).title(): INKS[colour] for colour in range(1, len(INKS))}


class Told(NamedTuple):
    """One move in words."""

    text: str
    lasting: str  # What may stay on the page, since it names no card that was turned back.
    cards: dict[int, int]  # By cell, the cards that were face up during it, in the order flipped.


def narration_of(view: Position) -> Narration:
    return view.layout.game.load_picture().narration


def names_at(view: Position, person: int | None, earlier: Names | None = None) -> Names:
    """A seat is called by the colour that it owns, or that it last owned."""
    seats, owned = range(view.layout.players), narration_of(view).colour
    if owned is None:
        return Names(tuple(_PAWNS)[: len(seats)], person)
    were = earlier.names if earlier else [f"Player {seat}" for seat in seats]
    return Names(tuple(colour_name(owned(view, s)).title() or were[s] for s in seats), person)


def standing(view: Position, seat: int) -> str:
    picture = view.layout.game.load_picture()
    return (picture.narration.standing or picture.status)(view, seat)


def heading(view: Position, names: Names, seat: int) -> dict[str, str]:
    """What a page writes above a seat's panel."""
    name, place = names.names[seat], view.value("place", seat)
    title = name if seat != names.person else f"You ({name})" if name in _INKS else "You"
    words = [f"{ORDINALS[place]} place"] * bool(place) + [standing(view, seat)]
    return {"title": title, "ink": _INKS.get(name, INKS[0]), "standing": ", ".join(words)}


def tell(move: Move, names: Names) -> Told:
    before, after = view_of(move.before, 0), view_of(move.after, 0)
    turned_back, taken, _ = move.changes
    truth, flipped = move.before.cards(0), [move.event.cell] * (move.event.cell >= 0)
    in_play = [*before.face_up, *flipped]  # The last is the card that the move is about.
    card = ""
    if in_play:
        card = with_article(after.variant.faces[truth[in_play[-1]] - 1], after.variant)
        card += f" (cell {in_play[-1]})" * bool(flipped)
    counts = len(taken), len(turned_back)
    deed = Deed(before, after, names, move.seat, move.action, card, *counts, move.victim)
    text = lasting = narration_of(after).tell(deed) if move.is_public else _forgetting(deed)
    if move.event.passed:
        is_own = move.seat == names.person  # A person may well have forgotten the card.
        text += " It had been shown before: a pass." if is_own else " It knew the card: a pass."
        lasting = f"{deed.who} passed."
    elif turned_back:
        lasting = f"{deed.who} turned {'the cards' if len(turned_back) > 1 else 'a card'} back."
    more = "".join(f" {sentence}" for sentence in _consequences(move, names, after))
    return Told(text + more, lasting + more, {cell: int(truth[cell]) for cell in in_play})


def _forgetting(deed: Deed) -> str:
    return f"{deed.who} chose to forget the card in cell {deed.action.split()[1]}."


def _consequences(move: Move, names: Names, after: Position) -> list[str]:
    *_, laid = move.changes
    sentences = []
    if len(laid) == after.layout.cells:
        sentences.append("The cards are dealt afresh.")
    elif laid:
        what = after.variant.hint.name if after.variant.hint else "new"
        sentences.append(f"{len(laid)} {what} cards were laid face down.")
    if after.mover is None:
        return [*sentences, "The clock ran out." if move.after.timeouts(0) else "The game is over."]
    for seat, place in move.leavers.items():
        did = f"finished {ORDINALS[place]}" if place else narration_of(after).out
        sentences.append(f"{names.subject(seat)} {did}.")
    return sentences


def prompt(games: Games, names: Names) -> Prompt:
    """What the mover of a single game is asked."""
    view = view_of(games, 0)
    faces, remaining = view.variant.faces, view.fields["remaining"]
    can_use = usable_cards(games)[0, 1:]
    usable = [face for index, face in enumerate(faces) if can_use[index] and remaining[index]]
    card = face_name(faces[view.fields["cards"][view.face_up[-1]] - 1]) if view.face_up else ""
    asked = narration_of(view).ask(Turn(view, names, view.mover or 0, card, usable))
    return asked or Prompt(view.asked)
