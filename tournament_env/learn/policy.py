"""The face-scoring network as a Stable-Baselines3 policy."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from tournament_env.kit.layout import Layout
from tournament_env.policies.network import FaceNetwork, Outputs, sample
from tournament_env.policies.settings import Shape


class FacePolicy(BasePolicy):
    """It reads the mask from its observation, so plain `PPO`, `A2C` and `predict` are masked:

    PPO(FacePolicy, env, policy_kwargs={"layout": env.layout})
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        layout: Layout,
        shape: Shape | None = None,
        use_sde: bool = False,  # SB3 always passes it.
        **settings: Any,
    ) -> None:
        settings.setdefault("optimizer_kwargs", {"eps": 1e-5})
        super().__init__(observation_space, action_space, **settings)
        self.network = FaceNetwork(layout, shape or Shape())
        rate: dict[str, Any] = {"lr": lr_schedule(1)}
        self.optimizer = self.optimizer_class(self.parameters(), **rate, **self.optimizer_kwargs)

    def _run(self, observation: Any) -> tuple[Tensor, Outputs]:
        if self.network.recall is not None:
            raise ValueError(
                "SB3's own loops would drop the core's state. Train it from a recipe, "
                "and play it with tournament_env.make_agent."
            )
        arrays = (observation[key].cpu().numpy() for key in ("observation", "action_mask"))
        rows = torch.from_numpy(self.network.encoder(*arrays)).to(self.device)
        return rows, self.network(rows[None])

    def forward(self, observation: Any, deterministic: bool = False) -> tuple[Tensor, ...]:
        rows, outputs = self._run(observation)
        if deterministic:
            options = outputs.likeliest()[0]
        else:
            options = sample(outputs.log_probs[0], torch.rand(len(rows)))
        actions = self.network.actions_of(options, rows)
        return actions, outputs.values.T, outputs.log_prob_of(options[None])[0]

    def evaluate_actions(self, observation: Any, actions: Tensor) -> tuple[Tensor, ...]:
        _, outputs = self._run(observation)
        log_probs = outputs.log_prob_of(self.network.options_of(actions)[None])
        return outputs.values.T, log_probs[0], outputs.entropy()[0]

    def predict_values(self, observation: Any) -> Tensor:
        return self._run(observation)[1].values.T

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)[0]
