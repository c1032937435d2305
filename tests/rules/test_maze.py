"""The third task, rule by rule."""

from collections import Counter

import pytest
from rules.mazes import THROUGH_THE_GATE, TO_THE_GATE, TO_THE_GOAL, Maze
from rules.referee import COLOURS, Game

RIGHT_HALF = {f"{r} {c}" for r in range(5) for c in range(7, 14) if (r + c) % 2} - {"2 13"}
BESIDE_THE_GATE = ("1 8", "0 7", "4 7", "4 9")
FOUR_TEES = ("tee 2 1 2 2", "tee 2 3 2 4", "tee 2 5 1 5", "tee 1 4 1 3")
INTO_THE_CORNER = ("curve 2 1 1 1", "curve 1 2 0 2", "curve 0 1 1 1", "curve 1 0 0 0")
ONE_WAY_LEFT = (*THROUGH_THE_GATE, "curve 0 7 0 8", "curve 1 8 1 7")  # Over (2, 7).
ASTRAY = ("curve 2 1 1 1", "straight 1 2 1 3", "curve 2 3 2 2", "straight 3 2 4 2")
SEVEN_CROSSINGS = [
    f"crossing {cells}"
    for cells in ("2 1 2 2", "2 3 2 4", "2 5 1 5", "0 5 0 4", "0 3 0 2", "1 2 1 3", "1 4 1 5")
]
# Its first three empty cells take a tee. The next four take only a straight or a crossing.
CORRIDOR = """
    C + C + C + C C C C C C C C C + | C . .
    S . + . + . + . + . + . + . + T | G . .
"""


def corridor():
    return Maze(("0 17", "0 18", "1 17", "1 18"), players=2, board=CORRIDOR)


def along_the_corridor(*tiles):
    return [f"{tile} 1 {2 * index + 1} 1 {2 * index + 2}" for index, tile in enumerate(tiles)]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_deck_has_25_cards_a_player(players):
    game, deck = Game("maze", players=players), Counter()
    for colour in COLOURS[:players]:
        deck.update([f"{colour}_straight", f"{colour}_curve", f"{colour}_tee"] * 4)
        deck.update([f"{colour}_cup", *["crossing", "dead_end"] * 4])
        deck.update(f"obstacle_{letter}" for letter in "abcd")
    assert Counter(game.table) == deck
    assert (game.layout.cells, game.layout.width) == (25 * players, 10)


class TestSetUp:
    def test_each_player_puts_a_to_d_on_free_cells_right_of_the_previous_seats_fold(self):
        game = Maze((), players=3)
        cells = [f"{row} {column}" for row in (0, 4) for column in (7, 9, 11, 13)]
        for seat, chosen in enumerate([cells[:4], cells[4:], cells[2:6]]):
            for count, cell in enumerate(chosen):
                free = RIGHT_HALF - set(chosen[:count])
                assert (game.mover, game.legal) == (seat, {f"obstacle {at}" for at in free})
                game.do(f"obstacle {cell}")
        assert game.board(2) == {(0, 7): "a", (0, 9): "b", (0, 11): "c", (0, 13): "d"}
        assert game.board(0) == {(4, 7): "a", (4, 9): "b", (4, 11): "c", (4, 13): "d"}

    def test_then_seat_0_flips_on_a_full_table_and_every_figure_is_on_s(self):
        game = Maze()
        assert (game.mover, game.legal) == (0, {f"flip {cell}" for cell in range(100)})
        assert [game.figure(seat) for seat in range(4)] == [(2, 0)] * 4
        assert game["distance"] == game["chain"] == [7] * 4


class TestLaying:
    def test_a_straight_joins_opposite_sides_a_curve_adjacent_ones_and_the_others_any(self):
        game = Maze()
        straights = {"1 0 0 0", "2 1 2 2", "3 0 4 0"}
        curves = {"1 0 1 1", "2 1 1 1", "2 1 3 1", "3 0 3 1"}
        assert (game.ways("straight"), game.ways("curve")) == (straights, curves)
        assert game.ways("tee") == game.ways("crossing") == straights | curves

    def test_the_figure_walks_over_the_tile_and_the_player_moves_again(self):
        game = Maze()
        game.walk("curve 2 1 3 1")
        assert (game.figure(0), game.board(0)[2, 1], game.mover) == ((3, 1), "curve", 0)
        assert (game.table.count("red_curve"), game["progress"]) == (3, [1, 0, 0, 0])

    def test_a_tile_may_be_declined(self):
        game = Maze()
        (cell,) = game.flip("red_tee")
        game.do("decline")
        assert (game.table[cell], game.figure(0), game.mover) == ("red_tee", (2, 0), 1)

    def test_a_tile_of_another_colour_is_turned_back(self):
        game = Maze()
        assert game.turns_back("green_straight")
        assert game.turns_back("red_straight")

    def test_nobody_walks_over_a_tile_again(self):
        game = Maze()
        game.walk("crossing 2 1 2 2")
        assert {way[:3] for way in game.ways("crossing")} == {"1 2", "2 3", "3 2"}

    def test_a_tee_needs_three_open_sides_and_the_fold_is_not_one(self):
        game = Maze()
        game.walk(*THROUGH_THE_GATE)
        assert game.ways("crossing") - game.ways("tee") == {"0 7 0 8"}

    def test_a_gate_takes_only_a_tee_which_leaves_it_across_the_fold(self):
        game = Maze()
        game.walk(*TO_THE_GATE)
        assert game.ways("tee") == {"1 6 1 7", "3 6 3 7"}
        assert all(game.ways(tile) == set() for tile in ("straight", "curve", "crossing"))

    def test_a_gate_cannot_be_entered_from_the_right(self):
        game = Maze()
        game.walk(*THROUGH_THE_GATE, "straight 2 7 3 7")
        assert game.ways("tee") == {"3 8 2 8", "3 8 3 9", "3 8 4 8"}

    def test_a_tile_that_fits_nowhere_offers_no_choice(self):
        game = Maze()
        game.walk(*TO_THE_GATE)
        assert game.turns_back("crossing")


