"""The first task, rule by rule."""

from collections import Counter

import pytest
from rules.referee import COLOURS, Game

KINDS = ("champion", *("small_dragon", "small_spell") * 3, "big_dragon", "big_spell", "golden_egg")


def row(colour):
    return [f"{colour}_{kind}" for kind in KINDS]


def red_and_green(**options):
    """Seat 0 owns red and seat 1 green. Seat 1 is to move."""
    game = Game("dragons", **options)
    game.flip("red_champion")
    game.pass_to(1)
    game.flip("green_champion")
    return game


@pytest.mark.parametrize(
    ("options", "colours"),
    [
        ({}, 4),
        ({"players": 3}, 3),
        ({"players": 3, "colours": 4}, 4),
        ({"players": 2}, 2),
        ({"players": 2, "colours": 3}, 3),
        ({"players": 2, "rows": 2}, 4),
    ],
)
def test_each_colour_has_a_row_three_fires_and_three_spare_spells(options, colours):
    game = Game("dragons", **options)
    deck = [
        face
        for colour in COLOURS[:colours]
        for face in (*row(colour), *[f"{colour}_fire", f"{colour}_small_spell"] * 3)
    ]
    assert Counter(game.table) == Counter(deck)
    assert game.layout.width == 8


@pytest.mark.parametrize("length", range(10))
def test_a_row_takes_only_its_next_card(length):
    game = Game("dragons", players=2)
    assert game.takes(*row("red")[:length])
    wrong = set(game.table) - {None, row("red")[length], "red_fire"}
    for face in sorted(wrong - ({"green_champion"} if length == 0 else set())):
        assert game.turns_back(face)
        game.pass_to(0)
    assert game["progress"] == [length, 0]


def test_any_champion_gives_its_colour_to_a_player_with_no_row():
    game = Game("dragons")
    assert game.takes("blue_champion")
    assert game["colour"] == [4, 0, 0, 0]
    assert game.turns_back("red_champion")


def test_a_fire_goes_to_the_owner_of_its_colour_and_the_turn_passes():
    game = red_and_green()
    (cell,) = game.flip("red_fire")
    assert (game.table[cell], game["burning"], game.mover) == (None, [1, 0, 0, 0], 2)


def test_a_player_can_burn_themselves():
    game = red_and_green()
    game.flip("green_fire")
    assert (game["burning"], game.mover) == ([0, 1, 0, 0], 2)


def test_a_fire_of_nobodys_colour_is_turned_back():
    assert red_and_green().turns_back("blue_fire")


def test_a_burning_player_gets_no_second_fire():
    game = red_and_green()
    game.flip("red_fire")
    assert game.turns_back("red_fire")


def test_a_burning_player_can_take_only_a_small_spell_of_their_colour():
    game = red_and_green(players=2)
    game.flip("red_fire")
    for face in ("red_small_dragon", "green_small_spell"):
        assert game.turns_back(face)
        game.pass_to(0)
    assert game.takes("red_small_spell")
    assert (game["burning"], game["progress"]) == ([0, 0], [1, 1])
    assert game.takes("red_small_dragon")


def test_a_spell_that_covers_a_fire_is_not_the_one_that_the_row_needs():
    game = red_and_green(players=2)
    game.flip("green_small_dragon", "green_fire")
    game.pass_to(1)
    assert game.takes("green_small_spell")
    assert game["progress"] == [1, 2]
    assert game.takes("green_small_spell")
    assert game["progress"] == [1, 3]


def test_a_burning_players_flips_still_deliver_fires():
    game = red_and_green(players=2)
    game.flip("red_fire", "green_fire")
    assert game["burning"] == [1, 1]


def test_a_row_can_be_completed_after_all_three_fires():
    game = Game("dragons", players=2)
    game.flip("red_champion")
    for _ in range(3):
        game.flip("red_fire")
        game.pass_to(0)
        game.flip("red_small_spell")
    game.flip(*row("red")[1:])
    assert game.places == [1, 2]
    assert not any(face and face.startswith("red") for face in game.table)


def test_the_first_complete_row_wins_and_the_others_share_place_2_whatever_they_have():
    game = red_and_green()
    game.flip(*row("green")[1:])
    assert game.places == [2, 1, 2, 2]
    assert game.paid == pytest.approx([-1 / 3, 1, -1 / 3, -1 / 3])


def test_the_colour_that_nobody_claims_is_a_decoy():
    game = red_and_green(players=3, colours=4)
    game.pass_to(2)
    game.flip("blue_champion")
    assert all(game.turns_back(face) for face in ["black_champion"] * 3 + ["black_fire"])


def test_with_two_rows_the_first_keeps_the_turn_and_the_second_wins():
    game = Game("dragons", players=2, rows=2)
    assert game.takes(*row("black"))
    assert (game["colour"], game["progress"], game.is_over) == ([0, 0], [10, 0], False)
    game.flip(*row("red"))
    assert game.places == [1, 2]


def test_two_rows_are_built_one_after_the_other():
    game = Game("dragons", players=2, rows=2)
    game.flip(*row("black")[:9])
    assert game.turns_back("red_champion")


def test_a_complete_row_cannot_burn():
    game = Game("dragons", players=2, rows=2)
    game.flip(*row("black"))
    assert game.turns_back("black_fire")


def test_the_clock_ranks_by_the_cards_in_all_rows_and_ignores_fires():
    game = Game("dragons", players=2, rows=2, max_steps=30)
    game.flip(*row("black"), "red_champion", "red_fire", *row("green")[:9])
    game.run_out_the_clock()
    assert (game["progress"], game.places, game.paid) == ([11, 9], [1, 2], [1, -1])
