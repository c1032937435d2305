"""A network as the player of a task."""

from typing import Any

import numpy as np
import torch

from tournament_env.lab.network import Network
from tournament_env.lab.tasks import Flips


class NetworkPlayer:
    """Samples from the policy. The weights must not change while it plays."""

    def __init__(self, network: Network, random: np.random.Generator, state: Any = None) -> None:
        self._network, self._random, self.state = network, random, state
        with torch.no_grad():
            self._folded = network.folded()

    @torch.no_grad()
    def act(self, flips: Flips) -> np.ndarray:
        one_step = Flips(*(array[None] for array in flips))
        log_probs, values, self.state = self._network(one_step, self.state, self._folded)
        self.values = values[0].numpy()
        # A model that has overflowed plays at random.
        self.log_probs = log_probs[0].nan_to_num().numpy()
        # With Gumbel noise, the largest entry is a sample from the distribution.
        noise = self._random.standard_exponential(flips.allowed.shape, np.float32)
        scores = self.log_probs - np.log(noise + 1e-30)
        return np.where(flips.allowed, scores, -np.inf).argmax(axis=1)
