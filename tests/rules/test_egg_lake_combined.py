"""Both parts on one table."""

from collections import Counter

import numpy as np
from rules.referee import CREATURES, EGGS, WATER, Game

TASK = "egg_lake_combined"


def returned(game):
    return Counter(game.table[cell] for cell in np.flatnonzero(game["returned"]))


def test_the_deck_is_the_water_once_and_the_fifth_cards_of_both_parts():
    game = Game(TASK)
    assert Counter(game.table) == Counter(Game("egg").table) | Counter(Game("lake").table)
    assert (game.layout.cells, game.layout.width) == (120, 12)


def test_in_part_1_a_player_can_neither_announce_nor_use_a_fifth_card_of_the_lake():
    game = Game(TASK)
    assert game.choices == set()
    game.flip(*WATER)
    assert game.turns_back("merfolk")


def test_in_part_2_a_player_can_use_no_egg():
    game = Game(TASK)
    game.finish_egg(0)
    game.flip(*WATER)
    for egg in ("ajar_egg", "open_egg", "closed_egg"):
        game.pass_to(0)
        assert game.turns_back(egg)


def test_finishing_part_1_returns_the_water_but_not_the_eggs_and_the_player_moves_again():
    game = Game(TASK)
    deck = Counter(game.table)
    game.finish_egg(0)
    assert Counter(filter(None, game.table)) == deck - Counter(EGGS)
    assert returned(game) == Counter(WATER * 4)
    assert (game.mover, game.choices) == (0, {"announce"})
    assert (game["part"], game["progress"], game.paid) == ([1, 0, 0, 0], [20, 0, 0, 0], [0] * 4)


def test_a_spoiled_quintet_is_returned_too_but_only_by_its_owner():
    game = Game(TASK)
    game.build("closed_egg")
    game.build("closed_egg")
    game.finish_egg(0)
    assert returned(game) == Counter(WATER * 5)
    assert (game.table.count("water_1"), game.table.count("closed_egg")) == (19, 2)
    assert game["spoiled"] == [0, 1, 0, 0]


def test_water_goes_into_random_holes_in_a_random_order():
    game, faces_at = Game(TASK), []
    deal = game.table
    for seed in range(100):
        game.env.reset(seed=seed, options={"deal": deal})
        game.build(*EGGS)
        faces_at.append(game.table)
    holes = [Counter(faces) for faces in zip(*faces_at, strict=True) if len(set(faces)) > 1]
    assert len(holes) == 20
    # Each of the four faces, and no card, is expected 20 times in each hole.
    assert all(6 <= hole[face] <= 36 for hole in holes for face in (*WATER, None))


def test_everyone_sees_where_returned_water_lies_until_it_is_flipped():
    game = Game(TASK)
    game.finish_egg(0)
    cells = np.flatnonzero(game["returned"])
    assert all(game.view(seat)["returned"].tolist() == game["returned"] for seat in range(4))
    game.do(f"flip {cells[0]}")
    assert np.flatnonzero(game["returned"]).tolist() == cells[1:].tolist()


def test_a_player_in_part_2_may_place_a_closed_egg_but_only_on_a_player_in_part_1():
    game = Game(TASK, players=3)
    for seat in (0, 1):
        game.finish_egg(seat)
        game.flip(*WATER)
    game.pass_to(2)
    game.flip(*WATER)
    game.pass_to(0)
    game.flip("closed_egg")
    assert game.legal == {"spoil 2", "decline"}
    game.do("spoil 2")
    assert (game["pool"], game.mover) == ([4, 4, 0], 1)


def test_a_closed_egg_has_no_effect_in_an_announcement():
    game = Game(TASK, players=2)
    game.flip(*WATER)
    game.finish_egg(1)
    before = game.table
    game.do("announce")
    game.flip("closed_egg")
    assert game.choices == set()
    game.flip(*WATER)
    assert (game.table, game["pool"], game.mover) == (before, [4, 0], 0)


def test_finishing_part_2_returns_its_water_as_well():
    game = Game(TASK, players=3)
    game.finish_egg(0)
    game.finish_lake(0)
    assert [game.table.count(face) for face in WATER] == [20] * 4
    assert [game.table.count(face) for face in CREATURES] == [3] * 3
    assert (game.paid, game["progress"], game.mover) == ([1, 0, 0], [45, 0, 0], 1)


def test_no_water_is_returned_when_the_game_ends():
    game = Game(TASK, players=2)
    game.finish_egg(0)
    game.finish_lake(0)
    assert (game.places, game.table.count("water_1")) == ([1, 2], 15)


def test_a_finishers_colour_is_gone_and_the_rest_play_on_for_places():
    game = Game(TASK)
    for seat in (3, 0, 2):
        game.finish_egg(seat)
        game.finish_lake(seat)
    assert (game.places, game["colour"]) == ([2, 4, 3, 1], [1, 0, 3, 4])


def test_the_clock_counts_a_finished_part_1_as_20():
    game = Game(TASK, max_steps=80)
    game.build(*EGGS[:3])
    game.flip(*WATER)
    game.finish_egg(1)
    game.finish_egg(2)
    game.flip("water_1")
    game.run_out_the_clock()
    assert (game["progress"], game.places) == ([19, 20, 21, 0], [3, 2, 1, 4])
