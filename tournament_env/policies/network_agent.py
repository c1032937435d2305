"""A network as an agent."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from tournament_env.kit.layout import Layout
from tournament_env.policies.compiled_network import CompiledNetwork
from tournament_env.policies.encoder import Encoder
from tournament_env.policies.network import FaceNetwork, Outputs
from tournament_env.policies.settings import NetworkConfig
from tournament_env.support.copies import OwnsArrays


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Undo the caller's default device and dtype, inference mode and autocast, for a block."""
    with ExitStack() as stack:
        # Each is entered only if needed, since a device context slows every operation.
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.is_autocast_enabled("cpu"):
            stack.enter_context(torch.autocast("cpu", enabled=False))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        yield


def network_with(
    weights: Mapping[str, np.ndarray],
    layout: Layout,
    config: NetworkConfig,
    peers: Sequence[Layout] = (),
) -> FaceNetwork:
    # Making a network draws its first weights, and the caller's generator is not ours to move.
    with torch_defaults(), torch.random.fork_rng(devices=[]):
        network = FaceNetwork(layout, config, peers)
        try:
            network.load_state_dict(tensors_of(weights))
        except RuntimeError as error:
            details = " ".join(str(error).split())
            raise ValueError(f"The weights are not those of its network: {details:.300}") from None
    return network.eval()


def arrays_of(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors_of(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def generator_state(random: np.random.Generator) -> np.ndarray:
    """As the bytes of its JSON, since its numbers are wider than any dtype."""
    return np.frombuffer(json.dumps(random.bit_generator.state).encode(), np.uint8)


def restore_generator(random: np.random.Generator, state: np.ndarray) -> None:
    random.bit_generator.state = json.loads(state.tobytes())


class CoreStates(OwnsArrays):
    """A core's state in each of several streams of decisions."""

    def __init__(self, count: int) -> None:
        self.held: torch.Tensor | None = None  # Its shape is known after the core's first call.
        self.starts = np.ones(count, np.bool_)  # Whether the next decision is a game's first.

    def look(self, network: FaceNetwork, rows: torch.Tensor, streams: np.ndarray) -> Outputs:
        """Run the network for one decision in each of these streams, and change no state."""
        starts = torch.from_numpy(self.starts[streams]).to(rows.device)
        state = None if self.held is None else self.held[streams]
        outputs = network(rows[None], state, starts[None])
        if self.held is None and outputs.state is not None:
            self.held = outputs.state.new_zeros(len(self.starts), *outputs.state.shape[1:])
        return outputs

    def advance(self, outputs: Outputs, streams: np.ndarray) -> None:
        self.starts[streams] = False
        if self.held is not None and outputs.state is not None:
            self.held[streams] = outputs.state


class NetworkAgent:
    """Draws its actions from the policy, as in training. The likeliest could loop for ever."""

    encoding = "index"

    def __init__(
        self, network: FaceNetwork, num_games: int, seed: int | None, encoder: Encoder | None = None
    ) -> None:
        """`encoder` is for another of the layouts that the network plays."""
        self.network, self.stateful = network, network.recall is not None
        self._encoder = encoder or network.encoder
        self._compiled = None if self.stateful else CompiledNetwork(network)
        self._random = np.random.default_rng(seed)
        self._cores = CoreStates(num_games)

    def reset(self, games: np.ndarray) -> None:
        self._cores.starts[games] = True

    def state(self) -> dict[str, np.ndarray]:
        """All that changes as it plays, for a checkpoint."""
        held = {} if self._cores.held is None else {"core": self._cores.held.numpy()}
        return {"random": generator_state(self._random), "starts": self._cores.starts} | held

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        restore_generator(self._random, state["random"])
        self._cores.starts[:] = state["starts"]
        self._cores.held = torch.tensor(state["core"]) if "core" in state else None

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        rows = self._encoder(observations, masks)
        if not len(rows):
            return np.empty(0, np.int64)
        draws = self._random.random(len(rows), np.float32)
        with torch_defaults(), torch.no_grad():
            if self._compiled is not None:
                return self._compiled.sample(rows, draws)[0].actions
            streams = np.array(games, np.int64)
            outputs = self._cores.look(self.network, torch.from_numpy(rows), streams)
            self._cores.advance(outputs, streams)
            return outputs.sample(draws).actions
