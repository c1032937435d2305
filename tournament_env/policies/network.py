"""The face-scoring network.

Cells that are believed to hold the same face are interchangeable. So it scores each face from
that face's features, with weights that all faces share, and a cell gets its face's score less the
log of the face's count. A choice is scored from its own features. With a core, the beliefs are
what the core recalls.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tournament_env.kit.features import CHOICE_COLUMNS, FACE_COLUMNS, ONE
from tournament_env.kit.layout import Layout
from tournament_env.policies.encoder import PUBLIC_COLUMNS, UNKNOWN, Encoder, Features
from tournament_env.policies.recall import Recall
from tournament_env.policies.settings import Shape

FORBIDDEN = -1e9  # A logit. It is finite, so that 0 times it is 0.
_COPIES = 3  # Known copies of a face that the summary tells apart.
_CHOICE_WIDTH = 32
_SHARPNESS = 4.0  # Good play is nearly deterministic, so scores should move faster than weights.


class Outputs(NamedTuple):
    """Each has the leading axes (steps, games), except the state."""

    log_probs: Tensor  # Of the options: the cells, and then the choices.
    log_counts: Tensor  # Of each cell's group.
    values: Tensor
    beliefs: Tensor | None  # The core's probabilities, by group and then by cell.
    state: Tensor | None

    def log_prob_of(self, options: Tensor) -> Tensor:
        return self.log_probs.gather(2, options[..., None])[..., 0]

    def likeliest(self) -> Tensor:
        """An option of the likeliest group. A group's probability is spread over its cells."""
        choices = self.log_probs.shape[2] - self.log_counts.shape[2]
        return (self.log_probs + nn.functional.pad(self.log_counts, (0, choices))).argmax(dim=2)

    def entropy(self) -> Tensor:
        """Over groups and choices. Over cells, a bonus would favour the largest group."""
        chances, cells = _chances(self.log_probs), self.log_counts.shape[2]
        within_groups = (chances[..., :cells] * self.log_counts).sum(dim=2)
        return -(chances * self.log_probs).sum(dim=2) - within_groups


def _layer(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / inputs**0.5)
    nn.init.zeros_(layer.bias)
    return layer


def _chances(log_probs: Tensor) -> Tensor:
    """`exp`, which on some processors is many times slower than this."""
    return (log_probs * math.log2(math.e)).exp2()


def _floats(codes: Tensor) -> Tensor:
    """numpy casts bytes several times sooner than torch does."""
    return torch.from_numpy(codes.numpy().astype("float32")) if codes.is_cpu else codes.float()


