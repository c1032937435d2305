"""One decision of a single game, and its line in a history."""

import functools
from dataclasses import dataclass

import numpy as np

from tournament_env.engine.events import Events
from tournament_env.engine.games import Games

_HOW_MANY = ("", "", "both ", "all three ", "all four ", "all five ")


@dataclass(frozen=True)
class Move:
    """A decision between two positions, which are copies that nothing changes."""

    before: Games
    number: int  # Of the action.
    after: Games

    @functools.cached_property
    def event(self) -> Events:
        return self.after.last_event()

    @functools.cached_property
    def action(self) -> str:
        return self.before.action_name(0, self.number)

    @property
    def card(self) -> str | None:
        """The face that was flipped."""
        return self.after.layout.faces[self.event.card - 1] if self.event.card else None

    @property
    def seat(self) -> int:
        return self.event.seat

    @property
    def victim(self) -> int | None:
        return self.event.victim if self.event.attacked else None

    @property
    def is_public(self) -> bool:
        return not self.action.startswith("forget ")

    @functools.cached_property
    def changes(self) -> list[list[int]]:
        """The cells whose cards were turned back, those taken, and those laid."""
        return [np.flatnonzero(each).tolist() for each in self.after.changes(self.after.all_rows)]

    @property
    def leavers(self) -> dict[int, int]:
        """The seats that this decision placed or put out, with their places. Out is place 0."""
        places, were = self.after.places(0), self.before.places(0)
        has_left = (places > were) | (self.after.are_out(0) > self.before.are_out(0))
        return {seat: int(places[seat]) for seat in np.flatnonzero(has_left).tolist()}

    @property
    def text(self) -> str:
        layout, event, (turned_back, taken, laid) = self.after.layout, self.event, self.changes
        outcomes = []
        if event.attacked:
            outcomes.append(f"player_{event.victim} {layout.game.text.attacked}")
        elif event.taken:
            outcomes.append(f"{_HOW_MANY[len(taken)]}taken")
        elif event.turned_back:
            outcomes.append(f"{_HOW_MANY[len(turned_back)]}turned back")
        if len(laid) == layout.cells:
            outcomes.append("a fresh deal")
        elif laid:
            hint = layout.variant.hint
            what = f"{hint.name} returns to" if hint else "cards are laid on"
            outcomes.append(f"{what} {', '.join(map(str, laid))}")
        outcomes += ["the clock has run out"] * int(self.after.timeouts(0))
        for seat, place in self.leavers.items():
            outcomes.append(f"player_{seat} {f'takes place {place}' if place else 'is out'}")
        said = f"player_{event.seat}: {self.action}" + (f", {self.card}" if self.card else "")
        return "; ".join([said, *outcomes]) + "."


def move_between(before: Games, now: Games, action: int) -> Move:
    """The decision that led from a copy of a position to a game that goes on."""
    return Move(before, action, now.holding(now.records))
