"""The bots for the maze."""

import numpy as np

from tournament_env.bots.common import (
    NO_CELLS,
    NO_MOVE,
    Bot,
    Turn,
    any_of,
    explore,
    forget_oldest,
    holding,
    is_any,
    legal_or_any,
    read_turn,
)
from tournament_env.bots.maze_routes import (
    FREE_TOLL,
    OBSTACLE_TOLL,
    Chart,
    Plan,
    chart_of,
    is_on_route,
    plan_route,
    sides_on_route,
    worst_spot,
)
from tournament_env.compiled.bits import Cells, cells_equal
from tournament_env.compiled.jit import Record, jitable, outlined
from tournament_env.compiled.raw import scratch
from tournament_env.engine.legal import first_choice
from tournament_env.engine.observers.maze import View, read
from tournament_env.rules.board import FAR, MAX_SPOTS, MAX_STOPS, OBSTACLES, STEPS, TILES
from tournament_env.rules.maze import (
    CLEAR,
    LAY,
    OBSTACLE,
    Kind,
    blockable_spots,
    can_use,
    colour_of,
    first_block,
    free_targets,
    open_steps,
    sides_holding,
)
from tournament_env.rules.table import DECLINE, MAX_PLAYERS, NO_COLOUR, NOBODY, Decision

_BOARD_SPACE = MAX_PLAYERS * MAX_SPOTS
# Crossings first, before a rival takes them, and tees last, as they fit anywhere.
_PREFERRED = tuple(
    kind.value
    for kind in (Kind.CROSSING, Kind.STRAIGHT, Kind.CURVE, Kind.TEE, *list(Kind)[Kind.OBSTACLE_A :])
)


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, luck: np.uint64) -> int:
    turn = read_turn(bot, setup, row, mask, luck)
    view, decision = read(row, setup, scratch(_BOARD_SPACE, np.int8)), turn.seen.decision
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif decision == Decision.FORGET:
        action = forget_oldest(setup, turn)
    elif decision == Decision.FLIP:
        action = flip(setup, turn, view)
    elif decision == Decision.OBSTACLE:
        action = NO_MOVE if bot == Bot.GREEDY else first_choice(setup) + obstruct(setup, view)
    elif decision == Decision.BLOCK:
        action = first_choice(setup) + (DECLINE if bot == Bot.GREEDY else block(setup, turn, view))
    else:
        action = first_choice(setup) + use_or_decline(setup, turn, view)
    return legal_or_any(turn, action)


@jitable
def own_card(setup: Record, view: View, kind: int) -> int:
    is_coloured = kind < Kind.CROSSING or kind == Kind.CUP
    return setup.card[kind, colour_of(view, setup, 0) if is_coloured else NO_COLOUR]


@jitable
def flip(setup: Record, turn: Turn, view: View) -> int:
    cells = known_and_wanted(setup, turn, view)
    if turn.bot == Bot.SABOTEUR and not is_any(cells):
        dead_ends = holding(turn, own_card(setup, view, Kind.DEAD_END.value))
        if is_any(dead_ends) and leader(setup, turn, view) != NOBODY:
            cells = dead_ends
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)


@jitable
def known_and_wanted(setup: Record, turn: Turn, view: View) -> Cells:
    chart = chart_of(setup, view, 0, scratch(MAX_SPOTS, np.int8), scratch(MAX_STOPS, np.int8))
    plan, is_planned = Plan(0, 0), False
    for kind in _PREFERRED:
        card = own_card(setup, view, kind)
        cells = holding(turn, card)
        if is_any(cells) and can_use(view, setup, 0, card):
            if kind == Kind.CUP:
                return cells
            if not is_planned:
                plan, is_planned = own_plan(setup, turn, view, chart), True
            if good_choices(setup, view, chart, plan, kind):
                return cells
    return NO_CELLS


@outlined
def own_plan(setup: Record, turn: Turn, view: View, chart: Chart) -> Plan:
    """An obstacle is no hindrance to a bot that knows where its twin lies."""
    for kind in range(Kind.OBSTACLE_A.value, Kind.OBSTACLE_A.value + OBSTACLES):
        if is_any(cells_equal(turn.seen.cards, setup.cells, setup.card[kind, NO_COLOUR])):
            for spot in range(MAX_SPOTS):
                chart.tolls[spot] = (
                    FREE_TOLL if view.boards[0, spot] == 1 + kind else chart.tolls[spot]
                )
    return plan_route(setup, chart)


@outlined
def good_choices(setup: Record, view: View, chart: Chart, plan: Plan, kind: int) -> int:
    """The ways to use a tile or a twin that keep to the plan, as a bit for each choice."""
    if kind >= TILES:
        return (sides_holding(view, setup, 0, kind) & sides_on_route(setup, chart, plan)) << CLEAR
    possible, steps = open_steps(view, setup, 0, kind), 0
    for step in range(STEPS):
        if (possible >> step) & 1 and is_on_route(setup, chart, plan, step, kind):
            steps |= 1 << step
    return steps << LAY


@jitable
def use_or_decline(setup: Record, turn: Turn, view: View) -> int:
    chart = chart_of(setup, view, 0, scratch(MAX_SPOTS, np.int8), scratch(MAX_STOPS, np.int8))
    kind = np.int64(setup.kind[turn.seen.face_up_cards[0]])
    choices = good_choices(setup, view, chart, own_plan(setup, turn, view, chart), kind)
    return any_of(turn, (choices, 0)) if choices else DECLINE


@jitable
def obstruct(setup: Record, view: View) -> int:
    victim = setup.players - 1
    chart = chart_of(setup, view, victim, scratch(MAX_SPOTS, np.int8), scratch(MAX_STOPS, np.int8))
    spots = free_targets(setup, view.boards[victim])
    return OBSTACLE + worst_spot(setup, chart, spots, OBSTACLE_TOLL)[0]


@jitable
def leader(setup: Record, turn: Turn, view: View) -> int:
    """The rival with the shortest chain who can still be hindered. One on the goal cannot."""
    found, least = NOBODY, FAR
    for rival in range(1, setup.players):
        is_on_way = turn.seen.playing[rival] and 0 < view.chain[rival] < least
        if is_on_way and blockable_spots(setup, view.boards[rival]):
            found, least = rival, view.chain[rival]
    return found


@jitable
def block(setup: Record, turn: Turn, view: View) -> int:
    victim = leader(setup, turn, view)
    if victim == NOBODY:
        return DECLINE
    chart = chart_of(setup, view, victim, scratch(MAX_SPOTS, np.int8), scratch(MAX_STOPS, np.int8))
    spot, _ = worst_spot(setup, chart, blockable_spots(setup, view.boards[victim]), FAR)
    return first_block(setup) + (victim - 1) * setup.board.targets + spot
