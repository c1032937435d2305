"""Options and deals that no game can be made of."""

import numpy as np
import pytest
from rules.referee import Game

import tournament_env as te


@pytest.mark.parametrize("task", te.TASKS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"players": n}, "players .* from 2 to 4") for n in (1, 5, 2.5, "3", True, None)),
        *(({"max_steps": n}, "max_steps") for n in (0, -1, 1.5, 10**10, None, "long")),
        ({"player": 3}, "Did you mean 'players'"),
        ({"encoding": "one-hot"}, "Did you mean 'onehot'"),
        ({"deals": "valid"}, "Did you mean 'validation'"),
        ({"strict": "yes"}, "strict must be True or False"),
    ],
    ids=str,
)
def test_a_bad_option_of_any_task_is_named(task, options, message):
    with pytest.raises(ValueError, match=message):
        te.Batch(task, 1, **options)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("dragon", {}, "Did you mean 'dragons'"),
        (None, {}, "Choose from: dragons, egg"),
        ("dragons", {"colours": 3}, "With 4 players and 1 row each, colours .* from 4 to 4"),
        ("dragons", {"players": 2, "colours": 5}, "colours .* from 2 to 4"),
        ("dragons", {"players": 2, "rows": 2, "colours": 3}, "2 rows each, colours .* 4 to 4"),
        ("dragons", {"players": 3, "rows": 2}, "With 3 players, rows .* from 1 to 1"),
        ("dragons", {"players": 2, "rows": 0}, "rows .* from 1 to 2"),
        ("dragons", {"colors": 4}, "Did you mean 'colours'"),
        ("egg", {"announce": True}, "Unknown egg option 'announce'"),
        ("lake", {"announce": "no"}, "announce must be True or False"),
        ("egg_lake_match", {"announce": None}, "announce must be True or False"),
        ("egg_lake_combined", {"announce": 0}, "announce must be True or False"),
        ("lake", {"board": "mine.txt"}, "Unknown lake option 'board'"),
    ],
    ids=str,
)
def test_a_bad_task_or_option_of_one_task_is_named(task, options, message):
    with pytest.raises(ValueError, match=message):
        te.env(task, **options)


def test_numpy_numbers_are_options_too():
    options = te.Layout("lake", players=np.int8(3), announce=np.False_).options
    assert repr(options) == repr({"players": 3, "announce": False, "max_steps": 2000})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda deal: deal[1:], "list of 100 face names"),
        (lambda deal: " ".join(deal), "list of 100 face names"),
        (lambda deal: ["ajar_eg", *deal[1:]], "Did you mean 'ajar_egg'"),
        (lambda deal: [None, *deal[1:]], "Unknown face in the deal None"),
        (lambda deal: ["open_egg", *deal[1:]], "11 ajar_egg for 12, 5 open_egg for 4"),
    ],
)
def test_a_deal_that_is_not_the_deck_leaves_the_game_as_it_was(change, message):
    game = Game("egg")
    deal = game.table
    game.flip("water_1", "open_egg")
    before = game.env.state()
    with pytest.raises(ValueError, match=message):
        game.env.reset(seed=1, options={"deal": change(deal)})
    assert np.array_equal(game.env.state(), before)
