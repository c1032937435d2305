"""No memory: the control that scores about 0."""

from torch import Tensor, nn


class NoMemory(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        return inputs, inputs.new_zeros(inputs.shape[1], 0)
