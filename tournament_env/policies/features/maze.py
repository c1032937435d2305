"""The features of the maze. A move is described by what it does to the cost of a route."""

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.engine.observers.common import read_cards
from tournament_env.engine.observers.maze import View, read
from tournament_env.policies.features import routes
from tournament_env.policies.features.common import (
    LATER,
    ONE,
    Described,
    OfFace,
    OfSeat,
    fixed,
    note_attack,
    note_need,
    note_victim,
)
from tournament_env.policies.features.routes import NO_WAY, STEP_COST, Costs, Terrain, find_costs
from tournament_env.rules import maze
from tournament_env.rules.board import MAX_SPOTS, MAX_STOPS, SIDES, STEPS, TILES, TURNS
from tournament_env.rules.maze import Kind
from tournament_env.rules.table import DECLINE, MAX_PLAYERS, NO_COLOUR, Decision

_BOARD_BYTES = MAX_PLAYERS * MAX_SPOTS
_TILE_SETS = 1 << TILES
_LONG_CHAIN = 12

# Of a seat. The last is one column for each tile.
ON_GOAL, STRANDED, CHAIN, COST, STOCK = range(OfSeat.OWN, OfSeat.OWN + 5)
# Of a choice. The last is one column for each tile.
(
    DECLINES,
    LAYS,
    CLEARS,
    OBSTRUCTS,
    BLOCKS,
    GAIN,
    ADVANCES,
    STRANDS,
    ARRIVES,
    SCARCITY,
    EXITS,
    TILE,
) = range(OfSeat.OWN, OfSeat.OWN + 12)
# The maze has no order of cards, so the waits stand for these.
HELPS, LEADS_ASTRAY, CLEARS_WAY, LIES_AHEAD, IS_CUP = range(LATER)


@jitable
def describe(row: np.ndarray, mask: np.ndarray, setup: Record, out: Described) -> None:
    seen, view = read_cards(row, setup), read(row, setup, scratch(_BOARD_BYTES, np.int8))
    costs = Costs(scratch(MAX_STOPS, np.int32), scratch(_TILE_SETS, np.int32))
    for seat in range(setup.players):
        out.seats[seat, ON_GOAL] = ONE * (view.figure[seat] == setup.board.goal)
        out.seats[seat, STRANDED] = ONE * view.stranded[seat]
        out.seats[seat, CHAIN] = fixed(min(view.chain[seat], _LONG_CHAIN) / 4)
        for tile in range(TILES):
            out.seats[seat, STOCK + tile] = fixed(maze.tiles_left(view, setup, seat, tile) / 8)

    terrain = routes.terrain_of(view, setup, 0)
    cost = find_costs(setup, terrain, costs, view.figure[0])
    out.seats[0, COST] = fixed(cost / (4 * STEP_COST))
    for card in range(1, setup.faces + 1):
        if setup.kind[card] < TILES and maze.can_use(view, setup, 0, card):
            gain = best_gain(view, setup, terrain, costs, setup.kind[card])
            out.faces[card, OfFace.GAIN.value] = fixed_gain(gain)
        for seat in range(setup.players):
            if seen.playing[seat]:
                describe_card(view, setup, seat, card, out)

    offered = mask[2 * setup.cells :]
    out.choices[DECLINE, DECLINES] = ONE
    if seen.decision == Decision.LAY:
        tile = min(setup.kind[seen.face_up_cards[0]], TILES - 1)
        describe_steps(view, setup, costs, cost, tile, out)
    elif seen.decision == Decision.CLEAR:
        for side in range(SIDES):
            if offered[maze.CLEAR + side]:
                spot = setup.board.spot_beside[view.figure[0], side]
                cleared = routes.without_obstacle(terrain, spot)
                gain = cost - find_costs(setup, cleared, costs, view.figure[0])
                note_gain(out, maze.CLEAR + side, CLEARS, gain)
    elif seen.decision == Decision.OBSTACLE:
        describe_targets(view, setup, costs, offered, setup.players - 1, maze.OBSTACLE, out)
    elif seen.decision == Decision.BLOCK:
        for victim in range(1, setup.players):
            first = maze.first_block(setup) + (victim - 1) * setup.board.targets
            describe_targets(view, setup, costs, offered, victim, first, out)


@jitable
def fixed_gain(gain: int) -> int:
    return fixed(min(max(gain / STEP_COST, -3.0), 3.0))


@jitable
def note_gain(out: Described, choice: int, verb: int, gain: int) -> None:
    out.choices[choice, verb] = ONE
    out.choices[choice, GAIN] = fixed_gain(gain)
    out.choices[choice, ADVANCES] = ONE * (gain > 0)


