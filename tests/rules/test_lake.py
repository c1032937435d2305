"""The second part of the second task, rule by rule."""

from collections import Counter
from itertools import permutations

import pytest
from rules.referee import COLOURS, CREATURES, WATER, Game

FIFTHS = (*CREATURES, "blue_champion", "blue_hostage")


def test_the_deck():
    pairs = {f"{colour}_{kind}": 1 for colour in COLOURS for kind in ("champion", "hostage")}
    deck = dict.fromkeys(WATER, 20) | dict.fromkeys(CREATURES, 4) | pairs
    assert Counter(Game("lake", players=2).table) == deck


@pytest.mark.parametrize("order", list(permutations(FIFTHS))[::23])
def test_five_quintets_in_any_order_finish(order):
    game = Game("lake", players=2)
    game.build(*order[:4])
    assert game["held"] == [[int(face in order[:4]) for face in FIFTHS], [0] * 5]
    game.build(order[4])
    assert game.places == [1, 2]


@pytest.mark.parametrize("face", CREATURES)
def test_a_player_takes_each_creature_or_dwelling_once(face):
    game = Game("lake")
    game.build(face)
    game.flip(*WATER)
    assert game.turns_back(face)


def test_a_fifth_card_needs_a_full_pool():
    game = Game("lake")
    game.flip(*WATER[:3])
    assert game.turns_back("merfolk")


@pytest.mark.parametrize(("first", "second"), [("champion", "hostage"), ("hostage", "champion")])
def test_the_first_card_of_a_pair_reserves_its_colour_and_rules_out_the_others(first, second):
    game = Game("lake", players=2)
    game.build(f"black_{first}")
    assert game["colour"] == [3, 0]
    game.flip(*WATER)
    assert game.turns_back(f"red_{second}")
    game.flip(*WATER)
    assert game.turns_back(f"black_{second}")
    assert game.takes(f"black_{second}")


def test_announced_cards_stay_face_up_and_cannot_be_flipped_twice():
    game = Game("lake", memory="none")
    game.do("announce")
    cells = game.flip(*WATER)
    assert game.known(2) == dict(zip(cells, WATER, strict=True))
    assert game["face_up"] == [1 + cell for cell in cells] + [0]
    assert game.legal == {f"flip {cell}" for cell in range(100) if cell not in cells}
    assert (game["pool"], game.mover) == ([0, 0, 0, 0], 0)


def test_an_announced_quintet_counts_in_any_order_and_the_player_moves_again():
    game = Game("lake")
    game.do("announce")
    cells = game.flip("water_3", "red_hostage", "water_1", "water_4", "water_2")
    assert [game.table[cell] for cell in cells] == [None] * 5
    assert (game["quintets"], game["colour"]) == ([1, 0, 0, 0], [1, 0, 0, 0])
    assert (game.mover, game.choices) == (0, {"announce"})


@pytest.mark.parametrize(
    "faces",
    [
        pytest.param(("water_1", *WATER[:3], "merfolk"), id="a water card twice"),
        pytest.param((*WATER, "water_1"), id="no fifth card"),
        pytest.param((*WATER[:3], "merfolk", "grindylow"), id="two fifth cards"),
        pytest.param((*WATER, "dwelling"), id="a fifth card already held"),
        pytest.param((*WATER, "red_hostage"), id="a colour that another has reserved"),
    ],
)
def test_a_failed_announcement_turns_all_five_back_and_the_turn_passes(faces):
    game = Game("lake")
    game.build("red_champion")
    game.pass_to(1)
    game.build("dwelling")
    before = game.table
    game.do("announce")
    game.flip(*faces)
    assert (game.table, game["progress"], game.mover) == (before, [5, 5, 0, 0], 2)


def test_all_five_are_flipped_even_when_it_is_hopeless():
    game = Game("lake")
    game.do("announce")
    game.flip(*["merfolk"] * 4)
    assert (game.mover, game.choices) == (0, set())


def test_only_a_player_with_no_pool_begun_may_announce():
    game = Game("lake")
    assert game.choices == {"announce"}
    for face in WATER:
        game.flip(face)
        assert game.choices == set()
    game.flip("merfolk")
    assert game.choices == {"announce"}


@pytest.mark.parametrize("task", ["lake", "egg_lake_match", "egg_lake_combined"])
@pytest.mark.parametrize("announce", [True, False])
def test_announcing_is_an_option(task, announce):
    game = Game(task, players=2, announce=announce)
    if task != "lake":
        game.finish_egg(0)
    assert game.choices == ({"announce"} if announce else set())


def test_an_announcement_can_finish_the_game():
    game = Game("lake", players=2)
    game.pass_to(1)
    game.build(*FIFTHS[:4])
    game.do("announce")
    game.flip("blue_hostage", *WATER)
    assert (game.places, game.paid) == ([2, 1], [-1, 1])


def test_play_goes_on_for_places_and_the_last_player_could_still_have_finished():
    game = Game("lake")
    for seat in (1, 2, 0):
        game.finish_lake(seat)
    assert game.places == [3, 1, 2, 4]
    assert Counter(filter(None, game.table)) == Counter(WATER * 5 + FIFTHS)


def test_the_clock_counts_five_for_a_quintet_and_nothing_for_announced_cards():
    game = Game("lake", players=3, max_steps=16)
    game.build("merfolk")
    game.pass_to(1)
    game.flip(*WATER)
    game.pass_to(2)
    game.do("announce")
    game.flip(*WATER)
    assert (game["progress"], game.places) == ([5, 4, 0], [1, 2, 3])
