"""A long short-term memory (Hochreiter and Schmidhuber, 1997)."""

import torch
from torch import Tensor, nn

State = tuple[Tensor, Tensor]


class LSTM(nn.Module):
    def __init__(self, width: int, hidden: int = 128) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, hidden)
        self.out = nn.Linear(hidden, width)
        # The forget gate starts open, as is usual.
        nn.init.ones_(self.cell.bias_hh[hidden : 2 * hidden])

    def forward(self, inputs: Tensor, state: State | None, starts: Tensor) -> tuple[Tensor, State]:
        zeros = inputs.new_zeros(inputs.shape[1], self.cell.hidden_size)
        hidden, memory = (zeros, zeros) if state is None else state
        outputs = []
        for step, goes_on in zip(inputs, (~starts[..., None]).to(inputs), strict=True):
            hidden, memory = self.cell(step, (hidden * goes_on, memory * goes_on))
            outputs.append(hidden)
        return self.out(torch.stack(outputs)), (hidden, memory)
