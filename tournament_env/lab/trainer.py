"""Recurrent PPO, as the protocol fixes it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tournament_env.lab import protocol
from tournament_env.lab.muon import ProductsInFloat32
from tournament_env.lab.network import Network
from tournament_env.lab.players import NetworkPlayer
from tournament_env.lab.sightings import Sightings
from tournament_env.lab.states import bytes_per_game, copy_of
from tournament_env.lab.tasks import Flips, Task

Progress = Callable[[int], None]  # It is given the flips made so far.

_CURVE_POINTS = 16


class Rollout(NamedTuple):
    """What goes with each flip. The axes are the step and the game."""

    actions: np.ndarray
    log_probs: np.ndarray
    advantages: np.ndarray
    returns: np.ndarray
    promising: np.ndarray  # The recall loss's cells. Without that loss, its last axis is empty.


class Trainer:
    def __init__(
        self, network: Network, task: Task, has_recall_loss: bool, random: np.random.Generator
    ) -> None:
        self._network, self._task, self._random = network, task, random
        self._sightings = Sightings(task.flips) if has_recall_loss else None
        self._state = None
        self._rewards: list[float] = []
        self.diverged = False
        dense = network.dense_weights()
        others = [each for each in network.parameters() if all(each is not one for one in dense)]
        self._muon = torch.optim.Muon(
            dense, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        )
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), foreach=True)

    def train(self, flips: int, learning_rate: float, progress: Progress | None) -> None:
        """It stops early, with the last finite weights, at a gradient that is not finite."""
        updates = max(1, flips // (protocol.GAMES * protocol.SEQUENCE))
        for update in range(updates):
            left = 1 - update / updates
            rate = learning_rate * min(1, 2 * left)
            self._muon.param_groups[0]["lr"] = rate
            self._adam.param_groups[0]["lr"] = rate * protocol.ADAM_FACTOR
            first_state = copy_of(self._state)
            tokens, rollout = self._play()
            for first in range(0, protocol.GAMES, protocol.MINIBATCH):
                games = slice(first, first + protocol.MINIBATCH)
                own_tokens = Flips(*(array[:, games] for array in tokens))
                log_probs, values, _ = self._network(own_tokens, copy_of(first_state, games))
                own = (torch.from_numpy(array[:, games]) for array in (tokens.acts, *rollout))
                self._descend(_loss(log_probs, values, protocol.ENTROPY_WEIGHT * left, *own))
                if self.diverged:
                    return
            if progress:
                progress(flips * (update + 1) // updates)

    def curve(self) -> list[float]:
        """The mean training reward for each flip, over equal parts of the run."""
        parts = np.array_split(self._rewards, min(_CURVE_POINTS, len(self._rewards)))
        return [round(float(part.mean()), 5) for part in parts]

    def _play(self) -> tuple[Flips, Rollout]:
        task, player = self._task, NetworkPlayer(self._network, self._random, self._state)
        tokens, steps, rows = [], [], np.arange(protocol.GAMES)
        for _ in range(protocol.SEQUENCE):
            tokens.append(flips := task.flips)
            promising = flips.allowed[:, :0]
            if self._sightings:
                self._sightings.note(flips)
                promising = self._sightings.promising
            actions = player.act(flips)
            reward = np.add(*task.step(actions))
            taken = actions, player.log_probs[rows, actions], player.values
            steps.append((*taken, reward, ~task.flips.starts, promising))
        self._state = copy_of(player.state)
        bytes_per_game(self._state)
        player.act(task.flips)  # For the last values alone.

        stacked = Flips(*map(np.stack, zip(*tokens, strict=True)))
        actions, log_probs, values, rewards, goes_on, promising = map(
            np.stack, zip(*steps, strict=True)
        )
        self._rewards.append(rewards.mean())
        advantages = _advantages(rewards, values, goes_on, player.values)
        acted = advantages[stacked.acts]
        scaled = (advantages - acted.mean()) / (acted.std() + 1e-8)
        return stacked, Rollout(actions, log_probs, scaled, advantages + values, promising)

    def _descend(self, loss: Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(
            self._network.parameters(), protocol.MAX_GRADIENT_NORM, foreach=True
        )
        self.diverged = not norm.isfinite()
        if not self.diverged:
            with ProductsInFloat32():
                self._muon.step()
            self._adam.step()


def _advantages(
    rewards: np.ndarray, values: np.ndarray, goes_on: np.ndarray, last_values: np.ndarray
) -> np.ndarray:
    """Generalised advantage estimation."""
    advantages, ahead = np.empty_like(values), last_values
    for step in reversed(range(len(rewards))):
        advantages[step] = rewards[step] + protocol.DISCOUNT * ahead * goes_on[step] - values[step]
        ahead = values[step] + protocol.GAE_LAMBDA * advantages[step]
    return advantages


def _loss(
    log_probs: Tensor,
    values: Tensor,
    entropy_weight: float,
    acts: Tensor,
    actions: Tensor,
    old_log_probs: Tensor,
    advantages: Tensor,
    returns: Tensor,
    promising: Tensor,
) -> Tensor:
    probs = log_probs.exp()
    ratios = (log_probs.gather(-1, actions[..., None]).squeeze(-1) - old_log_probs).exp()
    clipped = ratios.clamp(1 - protocol.CLIP, 1 + protocol.CLIP)
    losses = -torch.minimum(ratios * advantages, clipped * advantages)
    losses = losses + entropy_weight * (probs * log_probs).sum(-1)
    if promising.numel():
        recall_losses = -((probs * promising).sum(-1) + 1e-8).log() * promising.any(-1)
        losses = losses + protocol.RECALL_WEIGHT * recall_losses
    value_loss = (values - returns).square().mean()
    return (losses * acts).sum() / acts.sum().clamp(min=1) + protocol.VALUE_WEIGHT * value_loss
