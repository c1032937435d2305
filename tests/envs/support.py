"""Players and small tools for the tests of the adapters."""

import numpy as np

import tournament_env as te
from tournament_env.kit.registry import find_game

VARIANTS = [(name, options) for name in te.TASKS for options in find_game(name).variants]
MEMORIES = [
    "perfect",
    "none",
    "recent",
    "last:4",
    "decay:6,notice=0.7",
    "slots:3",
    "envs.support:Notebook",
]


def env_id(task):
    return find_game(task).env_id


def pick(observation, mask):
    """A legal action that depends on the observation alone."""
    legal = np.flatnonzero(mask)
    return int(legal[observation @ np.arange(len(observation)) ** 2 % 1009 % len(legal)])


def choose(seen):
    return pick(seen["observation"], seen["action_mask"])


def choose_all(seen):
    return np.array(list(map(pick, seen["observation"], seen["action_mask"])))


def forbidden(seen):
    return seen["action_mask"].argmin(axis=-1)


def plain(value):
    """Nested arrays as lists, which `==` can compare."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist()) if value.dtype == object else value.tolist()
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def mutables(value):
    """Every array, dict and list inside."""
    if isinstance(value, np.ndarray):
        yield value
    if isinstance(value, dict | list):
        yield value
    if isinstance(value, dict | list | tuple) or getattr(value, "dtype", None) == "object":
        for each in value.values() if isinstance(value, dict) else value:
            yield from mutables(each)


def assert_nothing_shared(results):
    found = list(mutables(tuple(results)))
    assert len({id(each) for each in found}) == len(found)
    arrays = [each for each in found if isinstance(each, np.ndarray)]
    for index, array in enumerate(arrays):
        assert not any(np.shares_memory(array, other) for other in arrays[:index])


def row_of(seen, row):
    return {key: values[row] for key, values in seen.items()}


def bot_policy(layout, name="greedy"):
    bot = te.make_agent(name, layout, seed=0)
    return lambda seen: int(bot.act(seen["observation"][None], seen["action_mask"][None], [0])[0])


def play(env, policy=choose, limit=2**62):
    """Go on with an AEC game, and return all that `last` gave."""
    given = []
    for agent in env.agent_iter(limit):
        seen, reward, terminated, truncated, info = env.last()
        given.append((agent, seen, reward, terminated, truncated, info))
        env.step(None if terminated else policy(seen))
    return given


def worth(places, agent):
    """The mean worth of the places that the agent and its equals cover."""
    first, count = places[agent], len(places)
    covered = range(first, first + list(places.values()).count(first))
    return np.mean([1 - 2 * (place - 1) / (count - 1) for place in covered])


class Picker:
    def __init__(self, layout, num_games, seed):
        pass

    def act(self, observations, masks, games):
        return np.array(list(map(pick, observations, masks)))


class Counter:
    """Takes the nth legal action at its nth decision of a game."""

    stateful = True

    def __init__(self, layout, num_games, seed):
        self.decisions = np.full(num_games, 1000)

    def reset(self, games):
        self.decisions[games] = 0

    def act(self, observations, masks, games):
        legal = map(np.flatnonzero, masks)
        actions = [
            each[n % len(each)] for each, n in zip(legal, self.decisions[games], strict=True)
        ]
        self.decisions[games] += 1
        return np.array(actions)


class Dicer:
    def __init__(self, layout, num_games, seed):
        self.random = np.random.default_rng(seed)

    def act(self, observations, masks, games):
        return (masks * (1 + self.random.random(masks.shape))).argmax(axis=1)


class Notebook:
    """A user's memory that keeps everything."""

    def __init__(self, layout, num_games, seed):
        self.cards = np.zeros((num_games, layout.cells), np.int8)

    def see(self, games, cells, faces, flippers):
        self.cards[games, cells] = faces

    def clear(self, games, cell_masks):
        self.cards[games] *= ~cell_masks

    def recall(self, games):
        return self.cards[games]
