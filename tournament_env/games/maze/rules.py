"""The third task: lay a path to the goal on your own board, and block the others'."""

import os
from enum import IntEnum

import numpy as np

from tournament_env.compiled.bits import cells_equal, lowest_bit
from tournament_env.compiled.jit import Record, jitable
from tournament_env.games.maze import board as geometry
from tournament_env.games.maze.board import (
    FAR,
    MAX_SPOTS,
    NOWHERE,
    OBSTACLES,
    OWN_COPIES,
    SIDES,
    STEPS,
    TILES,
    TURNS,
    Tile,
)
from tournament_env.games.maze.board_file import load_board
from tournament_env.kit import table
from tournament_env.kit.table import DECLINE, MAX_PLAYERS, NO_COLOUR, Decision
from tournament_env.kit.variant import Face, Variant, check_players, deck_of


class Kind(IntEnum):
    """A spot holds FREE, or 1 + the kind that was put there."""

    STRAIGHT = Tile.STRAIGHT
    CURVE = Tile.CURVE
    TEE = Tile.TEE
    CROSSING = Tile.CROSSING
    DEAD_END = 4
    OBSTACLE_A = 5
    OBSTACLE_B = 6
    OBSTACLE_C = 7
    OBSTACLE_D = 8
    CUP = 9


FREE = 0
# Ruling: the rulebook fixes 17 of a player's 25 cards. The other 8 are split evenly.
COLOURED = dict.fromkeys((Kind.STRAIGHT, Kind.CURVE, Kind.TEE), OWN_COPIES) | {Kind.CUP: 1}
PLAIN = {Kind.CROSSING: 4, Kind.DEAD_END: 4} | {
    Kind(Kind.OBSTACLE_A + i): 1 for i in range(OBSTACLES)
}

# The choices after DECLINE: a step, a side of the figure, and then spots right of the fold, first
# on the previous seat's board for obstacles, then on each later seat's for dead ends.
LAY = 1
CLEAR = LAY + STEPS
OBSTACLE = CLEAR + SIDES

CELLS = 128
OFFERS = 1 + (MAX_PLAYERS - 1) * MAX_SPOTS
SETUP_FIELDS: table.Fields = [("board", np.dtype(geometry.TABLES, align=True))]
FIELDS: table.Fields = [
    ("figure", "i1", (MAX_PLAYERS,)),  # A stop.
    ("chain", "i1", (MAX_PLAYERS,)),  # The steps of the shortest chain, or FAR.
    ("stranded", "i1", (MAX_PLAYERS,)),
    ("obstacles_placed", "i1"),
    ("first_seat", "i1"),  # Always 0. It lets these functions read an observation too.
    ("boards", "i1", (MAX_PLAYERS, MAX_SPOTS)),
]


def maze(players: int = 4, board: str | os.PathLike[str] | None = None) -> Variant:
    players, loaded = check_players(players), load_board(board)
    copies = {Face(kind): count * players for kind, count in PLAIN.items()} | {
        Face(kind, colour): count
        for colour in range(1, players + 1)
        for kind, count in COLOURED.items()
    }
    targets = len(loaded.targets)
    return Variant(
        # The text and not the path, so that what is stored with these options stands alone.
        options={"players": players, "board": None if loaded is load_board(None) else loaded.text},
        faces=tuple(copies),
        deck=deck_of(copies, list(copies)),
        width=10,
        max_steps=4000,
        max_progress=int(loaded.tables["distance"][loaded.tables["start"]]) + 1,
        max_face_up=1,
        choices={
            "decline": 1,
            "lay": STEPS,
            "clear": SIDES,
            "obstacle": targets,
            "block": (players - 1) * targets,
        },
        setup={"board": loaded.tables},
        board=loaded,
    )


