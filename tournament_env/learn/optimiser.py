"""Adam with gradient clipping, over all the weights as one vector.

With a tensor for each layer, these two steps took a tenth of a run's time in Python alone.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

MAX_GRADIENT_NORM = 0.5
_SETTINGS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-5, "weight_decay": 0.0}


class Optimiser:
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        """Each parameter and its gradient become views of the vectors."""
        self._parameters = list(parameters)
        self._weights = nn.utils.parameters_to_vector(self._parameters).detach()
        self._gradient, self._mean, self._square = self._weights.new_zeros(3, len(self._weights))
        self._steps = self._weights.new_zeros(())
        views = zip(self._views(self._weights), self._views(self._gradient), strict=True)
        for parameter, (weights, gradient) in zip(self._parameters, views, strict=True):
            parameter.data, parameter.grad = weights, gradient

    def _views(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([each.numel() for each in self._parameters])
        return [part.view_as(each) for part, each in zip(parts, self._parameters, strict=True)]

    def step(self, learning_rate: float) -> None:
        """Use the gradient, and clear it."""
        norm = math.sqrt(torch.dot(self._gradient, self._gradient).item())
        if not math.isfinite(norm):
            raise ValueError("The gradient is not finite. Try a lower ppo.learning_rate.")
        if norm > MAX_GRADIENT_NORM:
            self._gradient *= MAX_GRADIENT_NORM / norm
        adam(
            [self._weights],
            [self._gradient],
            [self._mean],
            [self._square],
            [],
            [self._steps],
            fused=True,
            lr=learning_rate,
            amsgrad=False,
            maximize=False,
            **_SETTINGS,
        )
        self._gradient.zero_()

    def state(self) -> list[dict[str, Tensor]]:
        """For each parameter, as `torch.optim.Adam` has it."""
        moments = zip(self._views(self._mean), self._views(self._square), strict=True)
        return [{"step": self._steps, "exp_avg": m, "exp_avg_sq": s} for m, s in moments]

    def restore(self, stored: Sequence[Mapping[str, Tensor]]) -> None:
        """The first release stored nothing for a parameter that had never had a gradient."""
        for own, kept in zip(self.state(), stored, strict=True):
            if kept:
                own["exp_avg"].copy_(kept["exp_avg"])
                own["exp_avg_sq"].copy_(kept["exp_avg_sq"])
                self._steps.clamp_(min=float(kept["step"]))
