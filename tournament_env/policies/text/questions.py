"""The rules and a decision in words. Both are made from a layout and one seat's observation."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from tournament_env.engine.actions import action_name
from tournament_env.kit.game import choice_number
from tournament_env.kit.layout import Layout
from tournament_env.kit.rulebook import rules_of
from tournament_env.view.text import described, known_cards
from tournament_env.view.views import Position

# Scores under other words cannot be compared, so any change to a prompt is a new version.
PROMPT_VERSION = 1
_SHARED_VERBS = {
    "flip": "flip C: turn over the face-down card in cell C.",
    "forget": "forget C: drop cell C from your memory. You are asked to only if it is too full.",
}
_REMEMBER = (
    "A card that you knew at an earlier turn is still in its cell, even if it is no longer shown, "
    "unless that cell is now a hole or was newly dealt. The oldest turns may be left out."
)
_ANSWER = 'End your reply with "Action:" and exactly one of the legal actions.'


def instructions(layout: Layout, is_conversation: bool) -> str:
    """What every prompt of a game begins with."""
    meanings = {**_SHARED_VERBS, **layout.game.text.verbs}
    verbs = [meanings[verb] for verb, span in layout.actions.items() if span and verb in meanings]
    aim = "first place" if layout.options.get("rewards") == "winner" else "the best place"
    parts = [
        f"You are playing a memory card game for {layout.players} players. Play for {aim}.",
        rules_of(layout).strip(),
        "\n".join(["ACTIONS", *(f"- {line}" for line in verbs)]),
        "A cell's number is its row's label plus its column's. You are shown only the cards that "
        f"your seat knows. {_REMEMBER * is_conversation}".strip(),
        f"You may think first. {_ANSWER}",
    ]
    return "\n\n".join(parts)


def correction(problem: str) -> str:
    return f"That reply could not be used. {problem} Try once more. {_ANSWER}"


@dataclass(frozen=True)
class Question:
    seat: int
    text: str
    note: str  # What a conversation keeps of the text: all that later views cannot show.
    legal: dict[str, int]  # The actions by name.


def question(layout: Layout, observation: np.ndarray, mask: np.ndarray, news: str = "") -> Question:
    """`news` is a line to come first."""
    seat = int(layout.split(observation)["seat"][0])
    view = Position(layout, observation, f"as player_{seat} knows it")
    legal = _named(view, np.flatnonzero(mask).tolist())
    first = [news] * bool(news) + _newly_dealt(view)
    text = [*first, described(view, list(legal)), *_usable(view), _ANSWER]
    note = [*first, f"Cards that you knew: {known_cards(view)}"]
    return Question(seat, "\n".join(text), "\n".join(note), legal)


def _newly_dealt(view: Position) -> list[str]:
    dealt = np.flatnonzero(view.fields["dealt"])
    cells = "every cell" if len(dealt) == view.layout.cells else ", ".join(map(str, dealt))
    return [f"Newly dealt: {cells}"] if len(dealt) else []


def _usable(view: Position) -> list[str]:
    """An outside game's drawing may not say what a seat needs, so its observation does."""
    if "usable" not in view.fields:
        return []
    faces = [view.layout.faces[face] for face in np.flatnonzero(view.fields["usable"])]
    return [f"Cards that you could use: {', '.join(faces) or 'none'}"]


def _named(view: Position, actions: list[int]) -> dict[str, int]:
    """A game names its choices from its state, which no player may see. The observation stands in.

    If that will not do for an outside game, its choices are numbered.
    """
    layout, state = view.layout, _as_state(view)
    try:
        names = {action_name(layout, state, action): action for action in actions}
    except (AttributeError, LookupError, TypeError):
        names = {}
    if len(names) == len(actions):
        return names
    return {
        " ".join(map(str, (verb, *choice_number(state, layout.variant, verb, index))))
        if verb in layout.variant.choices
        else f"{verb} {index}": action
        for verb, span in layout.actions.items()
        for index, action in enumerate(span)
        if action in actions
    }


def _as_state(view: Position) -> Any:
    """The fields for each seat, in absolute order as a state has them, and the mover."""
    fields = {
        name: np.roll(field, view.observer, axis=0).tolist()
        for name, field in view.fields.items()
        if len(field) == view.layout.players
    }
    return SimpleNamespace(**fields | {"mover": view.observer})
