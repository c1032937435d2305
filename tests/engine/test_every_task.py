"""What holds in every game. A task or a variant joins these tests by being in the registry."""

import numpy as np
import pytest
from engine.scripts import GAMES, VARIANTS, first_game, replay, script

import tournament_env as te


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def played(variant):
    task, options = variant
    return replay(task, **options)


def counts(cards, layout):
    return np.stack([(cards == 1 + face).sum(axis=-1) for face in range(len(layout.faces))], -1)


def test_games_end_by_their_rules_and_not_by_the_clock(played):
    assert played.steps.terminated[-1].all()
    assert not played.steps.timeout.any()


def test_cards_are_conserved(played):
    """A card leaves only by being flipped, and one arrives only in a hole or with a fresh deal."""
    layout, views = played.layout, played.views
    before, after, cells = played.truth[:-1], played.truth[1:], np.arange(played.layout.cells)
    was_up = played.steps.action[1:, :, None] == cells
    if "face_up" in views:
        was_up |= (views["face_up"][:-1, :, 0, :, None] == 1 + cells).any(axis=2)
    is_dealt = views["dealt"][1:].all(axis=2)
    is_fresh_deal = is_dealt.all(axis=2, keepdims=True)
    left, arrived = (before != after) & (before != 0), (before != after) & (after != 0)
    assert (was_up | is_fresh_deal)[left].all()
    assert is_dealt[arrived].all()

    on_table, first_deal = counts(played.truth, layout), np.count_nonzero(layout.variant.deck)
    assert (on_table[:, :, None] == views["remaining"]).all()
    assert ((played.truth != 0)[:, :, None] == views["on_table"]).all()
    for game in range(GAMES):
        deals = np.split(on_table[:, game], 1 + np.flatnonzero(is_fresh_deal[:, game]))
        assert all((deal <= deal[0]).all() and deal[0].sum() >= first_deal for deal in deals)
    assert (on_table[0] == on_table[0, 0]).all()


def test_the_mover_is_still_playing_and_has_a_legal_action(played):
    steps = played.steps
    assert steps.action_mask.any(axis=2).all()
    mine = played.layout.split(steps.observation[~steps.terminated])
    assert (mine["mover"] == 0).all()
    assert (mine["playing"][:, 0] == 1).all()
    assert (mine["seat"][:, 0] == steps.seat[~steps.terminated]).all()


def test_each_seat_is_paid_the_worth_of_its_place_once_and_the_rewards_sum_to_zero(played):
    steps, players = played.steps, played.layout.players
    places = steps.places[-1].astype(int)
    sharing = (places[:, :, None] == places[:, None]).sum(axis=2)
    assert (places == 1 + (places[:, :, None] > places[:, None]).sum(axis=2)).all()
    worth = 1 - 2 * (places + (sharing - 1) / 2 - 1) / (players - 1)
    if played.layout.options.get("rewards") == "winner":
        worth = ((places == 1) * players / sharing - 1) / (players - 1)
    assert np.allclose(steps.rewards, steps.finished * worth, atol=1e-6)
    assert np.allclose(steps.rewards.sum(axis=(0, 2)), 0, atol=1e-6)
    assert (steps.finished.cumsum(axis=0) * places == steps.places).all()


def test_observations_are_within_their_bounds_and_true(played):
    views = played.views
    assert ((played.observations >= 0) & (played.observations <= played.layout.high)).all()
    assert np.isin(played.steps.action_mask, (0, 1)).all()
    assert (views["cards"] == views["seen"] * played.truth[:, :, None]).all()
    assert (views["seen"] == (views["cards"] != 0)).all()
    assert not views["age"][views["seen"] == 0].any()


def test_public_fields_are_the_same_for_all_with_the_observer_first(played):
    players = played.layout.players
    for name, field in played.views.items():
        if name not in ("seat", "mover", "dealt", "passes_left"):
            is_by_seat = field.shape[3] == players
            for seat in range(players):
                turned = np.roll(field[:, :, seat], seat * is_by_seat, axis=2)
                assert (turned == field[:, :, 0]).all(), name


def test_one_hot_says_what_the_index_encoding_says(variant, played):
    task, options = variant
    batch = te.Batch(task, GAMES, autoreset=False, encoding="onehot", **options)
    steps = [batch.reset(), *map(batch.step, script(task, **options))]
    onehot = batch.layout.split(np.array([step.observation for step in steps[::7]]))
    index = played.layout.split(played.steps.observation[::7])
    high = played.layout.split(played.layout.high)
    assert list(onehot) == list(index)
    assert np.array_equal(batch.observe(steps[-1].seat), steps[-1].observation)
    for name, values in index.items():
        if onehot[name].shape == values.shape:
            assert (onehot[name] == values).all(), name
            continue
        assert (onehot[name].sum(axis=-1) == (values != 0)).all(), name
        columns = onehot[name].argmax(axis=-1)[values != 0]
        if onehot[name].shape[-1] == high[name].max():
            assert (columns == values[values != 0] - 1).all(), name
        else:  # Values share columns: each has one column, and they are in order.
            pairs = np.unique(np.stack([values[values != 0], columns], axis=1), axis=0)
            assert (np.diff(pairs[:, 0]) > 0).all() and (np.diff(pairs[:, 1]) >= 0).all(), name


def test_the_aec_env_plays_the_batchs_first_game_and_action_names_round_trip(variant, played):
    task, options = variant
    env = te.env(task, strict=True, **options)
    env.reset(seed=0)
    for moment, action in enumerate(first_game(task, **options)):
        assert np.array_equal(env.last()[0]["observation"], played.steps.observation[moment, 0])
        if action >= env.layout.cells or moment % 20 == 0:
            assert env.parse_action(env.action_name(action)) == action
        env.step(action)
    assert list(env.places.values()) == played.steps.places[-1, 0].tolist()
    names = [env.action_name(action) for action in range(env.layout.num_actions)]
    assert len(set(names)) == len(names)
