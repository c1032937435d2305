"""minGRU (Feng et al., 2024): a GRU whose gate reads the input alone, with a gated output."""

import torch
from torch import Tensor, nn


class MinGRU(nn.Module):
    def __init__(self, width: int, hidden: int = 128) -> None:
        super().__init__()
        self.gate, self.candidate, self.read = (nn.Linear(width, hidden) for _ in range(3))
        self.out = nn.Linear(hidden, width)
        nn.init.uniform_(self.gate.bias, -4, 0)  # Units start with time scales of 2 to 50 steps.

    def forward(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates = self.gate(inputs).sigmoid()
        kept, written = (1 - gates) * ~starts[..., None], gates * self.candidate(inputs)
        hidden = torch.zeros_like(written[0]) if state is None else state
        outputs = []
        for keep, write in zip(kept, written, strict=True):
            hidden = torch.addcmul(write, hidden, keep)
            outputs.append(hidden)
        return self.out(torch.stack(outputs) * self.read(inputs)), hidden
