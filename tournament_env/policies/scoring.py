"""The network's work on each row of features, as compiled loops for the CPU.

A row has a small matrix of bytes, with a line for each group. torch would cast all of it to floats
and multiply a thousand tiny matrices, which takes longer than the dense layers do. `network.py`
has the same sums in torch, for other devices and for cores, and tests compare the two.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from tournament_env.compiled.jit import INLINED, Record, jitable, wide
from tournament_env.compiled.kernel import Kernel
from tournament_env.compiled.raw import part, scratch
from tournament_env.kit.features import ONE
from tournament_env.kit.table import CARD_CODES, MAX_CELLS
from tournament_env.kit.variant import MAX_CHOICES
from tournament_env.policies.encoder import Encoder
from tournament_env.policies.rows import COPIES, UNKNOWN, VECTOR, OfAnyFace

Array = np.ndarray
SHARPNESS = 4.0  # Good play is nearly deterministic, so scores should move faster than weights.
MAX_OPTIONS = MAX_CELLS + MAX_CHOICES
MAX_COLUMNS = int(OfAnyFace.IDENTITY + CARD_CODES + VECTOR)
_NOTHING = -1


class Drawn(NamedTuple):
    options: Array
    actions: Array
    log_probs: Array  # Of the options.


class Policy(NamedTuple):
    """Space for one row's legal options, and for their log-probabilities and probabilities."""

    options: Array
    log_probs: Array
    chances: Array


# The compiler vectorises a sum only if it may reorder it.
@register_jitable(**INLINED, fastmath={"reassoc", "contract"})
def blended_dot(face: Array, plain: Array, if_spare: Array, spare: np.float32) -> np.float32:
    total = np.float32(0)
    for column in range(len(face)):
        total += (plain[column] + spare * if_spare[column]) * np.float32(face[column])
    return total


@jitable
def add_face(total: Array, at: Record, row: Array, group: int, scale: np.float32) -> None:
    face = part(row, at.faces + group * at.face_columns, padded(at.face_columns))
    for column in range(len(face)):
        total[column] += scale * np.float32(face[column])


@jitable
def padded(columns: int) -> int:
    """A face is read in whole vectors. The columns past its end count for nothing."""
    return (columns + VECTOR - 1) // VECTOR * VECTOR


@jitable
def spare_share(at: Record, row: Array, group: int) -> np.float32:
    return np.float32(1) - np.float32(1) / np.float32(max(row[at.counts + group], 1))


def summarise_rows(plans: Array, rows: Array, summaries: Array) -> None:
    at, unit = plans[0], np.float32(1 / ONE)
    columns, listed = at.face_columns, scratch(MAX_OPTIONS, np.int64)
    for index in range(len(rows)):
        row, summary = rows[index], summaries[index]
        public, counts = part(row, at.public, at.public_columns), part(row, at.counts, at.groups)
        for column in range(len(public)):
            summary[column] = np.float32(public[column]) * unit

        # From the most copies to the fewest, each sum goes on from the one before.
        known = scratch(MAX_COLUMNS, np.float32)
        for copies in range(COPIES, 0, -1):
            found = 0
            for group in range(len(counts)):  # Listing them first leaves no branch to guess.
                listed[np.uint64(found)] = group
                found += min(counts[group], COPIES) == copies
            for each in range(found):
                add_face(known, at, row, listed[each], np.float32(0.5) * unit)
            for column in range(columns):
                summary[np.uint64(len(public) + (copies - 1) * columns + column)] = known[column]

        blind, remaining = scratch(MAX_COLUMNS, np.float32), part(row, at.remaining, at.groups)
        for_each_copy = np.float32(4) / np.float32(max(counts[UNKNOWN], 1))
        for group in range(len(counts)):
            chance = np.float32(max(remaining[group] - counts[group], 0)) * for_each_copy
            add_face(blind, at, row, group, min(chance, np.float32(4)) * unit)
        for column in range(columns):
            summary[np.uint64(len(public) + COPIES * columns + column)] = blind[column]
        summary[len(summary) - 1] = 2 * counts[UNKNOWN] / row[at.cells]


@jitable
def find_policy(at: Record, row: Array, weights: Array, choice_logits: Array, out: Policy) -> int:
    """The softmax over the legal options, which are groups and then choices. Returns how many."""
    columns, count = at.face_columns, 0
    plain, if_spare = scratch(MAX_COLUMNS, np.float32), scratch(MAX_COLUMNS, np.float32)
    for column in range(columns):
        plain[column], if_spare[column] = weights[column], weights[columns + column]
    legal_counts, logits = part(row, at.legal_counts, at.groups), out.log_probs
    for group in range(len(legal_counts)):
        out.options[np.uint64(count)] = group
        count += legal_counts[group] != 0
    for each in range(count):
        group = out.options[each]
        face = part(row, at.faces + group * columns, padded(columns))
        score = blended_dot(face, plain, if_spare, spare_share(at, row, group))
        logits[each] = score * np.float32(SHARPNESS / ONE)
        size = max(row[at.counts + group], 1)
        if legal_counts[group] != size:  # Each cell has its share, and some may be masked out.
            logits[each] += np.log(np.float32(legal_counts[group]) / np.float32(size))
    for choice in range(len(choice_logits)):
        if row[at.legal + at.cell_count + choice]:
            out.options[count], logits[count] = at.groups + choice, choice_logits[choice]
            count += 1

    highest, total = logits[0], np.float32(0)
    for each in range(count):
        highest = max(highest, logits[each])
    for each in range(count):
        out.chances[each] = np.exp(logits[each] - highest)
        total += out.chances[each]
    log_total, scale = highest + np.log(total), np.float32(1) / total
    for each in range(count):
        out.log_probs[each] -= log_total
        out.chances[each] *= scale
    return count


