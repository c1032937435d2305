"""RLlib's PPO, with one masked policy for all seats, on a Ray that stays on loopback."""

import os

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Or Ray takes the machine's own address.

from typing import Any

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune.registry import register_env

import tournament_env as te


class Masked(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        size = self.observation_space["observation"].shape[0]
        self.actor = torch.nn.Linear(size, self.action_space.n)
        self.critic = torch.nn.Linear(size, 1)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        logits = self.actor(seen["observation"].float()).masked_fill(seen["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(batch[Columns.OBS]["observation"].float())[:, 0]


class Paid(RLlibCallback):
    returns: list[list[float]] = []  # noqa: RUF012

    def on_episode_end(self, *, episode: Any, **_: Any) -> None:
        self.returns.append([each.get_return() for each in episode.agent_episodes.values()])


ray.init(address="local", num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
register_env("tournament", lambda settings: PettingZooEnv(te.env(**settings)))
for task in ("dragons", "egg"):
    # The short clock keeps an untrained policy's games short. It places and pays the seats too.
    settings = {"task": task, "encoding": "onehot", "max_steps": 200, "strict": True}
    algorithm = (
        PPOConfig()
        # Its check of an env ignores masks, which strict=True would refuse.
        .environment("tournament", env_config=settings, disable_env_checking=True)
        .env_runners(num_env_runners=0, batch_mode="complete_episodes")
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(Masked))
        .training(train_batch_size_per_learner=600, minibatch_size=200, num_epochs=1, gamma=1.0)
        .callbacks(Paid)
        .build_algo()
    )
    before = algorithm.get_module("shared").actor.bias.detach().clone()
    Paid.returns.clear()
    algorithm.train()
    returns = np.array(Paid.returns)
    assert returns.shape[1] == 4 and returns.any() and np.allclose(returns.sum(axis=1), 0), returns
    assert not torch.equal(before, algorithm.get_module("shared").actor.bias), "It made an update."
    print(task, returns.round(2).tolist())
    algorithm.stop()
ray.shutdown()
