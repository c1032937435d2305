"""Train an agent with Stable-Baselines3's own PPO loop, and measure it against the bots.

    python train/ppo.py [TASK] [--steps N] [--seed N]

Copy this file to change the algorithm. `tournament train` runs the same policy from a recipe, and
adds logs, checkpoints, a faster loop and a folder that every command takes as an agent.
"""

import argparse

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

import tournament_env as te
from tournament_env.learn import FacePolicy

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("task", nargs="?", default="dragons", choices=te.TASKS)
parser.add_argument("--steps", type=int, default=1_000_000, help="decisions to train for")
parser.add_argument("--games", type=int, default=10_000, help="games to measure with")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.

# 1. The env: one seat in each of 512 games, against compiled bots.
env = te.sb3_env(arguments.task, num_envs=512, opponents="saboteur", seed=arguments.seed)
layout = env.layout


# 2. A new agent almost never wins, so training also pays a little for each card gained.
class PayForProgress(VecEnvWrapper):
    def reset(self) -> VecEnvObs:
        observation = self.venv.reset()
        self.progress = layout.split(observation["observation"])["progress"][:, 0]
        return observation

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, infos = self.venv.step_wait()
        fields = layout.split(observation["observation"])
        gained = fields["progress"][:, 0] - self.progress
        self.progress = fields["progress"][:, 0]
        is_same_deal = ~fields["dealt"].all(axis=1)
        return observation, rewards + np.float32(0.05) * gained * is_same_deal, dones, infos


# 3. The policy reads the mask from its observation, so plain PPO never plays a forbidden action.
shaped: VecEnv = PayForProgress(env)
model = PPO(
    FacePolicy,
    shaped,
    policy_kwargs={"layout": layout},
    n_steps=32,
    batch_size=1024,
    n_epochs=2,
    learning_rate=LinearSchedule(2e-3, 0.0, 1.0),
    gamma=1.0,  # With a discount, a seat that is losing would gain by dragging the game out.
    gae_lambda=0.9,
    ent_coef=0.01,
    seed=arguments.seed,
    device="cpu",
    verbose=1,
)
model.learn(arguments.steps, log_interval=10)


# 4. Any class with this constructor and `act` is an agent.
class Trained:
    def __init__(self, layout: te.Layout, num_games: int, seed: int) -> None:
        pass

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        return model.predict({"observation": observations, "action_mask": masks})[0]


# 5. Measure it on deals that it has not seen, from every seat, by places alone.
print(te.evaluate(arguments.task, [Trained, "saboteur"], games=arguments.games))
