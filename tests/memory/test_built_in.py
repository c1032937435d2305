"""Every built-in memory on every task, against a plain account of the same games."""

import numpy as np
import pytest
from engine.scripts import GAMES, first_game, replay

import tournament_env as te

PLAYERS = 3


@pytest.fixture(scope="module", params=te.TASKS)
def task(request):
    return request.param


@pytest.fixture(scope="module")
def perfect(task):
    return replay(task, players=PLAYERS)


def views(task, memory):
    return replay(task, memory, players=PLAYERS).views


def face_up(played, moment, game):
    if "face_up" not in played.layout.shapes:
        return []
    numbers = played.layout.split(played.observations[moment, game, 0])["face_up"]
    return [number - 1 for number in numbers if number]


def account(played, capacity=np.inf, notices=lambda flipper: True):
    """The ages of the cards that one seat knows, and -1 for the others, from what happened."""
    truth, actions = played.truth, played.steps.action
    changes = (truth != np.roll(truth, 1, axis=0)).sum(axis=2)
    is_fresh_deal = (changes > 0) & played.views["dealt"].all(axis=(2, 3))
    is_settled = ~played.views.get("face_up", played.views["seen"][..., :0]).any(axis=(2, 3))
    ages = np.full(truth.shape, -1)
    for game in range(GAMES):
        kept, flips, up = {}, 0, []
        for moment, action in enumerate(actions[:, game].tolist()):
            if 0 <= action < played.layout.cells:
                flips, up = flips + 1, [*up, action]
            while up and is_settled[moment, game]:
                cell = up.pop(0)
                if changes[moment, game]:  # It was taken, though its cell may be full again.
                    kept.pop(cell, None)
                elif notices(played.steps.seat[moment - 1, game]):
                    kept.pop(cell, None)
                    kept[cell] = flips
            while len(kept) > (0 if is_fresh_deal[moment, game] else capacity):
                del kept[next(iter(kept))]
            ages[moment, game, list(kept)] = [min(127, flips - then) for then in kept.values()]
            ages[moment, game, up] = 0
    return ages


def assert_knows(found, seat, ages, truth):
    assert (found["seen"][:, :, seat] == (ages >= 0)).all()
    assert (found["cards"][:, :, seat] == truth * (ages >= 0)).all()
    assert (found["age"][:, :, seat] == ages.clip(0)).all()


def test_perfect_knows_every_card_that_was_flipped_and_still_lies_there(perfect):
    ages = account(perfect)
    for seat in range(PLAYERS):
        assert_knows(perfect.views, seat, ages, perfect.truth)


@pytest.mark.parametrize(
    ("memory", "capacities"),
    [
        (["none", "last:1", "last:8"], [0, 1, 8]),
        (["last:0", "last:5", "last:5"], [0, 5, 5]),
        (["last:1000", "none", "slots:1000"], [np.inf, 0, np.inf]),
    ],
)
def test_none_and_last_k_for_each_seat_its_own(task, perfect, memory, capacities):
    found = views(task, memory)
    for seat, capacity in enumerate(capacities):
        assert_knows(found, seat, account(perfect, capacity), perfect.truth)


def test_notice_0_registers_only_the_seats_own_flips(task, perfect):
    found = views(task, ["last:4,notice=0", "last:4,notice=0", "perfect,notice=0"])
    for seat, capacity in enumerate([4, 4, np.inf]):
        ages = account(perfect, capacity, lambda flipper, seat=seat: flipper == seat)
        assert_knows(found, seat, ages, perfect.truth)


def test_notice_is_the_chance_of_registering_anothers_flip_for_each_seat_apart(task, perfect):
    seen = views(task, "perfect,notice=0.7")["seen"]
    is_new = np.diff(perfect.views["seen"][:, :, 0], axis=0) == 1
    is_back = perfect.views["decision"][1:, :, 0] == 0
    moments, games, cells = np.nonzero(is_new & is_back)
    flippers = perfect.steps.seat[moments, games]
    own, first, second = (seen[moments + 1, games, (flippers + k) % 3, cells] for k in range(3))
    assert own.all()
    for noticed, chance in [(first, 0.7), (second, 0.7), (first & second, 0.49)]:
        assert noticed.mean() == pytest.approx(chance, abs=2 / np.sqrt(len(noticed)))


