"""Quintets and the first part of the second task, rule by rule."""

from collections import Counter

import pytest
from rules.referee import EGGS, WATER, Game


def with_full_pools(*seats, **options):
    game = Game("egg", **options)
    for seat in seats:
        game.pass_to(seat)
        game.flip(*WATER)
    return game


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_deck_is_the_same_for_any_number_of_players(players):
    game = Game("egg", players=players)
    fifths = {"ajar_egg": 12, "open_egg": 4, "closed_egg": 4}
    assert Counter(game.table) == dict.fromkeys(WATER, 20) | fifths
    assert game.layout.width == 10


@pytest.mark.parametrize("pool", range(4))
def test_water_is_taken_in_order_and_before_any_fifth_card(pool):
    game = Game("egg", players=2)
    assert game.takes(*WATER[:pool])
    for face in sorted(set(game.layout.faces) - {WATER[pool]}):
        assert game.turns_back(face)
        game.pass_to(0)
    assert game["pool"] == [pool, 0]


def test_a_player_builds_one_quintet_at_a_time():
    assert with_full_pools(0).turns_back("water_1")


def test_a_fifth_card_completes_the_quintet_and_the_player_moves_again():
    game = with_full_pools(0, players=2)
    assert game.takes("ajar_egg")
    assert (game["pool"], game["quintets"], game["progress"]) == ([0, 0], [1, 0], [5, 0])


@pytest.mark.parametrize("quintets", range(3))
def test_the_open_egg_waits_for_three_ajar_eggs(quintets):
    game = Game("egg")
    game.build(*EGGS[:quintets])
    game.flip(*WATER)
    assert game.turns_back("open_egg")


def test_a_fourth_ajar_egg_is_of_no_use_and_the_open_egg_finishes():
    game = Game("egg")
    game.build(*EGGS[:3])
    game.flip(*WATER)
    assert game.turns_back("ajar_egg")
    game.pass_to(0)
    game.flip("open_egg")
    assert (game["place"], game.mover) == ([1, 0, 0, 0], 1)


def test_a_closed_egg_must_go_on_ones_own_full_pool_even_if_an_opponent_has_one():
    game = with_full_pools(0, 1)
    (cell,) = game.flip("closed_egg")
    assert (game["pool"], game["spoiled"]) == ([4, 0, 0, 0], [0, 1, 0, 0])
    assert (game.table[cell], game.mover) == (None, 2)


def test_a_closed_egg_may_go_on_any_opponents_full_pool_and_the_turn_passes():
    game = with_full_pools(0, 3)
    game.pass_to(1)
    game.flip(*WATER[:3])
    game.pass_to(2)
    (cell,) = game.flip("closed_egg")
    assert game.legal == {"spoil 0", "spoil 3", "decline"}
    game.do("spoil 0")
    assert (game["pool"], game["spoiled"]) == ([0, 3, 0, 4], [1, 0, 0, 0])
    assert (game.table[cell], game.mover) == (None, 3)


def test_a_declined_closed_egg_is_turned_back():
    game = with_full_pools(0)
    game.pass_to(1)
    (cell,) = game.flip("closed_egg")
    game.do("decline")
    assert (game.table[cell], game["pool"], game.mover) == ("closed_egg", [4, 0, 0, 0], 2)


def test_with_no_full_pool_a_closed_egg_offers_no_choice_and_finished_quintets_are_safe():
    game = Game("egg")
    game.build("ajar_egg")
    game.pass_to(1)
    assert game.turns_back("closed_egg")


def test_spoiled_water_stays_off_the_table_and_the_supply_is_just_enough():
    game = Game("egg")
    for _ in range(4):
        game.pass_to(3)
        game.build("closed_egg")
    assert (game["spoiled"], game["progress"]) == ([0, 0, 0, 4], [0, 0, 0, 0])
    for seat in range(3):
        game.finish_egg(seat)
    assert Counter(filter(None, game.table)) == Counter(WATER * 4 + EGGS)


def test_play_goes_on_for_places_until_one_player_is_left():
    game = Game("egg")
    game.finish_egg(2)
    game.finish_egg(0)
    assert not game.is_over
    game.finish_egg(3)
    assert game.places == [2, 4, 1, 3]


def test_the_clock_leaves_finishers_in_front_and_counts_no_spoiled_quintet():
    game = Game("egg", max_steps=60)
    game.build("closed_egg")
    game.flip(*WATER)
    game.pass_to(2)
    game.build("ajar_egg")
    game.finish_egg(3)
    game.run_out_the_clock()
    assert (game["progress"], game.places) == ([0, 4, 5, 20], [4, 3, 2, 1])
    assert game.paid == pytest.approx([-1, -1 / 3, 1 / 3, 1])
