"""Memory through the events that move many cards at once, and at its limits."""

import numpy as np
import pytest
from rules.referee import EGGS, WATER, Game

KEEPERS = ["perfect", "recent", "last:50", "decay:1e9", "slots:50", "memory.classes:Last"]


def dealt(game, seat):
    return np.flatnonzero(game.view(seat)["dealt"]).tolist()


@pytest.mark.parametrize("memory", KEEPERS)
def test_a_failed_announcement_teaches_the_others_five_cards(memory):
    game = Game("lake", memory=memory)
    game.do("announce")
    faces = ("merfolk", "dwelling", *WATER[:3])
    shown = dict(zip(game.flip(*faces), faces, strict=True))
    assert [game.known(seat) for seat in (1, 2, 3)] == [shown] * 3
    # Under `recent` the announcer was shown the first four at its last decision.
    assert len(game.known(0)) == (1 if memory == "recent" else 5)


def test_announced_cards_hold_no_slot_and_are_turned_back_in_the_order_flipped():
    game = Game("lake", memory="last:2")
    game.do("flip 0", "flip 1", "announce", "flip 9", "flip 5", "flip 8", "flip 6")
    assert set(game.known(0)) == {0, 1, 9, 5, 8, 6}
    game.do("flip 7")
    assert set(game.known(0)) == {6, 7}


def test_nobody_forgets_amid_an_announcement_and_then_each_does_at_their_own_turn():
    game = Game("lake", memory="slots:3")
    game.do("announce", *(f"flip {cell}" for cell in range(5)))
    assert (game.mover, game.legal) == (1, {f"forget {cell}" for cell in range(5)})
    game.do("forget 4", "forget 0")
    assert (set(game.known(1)), len(game.known(2)), game.choices) == ({1, 2, 3}, 5, {"announce"})


def test_seeing_a_card_again_renews_it_and_a_taken_card_frees_its_place():
    game = Game("egg", memory="last:3")
    game.do("flip 0", "flip 1", "flip 2", "flip 0", "flip 3")
    assert set(game.known(0)) == {2, 0, 3}
    game.flip(*WATER, "ajar_egg")
    game.do("flip 99")
    assert set(game.known(0)) == {2, 3, 99}


def test_age_stops_at_127_and_last_k_still_drops_the_oldest():
    game = Game("egg", memory="last:3")
    game.do("flip 1", "flip 0", *["flip 2"] * 200)
    assert game["age"][:3] == [127, 127, 0]
    game.do("flip 3")
    assert set(game.known(0)) == {0, 2, 3}


@pytest.mark.parametrize("memory", KEEPERS)
def test_a_card_that_is_dealt_back_is_unknown_to_everyone(memory):
    game = Game("egg_lake_combined", players=2, memory=memory)
    game.flip("water_2")  # Known, then taken, and its hole may be filled.
    (merfolk,) = game.flip("merfolk")
    game.build(*EGGS)
    returned = np.flatnonzero(game["returned"]).tolist()
    assert game.known(1) == {merfolk: "merfolk"}
    assert set(game.known(0)) <= {merfolk}
    assert dealt(game, 0) == dealt(game, 1) == returned
    game.do("announce")
    assert (dealt(game, 0), dealt(game, 1)) == ([], returned)


@pytest.mark.parametrize("memory", KEEPERS)
def test_the_fresh_deal_of_the_match_wipes_every_memory(memory):
    game = Game("egg_lake_match", players=2, memory=memory)
    game.do("flip 99", "flip 98")
    game.build(*EGGS[:3])
    assert 98 in game.known(1)
    game.build(EGGS[3])
    assert game.known(0) == game.known(1) == {}
    assert dealt(game, 0) == dealt(game, 1) == list(range(100))


@pytest.mark.parametrize("memory", KEEPERS)
def test_so_does_a_new_game(memory):
    game = Game("egg", memory=memory)
    game.do("flip 99", "flip 98")
    game.env.reset()
    assert [game.known(seat) for seat in range(4)] == [{}] * 4