def test_decay_keeps_half_after_each_half_life(task, perfect):
    found, ages = views(task, "decay:6"), perfect.views["age"]
    just_flipped = np.isin(perfect.steps.action, perfect.layout.actions["flip"])[:, :, None, None]
    assert (found["cards"] == perfect.views["cards"] * found["seen"]).all()
    assert (found["seen"] == perfect.views["seen"])[ages == 0].all()
    for flips, share in [(3, 0.5**0.5), (6, 0.5), (12, 0.25)]:
        kept = found["seen"][(ages == flips) & just_flipped]
        assert kept.mean() == pytest.approx(share, abs=2 / np.sqrt(len(kept)))


def test_recent_shows_what_was_flipped_since_the_last_decision_and_rebuilds_perfect(task, perfect):
    found, steps, rows = views(task, "recent"), perfect.steps, np.arange(GAMES)
    notes = np.zeros((GAMES, PLAYERS, perfect.layout.cells), np.int8)
    flipped = np.zeros(notes.shape, bool)
    for moment, seats in enumerate(steps.seat[:-1]):
        mine = {name: field[moment, rows, seats] for name, field in found.items()}
        kept = notes[rows, seats] * mine["on_table"] * (1 - mine["dealt"])
        notes[rows, seats] = np.where(mine["seen"], mine["cards"], kept)
        expected = perfect.views["cards"][moment, rows, seats]
        for game in np.flatnonzero(~steps.terminated[moment]):
            assert (notes[game, seats[game]] == expected[game]).all()
            shown = flipped[game, seats[game]]
            shown[face_up(perfect, moment, game)] = True
            assert (mine["cards"][game] == expected[game] * shown).all()
            shown[:] = False
            if (action := steps.action[moment + 1, game]) < perfect.layout.cells:
                flipped[game, :, action] = True


@pytest.mark.parametrize("capacity", [0, 4])
def test_slots_asks_to_forget_before_a_flip_and_keeps_all_else(task, perfect, capacity):
    env = te.env(task, players=PLAYERS, memory=f"slots:{capacity}", strict=True)
    env.reset(seed=0)
    layout, random = env.layout, np.random.default_rng(0)
    forgets, recall = layout.actions["forget"], perfect.views
    forgotten_at = np.full((PLAYERS, layout.cells), -1)
    flips = np.isin(perfect.steps.action[:, 0], layout.actions["flip"]).cumsum()
    for moment, action in enumerate(first_game(task, players=PLAYERS)):
        seat = perfect.steps.seat[moment, 0]
        seen, age, decision = (
            recall[name][moment, 0, seat] for name in ("seen", "age", "decision")
        )
        while True:
            given = env.last()[0]
            view = layout.split(given["observation"])
            is_held = (seen == 1) & (flips[moment] - age > forgotten_at[seat])
            is_held[face_up(perfect, moment, 0)] = True
            assert (view["seen"] == is_held)[age < 127].all()
            held = np.flatnonzero(view["seen"])
            if decision != 0 or len(held) <= capacity:
                break
            assert view["decision"] == 1
            assert np.flatnonzero(given["action_mask"]).tolist() == (forgets.start + held).tolist()
            cell = random.choice(held)
            forgotten_at[seat, cell] = flips[moment]
            env.step(forgets[cell])
        assert view["decision"] == decision
        assert np.array_equal(given["action_mask"], perfect.steps.action_mask[moment, 0])
        env.step(action)
    assert list(env.places.values()) == perfect.steps.places[-1, 0].tolist()


def test_spaces_do_not_depend_on_memory(task):
    plain, other = (te.env(task, memory=memory) for memory in ("perfect", "slots:3"))
    assert plain.observation_spaces == other.observation_spaces
    assert plain.action_spaces == other.action_spaces
