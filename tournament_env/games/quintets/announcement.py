"""Which cards an announced quintet still lacks."""

from tournament_env.compiled.jit import Record
from tournament_env.games.quintets.rules import FULL_POOL, is_usable_fifth
from tournament_env.kit import table


def lacking(state: Record, setup: Record) -> list[int]:
    """The cards that would help. There are none once a card has made the quintet hopeless."""
    places = {
        card: min(setup.kind[card], FULL_POOL)
        for card in range(1, setup.faces + 1)
        if setup.kind[card] < FULL_POOL or is_usable_fifth(state, setup, state.mover, card)
    }
    filled = {places.get(table.face_up_card(state, index)) for index in range(state.showing)}
    if None in filled or len(filled) < state.showing:
        return []
    return [card for card, place in places.items() if place not in filled]
