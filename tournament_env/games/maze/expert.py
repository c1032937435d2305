"""What the expert does differently in the maze.

Nobody finishes before their cup has been found, so a short chain alone is no threat.
"""

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.games.maze.board import FAR, MAX_SPOTS, MAX_STOPS, STEPS, TILES
from tournament_env.games.maze.observation import View
from tournament_env.games.maze.outlook import ANY_TILE, knows_card, ways_on
from tournament_env.games.maze.routes import Chart, card_of, chart_of, worst_spot
from tournament_env.games.maze.rules import Kind, blockable_spots, first_block, spots_holding
from tournament_env.kit.bots import Turn
from tournament_env.kit.table import DECLINE

_STRANDING = 12.0  # The harm of cutting every route, counted in steps.
_WITH_CUP = 5  # How much more a rival matters once their cup has been found.


@jitable
def best_block(setup: Record, turn: Turn, view: View) -> int:
    """The choice that puts a dead end where it does most harm, above all to one near the end."""
    choice, most = DECLINE, -1.0
    tolls, to_go = scratch(MAX_SPOTS, np.int8), scratch(MAX_STOPS, np.int8)
    for rival in range(1, setup.players):
        spots = blockable_spots(setup, view.boards[rival])
        if turn.seen.playing[rival] and spots:
            spot, harm = worst_spot(setup, chart_of(setup, view, rival, tolls, to_go), spots, FAR)
            is_near = knows_card(setup, turn.seen, card_of(setup, view, rival, Kind.CUP.value))
            harm = min(harm, _STRANDING) * (_WITH_CUP if is_near else 1)
            if harm > most:
                choice, most = first_block(setup) + (rival - 1) * setup.board.targets + spot, harm
    return choice


@jitable
def most_open_steps(setup: Record, chart: Chart, steps: int) -> int:
    """Those of the steps from whose end most ways go on, so that most tiles will fit."""
    best, most = 0, -1
    for step in range(STEPS):
        if (steps >> step) & 1:
            ways = ways_on(setup, chart, ANY_TILE, setup.board.step_end[chart.figure, step])
            if ways >= most:
                best, most = (best if ways == most else 0) | 1 << step, ways
    return best


@jitable
def rate_cards(setup: Record, view: View, known: np.ndarray, worth: np.ndarray) -> None:
    """Its cup comes first, then its tiles, the twins of its obstacles, and dead ends."""
    worth[card_of(setup, view, 0, Kind.CUP.value)] = 20
    worth[card_of(setup, view, 0, Kind.DEAD_END.value)] = 1
    if view.chain[0] > 0:
        for kind in range(TILES):
            card = card_of(setup, view, 0, kind)
            worth[card] = 10 + (kind >= Kind.TEE) - 2 * min(known[card], 4)
        for kind in range(Kind.OBSTACLE_A.value, Kind.CUP.value):
            card = card_of(setup, view, 0, kind)
            worth[card] = 5 * (known[card] == 1 and spots_holding(view.boards[0], 1 + kind) != 0)
