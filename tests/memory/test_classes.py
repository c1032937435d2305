"""Users' own memory classes."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from engine.scripts import assert_same, play_at_random, replay
from memory.classes import Diary
from rules.referee import WATER, Game

import tournament_env as te

LAST_8 = "memory.classes:Last"


@pytest.mark.parametrize("task", te.TASKS)
def test_classes_that_imitate_built_in_memories_give_the_very_same_observations(task):
    own = replay(task, [LAST_8, f"{LAST_8},capacity=3", "perfect"], players=3)
    built_in = replay(task, ["last:8", "last:3", "perfect"], players=3)
    assert_same(own.steps, built_in.steps)
    assert np.array_equal(own.observations, built_in.observations)


@pytest.mark.parametrize("encoding", ["index", "onehot"])
def test_also_across_automatic_and_partial_resets_and_idle_steps(encoding):
    own, built_in = (
        te.Batch("lake", 6, memory=memory, max_steps=40, encoding=encoding)
        for memory in (LAST_8, "last:8")
    )
    assert_same(play_at_random(own, 100), play_at_random(built_in, 100))
    for some in np.random.default_rng(0).random((60, 6)) < 0.7:
        assert_same(*(batch.step(batch.random_actions(), some) for batch in (own, built_in)))
        if some.sum() < 4:
            assert_same(own.reset(where=some), built_in.reset(where=some))


def test_a_bot_with_such_a_class_plays_the_very_same_games_from_any_seat():
    own, built_in = (
        gymnasium.make_vec(
            "tournament/dragons-v0", 8, memory=memory, opponents=f"saboteur@{memory}", max_steps=90
        )
        for memory in (LAST_8, "last:8")
    )
    given = own.reset(seed=0)[0]
    built_in.reset(seed=0)
    bot = te.make_agent("saboteur", te.Layout("dragons"))
    for _ in range(80):
        actions = bot.act(given["observation"], given["action_mask"], np.arange(8))
        (given, rewards, *_), expected = own.step(actions), built_in.step(actions)
        assert np.array_equal(given["observation"], expected[0]["observation"])
        assert np.array_equal(rewards, expected[1])


@pytest.mark.parametrize("task", te.TASKS)
def test_a_flipper_of_0_is_the_seat_itself(task):
    own, built_in = (
        play_at_random(te.Batch(task, 4, memory=memory), 100).observation
        for memory in ("memory.classes:OwnFlips", "perfect,notice=0")
    )
    split = te.Layout(task).split
    assert np.array_equal(split(own)["cards"], split(built_in)["cards"])


def test_what_each_seats_instance_is_told(monkeypatch):
    monkeypatch.setattr(Diary, "made", [])
    game = Game("lake", players=3, memory="memory.classes:Diary,k=3,rate=0.5,on=true,name=x")
    diaries = Diary.made[-3:]
    (merfolk,) = game.flip("merfolk")
    (water,) = game.flip("water_1")
    code = 1 + game.layout.faces.index("merfolk")
    for diary, flipper in zip(diaries, [0, 2, 1], strict=True):
        assert repr(diary.arguments) == repr({"k": 3, "rate": 0.5, "on": True, "name": "x"})
        assert diary.calls == [
            ("clear", [0], list(range(100))),
            ("see", [0], [merfolk], [code], [flipper]),
            ("clear", [0], [water]),
        ]
    game.env.reset(seed=0)
    assert [diary.seed for diary in Diary.made[-3:]] == [diary.seed for diary in diaries]
    assert len({diary.seed for diary in diaries}) == 3


def test_a_false_recall_is_shown_but_not_in_a_hole_nor_on_a_face_up_card():
    game = Game("lake", players=2, memory=["memory.classes:Sure,face=2", "perfect"])
    holes = game.flip(*WATER, "dwelling")
    game.do("announce")
    (up,) = game.flip("merfolk")
    believed = {cell: "water_2" for cell in range(100) if cell not in holes}
    assert (game.known(0), game.known(1)) == (believed | {up: "merfolk"}, {up: "merfolk"})
    assert game["age"][99] == 127


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        (
            "Sure,missing_cells=1",
            r"Sure.*shape \(1, 99\).*must return integers of shape \(1, 100\)",
        ),
        ("Sure,face=1.0", "Sure.*recalled float64"),
        ("Sure,face=true", "Sure.*recalled bool"),
        ("Sure,face=8", "Sure.*unknown face 8.* 1 to 7"),
        ("Sure,face=-1", "Sure.*unknown face -1"),
        ("Sure,face=257", "Sure.*unknown face 257"),
        ("Sure,colour=2", "Sure.*unexpected keyword argument 'colour'"),
        ("Mute", "Mute' has no method 'recall'"),
        ("Lasst", "Did you mean 'Last'"),
    ],
)
def test_a_faulty_class_is_named_before_the_first_decision(memory, message):
    with pytest.raises(ValueError, match=message):
        te.env("egg", memory=f"memory.classes:{memory}").reset()


def test_a_module_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="Cannot import the memory 'no_such_module:Memory'"):
        te.env("egg", memory="no_such_module:Memory")


@pytest.mark.parametrize(
    "duplicate", [lambda env: env.clone(), copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_an_instance_is_copied_with_the_env(duplicate):
    first, second = Game("egg", memory=LAST_8), Game("egg", memory=LAST_8)
    first.do("flip 0")
    second.env = duplicate(first.env)
    second.do("flip 1")
    first.do("flip 2")
    assert (set(first.known(3)), set(second.known(3))) == ({0, 2}, {0, 1})
