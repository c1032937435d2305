"""Cutting a rollout into the minibatches of an update."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tournament_env.learn.rollout import OPEN, Rollout

Array = np.ndarray


class Minibatch(NamedTuple):
    """The arrays have an entry for each decision or, with a core, the shape (steps, sequences)."""

    indices: Array  # Into the rollout.
    advantages: Array  # With a mean of 0 and a standard deviation of 1.
    returns: Array
    shares: Array  # Each decision's share in a mean. It is 0 past the end of a short sequence.


def minibatches(
    rollout: Rollout,
    advantages: Array,
    first_states: Tensor | None,
    size: int,
    random: np.random.Generator,
) -> Iterator[tuple[Minibatch, Tensor | None]]:
    """One epoch: each closed decision once, in minibatches of about `size`.

    A core learns from whole sequences of one stream, and each comes with the state before it.
    """
    closed = rollout.closed()
    count = max(round(len(closed) / size), 1)
    if not len(closed):
        return
    if first_states is None:
        for indices in np.array_split(random.permutation(closed), count):
            yield _minibatch(rollout, advantages, indices), None
        return
    streams, sequences = rollout.sequences()
    for chosen in np.array_split(random.permutation(len(streams)), min(count, len(streams))):
        indices = sequences[:, chosen]
        indices = indices[(indices != OPEN).any(axis=1)]
        yield _minibatch(rollout, advantages, indices), first_states[streams[chosen]]


def _minibatch(rollout: Rollout, advantages: Array, indices: Array) -> Minibatch:
    is_real = indices != OPEN
    shares = is_real / np.float32(np.count_nonzero(is_real))
    indices = np.where(is_real, indices, indices[0])  # Any real decision will do as filling.
    own = advantages[indices]
    centred = own - np.vdot(own, shares)
    spread = np.sqrt(np.vdot(centred * centred, shares)) + np.float32(1e-8)
    return Minibatch(indices, centred / spread, own + rollout.values[indices], shares)
