"""Egg and then lake, for points."""

from collections import Counter

import pytest
from rules.referee import WATER, Game


def after_egg(*finishers, **options):
    game = Game("egg_lake_match", players=len(finishers) + 1, **options)
    for seat in finishers:
        game.finish_egg(seat)
    return game


def test_the_first_part_is_egg_with_its_closed_eggs_and_no_announcements():
    game = Game("egg_lake_match")
    assert (game.table, game.choices) == (Game("egg").table, set())
    game.build("closed_egg")
    assert game["spoiled"] == [1, 0, 0, 0]


def test_a_player_who_finishes_a_part_waits_unpaid():
    game = Game("egg_lake_match", players=3)
    game.finish_egg(0)
    assert (game["part_place"], game["playing"]) == ([1, 0, 0], [0, 1, 1])
    assert (game["place"], game.paid) == ([0, 0, 0], [0, 0, 0])
    game.pass_turn()
    game.pass_turn()
    assert game.mover == 1


def test_lake_is_a_fresh_deal_that_seat_0_starts():
    game = Game("egg_lake_match", players=3)
    game.build("closed_egg")
    game.pass_to(0)
    game.flip(*WATER[:2])
    game.finish_egg(2)
    game.finish_egg(1)
    assert Counter(game.table) == Counter(Game("lake").table)
    assert (game.mover, game["part"], game["playing"]) == (0, [1, 1, 1], [1, 1, 1])
    assert game["progress"] == game["spoiled"] == game["part_place"] == [0, 0, 0]
    assert game["half_points"] == [2, 4, 6]


def test_the_fresh_deal_depends_on_the_seed_and_not_on_the_play():
    assert after_egg(0).table == after_egg(1).table != after_egg(0, seed=1).table


def test_the_larger_sum_wins_and_is_paid_only_at_the_end():
    game = after_egg(0, 2)
    game.finish_lake(1)
    assert game.paid == [0, 0, 0]
    game.finish_lake(0)
    assert game["half_points"] == [2 * (3 + 2), 2 * (1 + 3), 2 * (2 + 1)]
    assert (game.places, game.paid) == ([1, 2, 3], [1, 0, -1])


def test_a_tie_goes_to_the_better_place_in_lake():
    game = after_egg(0, 1, 2)
    for seat in (3, 2, 1):
        game.finish_lake(seat)
    assert (game["half_points"], game.places) == ([10] * 4, [4, 3, 2, 1])


def test_if_the_clock_stops_in_egg_then_lake_gives_no_points_and_ties_stand():
    game = Game("egg_lake_match", max_steps=30)
    game.flip("water_1")
    game.finish_egg(2)
    game.run_out_the_clock()
    assert game["half_points"] == [6, 3, 8, 3]
    assert game.places == [2, 3, 1, 3]
    assert game.paid == pytest.approx([1 / 3, -2 / 3, 1, -2 / 3])


def test_if_the_clock_stops_in_lake_then_ties_get_the_mean_of_their_points():
    game = after_egg(0, 1, max_steps=50)
    game.pass_to(2)
    game.flip("water_1")
    game.run_out_the_clock()
    assert game["half_points"] == [2 * (3 + 1.5), 2 * (2 + 1.5), 2 * (1 + 3)]
    assert game.places == [1, 3, 2]


def test_progress_in_lake_breaks_a_tie_when_the_clock_stops():
    game = after_egg(0, max_steps=30)
    game.pass_to(1)
    game.flip("water_1")
    game.run_out_the_clock()
    assert (game["half_points"], game.places) == ([6, 6], [2, 1])


def test_if_the_clock_stops_between_the_parts_then_egg_decides():
    game = after_egg(1, max_steps=21)
    assert game.places == [2, 1]
