"""A proof by enumeration: on our board, every legal set of dead ends leaves a route.

Taking a dead end away spoils no route, and every legal set is part of one to which nothing can be
added. So it is enough to try those maximal sets. For each, a route is sought and then walked in a
real game, with coloured tiles alone, so the proof rests on the rules and not on the search.
"""

from collections import Counter

from rules.mazes import Maze

import tournament_env as te

BOARD = te.Layout("maze").board


def touch(first, second):
    return abs(first[0] - second[0]) == abs(first[1] - second[1]) == 1


def maximal_sets():
    legal = [()]
    for cell in BOARD.targets:
        legal += [(*rest, cell) for rest in legal if not any(touch(cell, at) for at in rest)]
    return [
        dead_ends
        for dead_ends in legal
        if all(any(at == cell or touch(at, cell) for at in dead_ends) for cell in BOARD.targets)
    ]


def find_route(stop, closed, stock):
    """Steps toward the goal, as (tile, empty cell, printed cell), that never lead away from it."""
    if stop == BOARD.goal:
        return []
    for step in sorted(BOARD.steps[stop], key=lambda step: -step.end[1]):
        if step.spot in closed or step.end[1] < stop[1]:
            continue
        for tile in sorted(tile.name.lower() for tile in step.tiles):
            if stock[tile]:
                rest = find_route(step.end, closed | {step.spot}, stock - Counter([tile]))
                if rest is not None:
                    return [(tile, step.spot, step.end), *rest]
    return None


def spelled(*cells):
    return " ".join(str(number) for cell in cells for number in cell)


def test_every_legal_set_of_dead_ends_leaves_a_route_for_a_players_own_tiles():
    sets = maximal_sets()
    assert (len(BOARD.targets), len(sets), max(map(len, sets))) == (17, 49, 11)
    for dead_ends in sets:
        obstacles = [cell for cell in BOARD.targets if cell not in dead_ends][:4]
        game = Maze([spelled(cell) for cell in obstacles], players=3)
        for cell in dead_ends:
            game.pass_to(1 if game.mover == 0 else game.mover)
            game.block(f"0 {spelled(cell)}")

        game.pass_to(0)
        route = find_route(BOARD.start, set(dead_ends), Counter(straight=4, curve=4, tee=4))
        assert route is not None, dead_ends
        for tile, spot, end in route:
            if spot in obstacles:
                game.flip(f"obstacle_{'abcd'[obstacles.index(spot)]}")
                game.do(f"clear {spelled(spot)}")
            game.walk(f"{tile} {spelled(spot, end)}")
        game.flip("red_cup")
        assert game["place"] == [1, 0, 0], dead_ends
