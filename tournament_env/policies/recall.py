"""What surrounds a core: cells are embedded on the way in, and read as beliefs on the way out."""

import torch
from torch import Tensor, nn

from tournament_env.policies.cores import BUILT_IN
from tournament_env.policies.encoder import Encoder, Features
from tournament_env.policies.rows import UNKNOWN
from tournament_env.policies.settings import NetworkConfig
from tournament_env.support.imports import load_attribute

_IN_PLAIN_SIGHT = 30.0  # Added to the logit of what the observation itself shows.
_PRIOR_OF_UNKNOWN = 4.0


class Recall(nn.Module):
    def __init__(self, encoder: Encoder, config: NetworkConfig) -> None:
        super().__init__()
        self.name, self.groups, width = config.core, encoder.groups, config.cell_width
        # A token is a cell's group, and whether its card is new. A cell without news embeds to
        # zero: otherwise such cells drown the few cards shown, in any core that mixes cells.
        self.embed = nn.Embedding(2 * self.groups, width, padding_idx=UNKNOWN)
        self.read = nn.Linear(width, self.groups)
        with torch.no_grad():
            self.read.bias[UNKNOWN] = _PRIOR_OF_UNKNOWN
        make_core = BUILT_IN.get(config.core) or load_attribute(config.core, "core")
        try:
            self.core = make_core(encoder.layout.cells, width, **config.arguments)
        except Exception as error:
            raise self._failure(
                "could not be made as Core(cells, width, **arguments)", error
            ) from error
        if not isinstance(self.core, nn.Module):
            raise ValueError(f"The core {self.name!r} must be a torch.nn.Module.")

    def forward(
        self, features: Features, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Probabilities of shape (steps, games, groups, cells), and the next state."""
        groups = features.group.long()
        inputs = self.embed(groups + self.groups * features.dealt.long())
        outputs, state = self._run_core(inputs, state, starts)
        cells = outputs.flatten(0, 1).mT
        weights = self.read.weight.expand(len(cells), -1, -1)
        logits = torch.baddbmm(self.read.bias[:, None], weights, cells)
        shown = groups.flatten(0, 1)[:, None]
        logits.scatter_add_(1, shown, _IN_PLAIN_SIGHT * (shown != UNKNOWN))
        return logits.softmax(dim=1).unflatten(0, starts.shape), state

    def _run_core(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        try:
            outputs, state = self.core(inputs, state, starts)
        except Exception as error:
            raise self._failure("failed in core(inputs, state, starts)", error) from error
        shapes = [
            tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in (outputs, state)
        ]
        if state is None or shapes[0] != inputs.shape or shapes[1][:1] != inputs.shape[1:2]:
            raise ValueError(
                f"The core {self.name!r} must return outputs of the inputs' shape, "
                f"{tuple(inputs.shape)}, and a state tensor whose first axis has the "
                f"{inputs.shape[1]} games. It returned {shapes[0]} and {shapes[1]}."
            )
        if not outputs.detach().sum().isfinite() and inputs.isfinite().all():
            raise ValueError(
                f"The core {self.name!r} returned NaN or infinity from finite inputs. Look in it "
                "for a division by zero, or for a state that grows without bound."
            )
        return outputs, state

    def _failure(self, what: str, error: Exception) -> ValueError:
        return ValueError(f"The core {self.name!r} {what}: {type(error).__name__}: {error}")
