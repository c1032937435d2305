"""Which actions are legal. They are the flips, a `forget` for each cell, and then the choices."""

import numpy as np

from tournament_env.compiled import bits
from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.lanes import LANES, load, store
from tournament_env.compiled.raw import fill
from tournament_env.compiled.streams import below
from tournament_env.kit.memories.seen import UNKNOWN
from tournament_env.kit.table import HOLE, Decision, is_over


@jitable
def first_choice(setup: Record) -> int:
    return 2 * setup.cells


@jitable
def may_flip(game: Record) -> bool:
    return (game.asked == Decision.FLIP) | (game.asked == Decision.ANNOUNCED_FLIP)


@jitable
def is_legal(game: Record, setup: Record, action: int) -> bool:
    cells = setup.cells
    if game.forgetting:
        return cells <= action < 2 * cells and game.age[game.mover, action - cells] != UNKNOWN
    if action < cells:
        legal = may_flip(game) & (game.cards[action] != HOLE)
        for index in range(game.showing):
            legal &= game.face_up[index] != action
        return legal
    legal = False
    for index in range(game.offered):
        legal |= game.offers[index] == action - first_choice(setup)
    return legal


@jitable
def random_action(game: Record, setup: Record, luck: np.uint64) -> int:
    cells, everywhere = setup.cells, (-1, -1)
    if game.forgetting:
        unknown = bits.cells_equal(game.age[game.mover], cells, UNKNOWN)
        return cells + bits.nth(
            bits.without(everywhere, unknown), below(luck, cells - bits.size(unknown))
        )
    flips = (game.on_table - game.showing) * may_flip(game)
    pick = below(luck, flips + game.offered)
    if pick >= flips:
        return first_choice(setup) + game.offers[pick - flips]
    face_down = bits.without(everywhere, bits.cells_equal(game.cards, len(game.cards), HOLE))
    for index in range(game.showing):
        face_down = bits.without(face_down, bits.only(game.face_up[index]))
    return bits.nth(face_down, pick)


@jitable
def write_mask(game: Record, setup: Record, seat: int, row: np.ndarray) -> None:
    """All 0 off the seat's turn. All 1 once the game is over, as samplers need some action."""
    cells = setup.cells
    fill(row, 0, setup.num_actions, is_over(game))
    if is_over(game) or seat != game.mover:
        return
    if game.forgetting:
        for cell in range(cells):
            row[cells + cell] = game.age[seat, cell] != UNKNOWN
        return
    if may_flip(game):
        for block in range(0, cells, LANES):
            start = min(block, cells - LANES)
            store(row, start, load(game.cards, start) != HOLE)
        for index in range(game.showing):
            row[game.face_up[index]] = 0
    for index in range(game.offered):
        row[first_choice(setup) + game.offers[index]] = 1
