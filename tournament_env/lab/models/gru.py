"""A gated recurrent unit (Cho et al., 2014)."""

import torch
from torch import Tensor, nn


class GRU(nn.Module):
    def __init__(self, width: int, hidden: int = 128) -> None:
        super().__init__()
        self.cell = nn.GRUCell(width, hidden)
        self.out = nn.Linear(hidden, width)

    def forward(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        hidden = (
            inputs.new_zeros(inputs.shape[1], self.cell.hidden_size) if state is None else state
        )
        outputs = []
        for step, goes_on in zip(inputs, (~starts[..., None]).to(inputs), strict=True):
            hidden = self.cell(step, hidden * goes_on)
            outputs.append(hidden)
        return self.out(torch.stack(outputs)), hidden
