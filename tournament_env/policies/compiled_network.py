"""A network without a core, as agents and training run it on the CPU.

It shares its weights with a `FaceNetwork`, whose `forward` is the definition of what it computes.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from tournament_env.policies import scoring
from tournament_env.policies.dense import Chain
from tournament_env.policies.network import FaceNetwork

Array = np.ndarray


class Heads(NamedTuple):
    """What the dense layers make of some rows."""

    weights: Array  # For a face's features, and for the same times its share of spare copies.
    choice_logits: Array
    # The rest is kept for the backward pass.
    actor: list[Array]  # The summary, and then each layer's outputs.
    flip: list[Array]
    forget: list[Array]  # For the rows that `forgetting` lists.
    forgetting: Array
    choices: tuple[torch.Tensor, torch.Tensor] | None  # The context, and the logits made from it.


class CompiledNetwork:
    def __init__(self, network: FaceNetwork) -> None:
        self.network, self.encoder = network, network.encoder
        self._actor = Chain([*network.actor])
        self._flip, self._forget = Chain([network.flip_head]), Chain([network.forget_head])
        trunk: Any = network.critic[0]
        self.critic = Chain([*trunk, network.critic[1]])

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledNetwork, (self.network,)

    def heads(self, rows: Array, *, is_learning: bool = False) -> Heads:
        actor = self._actor.forward(scoring.summarise(self.encoder, rows))
        flip, forget = self._flip.forward(actor[-1]), []
        weights, forgetting = flip[-1], np.flatnonzero(self.encoder.part(rows, "forgetting"))
        if len(forgetting):
            forget = self._forget.forward(actor[-1][forgetting])
            weights[forgetting] = forget[-1]
        choice_logits, choices = np.empty((len(rows), 0), np.float32), None
        if self.encoder.choices:  # They are a small part of the work, so torch does them.
            with torch.set_grad_enabled(is_learning):
                context = torch.from_numpy(actor[-1]).requires_grad_(is_learning)
                choices = context, self.network.score_choices(torch.from_numpy(rows), context)
            choice_logits = choices[1].detach().numpy()
        return Heads(weights, choice_logits, actor, flip, forget, forgetting, choices)

    def backward(self, heads: Heads, of_weights: Array, of_choice_logits: Array) -> None:
        """From the gradients of the heads, add to those of the actor's weights."""
        of_forgetting = of_weights[heads.forgetting]
        of_weights[heads.forgetting] = 0
        of_context = self._flip.backward(heads.flip, of_weights, to_inputs=True)
        if heads.forget:
            of_some = self._forget.backward(heads.forget, of_forgetting, to_inputs=True)
            of_context[heads.forgetting] = of_some
        if heads.choices is not None:
            context, logits = heads.choices
            logits.backward(torch.from_numpy(of_choice_logits))
            of_context += np.asarray(context.grad)
        self._actor.backward(heads.actor, of_context)

    def sample(self, rows: Array, draws: Array) -> tuple[scoring.Drawn, Array]:
        """Draw an action for each row. Also returns the summary, which the critic reads."""
        heads = self.heads(rows)
        drawn = scoring.sample(self.encoder, rows, heads.weights, heads.choice_logits, draws)
        return drawn, heads.actor[0]
