"""MaskablePPO, RecurrentPPO, and PPO with worker processes. Needs the `train` extra.

The short clock keeps an untrained policy's games short. It places and pays the seats too.
"""

import functools

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

import tournament_env as te

SETTINGS = {"opponents": "greedy", "encoding": "onehot", "max_steps": 60}
SMALL = {"n_steps": 32, "batch_size": 64, "n_epochs": 1, "seed": 0}


def learn(model: BaseAlgorithm, task: str) -> None:
    before = model.policy.parameters_to_vector()
    model.learn(model.n_envs * SMALL["n_steps"])
    rewards = [episode["r"] for episode in model.ep_info_buffer]
    assert len(rewards) >= model.n_envs and np.any(rewards), "Games ended and were paid."
    assert (model.policy.parameters_to_vector() != before).any(), "It made an update."
    print(f"{type(model).__name__}, {task}: {len(rewards)} games, reward {np.mean(rewards):+.2f}")


if __name__ == "__main__":
    for task in ("dragons", "egg"):
        # One column is one seat's stream, and the seat is drawn for each game.
        learn(MaskablePPO("MultiInputPolicy", te.sb3_env(task, 8, **SETTINGS), **SMALL), task)

        # RecurrentPPO has no masks, so its forbidden actions are replaced by random legal ones.
        envs, lstm = te.sb3_env(task, 8, memory="recent", **SETTINGS), {"lstm_hidden_size": 16}
        learn(RecurrentPPO("MultiInputLstmPolicy", envs, policy_kwargs=lstm, **SMALL), task)

    for task in ("dragons", "egg"):
        # A worker finds the id through the module's name before the colon.
        make = functools.partial(gymnasium.make, f"tournament_env:tournament/{task}-v0", **SETTINGS)
        workers = VecMonitor(SubprocVecEnv([make] * 2))
        learn(PPO("MultiInputPolicy", workers, **SMALL), task)
        workers.close()
