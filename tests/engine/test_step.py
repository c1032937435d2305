"""The contract of `Batch.step` and `Batch.reset`."""

import copy
import warnings

import numpy as np
import pytest
from engine.scripts import assert_same, play_at_random

import tournament_env as te

COUNT = 4
SOME = np.array([True, False, True, False])


def started(task="lake", decisions=10, **options):
    batch = te.Batch(task, COUNT, **options)
    play_at_random(batch, decisions)
    return batch


def read_only(array):
    array.flags.writeable = False
    return array


def test_shapes_and_types():
    batch = te.Batch("lake", COUNT, players=3)
    step = batch.reset()
    assert {name: (array.shape, array.dtype) for name, array in step._asdict().items()} == {
        "observation": ((COUNT, batch.layout.size), np.int8),
        "action_mask": ((COUNT, batch.layout.num_actions), np.int8),
        "seat": ((COUNT,), np.int64),
        "action": ((COUNT,), np.int64),
        "terminated": ((COUNT,), bool),
        "timeout": ((COUNT,), bool),
        "rewards": ((COUNT, 3), np.float32),
        "finished": ((COUNT, 3), bool),
        "places": ((COUNT, 3), np.int8),
    }
    assert (step.action == -1).all()
    assert not any(array.any() for array in (step.seat, *step[4:]))


def test_observe_state_and_seen_agree_and_change_nothing():
    batch = started(memory=["perfect", "none", "last:2", "recent"])
    step, state = batch.step(batch.random_actions()), batch.state()
    views = np.stack([batch.observe(seat) for seat in range(4)], axis=1)
    assert np.array_equal(batch.observe(step.seat), step.observation)
    assert np.array_equal(batch.seen(), batch.layout.split(views)["seen"])
    assert np.array_equal(state[:, 100:], views.reshape(COUNT, -1))
    assert np.array_equal(batch.state(), state)


def test_an_automatic_reset_reports_the_old_game_and_shows_the_new_one():
    batch, fresh = started(decisions=2, max_steps=3), te.Batch("lake", COUNT, max_steps=3)
    step = batch.step(actions := batch.random_actions())
    assert all(array.all() for array in (step.terminated, step.timeout, step.finished, step.places))
    assert np.array_equal(step.action, actions)
    fresh.reset()
    assert all(map(np.array_equal, step[:3], fresh.reset()[:3]))
    assert np.array_equal(batch.state(), fresh.state())
    assert not any(array.any() for array in batch.step(batch.random_actions())[4:])


def test_without_autoreset_a_finished_game_waits_and_is_not_paid_again():
    batch = started(decisions=29, max_steps=30, autoreset=False, strict=True)
    last, state = batch.step(batch.random_actions()), batch.state()
    again = batch.step(np.full(COUNT, -5))
    assert last.finished.all() and last.action_mask.all()
    nothing = {name: np.zeros((COUNT, 4)) for name in ("rewards", "finished")}
    assert_same(again, last._replace(action=np.full(COUNT, -1), **nothing))
    assert np.array_equal(batch.state(), state)
    assert batch.reset(where=SOME).terminated.tolist() == (~SOME).tolist()


def test_games_that_are_not_active_stay_as_they_are_whatever_their_actions():
    batch = started(memory="decay:2", strict=True)
    twin, before, actions = copy.deepcopy(batch), batch.state(), batch.random_actions()
    step = batch.step(np.where(SOME, actions, 10**6), active=SOME)
    assert np.array_equal(step.action, np.where(SOME, actions, -1))
    assert np.array_equal(batch.state()[~SOME], before[~SOME])
    assert np.array_equal(step.observation, batch.observe(step.seat))
    batch.step(actions, active=~SOME)
    twin.step(actions)
    assert np.array_equal(batch.state(), twin.state())


def test_reset_deals_the_next_game_only_where_asked():
    batch, fresh = started(), started(decisions=0)
    before = batch.state()
    batch.reset(where=SOME), fresh.reset()
    assert np.array_equal(batch.state(), np.where(SOME[:, None], fresh.state(), before))


def test_reset_with_a_seed_starts_afresh_everywhere_or_only_where_asked():
    batch, fresh = started(memory="decay:4"), started(decisions=0, seed=7, memory="decay:4")
    before = batch.state()
    batch.reset(seed=7, where=SOME)
    assert np.array_equal(batch.state(), np.where(SOME[:, None], fresh.state(), before))
    batch.reset(seed=7)
    for _ in range(20):
        assert_same(batch.step(batch.random_actions()), fresh.step(fresh.random_actions()))


@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_returned_arrays_are_never_written_again_nor_read(encoding):
    batch, twin = (started(max_steps=12, encoding=encoding) for _ in range(2))
    kept = []
    for _ in range(15):
        actions = batch.random_actions()
        kept.append((batch.step(actions), copy.deepcopy(scribbled := twin.step(actions))))
        for array in (*scribbled, twin.state(), twin.seen(), twin.observe(0)):
            array.fill(1)
    for step, expected in kept:
        assert_same(step, expected)


@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_out_is_written_over_with_the_same_values_even_when_it_holds_the_input(encoding):
    batch, twin = (started(max_steps=12, encoding=encoding) for _ in range(2))
    out = batch.reset()
    twin.reset()
    for _ in range(30):
        out.action[:], out.terminated[:] = batch.random_actions(), SOME
        expected = twin.step(out.action.copy(), SOME)
        step = batch.step(out.action, out.terminated, out=out)
        assert all(mine is given for mine, given in zip(step, out, strict=True))
        assert_same(step, expected)


