"""The rules that all tasks share."""

import pytest
from rules.referee import WATER, Game

import tournament_env as te


def test_seat_0_starts_and_the_seats_follow_in_order():
    game, movers = Game("egg", players=3), []
    for _ in range(7):
        movers.append(game.mover)
        game.pass_turn()
    assert movers == [0, 1, 2, 0, 1, 2, 0]


def test_a_taken_card_leaves_a_hole_and_nothing_slides():
    game = Game("egg")
    before = game.table
    (cell,) = game.flip("water_1")
    assert game.table == [*before[:cell], None, *before[cell + 1 :]]
    assert game.legal == {f"flip {other}" for other in range(100) if other != cell}


def test_everyone_sees_a_card_that_is_turned_back():
    game = Game("egg")
    (cell,) = game.flip("open_egg")
    assert [game.known(seat) for seat in range(4)] == [{cell: "open_egg"}] * 4


def test_a_known_card_may_be_flipped_again_as_a_pass():
    game = Game("egg")
    assert game.flip("open_egg") == game.flip("open_egg")
    assert game.mover == 2


def test_taking_a_usable_card_is_compulsory():
    game = Game("egg")
    assert game.takes("water_1")
    assert game.choices == set()


def test_a_choice_is_one_more_decision_with_the_card_face_up():
    game = Game("egg", memory="none")
    game.flip(*WATER)
    game.pass_to(1)
    (cell,) = game.flip("closed_egg")
    assert (game.mover, game.legal) == (1, {"spoil 0", "decline"})
    assert [game.known(seat) for seat in range(4)] == [{cell: "closed_egg"}] * 4
    assert game["face_up"] == [1 + cell, 0, 0, 0, 0]
    assert game["on_table"][cell] == 1


@pytest.mark.parametrize(
    ("players", "worths"), [(2, [1, -1]), (3, [1, 0, -1]), (4, [1, 1 / 3, -1 / 3, -1])]
)
def test_places_are_worth_the_centred_points(players, worths):
    game = Game("egg", players=players)
    for seat in range(players - 1):
        game.finish_egg(seat)
    assert game.paid == pytest.approx(worths)


def test_a_finisher_is_paid_at_once_and_only_once_and_is_skipped():
    game = Game("egg", players=3)
    game.finish_egg(1)
    assert (game.paid, game["place"], game.is_over) == ([0, 1, 0], [0, 1, 0], False)
    movers = []
    for _ in range(4):
        movers.append(game.mover)
        game.pass_turn()
    assert movers == [2, 0, 2, 0]
    assert game.paid == [0, 1, 0]


def test_ties_share_the_best_place_and_the_mean_worth():
    game = Game("egg", max_steps=20)
    for seat, cards in enumerate([1, 2, 1, 0]):
        game.pass_to(seat)
        game.flip(*WATER[:cards])
    game.run_out_the_clock()
    assert game.places == [2, 1, 2, 4]
    assert game.paid == pytest.approx([0, 1, 0, -1])


def test_the_clock_counts_choices_and_may_stop_with_a_card_face_up():
    game = Game("lake", max_steps=3)
    game.do("announce", "flip 0")
    assert not game.is_over
    game.do("flip 1")
    assert game.places == [1, 1, 1, 1]
    assert game.paid == [0, 0, 0, 0]


def test_the_clock_does_not_count_forgetting():
    game = Game("egg", max_steps=2, memory="slots:0")
    game.do("flip 0", "forget 0")
    assert not game.is_over
    game.do("flip 0")
    assert game.is_over


def test_a_game_won_with_the_last_decision_is_no_timeout():
    game = Game("egg", players=2, max_steps=20)
    game.finish_egg(0)
    assert game.places == [1, 2]
    assert not game.env.infos["player_0"]["timeout"]


def test_the_clock_field_is_the_percentage_that_is_left():
    game, shown = Game("egg", max_steps=3), []
    for _ in range(3):
        shown += game["clock"]
        game.pass_turn()
    assert shown + game["clock"] == [100, 67, 34, 0]


def test_an_observation_lists_the_observer_first():
    game = Game("egg")
    game.pass_to(1)
    game.flip("water_1", "water_2")
    view = game.view(3)
    assert view["pool"].tolist() == view["progress"].tolist() == [0, 0, 2, 0]
    assert (view["seat"], view["mover"]) == (3, 2)


@pytest.mark.parametrize(
    ("task", "steps"),
    [
        ("dragons", 3000),
        ("egg", 2000),
        ("lake", 2000),
        ("egg_lake_match", 4000),
        ("egg_lake_combined", 5000),
        ("maze", 4000),
    ],
)
def test_the_default_clock(task, steps):
    assert te.Layout(task).max_steps == steps
