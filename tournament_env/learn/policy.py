"""The face-scoring network as a Stable-Baselines3 policy."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from tournament_env.kit.layout import Layout
from tournament_env.policies.network import FaceNetwork, Outputs
from tournament_env.policies.settings import NetworkConfig


class FacePolicy(BasePolicy):
    """Our network as a Stable-Baselines3 policy.

    It reads the action mask from its observation, so plain `PPO`, `A2C` and `predict` choose only
    legal actions. Use it as `PPO(FacePolicy, env, policy_kwargs={"layout": env.layout})`.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        layout: Layout,
        shape: NetworkConfig | None = None,
        use_sde: bool = False,  # SB3 always passes it.
        **settings: Any,
    ) -> None:
        settings.setdefault("optimizer_kwargs", {"eps": 1e-5})
        super().__init__(observation_space, action_space, **settings)
        self._config = shape or NetworkConfig()
        self.network = FaceNetwork(layout, self._config)
        rate: dict[str, Any] = {"lr": lr_schedule(1)}
        self.optimizer = self.optimizer_class(self.parameters(), **rate, **self.optimizer_kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        """What `save` stores beside the weights, for `load` to make the policy from."""
        return super()._get_constructor_parameters() | {
            "lr_schedule": self._dummy_schedule,
            "layout": self.network.encoder.layout,
            "shape": self._config,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
        }

    def _run(self, observation: Any) -> Outputs:
        if self.network.recall is not None:
            raise ValueError(
                "SB3's own loops would drop the core's state. Train it from a recipe, "
                "and play it with tournament_env.make_agent."
            )
        arrays = (observation[key].cpu().numpy() for key in ("observation", "action_mask"))
        rows = self.network.encoder(*arrays)
        return self.network(torch.from_numpy(rows).to(self.device)[None])

    def forward(self, observation: Any, deterministic: bool = False) -> tuple[Tensor, ...]:
        outputs = self._run(observation)
        if deterministic:
            drawn = outputs.likeliest()
        else:
            drawn = outputs.sample(torch.rand(outputs.rows.shape[1]).float().cpu().numpy())
        actions = torch.from_numpy(drawn.actions).to(self.device)
        return actions, self._values(outputs), self._log_probs(outputs, actions)

    def evaluate_actions(self, observation: Any, actions: Tensor) -> tuple[Tensor, ...]:
        outputs = self._run(observation)
        return self._values(outputs), self._log_probs(outputs, actions), outputs.entropy()[0]

    def predict_values(self, observation: Any) -> Tensor:
        return self._values(self._run(observation))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)[0]

    def _values(self, outputs: Outputs) -> Tensor:
        return self.network.values(outputs.summary).T

    def _log_probs(self, outputs: Outputs, actions: Tensor) -> Tensor:
        """A cell has one entry, as a seat is never asked both to flip and to forget."""
        cells = self.network.encoder.cells
        entries = actions - cells * (actions >= cells)
        return outputs.log_probs[0].gather(1, entries[:, None])[:, 0]