def _trunk(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(_layer(inputs, width), nn.ReLU(True), _layer(width, width), nn.ReLU(True))


class FaceNetwork(nn.Module):
    def __init__(self, layout: Layout, shape: Shape) -> None:
        super().__init__()
        self.encoder, self.cells = Encoder(layout, shape.forbid), layout.cells
        self.recall = Recall(self.encoder, shape) if shape.core else None
        summary, width = PUBLIC_COLUMNS + (_COPIES + 1) * FACE_COLUMNS + 1, shape.width
        self.actor = _trunk(summary, width)
        self.critic = nn.Sequential(_trunk(summary, width), _layer(width, 1, gain=0.1))
        # Weights for a face's features, and for the same times its share of spare copies.
        self.flip_head = _layer(width, 2 * FACE_COLUMNS, gain=0.01)
        self.forget_head = _layer(width, 2 * FACE_COLUMNS, gain=0.01)
        self.choice_features = _layer(CHOICE_COLUMNS, _CHOICE_WIDTH)
        self.choice_context = _layer(width, _CHOICE_WIDTH, gain=0.1)
        self.choice_head = _layer(_CHOICE_WIDTH, 1, gain=0.01)

    def forward(
        self, rows: Tensor, state: Tensor | None = None, starts: Tensor | None = None
    ) -> Outputs:
        """`rows` are the encoder's, of shape (steps, games, size). Only a core uses the rest."""
        features, beliefs = self.encoder.split(rows.flatten(0, 1)), None
        if self.recall is None:
            counts = _floats(features.counts)
        else:
            beliefs, state = self.recall(self.encoder.split(rows), state, starts)
            chances = beliefs.flatten(0, 1)
            counts = (chances * _floats(features.face_down)[:, None]).sum(dim=2)

        faces = _floats(features.faces)
        summary = self._summarise(features, faces, counts)
        context = self.actor(summary)
        scores = self._score_faces(features, faces, counts, context)
        by_group = torch.stack([scores, counts.clamp(min=1).log()], dim=1)
        if beliefs is None:
            by_cell = by_group.gather(2, features.group.long()[:, None].expand(-1, 2, -1))
        else:
            by_cell = by_group @ chances
        logits, log_counts = by_cell[:, 0] - by_cell[:, 1], by_cell[:, 1].detach()
        if self.encoder.choices:
            logits = torch.cat([logits, self._score_choices(features, context)], dim=1)
        log_probs = logits.add(1 - _floats(features.legal), alpha=FORBIDDEN).log_softmax(dim=1)
        leading = rows.shape[:2]
        return Outputs(
            log_probs.unflatten(0, leading),
            log_counts.unflatten(0, leading),
            self.critic(summary).view(leading),
            beliefs,
            state,
        )

    def _summarise(self, features: Features, faces: Tensor, counts: Tensor) -> Tensor:
        """The features summed over the known faces, and over those that a blind flip may hit."""
        unknown = counts[:, UNKNOWN, None]
        known = (counts[:, None] - torch.arange(_COPIES, device=counts.device)[:, None]).clamp(0, 1)
        blind = 4 * (_floats(features.remaining) - counts).clamp(min=0) / unknown.clamp(min=1)
        sums = torch.cat([0.5 * known, blind.clamp(max=4)[:, None]], dim=1) @ faces
        parts = [_floats(features.public), sums.flatten(1), unknown * (2 * ONE / self.cells)]
        return torch.cat(parts, dim=1) / ONE

    def _score_faces(
        self, features: Features, faces: Tensor, counts: Tensor, context: Tensor
    ) -> Tensor:
        weights = self.flip_head(context)
        if features.forgetting.any():
            weights = torch.where(features.forgetting.bool(), self.forget_head(context), weights)
        plain, if_spare = (weights.view(-1, 2, FACE_COLUMNS) @ faces.mT).unbind(dim=1)
        return (plain + if_spare * (1 - 1 / counts.clamp(min=1))) * (_SHARPNESS / ONE)

    def _score_choices(self, features: Features, context: Tensor) -> Tensor:
        """Few choices are on offer at once, so only those are scored."""
        legal = features.legal[:, self.cells :]
        rows, choices = legal.nonzero(as_tuple=True)
        hidden = self.choice_features(features.choices[rows, choices] / ONE)
        hidden = (hidden + self.choice_context(context).index_select(0, rows)).relu()
        scores = _SHARPNESS * self.choice_head(hidden)[:, 0]
        return scores.new_zeros(legal.shape).index_put((rows, choices), scores)

    def actions_of(self, options: Tensor, rows: Tensor) -> Tensor:
        """A cell is one option, as a seat is never asked both to flip and to forget."""
        is_forgetting = self.encoder.split(rows).forgetting[..., 0].bool()
        return options + self.cells * (is_forgetting | (options >= self.cells))

    def options_of(self, actions: Tensor) -> Tensor:
        return actions - self.cells * (actions >= self.cells)


def sample(log_probs: Tensor, draws: Tensor) -> Tensor:
    """An option for each row, given a draw in [0, 1). One of no probability is never picked."""
    totals = _chances(log_probs).cumsum(dim=1)
    return torch.searchsorted(totals, (1 - draws.to(totals.device))[:, None] * totals[:, -1:])[:, 0]
