"""Record a seat's games as a Minari dataset, load them in a new process, and rebuild the env.

Datasets go where MINARI_DATASETS_PATH says.
"""

import subprocess
import sys

import gymnasium
import minari
import numpy as np

import tournament_env as te

GAMES = 4


def record(task: str) -> None:
    # Minari stores the spec as JSON, so opponents are named by string.
    env = minari.DataCollector(gymnasium.make(f"tournament/{task}-v0", opponents="greedy"))
    bot = te.make_agent("saboteur", env.unwrapped.layout)
    for seed in range(GAMES):
        seen, done = env.reset(seed=seed)[0], False
        while not done:
            action = bot.act(seen["observation"][None], seen["action_mask"][None], np.array([0]))[0]
            seen, _, done, _, _ = env.step(action)
    env.create_dataset(f"tournament/{task}/saboteur-v0", algorithm_name="saboteur")


def check(task: str) -> None:
    dataset = minari.load_dataset(f"tournament/{task}/saboteur-v0")
    env = dataset.recover_environment()
    for seed, episode in enumerate(dataset.iterate_episodes()):
        env.reset(seed=seed)
        rewards = [env.step(action)[1] for action in episode.actions]
        assert rewards == episode.rewards.tolist() and rewards[-1] != 0, "The same game, and paid."
    assert dataset.total_episodes == GAMES
    print(task, dataset.total_steps, "steps played again")


if sys.argv[1:] == ["check"]:
    check("dragons")
    check("egg")
else:
    record("dragons")
    record("egg")
    subprocess.run([sys.executable, __file__, "check"], check=True)
