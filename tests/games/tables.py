"""An outside game that can have any number of cards: take the cards in the order of their kinds."""

from enum import IntEnum

from tournament_env.kit import Face, Game, Variant, table

Kind = IntEnum("Kind", "first second third", start=0)


def variant(players=2, cards=127):
    copies = {Face(kind): (cards + 2 - kind) // 3 for kind in Kind}
    options = {"players": players, "cards": cards}
    return Variant(options=options, cards=copies, max_steps=3000, max_progress=min(cards, 127))


def can_use(state, setup, seat, card):
    return card == 1 + (setup.cells - state.on_table) % 3


def flip(state, setup):
    if not can_use(state, setup, state.mover, table.flipped_card(state)):
        table.turn_back(state, setup)
        return
    table.take(state)
    state.standing[state.mover] += 1
    if state.on_table == 0:
        table.end_by_standing(state, setup)


def progress(state, setup, seat):
    return state.standing[seat]


GAME = Game(name="tables", variant=variant, flip=flip, can_use=can_use, progress=progress)
