"""Purposeful games of any task, recorded once, for tests to replay under other settings."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

import tournament_env as te
from tournament_env.kit.registry import find_game

GAMES = 8
RANGES = {
    "players": [2, 3, 4],
    "fires": range(6),
    "duels": range(4),
    "closed_eggs": range(5),
    "dead_ends": range(7),
    "max_passes": [None, 0, 1, 3],
    "rewards": ["places", "winner"],
}


def sampled(task, random):
    names = filter(RANGES.__contains__, find_game(task).option_names)
    return task, {name: RANGES[name][random.integers(len(RANGES[name]))] for name in names}


# The research options: the smallest and the largest table of each game, and a seeded sample.
SAMPLED = [
    ("dragons", {"players": 2, "fires": 0, "duels": 0}),
    ("dragons", {"fires": 5, "max_passes": 0}),
    ("egg", {"closed_eggs": 0, "max_passes": 2}),
    ("egg_lake_match", {"closed_eggs": 1}),
    ("maze", {"players": 2, "dead_ends": 0}),
    ("maze", {"dead_ends": 6, "rewards": "winner"}),
    *(
        sampled(task, np.random.default_rng(seed))
        for seed, task in enumerate(["dragons", "dragons", *te.TASKS])
    ),
]
VARIANTS = [
    pytest.param((task, options), id="-".join([task, *map(str, options.values())]))
    for task, options in [
        *((task, each) for task in te.TASKS for each in find_game(task).variants),
        *SAMPLED,
    ]
]
ONE_TASK_OF_EACH_GAME = sorted({task.flip: task.name for task in map(find_game, te.TASKS)}.values())


@functools.cache
def script(task, **options):
    """The actions of the first games of seed 0, a row a step, until the last game is over.

    The saboteur moves the games on. Random actions and random choices take them where it never
    goes, such as into announcements and down blind alleys.
    """
    batch = te.Batch(task, GAMES, autoreset=False, **options)
    bot, random = te.make_agent("saboteur", batch.layout, GAMES), np.random.default_rng(0)
    is_choice = np.arange(batch.layout.num_actions) >= batch.layout.cells
    step, actions = batch.reset(), []
    while not step.terminated.all():
        luck, mask = random.random(GAMES), step.action_mask
        action = bot.act(step.observation, mask, np.arange(GAMES))
        choice = (mask * (random.random(mask.shape) + 1 + is_choice)).argmax(axis=1)
        action = np.where(luck < 0.1, choice, np.where(luck < 0.2, batch.random_actions(), action))
        step = batch.step(action)
        actions.append(step.action)
    return np.array(actions)


def first_game(task, **options):
    actions = script(task, **options)[:, 0]
    return actions[actions >= 0].tolist()


class Replay(NamedTuple):
    """Arrays that begin with (moments, games). Moment 0 is the deal."""

    layout: te.Layout
    steps: te.Step
    truth: np.ndarray
    observations: np.ndarray  # Of every seat, on the third axis.

    @property
    def views(self):
        return self.layout.split(self.observations)


def replay(task, memory="perfect", **options):
    batch = te.Batch(task, GAMES, autoreset=False, strict=True, memory=memory, **options)
    steps, states = [batch.reset()], [batch.state()]
    for actions in script(task, **options):
        steps.append(batch.step(actions.clip(0)))
        states.append(batch.state())
    truth, views = np.split(np.array(states), [batch.layout.cells], axis=2)
    views = views.reshape(len(steps), GAMES, batch.layout.players, -1)
    return Replay(batch.layout, stacked(steps), truth, views)


def stacked(steps):
    return te.Step(*map(np.array, zip(*steps, strict=True)))


def play_at_random(batch, decisions):
    steps = [batch.reset()]
    steps += [batch.step(batch.random_actions()) for _ in range(decisions)]
    return stacked(steps)


def assert_same(first, second):
    for name, one, other in zip(te.Step._fields, first, second, strict=True):
        assert np.array_equal(one, other), f"The steps differ in {name}."
