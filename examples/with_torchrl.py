"""Whole games through TorchRL's PettingZoo wrapper, and a policy-gradient update for all seats."""

import torch
from tensordict import TensorDictBase
from torchrl.envs import PettingZooWrapper

import tournament_env as te

for task in ("dragons", "egg"):
    game = te.env(task, encoding="onehot", strict=True)
    env = PettingZooWrapper(game, use_mask=True, categorical_actions=True, seed=0)
    network = torch.nn.Linear(game.layout.size, game.layout.num_actions)
    log_probs: dict[str, list[torch.Tensor]] = {agent: [] for agent in game.possible_agents}

    # Each agent is a group of its own, and only the mover's action is used.
    state: TensorDictBase = env.reset()
    rewards = dict.fromkeys(game.possible_agents, 0.0)
    while game.places is None:
        mover = game.agent_selection
        state.update(env.full_action_spec.zero())
        logits = network(state[mover, "observation", "observation"].float())
        legal = torch.distributions.Categorical(
            logits=logits.masked_fill(~state[mover, "action_mask"], -1e9)
        )
        state[mover, "action"] = legal.sample()
        log_probs[mover].append(legal.log_prob(state[mover, "action"]))
        state = env.step(state)
        for agent in rewards:
            rewards[agent] += state["next", agent, "reward"].item()
        state = env.step_mdp(state)

    ranking = sorted(rewards, key=rewards.get, reverse=True)
    assert [game.places[agent] for agent in ranking] == sorted(game.places.values())
    assert abs(sum(rewards.values())) < 1e-5 < max(rewards.values()), "Every seat was paid."

    before, optimiser = network.bias.detach().clone(), torch.optim.Adam(network.parameters())
    sum(-rewards[agent] * torch.cat(log_probs[agent]).mean() for agent in rewards).backward()
    optimiser.step()
    assert not torch.equal(before, network.bias), "It made an update."
    print(task, rewards)