class TestObstacles:
    def test_no_tile_goes_on_an_obstacle_until_its_twin_clears_it(self):
        game = Maze(BESIDE_THE_GATE)
        game.walk(*THROUGH_THE_GATE)
        assert game.ways("straight") == {"2 7 3 7"}
        game.flip("obstacle_a")
        assert game.legal == {"clear 1 8", "decline"}
        game.do("clear 1 8")
        assert (game.table.count("obstacle_a"), game.figure(0), game.mover) == (3, (1, 7), 0)
        assert game.ways("straight") == {"2 7 3 7", "1 8 1 9"}

    def test_clearing_may_be_declined(self):
        game = Maze(BESIDE_THE_GATE)
        game.walk(*THROUGH_THE_GATE)
        game.flip("obstacle_b")
        game.do("decline")
        assert (game.table.count("obstacle_b"), game.board(0)[0, 7], game.mover) == (4, "b", 1)

    def test_the_twin_of_an_obstacle_that_is_not_beside_the_figure_is_turned_back(self):
        game = Maze(BESIDE_THE_GATE)
        game.walk(*THROUGH_THE_GATE)
        assert game.turns_back("obstacle_c")

    def test_an_obstacle_cannot_be_cleared_across_the_fold(self):
        game = Maze(("2 7", "0 7", "4 7", "4 9"))
        game.walk(*TO_THE_GATE)
        assert game.turns_back("obstacle_a")


class TestDeadEnds:
    def test_it_goes_on_a_free_cell_right_of_an_opponents_fold_and_the_turn_passes(self):
        game = Maze(players=3)
        game.walk(*THROUGH_THE_GATE, "straight 1 8 1 9")
        game.pass_to(1)
        game.flip("dead_end")
        free = {cell for cell in RIGHT_HALF if not cell.startswith("4")}
        blocks = {f"block {seat} {cell}" for seat in (0, 2) for cell in free} - {"block 0 1 8"}
        assert game.legal == blocks | {"decline"}
        game.do("block 0 1 10")
        assert game.board(0)[1, 10] == "dead_end"
        assert (game.table.count("dead_end"), game.mover) == (11, 2)
        game.pass_to(0)
        assert game.ways("curve") == {"0 9 0 8", "0 9 0 10", "2 9 2 8", "2 9 2 10"}

    def test_it_may_be_declined(self):
        game = Maze()
        game.flip("dead_end")
        game.do("decline")
        assert (game.table.count("dead_end"), game.mover) == (16, 1)

    def test_it_may_not_touch_another_on_the_same_board_by_a_corner(self):
        game = Maze(players=3)
        game.block("2 1 10")
        game.flip("dead_end")
        on_board = [{name[8:] for name in game.legal if name[6] == seat} for seat in "02"]
        assert on_board[0] - on_board[1] == {"1 10", "0 9", "0 11", "2 9", "2 11"}

    def test_only_a_player_who_is_still_playing_can_be_blocked(self):
        game = Maze(players=3)
        game.finish(0)
        game.walk(*FOUR_TEES)
        game.flip("dead_end")
        assert (game.mover, game.choices, game.table.count("dead_end")) == (2, set(), 12)


class TestTheGoal:
    def test_before_g_the_cup_is_turned_back(self):
        game = Maze()
        game.walk(*TO_THE_GOAL[:-1])
        assert game.turns_back("red_cup")

    def test_on_g_a_player_lays_and_clears_nothing_and_takes_no_other_cup(self):
        game = Maze(("2 11", "4 7", "4 9", "4 11"))
        game.walk(*TO_THE_GOAL)
        for face in ("crossing", "red_curve", "obstacle_a", "green_cup"):
            game.pass_to(0)
            assert game.turns_back(face)

    def test_on_g_a_player_may_block_and_be_blocked_and_is_never_stranded(self):
        game = Maze(players=2)
        game.walk(*TO_THE_GOAL)
        game.block("1 1 8")
        game.block("0 2 11")
        game.flip("red_cup")
        assert game.places == [1, 2]

    def test_players_finish_by_their_cups_and_the_last_one_left_comes_last(self):
        game = Maze()
        game.finish(2)
        assert (game.paid, game["progress"], game.mover) == ([0, 0, 1, 0], [0, 0, 8, 0], 3)
        game.finish(3)
        game.finish(0)
        assert game.places == [3, 4, 1, 2]


