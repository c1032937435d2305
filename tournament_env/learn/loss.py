"""PPO's loss and its gradient, in two forms that a test holds equal.

`backward` is the definition, and serves cores and other devices. `compiled_backward` is what a run
on the CPU uses without a core, as it is much quicker. A change to the loss belongs in both.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.kit.features import ONE
from tournament_env.learn.minibatches import Minibatch
from tournament_env.learn.rollout import Rollout
from tournament_env.policies import scoring
from tournament_env.policies.compiled_network import CompiledNetwork
from tournament_env.policies.network import FaceNetwork
from tournament_env.policies.scoring import MAX_COLUMNS, MAX_OPTIONS, SHARPNESS, Policy

Array = np.ndarray


class Coefficients(NamedTuple):
    """The clip range, and the weight of each further part of the loss."""

    clip: float
    value: float
    entropy: float
    imitation: float
    recall: float
    forget_entropy: float  # In place of `entropy`, for a decision on what to forget.


class Measures(NamedTuple):
    """Means over a minibatch, but for the last, which is the largest over its new decisions."""

    policy_loss: float
    value_loss: float
    entropy: float
    teacher_loss: float
    recall_loss: float
    approx_kl: float
    ratio_error: float


def backward(
    network: FaceNetwork,
    rollout: Rollout,
    weight: Coefficients,
    batch: Minibatch,
    state: Tensor | None,
) -> Measures:
    """Add the loss's gradient to that of the network's weights."""
    device, indices = next(network.parameters()).device, np.atleast_2d(batch.indices)

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array).to(device)

    def column(array: Array) -> Tensor:
        return tensor(array.take(indices, axis=0))

    rows, (advantages, returns, shares) = column(rollout.rows), map(tensor, batch[1:])
    outputs = network(rows, state, column(rollout.starts))
    log_ratio = outputs.log_prob_of(column(rollout.options)) - column(rollout.log_probs)
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - weight.clip, 1 + weight.clip)

    policy_loss = -(torch.min(advantages * ratio, advantages * clipped) * shares).sum()
    value_loss = ((network.values(outputs.summary) - returns).square() * shares).sum()
    entropies, is_forgetting = outputs.entropy() * shares, network.encoder.part(rows, "forgetting")
    bonus = torch.where(is_forgetting[..., 0] != 0, weight.forget_entropy, weight.entropy)
    entropy = entropies.sum()
    teacher_loss = recall_loss = entropy.new_zeros(())
    if weight.imitation:
        teacher_loss = -(outputs.log_prob_of(column(rollout.advice)) * shares).sum()
    if weight.recall and outputs.beliefs is not None:
        counted = network.encoder.part(rows, "face_down") * shares[..., None]
        recalled = outputs.beliefs.gather(2, column(rollout.shown).long()[:, :, None])[:, :, 0]
        recall_loss = -((recalled + 1e-20).log() * counted).sum() / counted.sum()
    loss = policy_loss + weight.value * value_loss - (bonus * entropies).sum()
    (loss + weight.imitation * teacher_loss + weight.recall * recall_loss).backward()

    with torch.no_grad():
        approx_kl = ((ratio - 1 - log_ratio) * shares).sum()
        # A sequence that begins with a carried decision was begun by the weights before.
        is_new = tensor(indices[0] >= rollout.carried) & (shares > 0)
        parts = policy_loss, value_loss, entropy, teacher_loss, recall_loss, approx_kl
        return Measures(*torch.stack([*parts, ((ratio - 1).abs() * is_new).max()]).tolist())


def compiled_backward(
    network: CompiledNetwork, rollout: Rollout, weight: Coefficients, whole: Minibatch, part: slice
) -> Measures:
    """As `backward`, for part of a minibatch. The measures of the parts add up."""
    batch = tuple(each[part] for each in whole)
    rows = rollout.rows.take(whole.indices[part], axis=0)
    heads = network.heads(rows, is_learning=True)
    critic = network.critic.forward(heads.actor[0])
    outputs = heads.weights, heads.choice_logits, critic[-1]
    gradients = tuple(np.zeros(each.shape, np.float32) for each in outputs)
    recorded = rollout.options, rollout.advice, rollout.log_probs, rollout.carried
    sums = scoring.run(
        differentiate, network.encoder, rows, batch, recorded, outputs, weight, gradients
    )
    network.critic.backward(critic, gradients[2])
    network.backward(heads, *gradients[:2])
    return Measures(*sums)


def differentiate(
    plans: Array,
    rows: Array,
    batch: tuple[Array, Array, Array, Array],
    recorded: tuple[Array, Array, Array, int],
    outputs: tuple[Array, Array, Array],
    weight: Coefficients,
    gradients: tuple[Array, Array, Array],
) -> tuple[float, ...]:
    """Write the loss's gradient for the network's outputs, and return the `Measures`."""
    indices, advantages, returns, shares = batch
    options, advice, old_log_probs, carried = recorded
    weights, choice_logits, values = outputs
    at, slopes = plans[0], scratch(MAX_OPTIONS, np.float32)
    policy = Policy(
        scratch(MAX_OPTIONS, np.int64),
        scratch(MAX_OPTIONS, np.float32),
        scratch(MAX_OPTIONS, np.float32),
    )
    policy_loss = value_loss = mean_entropy = teacher_loss = approx_kl = ratio_error = 0.0
    for row in range(len(rows)):
        index, advantage, share = indices[row], advantages[row], shares[row]
        count = scoring.find_policy(at, rows[row], weights[row], choice_logits[row], policy)
        entropy, taken, advised = np.float32(0), 0, 0
        for each in range(count):
            entropy -= policy.chances[each] * policy.log_probs[each]
            taken = each if policy.options[each] == options[index] else taken
            advised = each if policy.options[each] == advice[index] else advised
        log_ratio = policy.log_probs[taken] - old_log_probs[index]
        ratio = np.exp(np.float64(log_ratio))  # So that the two gains below round alike.
        gain = advantage * ratio
        clipped = advantage * min(max(ratio, 1 - weight.clip), 1 + weight.clip)
        error = values[row, 0] - returns[row]

        # A log-probability rises with its own logit, and falls with each logit by its chance.
        pull = gain if gain <= clipped else 0.0
        bonus = weight.forget_entropy if rows[row, at.forgetting] else weight.entropy
        for each in range(count):
            surprise = bonus * (policy.log_probs[each] + entropy)
            slopes[each] = share * policy.chances[each] * (pull + weight.imitation + surprise)
        slopes[taken] -= share * pull
        slopes[advised] -= share * weight.imitation
        pass_back(
            at, rows[row], policy.options, slopes, count, gradients[0][row], gradients[1][row]
        )
        gradients[2][row, 0] = share * weight.value * 2 * error

        policy_loss -= share * min(gain, clipped)
        value_loss += share * error * error
        mean_entropy += share * entropy
        teacher_loss -= share * policy.log_probs[advised] * (weight.imitation > 0)
        approx_kl += share * (ratio - 1 - log_ratio)
        ratio_error = max(ratio_error, abs(ratio - 1) * (index >= carried))
    return policy_loss, value_loss, mean_entropy, teacher_loss, 0.0, approx_kl, ratio_error


@jitable
def pass_back(
    at: Record,
    row: Array,
    options: Array,
    slopes: Array,
    count: int,
    of_weights: Array,
    of_choices: Array,
) -> None:
    """From the gradient for each legal option's logit to that for the heads."""
    plain, if_spare = scratch(MAX_COLUMNS, np.float32), scratch(MAX_COLUMNS, np.float32)
    for each in range(count):
        option = options[each]
        if option >= at.groups:
            of_choices[option - at.groups] = slopes[each]
        else:
            slope = slopes[each] * np.float32(SHARPNESS / ONE)
            scoring.add_face(plain, at, row, option, slope)
            scoring.add_face(
                if_spare, at, row, option, slope * scoring.spare_share(at, row, option)
            )
    for column in range(at.face_columns):
        of_weights[column], of_weights[at.face_columns + column] = plain[column], if_spare[column]
