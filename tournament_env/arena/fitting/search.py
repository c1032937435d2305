"""The log-likelihood of every memory on a grid, each with its best mixture of ways."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tournament_env.arena.fitting.evidence import Evidence
from tournament_env.arena.fitting.likelihood import (
    GREEDY,
    LAPSE,
    MIX_WAYS,
    WAYS,
    WEIGH_FLIPS,
    WORK_ROWS,
)

LAST, DECAY = FAMILIES = ("last", "decay")
HALF_LIVES = np.geomspace(0.25, 2048, 40)
_HISTORIES, _ROWS_OF_DRAWS = 100, 1009
NOTICES = np.arange(_HISTORIES, 0, -5) / _HISTORIES
LAPSES = np.unique(np.round(np.linspace(0, 1, 61) ** 2, 3))
_ROUNDS = 50
_HOPELESS = 12  # This far below the best log-likelihood, a lower `notice` is not tried.


class Weighing(NamedTuple):
    """Some memories of one family. Each array ends in an axis for them."""

    chances: np.ndarray
    weights: np.ndarray
    gains: np.ndarray  # The log-likelihood, less that of flipping at random.


def weigh(evidence: Evidence, family: str, notice: float, half_lives: np.ndarray) -> Weighing:
    """For `last`, the memories are those of every K up to the most cards that were shown."""
    flips, cells = evidence.standings.shape
    keep = 0.5 ** (1 / half_lives) if family == DECAY else np.zeros(0)
    memories = len(keep) or evidence.most_shown + 1
    noticed = _draws(notice if family == LAST else 1)
    chances, work = np.empty((flips, WAYS + 1, memories)), np.empty((WORK_ROWS, memories))
    cards, lists = np.empty((2, cells, memories)), np.empty((2, cells, noticed.shape[1]), np.int8)
    weights = np.zeros((WAYS, memories))
    weights[GREEDY] = 1
    # What a flip says about the cards held depends on the weights, and they depend on it.
    for mixed_in in (0.2, 0.01):
        weights += mixed_in * (1 / WAYS - weights)
        seen = evidence.happenings, evidence.standings, evidence.options
        space = cards, lists, np.empty(noticed.shape[1], np.int8), work
        WEIGH_FLIPS.run(*seen, keep, float(notice), noticed, weights, chances, *space)
        MIX_WAYS.run(chances, weights, LAPSE, _ROUNDS, work)
    return Weighing(chances, weights, _gains(chances, weights))


def _draws(notice: float) -> np.ndarray:
    """In each row but the first, exactly this share of the histories notice the flip."""
    if notice == 1:
        return np.ones((2, 1), np.bool_)
    order = np.tile(np.arange(_HISTORIES), (1 + _ROWS_OF_DRAWS, 1))
    noticed = np.random.default_rng(0).permuted(order, axis=1) < round(notice * _HISTORIES)
    noticed[0] = True
    return noticed


def _gains(chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mixed = np.einsum("fwm,wm->fm", chances[:, :WAYS], weights)
    return np.log(mixed / chances[:, LAPSE]).sum(axis=0)


def survey(evidence: Evidence, report: Callable[[int, int], None]) -> dict[str, np.ndarray]:
    """Each family's gains, with a row for each of the first NOTICES that was worth trying."""
    found, total = {}, len(FAMILIES) * len(NOTICES)
    for index, family in enumerate(FAMILIES):
        rows: list[np.ndarray] = []
        for notice in NOTICES:
            rows.append(weigh(evidence, family, notice, HALF_LIVES).gains)
            report(index * len(NOTICES) + len(rows), total)
            if rows[-1].max() < np.max(rows) - _HOPELESS:
                break
        found[family] = np.array(rows)
    report(total, total)
    return found


def gains_by_lapse(weighing: Weighing, memory: int) -> np.ndarray:
    """For each of LAPSES, with the other ways at their best."""
    chances = np.repeat(weighing.chances[:, :, memory, None], len(LAPSES), axis=2)
    others = weighing.weights[GREEDY:, memory, None] + 0.01
    weights = np.vstack([LAPSES, (1 - LAPSES) * others / others.sum()]).clip(1e-12)
    MIX_WAYS.run(chances, weights, GREEDY, _ROUNDS, np.empty((WORK_ROWS, len(LAPSES))))
    return _gains(chances, weights)
