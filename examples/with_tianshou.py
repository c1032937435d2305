"""Tianshou: whole games of all seats through its PettingZoo wrapper, and DQN for one seat.

Its multi-agent learners credit a seat only with what is paid on that seat's own move, and so
would lose most losers' rewards. The Gymnasium env has one seat's whole stream.
"""

import functools

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import TransformObservation
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, CollectStats, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import tournament_env as te


def every_seat(task: str) -> PettingZooEnv:
    return PettingZooEnv(te.env(task, strict=True))


def one_seat(task: str) -> gymnasium.Env:
    """Tianshou looks for the keys `obs` and `mask`."""
    env = gymnasium.make(f"tournament/{task}-v0", encoding="onehot", strict=True)
    return TransformObservation(
        env, lambda seen: {"obs": seen["observation"], "mask": seen["action_mask"] == 1}, None
    )


for task in ("dragons", "egg"):
    env = every_seat(task)
    players = [MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space) for _ in env.agents]
    table = MultiAgentOffPolicyAlgorithm(algorithms=players, env=env)
    collector = Collector[CollectStats](
        table, DummyVectorEnv([functools.partial(every_seat, task)])
    )
    returns = collector.collect(n_episode=2, reset_before_collect=True).returns
    assert returns.shape == (2, 4) and np.allclose(returns.sum(axis=1), 0) and returns.any()

    layout = env.env.layout
    size = te.Layout(task, encoding="onehot").size
    network = Net(state_shape=size, action_shape=layout.num_actions, hidden_sizes=[32])
    policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.3)
    dqn, buffer = DQN(policy=policy, optim=AdamOptimizerFactory()), VectorReplayBuffer(4000, 2)
    envs = DummyVectorEnv([functools.partial(one_seat, task)] * 2)
    before = torch.nn.utils.parameters_to_vector(network.parameters())
    with policy_within_training_step(policy):
        collector = Collector[CollectStats](dqn, envs, buffer, exploration_noise=True)
        own = collector.collect(n_episode=4, reset_before_collect=True).returns
        dqn.update(buffer, sample_size=64)
    assert own.all(), "The learner was paid in every game."
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(network.parameters()))
    print(task, returns.round(2).tolist(), own.round(2).tolist())
