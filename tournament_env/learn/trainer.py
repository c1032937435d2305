"""Drives PPO through a run: logs, checkpoints, Ctrl-C and the pictures at the end."""

import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from tournament_env import __version__
from tournament_env.envs.sb3 import SB3Env
from tournament_env.kit.memories.spec import Kind, parse_memory
from tournament_env.learn import checkpoint, run
from tournament_env.learn.curve import plot_curves
from tournament_env.learn.kept import plot_kept
from tournament_env.learn.logs import Logs
from tournament_env.learn.pool import SnapshotPool
from tournament_env.learn.ppo import MaskedPPO
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.trained import Description, TrainedAgent, save_agent
from tournament_env.support import files


class Trainer(BaseCallback):
    model: MaskedPPO

    def __init__(
        self, recipe: Recipe, folder: Path, changes: dict[str, Any], progress: run.Progress | None
    ) -> None:
        super().__init__()
        self.recipe, self.folder, self.changes, self.progress = recipe, folder, changes, progress
        _check_device(recipe.device)
        has_pool = recipe.pool.agents or recipe.pool.snapshots
        self.pool = SnapshotPool(recipe) if has_pool else None
        self.env = SB3Env(
            recipe.task,
            recipe.ppo.games,
            seed=recipe.seed,
            opponents=self.pool or recipe.opponents,
            memory=recipe.memory,
            **recipe.options,
        )
        self.times = dict.fromkeys(("seconds", "cpu_seconds", "env_seconds"), 0.0)
        self._is_interrupted = False

    def run(self) -> dict[str, Any]:
        with _threads(self.recipe.threads):
            self.model = model = MaskedPPO(self.recipe, self.env, self.pool)
            model.begin()  # This compiles and tries the network, before anything is written.
            if (self.folder / run.CHECKPOINT).exists():
                self.times = checkpoint.load(self.folder / run.CHECKPOINT, model, self.env)
            files.write_text(self.folder / run.RECIPE, self.recipe.to_toml())
            with closing(Logs(self.folder, model.num_timesteps)) as logs, self._catching_ctrl_c():
                model.set_logger(Logger(None, [logs]))
                self._save()
                self._logged = model.num_timesteps
                left = self.recipe.steps - model.num_timesteps
                model.learn(left, self, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
                self._save()
            plot_curves({self.folder.name: self.folder}, self.folder / run.CURVE)
            if parse_memory(self.recipe.memory).kind == Kind.SLOTS:
                plot_kept(self._agent(), self.recipe, self.folder / run.KEPT)
        return self._summary()

    def _on_training_start(self) -> None:
        self._clocks = self._read_clocks()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        """Only here, between updates, is the state one that a checkpoint can hold."""
        self._log()
        every = self.recipe.checkpoint_every
        if self._is_interrupted or self.model.num_timesteps // every > self._saved // every:
            self._save()
        if self._is_interrupted:
            raise KeyboardInterrupt

    def _on_training_end(self) -> None:
        self._log()

    def _read_clocks(self) -> dict[str, float]:
        readings = time.perf_counter(), time.process_time(), self.model.env_seconds
        return dict(zip(("seconds", "cpu_seconds", "env_seconds"), readings, strict=True))

    def _log(self) -> None:
        done = self.model.num_timesteps
        if done == self._logged:
            return
        before, self._clocks, self._logged = self._clocks, self._read_clocks(), done
        for name in self.times:
            self.times[name] += self._clocks[name] - before[name]
            self.logger.record(f"time/{name}", self.times[name])
        self.logger.dump(done)
        if self.progress is not None:
            self.progress(min(done, self.recipe.steps), self.recipe.steps)

    def _agent(self) -> TrainedAgent:
        recipe, done = self.recipe, self.model.num_timesteps
        description = Description.of(recipe.layout, recipe.memory, recipe.network, done)
        return TrainedAgent(description, checkpoint.arrays_of(self.model.network.state_dict()))

    def _save(self) -> None:
        """In an order that leaves a run to resume, wherever a kill falls."""
        files.write_text(self.folder / run.SUMMARY, json.dumps(self._summary(), indent=2) + "\n")
        checkpoint.save(self.folder / run.CHECKPOINT, self.model, self.env, self.times)
        save_agent(self.folder, self._agent())
        self._saved = self.model.num_timesteps

    def _summary(self) -> dict[str, Any]:
        done, times = self.model.num_timesteps, self.times
        return {
            "format": run.FORMAT,
            "release": __version__,
            "seed": self.recipe.seed,
            "changes": self.changes,
            "decisions": done,
            "finished": done >= self.recipe.steps,
            "parameters": sum(each.numel() for each in self.model.network.parameters()),
            "seconds": round(times["seconds"], 2),
            "cpu_seconds": round(times["cpu_seconds"], 2),
            "decisions_per_second": round(done / (times["seconds"] or 1)),
            "env_share": round(times["env_seconds"] / (times["cpu_seconds"] or 1), 4),
        }

    @contextmanager
    def _catching_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C waits for the update to end, and a second does not."""

        def note(*_: Any) -> None:
            self._is_interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not is_ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._is_interrupted:
            raise KeyboardInterrupt


def _check_device(name: str) -> None:
    """SB3 would fall back to the CPU without a word."""
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"torch cannot use the device {name!r}: {reason:.200}") from None


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