class TestStranded:
    @pytest.mark.parametrize(
        "steps",
        [
            pytest.param(FOUR_TEES, id="with no tee left for the gate"),
            pytest.param(INTO_THE_CORNER, id="walled in by their own tiles"),
        ],
    )
    def test_by_ones_own_step_after_which_the_turn_passes(self, steps):
        game = Maze(players=3)
        game.walk(*steps[:-1])
        assert game["stranded"] == [0, 0, 0]
        game.walk(steps[-1])
        assert (game["stranded"], game["playing"], game.mover) == ([1, 0, 0], [0, 1, 1], 1)
        assert (game["chain"][0], game["place"], game.paid) == (127, [0, 0, 0], [0, 0, 0])

    def test_by_a_dead_end_just_before_ones_turn_which_is_then_skipped(self):
        game = Maze(players=3)
        game.walk(*ONE_WAY_LEFT)
        game.pass_to(2)
        game.block("0 2 7")
        assert (game["stranded"], game.mover) == ([1, 0, 0], 1)

    def test_not_by_an_obstacle(self):
        game = Maze(("2 7", "4 7", "4 9", "4 11"))
        game.walk(*ONE_WAY_LEFT)
        assert (game["stranded"][0], game["chain"][0]) == (0, 3)

    def test_when_another_takes_a_crossing_and_too_few_tiles_are_left(self):
        game = Maze(players=2)
        game.walk(*ASTRAY, "straight 4 1 4 0")
        game.pass_to(1)
        game.walk(*SEVEN_CROSSINGS[:6])
        assert (game["chain"][0], game["stranded"]) == (9, [0, 0])  # 7 tiles and 2 crossings.
        game.walk(SEVEN_CROSSINGS[6])
        assert (game["chain"][0], game["stranded"], game.mover) == (9, [1, 0], 1)

    def test_when_ones_own_detour_needs_more_tiles_than_are_left(self):
        game = Maze(players=2)
        game.pass_to(1)
        game.walk(*SEVEN_CROSSINGS)
        game.pass_to(0)
        game.walk(*ASTRAY)
        assert game["stranded"] == [0, 0]
        game.walk("straight 4 1 4 0")
        assert (game["chain"][0], game["stranded"]) == (9, [1, 0])

    def test_when_another_takes_the_last_crossing_and_no_other_kind_fits(self):
        game = corridor()
        game.walk(*along_the_corridor(*["crossing"] * 2, *["straight"] * 4))
        game.pass_to(1)
        *first, last = along_the_corridor(*["crossing"] * 6)
        game.walk(*first)
        assert game["stranded"] == [0, 0]
        game.walk(last)
        assert (game["chain"][0], game["stranded"]) == (127, [1, 0])

    def test_not_while_one_tile_fits_each_step_though_it_cannot_make_them_all(self):
        game = corridor()
        *first, last = along_the_corridor("crossing", *["straight"] * 4)
        game.walk(*first)
        game.pass_to(1)
        game.walk(*along_the_corridor(*["crossing"] * 7))
        assert (game["chain"][0], game["stranded"]) == (4, [0, 0])
        game.pass_to(0)
        game.walk(last)
        assert game["stranded"] == [1, 0]


class TestTheEnd:
    def test_the_one_player_who_is_not_stranded_plays_on_alone(self):
        game = Maze(players=2)
        game.walk(*FOUR_TEES)
        game.pass_turn()
        assert (game.mover, game.is_over) == (1, False)
        game.finish(1)
        assert (game.places, game.paid) == ([2, 1], [-1, 1])

    def test_the_stranded_come_behind_the_finishers_by_distance_and_equals_tie(self):
        game = Maze()
        game.walk(*INTO_THE_CORNER)
        game.walk(*FOUR_TEES)
        game.walk(*INTO_THE_CORNER)
        game.finish(3)
        assert (game["distance"], game.places) == ([7, 5, 7, 0], [3, 2, 3, 1])
        assert game.paid == pytest.approx([-2 / 3, 1 / 3, -2 / 3, 1])

    def test_if_all_are_stranded_the_nearest_wins(self):
        game = Maze(players=2)
        game.walk(*FOUR_TEES)
        game.walk(*INTO_THE_CORNER)
        assert game.places == [1, 2]
        assert not game.env.infos["player_0"]["timeout"]

    def test_the_clock_puts_those_still_playing_before_the_stranded(self):
        game = Maze(max_steps=60)
        game.walk(*FOUR_TEES)
        game.pass_to(2)
        game.walk("straight 2 1 2 2")
        game.finish(3)
        game.run_out_the_clock()
        assert (game["distance"], game.places) == ([5, 7, 6, 0], [4, 3, 2, 1])

    def test_the_clock_counts_the_set_up(self):
        assert Maze(players=2, max_steps=8).places == [1, 1]
