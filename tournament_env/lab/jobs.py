"""The independent pieces of the lab's work. Each gives a record that JSON can hold."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from tournament_env.lab import protocol
from tournament_env.lab.catalogue import Model, blaming
from tournament_env.lab.measure import Diagnostics, mean_returns
from tournament_env.lab.network import Network
from tournament_env.lab.players import NetworkPlayer
from tournament_env.lab.protocol import Tier
from tournament_env.lab.scripts import Script
from tournament_env.lab.solitaire import FLIPS_PER_CARD
from tournament_env.lab.states import bytes_per_game
from tournament_env.lab.store import Record
from tournament_env.lab.tasks import Task
from tournament_env.lab.trainer import Progress, Trainer
from tournament_env.learn.isolation import isolated

_CAPACITIES = (0, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


@dataclass(frozen=True)
class Piece:
    tier_name: str
    tier: Tier
    deals: str

    @property
    def key(self) -> Record:
        """What tells this piece from every other."""
        budget = {} if self.tier.budget == 1 else {"budget": self.tier.budget}
        return {"tier": self.tier_name, "deals": self.deals} | budget

    def _task(self) -> Task:
        return self.tier.task(self.tier.test_games, protocol.DEAL_SEED, self.deals)

    def _longer_task(self, cells: int) -> Task:
        games = protocol.in_whole_groups(self.tier.test_games / (2 * protocol.LONGER))
        length = protocol.LONGER * FLIPS_PER_CARD * cells
        return self.tier.task(games, protocol.DEAL_SEED, self.deals, length=length)


@dataclass(frozen=True)
class Scale(Piece):
    """The scripts, from no memory to a perfect one."""

    @property
    def flips(self) -> int:
        return 0

    def do(self, progress: Progress | None = None) -> Record:
        cells = self._task().cells
        sizes = [size for size in _CAPACITIES if size < cells] + [cells]
        sweeps = self.tier.is_solitaire
        record = {
            "sizes": sizes,
            "returns": [_scripted(self._task(), size, sweeps) for size in sizes],
            "no_memory": _scripted(self._task(), 0, sweeps=False),
        }
        if self.tier.is_solitaire:
            record["longer"] = [
                _scripted(self._longer_task(cells), 0, sweeps=False),
                _scripted(self._longer_task(cells), cells, sweeps),
            ]
        return record


@dataclass(frozen=True)
class Run(Piece):
    """Training one model from one seed, and then scoring it."""

    model: Model
    seed: int
    learning_rate: float

    @property
    def key(self) -> Record:
        own = {"model": self.model.name, "seed": self.seed, "learning_rate": self.learning_rate}
        return super().key | own

    @property
    def flips(self) -> int:
        return int(self.tier.flips * (protocol.SEARCH_SHARE if self._is_a_trial else 1))

    @property
    def _is_a_trial(self) -> bool:
        return self.seed == protocol.SEARCH_SEED

    def do(self, progress: Progress | None = None) -> Record:
        one_thread = isolated((self.seed,), torch.device("cpu"), threads=1)
        with one_thread, _without_denormals(), blaming(self.model.name):
            task = self.tier.task(protocol.GAMES, self.seed, "train")
            network = Network(self.model.make, task.cells, task.faces)
            random = np.random.default_rng((1, self.seed))
            trainer = Trainer(network, task, self.tier.has_recall_loss, random)
            began = time.process_time()
            trainer.train(self.flips, self.learning_rate, progress)
            record = {
                "cpu_seconds": round(time.process_time() - began, 2),
                "diverged": trainer.diverged,
                "curve": trainer.curve(),
                "parameters": sum(each.numel() for each in network.model.parameters()),
            }
            return record | self._score(network)

    def _score(self, network: Network) -> Record:
        task, player = self._task(), NetworkPlayer(network, _random())
        if self._is_a_trial:
            return {"returns": mean_returns(task, player)}
        diagnostics = Diagnostics(task)
        record = {"returns": mean_returns(task, player, diagnostics)} | diagnostics.as_lists()
        record["state_bytes"] = bytes_per_game(player.state)
        if self.tier.is_solitaire:
            player = NetworkPlayer(network, _random())
            record["longer"] = mean_returns(self._longer_task(task.cells), player)
        return record


def _scripted(task: Task, capacity: int, sweeps: bool) -> list[float]:
    return mean_returns(task, Script(task.flips, capacity, sweeps, _random()))


def _random() -> np.random.Generator:
    return np.random.default_rng((2, protocol.DEAL_SEED))


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Tiny probabilities and decayed states would otherwise slow the processor many times over."""
    were_flushed = bool(torch.tensor(1e-30) * 1e-10 == 0)  # torch has no function to ask.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)
