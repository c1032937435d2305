"""Frame stacking: a dense layer over the last few inputs."""

import torch
from torch import Tensor, nn

State = tuple[Tensor, Tensor]


class FrameStack(nn.Module):
    def __init__(self, width: int, frames: int = 8) -> None:
        super().__init__()
        self.frames = frames
        self.dense = nn.Sequential(nn.Linear(frames * width, 2 * width), nn.GLU())

    def forward(self, inputs: Tensor, state: State | None, starts: Tensor) -> tuple[Tensor, State]:
        steps, games, width = inputs.shape
        kept = self.frames - 1
        if state is None:
            state = inputs.new_zeros(games, kept, width), starts.new_zeros(games, kept).long()
        frames = torch.cat([state[0], inputs.transpose(0, 1)], dim=1)
        # Each frame carries the number of its episode, so that an earlier game's can be blanked.
        episodes = torch.cat([state[1], starts.T.cumsum(1)], dim=1)
        stack = [
            frames[:, first : first + steps]
            * (episodes[:, first : first + steps] == episodes[:, kept:])[..., None]
            for first in range(self.frames)
        ]
        outputs = self.dense(torch.cat(stack, dim=-1)).transpose(0, 1)
        return outputs, (frames[:, steps:], episodes[:, steps:] - episodes[:, -1:])
