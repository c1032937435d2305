"""Self-play PPO in one file, with a loop of its own: one policy plays every seat of a Batch.

    python train/selfplay_ppo.py [TASK] [--players N] [--steps N]

Copy this file to change the algorithm. `te.Trajectories` does the part that is easy to get wrong:
a seat moves several times in a row, and is paid while another seat is moving.
"""

import argparse

import numpy as np
import torch

import tournament_env as te
from tournament_env.learn import FacePolicy

GAMES, ROLLOUT, MINIBATCH = 256, 64, 1024
RATE, CLIP, ENTROPY, SHAPING, PASS_COST = 2e-3, 0.2, 0.03, 0.05, 0.01

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("task", nargs="?", default="dragons", choices=te.TASKS)
parser.add_argument("--players", type=int, default=4, choices=[2, 3, 4])
parser.add_argument("--steps", type=int, default=1_000_000, help="decisions to train for")
parser.add_argument("--games", type=int, default=10_000, help="games to measure with")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
torch.manual_seed(arguments.seed)
torch.set_num_threads(1)  # The network is too small to gain from more.

# 1. The games, and the face-scoring policy as a plain torch module.
batch = te.Batch(arguments.task, GAMES, seed=arguments.seed, players=arguments.players)
layout, env = batch.layout, te.env(arguments.task, players=arguments.players)
spaces = env.observation_space("player_0"), env.action_space("player_0")
policy = FacePolicy(*spaces, lambda _: RATE, layout)


def tensors(observations: np.ndarray, masks: np.ndarray) -> dict[str, torch.Tensor]:
    return {"observation": torch.from_numpy(observations), "action_mask": torch.from_numpy(masks)}


step, trajectories = batch.reset(), te.Trajectories()
updates = max(arguments.steps // (GAMES * ROLLOUT), 1)
for update in range(updates):
    left = 1 - update / updates
    policy.optimizer.param_groups[0]["lr"] = RATE * left

    # 2. Play. A new policy never finishes, so at first each card gained is paid a little.
    #    Flipping a known card is a free pass, and without a cost all seats learn to pass for ever.
    rollout = []
    for _ in range(ROLLOUT):
        with torch.no_grad():
            actions, values, log_probs = policy(tensors(step.observation, step.action_mask))
        rollout.append((step.observation, step.action_mask, actions, values[:, 0], log_probs))
        before, step = step, batch.step(actions.numpy())
        was, now = (layout.split(each) for each in (before.observation, batch.observe(before.seat)))
        gained = (now["progress"][:, 0] - was["progress"][:, 0]) * ~now["dealt"].all(axis=1)
        rewards = step.rewards.copy()
        rewards[np.arange(GAMES), before.seat] += SHAPING * left * gained
        rewards[np.arange(GAMES), before.seat] -= PASS_COST * batch.events().passed
        trajectories.add(before.seat, step._replace(rewards=rewards))

    # 3. Advantages along each seat's own decisions. With a discount, losers would stall.
    observations, masks, actions, values, log_probs = map(np.stack, zip(*rollout, strict=True))
    found = trajectories.transitions(values, gamma=1.0, gae_lambda=0.7)

    # 4. One epoch of PPO, on the decisions whose sequel is known.
    usable = torch.from_numpy(np.argwhere(found.valid))
    for chosen in usable[torch.randperm(len(usable))].tensor_split(len(usable) // MINIBATCH):
        at = tuple(chosen.numpy().T)
        taken, old, gain, target = (
            torch.from_numpy(each[at])
            for each in (actions, log_probs, found.advantage, found.target)
        )
        value, new, entropy = policy.evaluate_actions(tensors(observations[at], masks[at]), taken)
        ratio, gain = (new - old).exp(), (gain - gain.mean()) / (gain.std() + 1e-8)
        objective = torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
        loss = 0.5 * (value[:, 0] - target).square().mean() - objective - ENTROPY * entropy.mean()
        policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 0.5)
        policy.optimizer.step()
    print(f"update {update + 1} of {updates}: {found.done.sum()} seats finished", flush=True)


# 5. Against itself a policy is always at par, so measure it against fixed opponents.
class Trained:
    def __init__(self, layout: te.Layout, num_games: int, seed: int) -> None:
        pass

    @torch.no_grad()
    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        return policy(tensors(observations, masks))[0].numpy()


print(te.evaluate(arguments.task, [Trained, "saboteur"], arguments.games, players=layout.players))
own = te.evaluate(arguments.task, [Trained], min(arguments.games, 400), players=layout.players)
length, timeouts = own["mean_decisions"], own["timeouts"]
print(
    f"\nAmong copies of itself, a game lasts {length:.0f} decisions; the clock ends {timeouts:.1%}."
)
