"""Takes a learner through a run: logs, validation, checkpoints, stops, and the pictures."""

import json
import logging
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from typing import Any

import torch

from tournament_env import __version__
from tournament_env.engine.threads import usable_cores
from tournament_env.kit.memories.spec import Kind, parse_memory
from tournament_env.learn import checkpoint, validation
from tournament_env.learn.curve import plot_curves
from tournament_env.learn.folder import (
    CHECKPOINT,
    CURVE,
    FORMAT,
    KEPT,
    RECIPE,
    SUMMARY,
    VALIDATION,
    locked,
)
from tournament_env.learn.footprint import check_footprint
from tournament_env.learn.helper import Helper
from tournament_env.learn.isolation import isolated
from tournament_env.learn.kept import plot_kept
from tournament_env.learn.logs import Logs, read_log
from tournament_env.learn.opponents import digests_of
from tournament_env.learn.plan import Plan
from tournament_env.learn.ppo import Learner
from tournament_env.learn.signals import DeferredSignals
from tournament_env.policies.network_agent import arrays_of
from tournament_env.policies.trained import Description, TrainedAgent, save_agent
from tournament_env.support import files

_logger = logging.getLogger(__package__)
_CLOCKS = ("seconds", "cpu_seconds", "env_seconds")


class Trainer:
    learner: Learner

    def __init__(
        self,
        plan: Plan,
        progress: Callable[[int, int], None] | None = None,
        *,
        is_alone: bool = True,
        should_stop: Callable[[], bool] = lambda: False,
        on_save: Callable[[], None] = lambda: None,
    ) -> None:
        """A worker is not alone on its machine, and is asked to stop by its caller."""
        self.plan, self.recipe, self.folder = plan, plan.recipe, plan.folder
        self._progress, self._should_stop, self._on_save = progress, should_stop, on_save
        self._device = _usable_device(self.recipe.device)
        threads = self.recipe.threads or (usable_cores() if is_alone else 1)
        # A core runs in torch, which has threads of its own. The compiled network can use two.
        self._has_helper = threads > 1 and not self.recipe.network.core
        self._torch_threads = 1 if self._has_helper else self.recipe.threads or 1
        self._digests = digests_of(plan.opponents)
        self._times = dict.fromkeys(_CLOCKS, 0.0)
        self._has_warned = False

    def run(self) -> dict[str, Any]:
        with closing(Helper(self._has_helper)) as helper:
            # Whatever can be refused is refused here, before anything is written.
            text = self.recipe.to_toml()
            with self._isolated(0):
                self.learner = Learner(self.recipe, self.plan.opponents, helper, self.plan.start)
                self.learner.deal()
                check_footprint(self.learner)
            with locked(self.folder):
                self.plan.check_folder()  # Another process may have come and gone meanwhile.
                self._resume()
                with DeferredSignals() as signals:
                    files.write_text(self.folder / RECIPE, text)
                    with closing(Logs(self.folder, self.learner.decisions)) as logs:
                        self._train(logs, signals)
                if self.learner.decisions >= self.recipe.steps:
                    self._draw()
        return self._summary()

    def _isolated(self, decisions: int) -> AbstractContextManager[None]:
        return isolated((self.recipe.seed, decisions), self._device, self._torch_threads)

    def _resume(self) -> None:
        files.clear_drafts(self.folder)
        if (self.folder / CHECKPOINT).exists():
            with self._isolated(0):
                self._times = checkpoint.load(self.folder / CHECKPOINT, self.learner, self._digests)

    def _train(self, logs: Logs, signals: DeferredSignals) -> None:
        learner, recipe = self.learner, self.recipe
        if not learner.decisions:  # It has the changes, which a resumed run has to find.
            self._write_summary()
        self._save(logs)
        saved, clocks = learner.decisions, self._read_clocks()
        while learner.decisions < recipe.steps and not (signals.received or self._should_stop()):
            before = learner.decisions
            with self._isolated(before + 1):
                measures = learner.iterate()
            earlier, clocks = clocks, self._read_clocks()
            self._times = {
                name: self._times[name] + clocks[name] - earlier[name] for name in _CLOCKS
            }
            done = learner.decisions
            logs.write_update(done, measures | {f"time/{k}": v for k, v in self._times.items()})

            is_due = _crosses(before, done, recipe.validation.every) or done >= recipe.steps
            if is_due and recipe.validation.games:
                self._validate(logs)
            if self._progress is not None:
                self._progress(min(done, recipe.steps), recipe.steps)
            if _crosses(saved, done, recipe.checkpoint_every):
                self._save(logs)
                saved = done
        if saved != learner.decisions:
            self._save(logs)

    def _read_clocks(self) -> dict[str, float]:
        readings = time.perf_counter(), time.process_time(), self.learner.env_seconds
        return dict(zip(_CLOCKS, readings, strict=True))

    def _validate(self, logs: Logs) -> None:
        done, earlier = self.learner.decisions, read_log(self.folder, VALIDATION)
        with self._isolated(done):
            rows = validation.validate(self._agent(), self.plan)
        for row in rows:
            logs.write_validation(done, row)

        since = int(earlier[-1]["decisions"]) if earlier else 0
        own = validation.own_games(
            [r for r in read_log(self.folder) if int(r["decisions"]) > since]
        )
        _logger.info(
            "%s decisions: it earns %s. %s",
            f"{done:,}",
            ", ".join(f"{row['mean_reward']:+.2f} against {row['opponents']}" for row in rows),
            f"Its own games last {own[0]:.0f} decisions, and the clock ends {own[1]:.1%}."
            if own
            else "None of its own games has ended.",
        )
        # Any new policy dawdles, so a run is judged only after its first interval.
        if done >= self.recipe.validation.every and not self._has_warned:
            usual = min(row["game_length"] for row in rows)
            if reason := validation.stalling(self.learner.cohorts, own[1] if own else 0, usual):
                self._has_warned = True
                warnings.warn(reason, stacklevel=1)

    def _agent(self) -> TrainedAgent:
        recipe, learner = self.recipe, self.learner
        about = Description.of(recipe.layouts, recipe.memory, recipe.network, learner.decisions)
        return TrainedAgent(about, arrays_of(learner.network.state_dict()))

    def _save(self, logs: Logs) -> None:
        """Wherever a kill falls, the run can resume and the summary claims only what is saved."""
        checkpoint.save(self.folder / CHECKPOINT, self.learner, self._times, self._digests)
        save_agent(self.folder, self._agent())
        self._write_summary()
        logs.flush()
        self._on_save()

    def _write_summary(self) -> None:
        files.write_text(self.folder / SUMMARY, json.dumps(self._summary(), indent=2) + "\n")

    def _summary(self) -> dict[str, Any]:
        done, times = self.learner.decisions, self._times
        return {
            "format": FORMAT,
            "release": __version__,
            "seed": self.recipe.seed,
            "changes": self.plan.changes,
            "decisions": done,
            "finished": done >= self.recipe.steps,
            "parameters": sum(each.numel() for each in self.learner.network.parameters()),
            "seconds": round(times["seconds"], 2),
            "cpu_seconds": round(times["cpu_seconds"], 2),
            "decisions_per_second": round(done / (times["seconds"] or 1)),
            "env_share": round(times["env_seconds"] / (times["cpu_seconds"] or 1), 4),
        }

    def _draw(self) -> None:
        plot_curves({self.folder.name: self.folder}, self.folder / CURVE)
        has_slots = parse_memory(self.recipe.memory).kind == Kind.SLOTS
        if has_slots and self.recipe.layout.game.load_features and self.recipe.mixture.size == 1:
            with self._isolated(0):
                opponents = self.plan.opponents[0].fixed
                plot_kept(self._agent(), self.recipe, opponents, self.folder / KEPT)


def _crosses(before: int, after: int, every: int) -> bool:
    return after // every > before // every


def _usable_device(name: str) -> torch.device:
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"torch cannot use the device {name!r}: {reason.rstrip('.'):.200}. Set the device to "
            "cpu, or install a build of torch for your GPU."
        ) from None
    return torch.device(name)
