"""The sum of a game's inputs: a control with state, and with no parameter."""

import torch
from torch import Tensor, nn


class RunningSum(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        total = torch.zeros_like(inputs[0]) if state is None else state
        outputs = []
        for step, goes_on in zip(inputs, (~starts[..., None]).to(inputs), strict=True):
            total = torch.addcmul(step, total, goes_on)
            outputs.append(total)
        return torch.stack(outputs), total