@jitable
def pick(at: Record, row: Array, chances: Array, draw: np.float32) -> tuple[int, int]:
    """The option and the action at which the draw is used up, along the cells and the choices.

    `chances` has that of one cell of each option, and then that of each choice. If rounding leaves
    some of the draw, the last action that had a chance is taken.
    """
    cells, left, option, action = row[at.cells], np.float32(1) - draw, _NOTHING, _NOTHING
    groups, legal = part(row, at.group, cells), part(row, at.legal, cells)
    for cell in range(len(groups)):
        each = np.uint8(cell if at.by_cell else groups[cell])
        chance = chances[each] * np.float32(legal[cell])
        option, action = (wide(each), cell) if chance > 0 else (option, action)
        left -= chance
        if left <= 0:
            break
    action += cells * row[at.forgetting]
    first_choice = at.cell_count if at.by_cell else at.groups
    for choice in range(at.choice_count):
        if left > 0 and row[at.legal + at.cell_count + choice] and chances[first_choice + choice]:
            option, action = first_choice + choice, 2 * cells + choice
            left -= chances[option]
    return option, action


@jitable
def cells_of(at: Record, row: Array, option: int) -> np.float32:
    is_group = option < at.groups and not at.by_cell
    return np.float32(max(row[at.legal_counts + option], 1) if is_group else 1)


def sample_rows(
    plans: Array,
    rows: Array,
    weights: Array,
    choice_logits: Array,
    draws: Array,
    options: Array,
    actions: Array,
    log_probs: Array,
) -> None:
    at, chances = plans[0], scratch(MAX_OPTIONS, np.float32)
    policy = Policy(
        scratch(MAX_OPTIONS, np.int64),
        scratch(MAX_OPTIONS, np.float32),
        scratch(MAX_OPTIONS, np.float32),
    )
    for index in range(len(rows)):
        row = rows[index]
        count = find_policy(at, row, weights[index], choice_logits[index], policy)
        for each in range(count):
            option = policy.options[each]
            chances[option] = policy.chances[each] / cells_of(at, row, option)
        options[index], actions[index] = pick(at, row, chances, draws[index])
        for each in range(count):
            if policy.options[each] == options[index]:
                log_probs[index] = policy.log_probs[each]


def draw_rows(
    plans: Array, rows: Array, log_probs: Array, draws: Array, options: Array, actions: Array
) -> None:
    at, chances = plans[0], scratch(MAX_OPTIONS, np.float32)
    for index in range(len(rows)):
        row = rows[index]
        for option in range(log_probs.shape[1]):
            chances[option] = np.exp(log_probs[index, option]) / cells_of(at, row, option)
        options[index], actions[index] = pick(at, row, chances, draws[index])


@functools.cache
def _kernel(loop: Callable[..., Any], columns: int) -> Kernel:
    return Kernel(loop, "the policy", {"plans": {"face_columns": range(columns, columns + 1)}})


def run(loop: Callable[..., Any], encoder: Encoder, *arguments: Any) -> Any:
    """With the number of columns as a constant, the compiler unrolls the loops over them."""
    return _kernel(loop, encoder.face_columns).run(encoder.plans, *arguments)


def summarise(encoder: Encoder, rows: Array) -> Array:
    """What the dense layers read: the public features, and four sums of the faces' features.

    Three sums are over the faces with at least one, two and three known copies. The fourth weighs
    each face by its chance under a blind flip. The last entry is the share of unknown cards.
    """
    summaries = np.empty((len(rows), encoder.summary_size), np.float32)
    run(summarise_rows, encoder, rows, summaries)
    return summaries


def sample(
    encoder: Encoder, rows: Array, weights: Array, choice_logits: Array, draws: Array
) -> Drawn:
    """Draw from the policy that the heads stand for, given a float32 in [0, 1) for each row."""
    options, actions = np.empty((2, len(rows)), np.int64)
    drawn = Drawn(options, actions, np.empty(len(rows), np.float32))
    run(sample_rows, encoder, rows, weights, choice_logits, draws, *drawn)
    return _checked(drawn)


def draw(encoder: Encoder, rows: Array, log_probs: Array, draws: Array) -> Drawn:
    """As `sample`, from the options' log-probabilities."""
    options, actions = np.empty((2, len(rows)), np.int64)
    run(draw_rows, encoder, *map(np.ascontiguousarray, (rows, log_probs)), draws, options, actions)
    return _checked(Drawn(options, actions, log_probs[np.arange(len(rows)), options]))


def _checked(drawn: Drawn) -> Drawn:
    if (drawn.options == _NOTHING).any() or np.isnan(drawn.log_probs).any():
        raise ValueError(
            "The policy's probabilities are not numbers. If it is being trained, try a lower "
            "ppo.learning_rate."
        )
    return drawn
