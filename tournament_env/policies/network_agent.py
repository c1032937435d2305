"""A network as an agent."""

import json
from collections.abc import Mapping

import numpy as np
import torch

from tournament_env.kit.layout import Layout
from tournament_env.policies.network import FaceNetwork, sample
from tournament_env.policies.settings import Shape


def network_with(weights: Mapping[str, np.ndarray], layout: Layout, shape: Shape) -> FaceNetwork:
    with torch.random.fork_rng(devices=[]):  # The caller's generator is not ours to move.
        network = FaceNetwork(layout, shape)
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        details = " ".join(str(error).split())
        raise ValueError(f"The weights are not those of its network: {details:.300}") from None
    return network.eval()


def generator_state(random: np.random.Generator) -> np.ndarray:
    """As the bytes of its JSON, since its numbers are wider than any dtype."""
    return np.frombuffer(json.dumps(random.bit_generator.state).encode(), np.uint8)


def restore_generator(random: np.random.Generator, state: np.ndarray) -> None:
    random.bit_generator.state = json.loads(state.tobytes())


class NetworkAgent:
    """Draws its actions from the policy, as in training. The likeliest could loop for ever."""

    encoding = "index"

    def __init__(self, network: FaceNetwork, num_games: int, seed: int | None) -> None:
        self.network, self.stateful = network, network.recall is not None
        self._random = np.random.default_rng(seed)
        self._state: torch.Tensor | None = None
        self._starts = np.ones(num_games, np.bool_)

    def reset(self, games: np.ndarray) -> None:
        self._starts[games] = True

    def state(self) -> dict[str, np.ndarray]:
        """All that changes as it plays, for a checkpoint."""
        held = {} if self._state is None else {"core": self._state.numpy()}
        return {"random": generator_state(self._random), "starts": self._starts} | held

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        restore_generator(self._random, state["random"])
        self._starts[:] = state["starts"]
        self._state = torch.tensor(state["core"]) if "core" in state else None

    @torch.no_grad()
    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(self.network.encoder(observations, masks))
        if not len(rows):
            return np.empty(0, np.int64)
        if self.stateful:
            log_probs = self._step_core(rows, np.array(games, np.int64))
        else:
            log_probs = self.network(rows[None]).log_probs
        draws = torch.from_numpy(self._random.random(len(rows), np.float32))
        return self.network.actions_of(sample(log_probs[0], draws), rows).numpy()

    def _step_core(self, rows: torch.Tensor, games: np.ndarray) -> torch.Tensor:
        state = None if self._state is None else self._state[games]
        outputs = self.network(rows[None], state, torch.from_numpy(self._starts[games])[None])
        if self._state is None:
            self._state = outputs.state.new_zeros(len(self._starts), *outputs.state.shape[1:])
        self._state[games], self._starts[games] = outputs.state, False
        return outputs.log_probs
