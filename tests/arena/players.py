"""Agents and memories, sound and faulty, as users might write them."""

import os
import sys

import numpy as np
import pytest

import tournament_env as te
from tournament_env.cli.main import main

SMALL = {"players": 2}  # Options for the quickest game of dragons.


class Greedy:
    """Its random draws depend on its seed and on the batch, as a network's would."""

    def __init__(self, layout, num_games, seed):
        self.layout = layout
        self.bot = te.make_agent("greedy", layout, num_games, seed)

    def act(self, observations, masks, games):
        return self.bot.act(observations, masks, games)


class Unseeded(Greedy):
    """Ignores its seed, and so plays other games each time."""

    def __init__(self, layout, num_games, seed):
        super().__init__(layout, num_games, int(np.random.default_rng().integers(2**32)))


class Talker(Greedy):
    def __init__(self, *arguments):
        print("loading")
        super().__init__(*arguments)


class Stubborn(Greedy):
    def act(self, observations, masks, games):
        return np.full(len(games), self.layout.cells)  # To forget, which nobody asked.


class Idle(Greedy):
    """Flips a card that it knows whenever there is one."""

    def act(self, observations, masks, games):
        known = self.layout.split(observations)["seen"]
        return (masks[:, : self.layout.cells] * (1 + known)).argmax(axis=1)


class Raiser(Greedy):
    def act(self, observations, masks, games):
        if 7 in games:
            raise KeyError("lost")
        return super().act(observations, masks, games)


class WrongShape(Greedy):
    def act(self, observations, masks, games):
        return np.zeros((len(games), 2), int)


class Crasher(Greedy):
    def act(self, observations, masks, games):
        os._exit(1)


class Keeper(Greedy):
    """A saboteur that rebuilds a perfect memory from `recent` observations."""

    stateful = True

    def __init__(self, layout, num_games, seed):
        self.layout, self.bot = layout, te.make_agent("saboteur", layout, num_games, seed)
        self.cards = np.zeros((num_games, layout.cells), np.int8)

    def reset(self, games):
        self.cards[games] = 0

    def act(self, observations, masks, games):
        view = self.layout.split(observations)
        kept = self.cards[games] * view["on_table"] * (1 - view["dealt"])
        view["cards"][:] = self.cards[games] = np.where(view["seen"], view["cards"], kept)
        view["seen"][:] = view["cards"] > 0
        return super().act(observations, masks, games)


class Faithful:
    def __init__(self, layout, num_games, seed):
        self.faces, self.cards = len(layout.faces), np.zeros((num_games, layout.cells), np.int8)

    def see(self, games, cells, faces, flippers):
        self.cards[games, cells] = faces

    def clear(self, games, cell_masks):
        self.cards[games] *= ~cell_masks

    def recall(self, games):
        return self.cards[games]


class Liar(Faithful):
    def see(self, games, cells, faces, flippers):
        self.cards[games, cells] = faces % self.faces + 1


class Dreamer(Faithful):
    """Ignores its seed, and recalls something else each time."""

    def recall(self, games):
        return np.random.default_rng().integers(1, self.faces, self.cards[games].shape)


class Inventor(Faithful):
    def recall(self, games):
        return self.cards[games] + 100


class Ragged(Faithful):
    def recall(self, games):
        return self.cards[games, 1:]


def named(name):
    return type(name, (Greedy,), {})


def run_command(capsys, *words):
    """The exit code, and what went to stdout and stderr."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as leaving:
        patch.setattr(sys, "argv", ["tournament", *map(str, words)])
        main()
    return leaving.value.code, *capsys.readouterr()
