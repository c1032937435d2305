"""A rough cost of the way to the maze's goal, for features that compare one move with another."""

from typing import NamedTuple

import numpy as np

from tournament_env.compiled.jit import Record, jitable, outlined
from tournament_env.engine.observers.maze import View
from tournament_env.rules import maze
from tournament_env.rules.board import NOWHERE, SIDES, STEPS, TILES, TURNS

STEP_COST = 8
SEARCH_COST = 32  # Shared among the tiles on the table that fit the step.
OBSTACLE_COST = 12
NO_WAY = 250


class Terrain(NamedTuple):
    """Sets of spots, and how many of each tile are left, a byte for each."""

    free: int
    passable: int
    stock: int


@jitable
def terrain_of(view: View, setup: Record, seat: int) -> Terrain:
    stock, board = 0, view.boards[seat]
    for tile in range(TILES):
        stock |= np.int64(maze.tiles_left(view, setup, seat, tile)) << (8 * tile)
    return Terrain(maze.spots_holding(board, maze.FREE), maze.passable_spots(board), stock)


@jitable
def in_stock(terrain: Terrain, tile: int) -> int:
    return (terrain.stock >> (8 * tile)) & 0xFF


@jitable
def with_tile(terrain: Terrain, spot: int, tile: int) -> Terrain:
    closed = with_dead_end(terrain, spot)
    return Terrain(closed.free, closed.passable, terrain.stock - (1 << (8 * tile)))


@jitable
def with_dead_end(terrain: Terrain, spot: int) -> Terrain:
    return Terrain(terrain.free & ~(1 << spot), terrain.passable & ~(1 << spot), terrain.stock)


@jitable
def with_obstacle(terrain: Terrain, spot: int) -> Terrain:
    return Terrain(terrain.free & ~(1 << spot), terrain.passable, terrain.stock)


@jitable
def without_obstacle(terrain: Terrain, spot: int) -> Terrain:
    return Terrain(terrain.free | (1 << spot), terrain.passable, terrain.stock)


class Costs(NamedTuple):
    """Space for `find_costs` to fill."""

    from_stop: np.ndarray
    of_step: np.ndarray  # By the set of tiles that fit it.


@jitable
def cost_by(setup: Record, terrain: Terrain, costs: Costs, stop: int, step: int) -> int:
    """From a stop to the goal, beginning with this step over a spot that is passable."""
    spot, end = setup.board.spot_beside[stop, step // TURNS], setup.board.step_end[stop, step]
    delay = OBSTACLE_COST * (1 - ((terrain.free >> spot) & 1))
    return costs.of_step[setup.board.step_tiles[stop, step]] + delay + costs.from_stop[max(end, 0)]


@jitable
def best_step(setup: Record, terrain: Terrain, costs: Costs, stop: int) -> tuple[int, int]:
    """The least cost from a stop, and the step that begins it."""
    best = NO_WAY * STEPS
    for side in range(SIDES):
        spot = setup.board.spot_beside[stop, side]
        if spot != NOWHERE and (terrain.passable >> spot) & 1:
            for step in range(side * TURNS, (side + 1) * TURNS):
                best = min(best, cost_by(setup, terrain, costs, stop, step) * STEPS + step)
    return best // STEPS, best % STEPS


@outlined
def find_costs(setup: Record, terrain: Terrain, costs: Costs, start: int) -> int:
    """Fill in the cost from every stop, and return that from `start`."""
    for tiles in range(1 << TILES):
        fitting = 0
        for tile in range(TILES):
            fitting += in_stock(terrain, tile) * ((tiles >> tile) & 1)
        costs.of_step[tiles] = STEP_COST + SEARCH_COST // fitting if fitting else NO_WAY
    for stop in range(setup.board.stops):
        costs.from_stop[stop] = 0 if stop == setup.board.goal else NO_WAY
    improved = True
    while improved:
        improved = False
        for stop in range(setup.board.stops - 1, -1, -1):
            cost, _ = best_step(setup, terrain, costs, stop)
            if cost < costs.from_stop[stop]:
                costs.from_stop[stop], improved = cost, True
    return costs.from_stop[start]


@jitable
def spots_on_route(setup: Record, terrain: Terrain, costs: Costs, stop: int) -> int:
    """Those that the cheapest route from a stop crosses, once `find_costs` has run."""
    spots = 0
    while 0 < costs.from_stop[stop] < NO_WAY:
        _, step = best_step(setup, terrain, costs, stop)
        spots |= 1 << setup.board.spot_beside[stop, step // TURNS]
        stop = setup.board.step_end[stop, step]
    return spots