def choice_arguments(game: Record, variant: Variant, verb: str, index: int) -> tuple[int, ...]:
    """The numbers after the verb in an action's name."""
    board, mover = variant.board, int(game["mover"])
    figure = board.stops[game["figure"][mover]]
    if verb == "lay":
        spot = geometry.beside(figure, index // TURNS)
        return *spot, *geometry.beside(spot, geometry.exit_side(index))
    if verb == "clear":
        return geometry.beside(figure, index)
    if verb == "obstacle":
        return board.targets[index]
    if verb == "block":
        later, target = divmod(index, len(board.targets))
        return (mover + 1 + later) % variant.players, *board.targets[target]
    return ()


@jitable
def start(game: Record, setup: Record) -> None:
    table.deal(game, setup, setup.deck)
    for seat in range(setup.players):
        game.figure[seat] = setup.board.start
        game.chain[seat] = distance(game, setup, seat)
    ask_for_obstacle(game, setup)


@jitable
def flip(game: Record, setup: Record) -> None:
    card, seat = table.flipped_card(game), game.mover
    kind = setup.kind[card]
    if kind == Kind.DEAD_END:
        offer_blocks(game, setup)
        table.ask_or_turn_back(game, setup, Decision.BLOCK)
    elif not can_use(game, setup, seat, card):
        table.turn_back(game, setup)
    elif kind == Kind.CUP:
        take_cup(game, setup)
    elif kind < TILES:
        offer_each(game, LAY, open_steps(game, setup, seat, kind))
        table.ask_or_turn_back(game, setup, Decision.LAY)
    else:
        offer_each(game, CLEAR, sides_holding(game, setup, seat, kind))
        table.ask_or_turn_back(game, setup, Decision.CLEAR)


@jitable
def choose(game: Record, setup: Record, choice: int) -> None:
    if choice == DECLINE:
        table.turn_back(game, setup)
    elif game.asked == Decision.OBSTACLE:
        place_obstacle(game, setup, choice - OBSTACLE)
    elif game.asked == Decision.CLEAR:
        clear_obstacle(game, setup, choice - CLEAR)
    else:
        if game.asked == Decision.LAY:
            changed = lay_tile(game, setup, choice - LAY)
        else:
            changed = place_dead_end(game, setup, choice - first_block(setup))
        strand_players(game, setup, changed)
        end_or_go_on(game, setup)


@jitable
def can_use(game: Record, setup: Record, seat: int, card: int) -> bool:
    """Whether the card can serve the player's own way. Dead ends never do."""
    kind, colour = setup.kind[card], setup.colour[card]
    if kind == Kind.DEAD_END or (colour != NO_COLOUR and colour != colour_of(game, setup, seat)):
        return False
    if game.figure[seat] == setup.board.goal:
        return kind == Kind.CUP
    if kind < TILES:
        return open_steps(game, setup, seat, kind) != 0
    return sides_holding(game, setup, seat, kind) != 0


@jitable
def colour_of(game: Record, setup: Record, seat: int) -> int:
    """Seat i has colour i. An observation numbers the seats from its own, `first_seat`."""
    return 1 + table.seat_after(setup, game.first_seat, seat)


@jitable
def offer_each(game: Record, first_choice: int, members: int) -> None:
    while members:
        table.offer(game, first_choice + lowest_bit(members))
        members &= members - 1


@jitable
def spots_holding(board: np.ndarray, content: int) -> int:
    return cells_equal(board, MAX_SPOTS, content)[0]


@jitable
def free_targets(setup: Record, board: np.ndarray) -> int:
    """The free spots right of the fold."""
    return spots_holding(board, FREE) & ~(-1 << setup.board.targets)


@jitable
def ask_for_obstacle(game: Record, setup: Record) -> None:
    previous = table.seat_after(setup, game.mover, setup.players - 1)
    offer_each(game, OBSTACLE, free_targets(setup, game.boards[previous]))
    game.asked = Decision.OBSTACLE


@jitable
def place_obstacle(game: Record, setup: Record, spot: int) -> None:
    previous = table.seat_after(setup, game.mover, setup.players - 1)
    game.boards[previous, spot] = 1 + Kind.OBSTACLE_A + game.obstacles_placed % OBSTACLES
    game.obstacles_placed += 1
    if game.obstacles_placed % OBSTACLES == 0:
        table.pass_turn(game, setup)
    if game.obstacles_placed < OBSTACLES * setup.players:
        ask_for_obstacle(game, setup)
    else:
        game.asked = Decision.FLIP


@jitable
def open_steps(game: Record, setup: Record, seat: int, tile: int) -> int:
    """The steps from the player's figure that this tile can make, over a free spot."""
    stop, steps = game.figure[seat], 0
    for step in range(STEPS):
        fits = (setup.board.step_tiles[stop, step] >> tile) & 1
        is_free = game.boards[seat, setup.board.spot_beside[stop, step // TURNS]] == FREE
        steps |= (fits & is_free) << step
    return steps


@jitable
def lay_tile(game: Record, setup: Record, step: int) -> int:
    seat = game.mover
    stop = game.figure[seat]
    spot = setup.board.spot_beside[stop, step // TURNS]
    game.boards[seat, spot] = 1 + setup.kind[table.flipped_card(game)]
    game.figure[seat] = setup.board.step_end[stop, step]
    table.take(game)
    return seat


@jitable
def sides_holding(game: Record, setup: Record, seat: int, kind: int) -> int:
    """The sides of the player's figure where this kind lies, on a spot that is open toward it."""
    sides = 0
    for side in range(SIDES):
        spot = setup.board.spot_beside[game.figure[seat], side]
        sides |= ((spot != NOWHERE) & (game.boards[seat, spot] == 1 + kind)) << side
    return sides


@jitable
def clear_obstacle(game: Record, setup: Record, side: int) -> None:
    """This strands nobody: it uses no tile, and chains cross obstacles anyway."""
    seat = game.mover
    game.boards[seat, setup.board.spot_beside[game.figure[seat], side]] = FREE
    table.take(game)


@jitable
def first_block(setup: Record) -> int:
    return OBSTACLE + setup.board.targets


@jitable
def blockable_spots(setup: Record, board: np.ndarray) -> int:
    """The free spots right of the fold that touch no dead end by a corner."""
    spots, dead_ends = free_targets(setup, board), spots_holding(board, 1 + Kind.DEAD_END)
    while dead_ends:
        spots &= ~setup.board.corners[lowest_bit(dead_ends)]
        dead_ends &= dead_ends - 1
    return spots


@jitable
def offer_blocks(game: Record, setup: Record) -> None:
    for later in range(setup.players - 1):
        victim = table.seat_after(setup, game.mover, later + 1)
        if not game.out[victim]:
            first = first_block(setup) + later * setup.board.targets
            offer_each(game, first, blockable_spots(setup, game.boards[victim]))


@jitable
def place_dead_end(game: Record, setup: Record, index: int) -> int:
    victim = table.seat_after(setup, game.mover, index // setup.board.targets + 1)
    game.boards[victim, index % setup.board.targets] = 1 + Kind.DEAD_END
    game.attacked = victim
    table.take(game)
    table.pass_turn(game, setup)
    return victim


@jitable
def take_cup(game: Record, setup: Record) -> None:
    table.take(game)
    table.finish(game, setup, game.mover)
    end_or_go_on(game, setup)


@jitable
def tiles_left(game: Record, setup: Record, seat: int, tile: int) -> int:
    colour = NO_COLOUR if tile == Kind.CROSSING else colour_of(game, setup, seat)
    return game.remaining[setup.card[tile, colour] - 1]


@jitable
def passable_spots(board: np.ndarray) -> int:
    """The spots that are free or hold an obstacle."""
    spots = spots_holding(board, FREE)
    for obstacle in range(OBSTACLES):
        spots |= spots_holding(board, 1 + Kind.OBSTACLE_A + obstacle)
    return spots


@jitable
def shortest_chain(setup: Record, start: int, passable: int, tiles: int) -> int:
    """The fewest steps to the goal over these spots with these kinds of tile, or FAR."""
    # Most chains are as short as on a bare board, and a search for those alone is much smaller.
    steps = chain_within(setup, start, passable, tiles, setup.board.distance[start])
    return steps if steps != FAR else chain_within(setup, start, passable, tiles, FAR)


@jitable
def chain_within(setup: Record, start: int, passable: int, tiles: int, limit: int) -> int:
    reached = frontier = 1 << start
    steps = 0
    while frontier and not (reached >> setup.board.goal) & 1:
        beyond = 0
        while frontier:
            stop = lowest_bit(frontier)
            frontier &= frontier - 1
            for side in range(SIDES):
                # Nothing is in reach beyond a side with no spot, whichever bit is read for it.
                is_passable = (passable >> (setup.board.spot_beside[stop, side] % MAX_SPOTS)) & 1
                beyond |= setup.board.reach[tiles, stop, side] & -is_passable
        steps += 1
        frontier = beyond & ~reached & setup.board.within[limit - steps]
        reached |= frontier
    return steps if frontier else FAR


@jitable
def strand_players(game: Record, setup: Record, changed: int) -> None:
    """Ruling: a player is out with no chain to the goal, or too few tiles for the shortest.

    A chain is sought again only where it can differ: on the board that changed, and for
    everyone once the last crossing is gone.
    """
    for seat in range(setup.players):
        if game.out[seat]:
            continue
        tiles = supply = 0
        for tile in range(TILES):
            left = tiles_left(game, setup, seat, tile)
            tiles |= (left > 0) << tile
            supply += left
        if seat == changed or not (tiles >> Kind.CROSSING.value) & 1:
            passable = passable_spots(game.boards[seat])
            game.chain[seat] = shortest_chain(setup, game.figure[seat], passable, tiles)
        if game.chain[seat] > supply:
            game.stranded[seat] = game.out[seat] = 1


@jitable
def distance(game: Record, setup: Record, seat: int) -> int:
    return setup.board.distance[game.figure[seat]]


@jitable
def progress(game: Record, setup: Record, seat: int) -> int:
    """The steps that the player has gained on the start, and one for the cup."""
    gained = max(0, setup.board.distance[setup.board.start] - distance(game, setup, seat))
    cup = setup.card[Kind.CUP.value, colour_of(game, setup, seat)]
    return gained + 1 - game.remaining[cup - 1]


@jitable
def end_or_go_on(game: Record, setup: Record) -> None:
    if table.still_playing(game, setup) == 0 or game.placed == setup.players - 1:
        stop_clock(game, setup)
    elif game.out[game.mover]:
        table.pass_turn(game, setup)


@jitable
def stop_clock(game: Record, setup: Record) -> None:
    """Those still playing come before the stranded, and each group goes by distance."""
    for seat in range(setup.players):
        game.standing[seat] = -distance(game, setup, seat) - (FAR + 1) * game.stranded[seat]
    table.end_by_standing(game, setup)
