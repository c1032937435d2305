"""The face-scoring network.

Cells that are believed to hold the same face are interchangeable, and form a *group*. The network
scores each group from its face's features, with weights that all faces share, and the group's
probability is spread evenly over its cells. A choice is scored from its own features.

An *option* is what the policy chooses among: a group or a choice. With a core, the beliefs are
what the core recalls and differ from cell to cell, so there an option is a cell or a choice.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tournament_env.kit.features import CHOICE_COLUMNS, ONE
from tournament_env.kit.layout import Layout
from tournament_env.policies import scoring
from tournament_env.policies.encoder import Encoder, Features
from tournament_env.policies.recall import Recall
from tournament_env.policies.rows import COPIES, UNKNOWN
from tournament_env.policies.scoring import SHARPNESS
from tournament_env.policies.settings import NetworkConfig

FORBIDDEN = -1e9  # The logit of an illegal option. It is finite, so that 0 times it is 0.
_CHOICE_WIDTH = 32


@dataclass(frozen=True)
class Outputs:
    """The tensors have the leading axes (steps, games), except the state."""

    encoder: Encoder
    rows: Tensor
    option_log_probs: Tensor
    summary: Tensor  # What the critic reads.
    # The rest are a core's.
    log_counts: Tensor | None = None  # The expected log of the size of each cell's group.
    beliefs: Tensor | None = None  # Probabilities, by group and then by cell.
    state: Tensor | None = None

    def log_prob_of(self, options: Tensor) -> Tensor:
        return self.option_log_probs.gather(2, options[..., None])[..., 0]

    def entropy(self) -> Tensor:
        """Over groups and choices. Over cells, a bonus would favour the largest group."""
        chances = _chances(self.option_log_probs)
        entropy = -(chances * self.option_log_probs).sum(dim=2)
        if self.log_counts is None:
            return entropy
        return entropy - (chances[..., : self.encoder.cells] * self.log_counts).sum(dim=2)

    @property
    def log_probs(self) -> Tensor:
        """Of each cell, and then of each choice."""
        if self.beliefs is not None:
            return self.option_log_probs
        features, cells = self.encoder.split(self.rows), self.encoder.cells
        of_groups, of_choices = self.option_log_probs.tensor_split([self.encoder.groups], dim=2)
        of_each_cell = of_groups - features.legal_counts.clamp(min=1).log()
        of_cells = of_each_cell.gather(2, features.group.long())
        is_illegal = features.legal[..., :cells] == 0
        return torch.cat([of_cells.masked_fill(is_illegal, FORBIDDEN), of_choices], dim=2)

    def sample(self, draws: np.ndarray) -> scoring.Drawn:
        """Draw an action for each row of the first step."""
        rows, log_probs = (x[0].detach().cpu().numpy() for x in (self.rows, self.option_log_probs))
        return scoring.draw(self.encoder, rows, log_probs, draws)

    def likeliest(self) -> scoring.Drawn:
        """As `sample`, but the first action of the likeliest option."""
        log_probs = self.option_log_probs.detach()
        only = torch.full_like(log_probs, FORBIDDEN).scatter(2, log_probs.argmax(2, True), 0)
        last_draw = np.full(log_probs.shape[1], 1 - 2**-24, np.float32)
        return dataclasses.replace(self, option_log_probs=only).sample(last_draw)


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
    def __init__(self, layout: Layout, config: NetworkConfig, peers: Sequence[Layout] = ()) -> None:
        """`peers` are all the layouts that the same weights play, if there are several."""
        super().__init__()
        self.encoder = encoder = Encoder(layout, config, peers)
        # Checkpoints hold the optimiser's moments in the order in which these are made.
        self.recall = Recall(encoder, config) if config.core else None
        summary, width = encoder.summary_size, config.width
        self.actor = _trunk(summary, width)
        self.critic = nn.Sequential(_trunk(summary, width), _layer(width, 1, gain=0.1))
        # Weights for a face's features, and for the same times its share of spare copies.
        self.flip_head = _layer(width, 2 * encoder.face_columns, gain=0.01)
        self.forget_head = _layer(width, 2 * encoder.face_columns, gain=0.01)
        self.choice_features = (
            nn.Embedding(encoder.choices, _CHOICE_WIDTH)
            if encoder.is_generic
            else _layer(CHOICE_COLUMNS, _CHOICE_WIDTH)
        )
        self.choice_context = _layer(width, _CHOICE_WIDTH, gain=0.1)
        self.choice_head = _layer(_CHOICE_WIDTH, 1, gain=0.01)

    def forward(
        self, rows: Tensor, state: Tensor | None = None, starts: Tensor | None = None
    ) -> Outputs:
        """`rows` are the encoder's, of shape (steps, games, size). Only a core uses the rest."""
        flat, log_counts, beliefs = rows.flatten(0, 1), None, None
        if self.recall is None:
            summary = self._summarise(flat)
            context = self.actor(summary)
            logits = _score_groups(self.encoder.split(flat), self._weights(flat, context))
        else:
            beliefs, state = self.recall(self.encoder.split(rows), state, starts)
            summary, context, logits, log_counts = self._score_cells(flat, beliefs.flatten(0, 1))
        logits = torch.cat([logits, self.score_choices(flat, context)], dim=1)
        leading = rows.shape[:2]
        return Outputs(
            self.encoder,
            rows,
            logits.log_softmax(dim=1).view(*leading, -1),
            summary.view(*leading, -1),
            None if log_counts is None else log_counts.view(*leading, -1),
            beliefs,
            state,
        )

    def _summarise(self, rows: Tensor) -> Tensor:
        if rows.is_cpu:
            return torch.from_numpy(scoring.summarise(self.encoder, rows.contiguous().numpy()))
        features = self.encoder.split(rows)
        return summarise_in_torch(features, features.faces.float(), features.counts.float())

    def values(self, summary: Tensor) -> Tensor:
        return self.critic(summary.flatten(0, -2)).view(summary.shape[:-1])

    def _weights(self, rows: Tensor, context: Tensor) -> Tensor:
        weights, forgetting = self.flip_head(context), self.encoder.part(rows, "forgetting")
        if forgetting.any():
            weights = torch.where(forgetting.bool(), self.forget_head(context), weights)
        return weights

    def _score_cells(self, rows: Tensor, beliefs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """A cell gets its face's score less the log of the face's count, averaged over beliefs."""
        features = self.encoder.split(rows)
        faces = _floats(features.faces)
        counts = (beliefs * _floats(features.face_down)[:, None]).sum(dim=2)
        summary = summarise_in_torch(features, faces, counts)
        context = self.actor(summary)
        scores = _score_faces(faces, counts, self._weights(rows, context))
        by_cell = torch.stack([scores, counts.clamp(min=1).log()], dim=1) @ beliefs
        is_illegal = 1 - _floats(features.legal[:, : self.encoder.cells])
        logits = (by_cell[:, 0] - by_cell[:, 1]).add(is_illegal, alpha=FORBIDDEN)
        return summary, context, logits, by_cell[:, 1].detach()

    def score_choices(self, rows: Tensor, context: Tensor) -> Tensor:
        """Few choices are on offer at once, so only those are scored."""
        encoder = self.encoder
        if not encoder.choices:
            return context.new_empty(len(rows), 0)
        legal = encoder.part(rows, "legal")[:, encoder.cells :]
        games, choices = legal.nonzero(as_tuple=True)
        hidden = self.choice_features(
            choices if encoder.is_generic else encoder.part(rows, "choices")[games, choices] / ONE
        )
        hidden = (hidden + self.choice_context(context.index_select(0, games))).relu()
        scores = SHARPNESS * self.choice_head(hidden)[:, 0]
        return scores.new_full(legal.shape, FORBIDDEN).index_put((games, choices), scores)


def summarise_in_torch(features: Features, faces: Tensor, counts: Tensor) -> Tensor:
    """`scoring.summarise`, for any device, and for counts that need not be whole."""
    unknown = counts[:, UNKNOWN, None]
    known = (counts[:, None] - torch.arange(COPIES, device=counts.device)[:, None]).clamp(0, 1)
    blind = 4 * (_floats(features.remaining) - counts).clamp(min=0) / unknown.clamp(min=1)
    sums = torch.cat([0.5 * known, blind.clamp(max=4)[:, None]], dim=1) @ faces
    parts = [_floats(features.public), sums.flatten(1), 2 * ONE * unknown / features.cells]
    return torch.cat(parts, dim=1) / ONE


def _score_groups(features: Features, weights: Tensor) -> Tensor:
    counts, legal = _floats(features.counts), _floats(features.legal_counts)
    scores = _score_faces(_floats(features.faces), counts, weights)
    logits = scores + (legal.clamp(min=1) / counts.clamp(min=1)).log()
    return logits.masked_fill(legal == 0, FORBIDDEN)


def _score_faces(faces: Tensor, counts: Tensor, weights: Tensor) -> Tensor:
    plain, if_spare = (weights.view(len(faces), 2, -1) @ faces.mT).unbind(dim=1)
    return (plain + if_spare * (1 - 1 / counts.clamp(min=1))) * (SHARPNESS / ONE)
