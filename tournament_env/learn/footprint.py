"""Trying a run's network before anything is written, and telling how much memory it will take."""

import warnings

import numpy as np
import psutil
import torch

from tournament_env.learn.ppo import Learner
from tournament_env.policies.encoder import Encoder

WARN_FROM = 2 * 10**9  # Bytes, besides those of Python and torch.
_TRIED = 16  # Games.


def check_footprint(learner: Learner) -> None:
    needs = estimate(learner)
    total, largest = sum(needs.values()), max(needs, key=needs.__getitem__)
    text = f"This recipe needs about {total / 1e9:.1f} GB of memory. To need less, lower {largest}."
    if total > _installed():
        raise ValueError(f"{text} This machine has {_installed() / 1e9:.1f} GB.")
    if total > WARN_FROM:
        warnings.warn(text, stacklevel=2)


def estimate(learner: Learner) -> dict[str, float]:
    """Bytes, by the keys of the recipe that they grow with."""
    network, config, cohort = learner.network, learner.config, learner.cohorts[0]
    games = cohort.games.all_rows[:_TRIED]
    observations, masks = cohort.games.observe(games, cohort.games.movers(games))
    masks[:, 0] |= ~masks.any(axis=1)  # A game may be over before the learner's first turn.
    activations, state = _try(learner, cohort.encoder, observations, masks)
    weights = sum(each.nbytes for each in network.parameters())
    streams = len(learner.cores.starts)
    # Sequences are filled up to the longest, which under self-play is about three times the mean.
    filling = 3 if network.recall is not None and learner.recipe.self_play else 1
    return {
        "ppo.games or ppo.rollout": learner.rollout.rows.nbytes + 3 * streams * state,
        # The backward pass needs about as much again as the forward pass has saved.
        "ppo.batch": 2 * filling * config.batch * activations,
        "ppo.games": config.games * activations / 2,
        # With the weights come their gradient, Adam's two moments and a checkpoint's copies.
        "network.width or pool.snapshots": weights * (10 + 3 * len(learner.snapshots.networks)),
    }


def _try(
    learner: Learner, encoder: Encoder, observations: np.ndarray, masks: np.ndarray
) -> tuple[float, float]:
    """For one decision, the bytes that autograd saves, and those of a core's state."""
    network, count = learner.network, len(observations)
    rows = torch.from_numpy(encoder(observations, masks)).to(learner.device)
    weights = {each.untyped_storage().data_ptr() for each in network.parameters()}
    saved: dict[int, int] = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        saved[storage.data_ptr()] = storage.nbytes() * (storage.data_ptr() not in weights)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        outputs = network.eval()(rows[None], None, rows.new_ones((1, count), dtype=torch.bool))
        network.values(outputs.summary)
    state = 0 if outputs.state is None else outputs.state.nbytes
    return sum(saved.values()) / count, state / count


def _installed() -> float:
    return psutil.virtual_memory().total