@jitable
def best_gain(view: View, setup: Record, terrain: Terrain, costs: Costs, tile: int) -> int:
    """The most that a step with this tile saves. The last tile of a kind may be needed later."""
    stop, steps, least = view.figure[0], maze.open_steps(view, setup, 0, tile), NO_WAY
    after = Costs(scratch(MAX_STOPS, np.int32), scratch(_TILE_SETS, np.int32))
    is_last = routes.in_stock(terrain, tile) == 1
    for step in range(STEPS):
        if (steps >> step) & 1:
            spot, end = (
                setup.board.spot_beside[stop, step // TURNS],
                setup.board.step_end[stop, step],
            )
            cost = np.int64(costs.from_stop[end])
            if is_last and cost < least:
                cost = find_costs(setup, routes.with_tile(terrain, spot, tile), after, end)
            least = min(least, cost)
    return costs.from_stop[stop] - least


@jitable
def describe_card(view: View, setup: Record, seat: int, card: int, out: Described) -> None:
    kind, colour = setup.kind[card], setup.colour[card]
    is_on_goal = view.figure[seat] == setup.board.goal
    if colour != NO_COLOUR and colour != maze.colour_of(view, setup, seat):
        return
    if kind == Kind.DEAD_END:
        out.faces[card, OfFace.HOSTILE.value] = ONE
        if seat != 0 and not is_on_goal and maze.blockable_spots(setup, view.boards[seat]):
            note_attack(out, seat, card)
    elif kind == Kind.CUP:
        note_need(out, seat, card, HELPS if is_on_goal else IS_CUP)
    elif maze.can_use(view, setup, seat, card):
        is_astray = seat == 0 and out.faces[card, OfFace.GAIN.value] <= 0
        note_need(
            out, seat, card, CLEARS_WAY if kind >= TILES else LEADS_ASTRAY if is_astray else HELPS
        )
    elif not is_on_goal and (kind < TILES or maze.spots_holding(view.boards[seat], 1 + kind)):
        note_need(out, seat, card, LATER if kind < TILES else LIES_AHEAD)


@jitable
def describe_steps(
    view: View, setup: Record, costs: Costs, cost: int, tile: int, out: Described
) -> None:
    terrain, stop = routes.terrain_of(view, setup, 0), view.figure[0]
    steps = maze.open_steps(view, setup, 0, tile)
    for step in range(STEPS):
        if not (steps >> step) & 1:
            continue
        end, choice = setup.board.step_end[stop, step], maze.LAY + step
        after = routes.with_tile(terrain, setup.board.spot_beside[stop, step // TURNS], tile)
        new_cost = find_costs(setup, after, costs, end)
        note_gain(out, choice, LAYS, cost - new_cost)
        out.choices[choice, STRANDS] = ONE * (new_cost == NO_WAY)
        out.choices[choice, ARRIVES] = ONE * (end == setup.board.goal)
        out.choices[choice, SCARCITY] = fixed(1 / routes.in_stock(terrain, tile))
        out.choices[choice, TILE + tile] = ONE
        for onward in range(STEPS):
            beyond, spot = (
                setup.board.step_end[end, onward],
                setup.board.spot_beside[end, onward // TURNS],
            )
            if beyond >= 0 and (after.free >> spot) & 1 and costs.from_stop[beyond] < new_cost:
                out.choices[choice, EXITS] += ONE // 4


@jitable
def describe_targets(
    view: View,
    setup: Record,
    costs: Costs,
    offered: np.ndarray,
    victim: int,
    first: int,
    out: Described,
) -> None:
    """Obstacles or dead ends on one board. Only a spot on the cheapest route can add to its cost."""
    terrain, stop = routes.terrain_of(view, setup, victim), view.figure[victim]
    cost = find_costs(setup, terrain, costs, stop)
    route, is_obstacle = routes.spots_on_route(setup, terrain, costs, stop), first == maze.OBSTACLE
    for spot in range(setup.board.targets):
        if not offered[first + spot]:
            continue
        new_cost = cost
        if (route >> spot) & 1:
            after = (
                routes.with_obstacle(terrain, spot)
                if is_obstacle
                else routes.with_dead_end(terrain, spot)
            )
            new_cost = find_costs(setup, after, costs, stop)
            out.choices[first + spot, EXITS] = ONE
        note_victim(out, first + spot, victim)
        note_gain(out, first + spot, OBSTRUCTS if is_obstacle else BLOCKS, new_cost - cost)
        out.choices[first + spot, STRANDS] = ONE * (new_cost == NO_WAY)
