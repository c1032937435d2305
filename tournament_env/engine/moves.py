"""One decision of a single game, told in words."""

from dataclasses import dataclass

import numpy as np

from tournament_env.engine.events import Events
from tournament_env.engine.games import Games

_HOW_MANY = ("", "", "both ", "all three ", "all four ", "all five ")


@dataclass(frozen=True)
class Move:
    """One decision, and what everyone saw come of it."""

    action: str
    card: str | None  # The face that was flipped.
    text: str
    event: Events
    number: int  # Of the action.
    before: Games  # The position in which it was made.

    @property
    def seat(self) -> int:
        return self.event.seat

    @property
    def victim(self) -> int | None:
        return self.event.victim if self.event.attacked else None

    @property
    def is_public(self) -> bool:
        return not self.action.startswith("forget ")


def move_between(before: Games, after: Games, action: int) -> Move:
    """The decision that led from one position to the next."""
    layout, event, name = after.layout, after.last_event(), before.action_name(0, action)
    turned_back, taken, laid = (np.flatnonzero(each) for each in after.changes(after.all_rows))
    card = layout.faces[event.card - 1] if event.card else None
    outcomes = []
    if event.attacked:
        outcomes.append(f"player_{event.victim} {layout.game.text.attacked}")
    elif event.taken:
        outcomes.append(f"{_HOW_MANY[len(taken)]}taken")
    elif event.turned_back:
        outcomes.append(f"{_HOW_MANY[len(turned_back)]}turned back")
    if len(laid) == layout.cells:
        outcomes.append("a fresh deal")
    elif len(laid):
        hint = layout.variant.hint
        what = f"{hint.name} returns to" if hint else "cards are laid on"
        outcomes.append(f"{what} {', '.join(map(str, laid))}")
    outcomes += ["the clock has run out"] * int(after.timeouts(0))
    is_placed, is_out = after.places(0) > before.places(0), after.are_out(0) > before.are_out(0)
    for seat in range(layout.players):
        if is_placed[seat]:
            outcomes.append(f"player_{seat} takes place {after.places(0)[seat]}")
        elif is_out[seat]:
            outcomes.append(f"player_{seat} is out")
    said = f"player_{event.seat}: {name}" + (f", {card}" if card else "")
    return Move(name, card, "; ".join([said, *outcomes]) + ".", event, action, before)