def test_a_forbidden_action_is_replaced_by_a_uniform_legal_one_with_one_warning():
    batch = te.Batch("lake", 1000)
    legal, forbidden = batch.reset().action_mask[0], np.full(1000, 100)
    with pytest.warns(UserWarning, match="replaced by a random legal one"):
        found = np.bincount(batch.step(forbidden).action, minlength=len(legal))
    with warnings.catch_warnings(action="error"):
        for _ in range(19):
            batch.reset()
            found += np.bincount(batch.step(forbidden).action, minlength=len(legal))
    assert not found[legal == 0].any()
    assert 140 < found[legal == 1].min() <= found.max() < 260  # 198 of each are expected.


@pytest.mark.filterwarnings("ignore:An action that action_mask forbids")
@pytest.mark.parametrize("task", te.TASKS)
def test_an_action_is_carried_out_exactly_if_the_mask_allows_it(task):
    batch, random = te.Batch(task, 64, memory="slots:4"), np.random.default_rng(0)
    step, rows = batch.reset(), np.arange(64)
    for _ in range(300):
        mask, actions = step.action_mask, random.integers(batch.layout.num_actions, size=64)
        assert mask[rows, batch.random_actions()].all()
        step = batch.step(actions)
        assert np.array_equal(step.action == actions, mask[rows, actions])
        assert mask[rows, step.action].all()


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        lambda actions: actions.astype(np.uint8),
        lambda actions: actions.astype(np.int32),
        lambda actions: actions.astype(np.uint64),
        lambda actions: actions.astype(">i8"),
        lambda actions: np.repeat(actions, 3)[::3],
        lambda actions: actions[::-1].copy()[::-1],
        lambda actions: np.frombuffer(b"\0" + actions.tobytes(), np.int64, offset=1),
        lambda actions: read_only(actions.copy()),
        np.ma.masked_array,
    ],
)
@pytest.mark.parametrize("active", [None, SOME.tolist(), read_only(np.repeat(SOME, 2)[::2])])
def test_integers_in_any_form_are_taken_alike(convert, active):
    batch, twin = started(strict=True), started()
    actions = batch.random_actions()
    expected = twin.step(actions, None if active is None else SOME)
    assert_same(batch.step(convert(actions), active), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, a: b.step(a.astype(float)), "must be integers, not float64"),
        (lambda b, a: b.step([*a[:3], np.nan]), "must be integers"),
        (lambda b, a: b.step(a > 0), "must be integers, not bool"),
        (lambda b, a: b.step(["flip 0"] * COUNT), "must be integers"),
        (lambda b, a: b.step([*a[:3], 10**30]), "must be integers"),
        (lambda b, a: b.step([*a[:3], None]), "must be integers"),
        (lambda b, a: b.step([*a[:3], -1]), "Action -1 in game 3 is outside .* 0 to 204"),
        (lambda b, a: b.step([*a[:3], 205]), "Action 205 in game 3 is outside"),
        (lambda b, a: b.step([*a[:3], 2**32]), "in game 3 is outside"),
        (lambda b, a: b.step(np.full(COUNT, 2**64 - 1, np.uint64)), "outside the space"),
        (lambda b, a: b.step([*a[:2], 205, 0], SOME), "in game 2 is outside"),
        (lambda b, a: b.step([*a[:3], 107]), r"107 \(forget 7\) is forbidden in game 3"),
        (lambda b, a: b.step(a[:3]), r"shape \(4,\), not \(3,\)"),
        (lambda b, a: b.step(a[:, None]), r"shape \(4,\), not \(4, 1\)"),
        (lambda b, a: b.step(0), r"shape \(4,\)"),
        (lambda b, a: b.step(a, [0, 1, 2, 3]), "active must be one bool for each game"),
        (lambda b, a: b.step(a, SOME[:3]), "active must be one bool for each game"),
        (lambda b, a: b.step(a, out=te.Batch("lake", 3).reset()), "out must be"),
        (lambda b, a: b.step(a, out=tuple(te.Batch("lake", COUNT).reset())), "out must be"),
        (lambda b, a: b.step(a, out=te.Step(*map(read_only, started().reset()))), "out must be"),
        (lambda b, a: b.reset(seed=-1), "seed must be"),
        (lambda b, a: b.reset(seed=1.5), "seed must be"),
        (lambda b, a: b.reset(seed=1, where=[0, 2]), "where must be one bool for each game"),
        (lambda b, a: b.observe(4), "seats must be from 0 to 3"),
        (lambda b, a: b.observe([0, 0, 0, -1]), "seats must be from 0 to 3"),
        (lambda b, a: b.observe(0.0), "seats must be integers"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    batch, twin = (started(strict=True, max_steps=15, memory="decay:3") for _ in range(2))
    twin.random_actions()
    with pytest.raises(ValueError, match=message):
        call(batch, batch.random_actions())
    for _ in range(8):
        assert_same(batch.step(batch.random_actions()), twin.step(twin.random_actions()))


@pytest.mark.parametrize(
    "call",
    [
        lambda batch: batch.step([0] * COUNT),
        lambda batch: batch.reset(where=SOME),
        lambda batch: batch.observe(0),
        te.Batch.random_actions,
        te.Batch.state,
        te.Batch.seen,
    ],
)
def test_a_batch_must_be_reset_first(call):
    with pytest.raises(RuntimeError, match=r"Call reset\(\) first"):
        call(te.Batch("lake", COUNT))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"num_games": n}, "number of games .* 1 to 1,048,576") for n in (0, 2.5, 10**12, None)),
        *(({"threads": n}, "threads must be") for n in (0, -1, "all")),
        *(({"seed": n}, "seed must be") for n in (-1, 0.5, "0")),
        ({"autoreset": "no"}, "autoreset must be True or False"),
    ],
    ids=str,
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        te.Batch("lake", **{"num_games": COUNT} | arguments)
