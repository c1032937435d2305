"""Runs that take a moment, and positions to show a policy."""

import csv
import sys

import numpy as np
import pytest

import tournament_env as te
from tournament_env.cli.main import main
from tournament_env.kit.registry import find_game
from tournament_env.learn import load_recipe

ROLLOUT = 16 * 8
TINY = {
    "steps": 2 * ROLLOUT,
    "network": {"width": 8, "cell_width": 4},
    "ppo": {"games": 16, "rollout": 8, "batch": 64},
}
VARIANTS = [(task, options) for task in te.TASKS for options in find_game(task).variants]


def tiny(name="dragons", **changes):
    return load_recipe(name).replace(**TINY).replace(**changes)


def tiny_file(folder, name="dragons", **changes):
    path = folder / "tiny.toml"
    path.write_text(tiny(name, **changes).to_toml(), encoding="utf-8")
    return path


def weights_of(folder):
    return (folder / "weights.safetensors").read_bytes()


def log_of(folder):
    with open(folder / "progress.csv", newline="") as file:
        return list(csv.DictReader(file))


def positions(task, memory="perfect", steps=150, **options):
    """A layout, and observations and masks from games of saboteurs who often blunder."""
    batch = te.Batch(task, 8, seed=0, memory=memory, **options)
    bot, random = te.make_agent("saboteur", batch.layout, 8), np.random.default_rng(0)
    step, seen = batch.reset(), []
    for _ in range(steps):
        seen.append((step.observation, step.action_mask))
        actions = bot.act(step.observation, step.action_mask, np.arange(8))
        step = batch.step(np.where(random.random(8) < 0.1, batch.random_actions(), actions))
    return batch.layout, *map(np.concatenate, zip(*seen, strict=True))


def tournament(*words):
    """Run the command in this process, and return its exit code."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["tournament", *map(str, words)])
        main()
    return stop.value.code
