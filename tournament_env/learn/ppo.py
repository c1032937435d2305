"""Masked PPO, recurrent if the network has a core.

It is SB3's `PPO` with the two halves of an iteration replaced. A rollout stores features, so that
no epoch computes them again, and a minibatch is whole sequences from the state that they began in.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule, explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from tournament_env.engine.agents import Agent
from tournament_env.learn.policy import FacePolicy
from tournament_env.learn.pool import SnapshotPool
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.encoder import UNKNOWN
from tournament_env.policies.names import make_agent
from tournament_env.policies.network import Outputs, sample


class Sequences(NamedTuple):
    """Tensors whose leading axes are (steps, sequences)."""

    rows: Tensor
    starts: Tensor
    shown: Tensor
    options: Tensor
    advice: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class _Rollout(RolloutBuffer):
    def reset(self) -> None:
        """Keep the largest array: the system would hand over and zero each page of a new one."""
        features = getattr(self, "observations", None)
        super().reset()
        if features is not None:
            self.observations = features


class MaskedPPO(PPO):
    policy: Any
    _last_obs: Any
    _last_episode_starts: Any

    def __init__(self, recipe: Recipe, env: VecEnv, pool: SnapshotPool | None) -> None:
        self.recipe, self.pool = recipe, pool
        self.tuning = tuning = recipe.ppo
        self.layout = layout = recipe.layout
        super().__init__(
            FacePolicy,  # type: ignore[arg-type]
            env,
            learning_rate=LinearSchedule(tuning.learning_rate, 0.0, 1.0),
            n_steps=tuning.rollout,
            batch_size=tuning.batch,
            n_epochs=tuning.epochs,
            policy_kwargs={
                "layout": layout,
                "shape": recipe.network,
                "optimizer_kwargs": {"eps": 1e-5, "fused": recipe.device == "cpu"},
            },
            seed=recipe.seed,
            device=recipe.device,
        )
        self.network = self.policy.network
        self.rollout_buffer = _Rollout(
            self.n_steps,
            spaces.Box(-128, 127, (self.network.encoder.size,), np.int8),
            self.action_space,
            self.device,
            tuning.gae_lambda,
            tuning.gamma,
            self.n_envs,
        )
        self.core_state: Tensor | None = None
        # The recall loss's target: the group that each cell was last shown to be in.
        self.shown = np.zeros((self.n_envs, layout.cells if tuning.recall else 0), np.int8)
        self.env_seconds = 0.0

    @torch.no_grad()
    def begin(self) -> None:
        """Deal every slot's next game, and try the network on it."""
        assert self.env is not None
        self._last_obs, self._last_episode_starts = self.env.reset(), np.ones(self.n_envs, np.bool_)
        self.policy.set_training_mode(False)
        self._look()

    @torch.no_grad()
    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        self._first_state = None if self.core_state is None else self.core_state.clone()
        self._shown_by_step: list[np.ndarray] = []
        self._advice: list[Tensor] = []
        results = []
        teacher = self._teacher()
        if self.pool is not None:
            self.pool.keep_up(self.network, self.num_timesteps)
        for _ in range(n_rollout_steps):
            rows, outputs = self._look()
            self.core_state = outputs.state
            self._note_shown(rows)
            options = sample(outputs.log_probs[0], torch.rand(env.num_envs))
            actions = self.network.actions_of(options.cpu(), torch.from_numpy(rows)).numpy()
            self._advice.append(options if teacher is None else self._ask(teacher, rows))
            is_measured = np.True_ if self.pool is None else self.pool.has_fixed_opponents()

            began = time.process_time()
            observation, rewards, dones, infos = env.step(actions)
            self.env_seconds += time.process_time() - began
            self.num_timesteps += env.num_envs
            if not callback.on_step():
                return False

            ended = np.flatnonzero(dones & is_measured)
            results += [(rewards[row], infos[row]["place"] == 1) for row in ended]
            rollout_buffer.add(
                rows,
                options.cpu().numpy(),
                rewards + self._shaping(observation),
                self._last_episode_starts,
                outputs.values[0],
                outputs.log_prob_of(options[None])[0],
            )
            self._last_obs, self._last_episode_starts = observation, dones

        last_values = self._look()[1].values[0]
        rollout_buffer.compute_returns_and_advantage(last_values, self._last_episode_starts)
        self.logger.record("rollout/games", len(results))
        if results:
            reward, wins = np.array(results, np.float64).mean(axis=0).tolist()
            self.logger.record("rollout/mean_reward", reward)
            self.logger.record("rollout/win_rate", wins)
        callback.on_rollout_end()
        return True

    def _look(self) -> tuple[np.ndarray, Outputs]:
        rows = self.network.encoder(self._last_obs["observation"], self._last_obs["action_mask"])
        inputs, starts = (self._tensor(array)[None] for array in (rows, self._last_episode_starts))
        state = None if self.core_state is None else self.core_state.clone()  # A core may edit it.
        return rows, self.network(inputs, state, starts)

    def _teacher(self) -> Agent | None:
        """A new one for each rollout, so that it has no state for a checkpoint to hold."""
        teaching, done = self.recipe.teacher, self.num_timesteps
        self._imitation = max(1 - done / teaching.steps, 0) if teaching.bot else 0
        seed = (self.recipe.seed << 40) + done
        return make_agent(teaching.bot, self.layout, self.n_envs, seed) if self._imitation else None

    def _ask(self, teacher: Agent, rows: np.ndarray) -> Tensor:
        masks = self.network.encoder.masks_of(rows)
        actions = teacher.act(self._last_obs["observation"], masks, np.arange(len(rows)))
        return self.network.options_of(self._tensor(actions))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _note_shown(self, rows: np.ndarray) -> None:
        """Built from the seat's own observations, so it tells nothing that it was not shown."""
        if self.tuning.recall:
            features = self.network.encoder.split(rows)
            is_news = (features.group != UNKNOWN) | (features.dealt != 0)
            self.shown = np.where(is_news, features.group, self.shown)
        self._shown_by_step.append(self.shown)

    def _shaping(self, observation: Any) -> np.ndarray:
        """A reward for progress, which fades with the learning rate. A fresh deal earns none."""
        before, after = (
            self.layout.split(each["observation"]) for each in (self._last_obs, observation)
        )
        gained = after["progress"][:, 0].astype(np.float32) - before["progress"][:, 0]
        weight = self.tuning.shaping * max(1 - self.num_timesteps / self._total_timesteps, 0)
        return weight * gained * ~after["dealt"].all(axis=1)

    def train(self) -> None:
        self.policy.set_training_mode(True)
        # The rate is that of the rollout's start. At its end, the last update's would be 0.
        done = self.num_timesteps - self.n_steps * self.n_envs
        self._update_current_progress_remaining(done, self._total_timesteps)
        self._update_learning_rate(self.policy.optimizer)
        rollout, measures = self._sequences(), defaultdict(list)
        steps, count = rollout.starts.shape
        for _ in range(self.n_epochs):
            for chosen in torch.randperm(count).to(self.device).split(self.batch_size // steps):
                state = None if self._first_state is None else self._first_state[chosen]
                batch = Sequences(*(part.index_select(1, chosen) for part in rollout))
                loss, parts = self._loss(batch, state)
                self.policy.optimizer.zero_grad()
                loss.backward()
                norm = torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
                if not norm.isfinite():
                    raise ValueError("The gradient is not finite. Try a lower ppo.learning_rate.")
                self.policy.optimizer.step()
                for name, value in parts.items():
                    measures[name].append(value.item())

        # Above rounding error, this would mean that the update sees another policy than played.
        self.logger.record("train/first_ratio_error", measures.pop("ratio_error")[0])
        for name, values in measures.items():
            self.logger.record(f"train/{name}", float(np.mean(values)))
        buffer = self.rollout_buffer
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", float(explained))

    def _sequences(self) -> Sequences:
        """Without a core, each decision is a sequence of its own."""
        buffer = self.rollout_buffer
        arrays = (
            buffer.observations,
            buffer.episode_starts != 0,
            np.stack(self._shown_by_step),
            buffer.actions[..., 0],
            torch.stack(self._advice).cpu().numpy(),
            buffer.log_probs,
            buffer.advantages,
            buffer.returns,
        )
        tensors = map(self._tensor, arrays)
        has_core = self.network.recall is not None
        return Sequences(*(each if has_core else each.flatten(0, 1)[None] for each in tensors))

    def _loss(self, batch: Sequences, state: Tensor | None) -> tuple[Tensor, dict[str, Tensor]]:
        tuning, outputs = self.tuning, self.network(batch.rows, state, batch.starts)
        advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
        log_ratio = outputs.log_prob_of(batch.options) - batch.log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - tuning.clip, 1 + tuning.clip)
        parts = {
            "policy_loss": -torch.min(advantages * ratio, advantages * clipped).mean(),
            "value_loss": (outputs.values - batch.returns).square().mean(),
            "entropy": outputs.entropy().mean(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "ratio_error": (ratio - 1).abs().max(),
        }
        loss = (
            parts["policy_loss"]
            + tuning.value * parts["value_loss"]
            - tuning.entropy * parts["entropy"]
        )
        if self._imitation:
            parts["teacher_loss"] = -outputs.log_prob_of(batch.advice).mean()
            loss = loss + self._imitation * parts["teacher_loss"]
        if tuning.recall:
            face_down = self.network.encoder.split(batch.rows).face_down
            recalled = outputs.beliefs.gather(2, batch.shown.long()[:, :, None])[:, :, 0]
            parts["recall_loss"] = -((recalled + 1e-20).log() * face_down).sum() / face_down.sum()
            loss = loss + tuning.recall * parts["recall_loss"]
        return loss, parts
