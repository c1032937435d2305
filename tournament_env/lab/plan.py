"""Which pieces of work a model needs on a tier, and doing those that are not yet stored."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from tournament_env.arena.jobs.executor import Executor
from tournament_env.lab import protocol
from tournament_env.lab.catalogue import Model
from tournament_env.lab.jobs import Run, Scale
from tournament_env.lab.store import Record, Store


@dataclass(frozen=True)
class Entry:
    """One model on one tier."""

    model: Model
    scale: Scale
    store: Store
    seeds: int

    def trials(self) -> list[Run]:
        rates = protocol.LEARNING_RATES
        return [self._run("validation", protocol.SEARCH_SEED, rate) for rate in rates]

    def trial_returns(self) -> list[float]:
        return [float(np.mean(self.store[trial.key]["returns"])) for trial in self.trials()]

    def learning_rate(self) -> float:
        return protocol.LEARNING_RATES[int(np.argmax(self.trial_returns()))]

    def runs(self) -> list[Run]:
        rate = self.learning_rate()
        return [self._run(self.scale.deals, seed, rate) for seed in range(self.seeds)]

    def finished_runs(self) -> list[Record]:
        """The record of each seed that has been trained, from seed 0 on."""
        if not all(trial.key in self.store for trial in self.trials()):
            return []
        finished = itertools.takewhile(lambda run: run.key in self.store, self.runs())
        return [self.store[run.key] for run in finished]

    def _run(self, deals: str, seed: int, rate: float) -> Run:
        return Run(self.scale.tier_name, self.scale.tier, deals, self.model, seed, rate)


def carry_out(
    scales: Sequence[Scale],
    entries: Sequence[Entry],
    store: Store,
    executor: Executor,
    progress: Callable[[int, int], None],
) -> None:
    """Search the learning rates, and then train from each seed. Progress is counted in flips."""
    trials = [trial for entry in entries for trial in entry.trials()]
    total = sum(trial.flips for trial in trials)
    total += sum(entry.seeds * entry.scale.tier.flips for entry in entries)
    done = 0

    def do_here(piece: Scale | Run) -> Record:
        return piece.do(lambda flips: progress(done + flips, total))

    def do(pieces: Sequence[Scale | Run]) -> None:
        nonlocal done
        missing = [piece for piece in pieces if piece.key not in store]
        done += sum(piece.flips for piece in pieces if piece.key in store)
        if not missing:
            return
        work = do_here if executor.is_serial else _do_elsewhere
        with closing(executor.map(work, missing)) as records:
            for piece, record in zip(missing, records, strict=True):
                store.put(piece.key, record)
                done += piece.flips
                progress(done, total)

    do([*scales, *trials])
    do([run for entry in entries for run in entry.runs()])


def _do_elsewhere(piece: Scale | Run) -> Record:
    return piece.do()
