"""Observations and masks to rows of features. It runs once a decision, and not in each epoch."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.kernel import Kernel
from tournament_env.compiled.raw import copy, fill, grid, part
from tournament_env.engine.records import new_setup, setup_bounds
from tournament_env.kit import features as common
from tournament_env.kit.features import (
    ATTACKED,
    CHOICE_COLUMNS,
    FACE_COLUMNS,
    ONE,
    PER_SEAT,
    SEAT_COLUMNS,
    TABLE_COLUMNS,
    Described,
    OfFace,
)
from tournament_env.kit.layout import Layout
from tournament_env.kit.observation import Cards, read_cards
from tournament_env.kit.table import HOLE, MAX_PLAYERS, Decision
from tournament_env.policies.settings import Forbid
from tournament_env.support.checks import PLAIN

UNKNOWN = 0  # The group of the cards that the seat does not know.
PUBLIC_COLUMNS = TABLE_COLUMNS + MAX_PLAYERS * SEAT_COLUMNS


class Features(NamedTuple):
    """The parts of a row. Cells of one *group* are interchangeable: the unknown ones, those that
    are believed to hold one face and, in a game with a hint, those that it marks."""

    group: Any  # Of each cell.
    face_down: Any  # Of each cell.
    dealt: Any
    legal: Any  # The cells, to flip or to forget, and then the choices.
    forgetting: Any
    counts: Any  # The face-down cells of each group.
    remaining: Any  # The face-down cards of each face, known or not.
    public: Any
    faces: Any  # A row for each group.
    choices: Any


@jitable
def write_groups(
    seen: Cards, setup: Record, hinted: np.ndarray, at: Record, row: np.ndarray
) -> None:
    groups, counts = part(row, at.group, setup.cells), part(row, at.counts, at.groups)
    copy(groups, 0, seen.cards, setup.cells)
    copy(row, at.face_down, seen.on_table, setup.cells)
    copy(row, at.remaining + 1, seen.remaining, setup.faces)
    for cell in range(len(hinted)):
        if hinted[cell] and groups[cell] == UNKNOWN:
            groups[cell] = setup.faces + 1
    for index in range(len(seen.face_up)):
        if seen.face_up_cards[index] != HOLE and seen.face_up[index]:
            row[at.face_down + seen.face_up[index] - 1] = 0
            row[at.remaining + seen.face_up_cards[index]] -= 1
    for cell in range(setup.cells):
        counts[groups[cell]] += row[at.face_down + cell]


@jitable
def finish_faces(seen: Cards, setup: Record, out: Described) -> None:
    out.faces[UNKNOWN, OfFace.UNKNOWN.value] = ONE
    for hinted in range(setup.faces + 1, len(out.faces)):
        out.faces[hinted, OfFace.HINTED.value] = ONE
    leader_now = OfFace.SEATS.value + out.leader * PER_SEAT
    for card in range(1, setup.faces + 1):
        out.faces[card, OfFace.SCARCITY.value] = common.fixed(1 / max(seen.remaining[card - 1], 1))
        out.faces[card, OfFace.SERVES_LEADER.value] = out.faces[card, leader_now]


@jitable
def restrain(seen: Cards, setup: Record, out: Described, forbid: int, legal: np.ndarray) -> None:
    """Take the flips of some known cards out of `legal`, unless nothing else would be left."""
    banned = 0
    for card in range(1, setup.faces + 1):
        face, attacks = out.faces[card], 0
        for seat in range(setup.players):
            attacks |= (face[OfFace.SEATS.value + seat * PER_SEAT + ATTACKED] != 0) << seat
        if forbid == Forbid.ATTACKS:
            banned |= (face[OfFace.HOSTILE.value] != 0 and not attacks & 1) << card
        else:
            banned |= (face[OfFace.USABLE.value] == 0 and attacks == 0) << card
    left = 0
    for cell in range(setup.cells):
        left += legal[cell] and not (banned >> seen.cards[cell]) & 1
    for cell in range(setup.cells if left else 0):
        legal[cell] &= not (banned >> seen.cards[cell]) & 1


def encode(
    features: common.Features,
    setups: np.ndarray,
    plans: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    rows: np.ndarray,
) -> None:
    setup, at = setups[0], plans[0]
    cells, choices = setup.cells, setup.num_actions - 2 * setup.cells
    for index in range(len(rows)):
        observation, mask, row = observations[index], masks[index], rows[index]
        seen = read_cards(observation, setup)
        fill(row, 0, len(row), 0)
        write_groups(seen, setup, part(observation, at.hinted, at.hinted_cells), at, row)
        copy(row, at.dealt, part(observation, setup.at.dealt, cells), cells)
        row[at.forgetting] = seen.decision == Decision.FORGET
        copy(row, at.legal, part(mask, cells * row[at.forgetting], cells), cells)
        copy(row, at.legal + cells, part(mask, 2 * cells, choices), choices)
        out = Described(
            grid(row, at.faces, at.groups, FACE_COLUMNS),
            grid(row, at.public + TABLE_COLUMNS, MAX_PLAYERS, SEAT_COLUMNS),
            grid(row, at.choices, choices, CHOICE_COLUMNS),
            common.leading_rival(seen, setup),
        )
        common.describe_table(seen, setup, part(row, at.public, TABLE_COLUMNS))
        common.describe_seats(seen, setup, at.max_progress, out)
        features.describe(observation, mask, setup, out)
        finish_faces(seen, setup, out)
        if at.forbid and seen.decision == Decision.FLIP:
            restrain(seen, setup, out, at.forbid, part(row, at.legal, cells))


_kernels: dict[tuple[Any, ...], Kernel] = {}


class Encoder:
    """Makes and splits rows of features, for a layout in the index encoding."""

    def __init__(self, layout: Layout, forbid: str = "") -> None:
        if layout.encoding != "index":
            raise ValueError('Our policies read encoding="index", not "onehot".')
        self.layout, self._high = layout, layout.high.view(np.uint8)
        self._forbid = forbid
        if layout.game.load_features is None:
            raise ValueError(f"The game {layout.task!r} has no hand-written features.")
        cells, hint = layout.cells, layout.variant.hint
        hinted = layout._spans[hint.field] if hint else range(0)
        self.groups = 1 + len(layout.faces) + bool(hinted)
        self.choices = layout.num_actions - 2 * cells
        self._shapes = Features(
            group=(cells,),
            face_down=(cells,),
            dealt=(cells,),
            legal=(cells + self.choices,),
            forgetting=(1,),
            counts=(self.groups,),
            remaining=(self.groups,),
            public=(PUBLIC_COLUMNS,),
            faces=(self.groups, FACE_COLUMNS),
            choices=(self.choices, CHOICE_COLUMNS),
        )
        *self._starts, self.size = accumulate(map(math.prod, self._shapes), initial=0)
        plan = dict(zip(Features._fields, self._starts, strict=True)) | {
            "groups": self.groups,
            "forbid": Forbid[forbid.upper()] if forbid else 0,
            "hinted": hinted.start,
            "hinted_cells": len(hinted),
            "max_progress": layout.variant.max_progress,
        }
        self._plans = np.array([tuple(plan.values())], [(name, "i8") for name in plan])
        self._setups = new_setup(layout)
        features = layout.game.load_features()
        bounds = {"setups": setup_bounds(self._setups, exact=False)}
        key = features, self._setups.dtype, repr(bounds)
        self._kernel = _kernels.setdefault(key, Kernel(encode, layout.task, bounds, features))

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.layout, self._forbid)

    def __call__(self, observations: Any, masks: Any) -> np.ndarray:
        observations, masks = self._checked(np.asarray(observations), np.asarray(masks))
        rows = np.empty((len(observations), self.size), np.int8)
        self._kernel.run(self._setups, self._plans, observations, masks, rows)
        return rows

    def split(self, rows: Any) -> Features:
        """Views of an array's or a tensor's parts, with its leading axes."""
        return Features(
            *(
                rows[..., start : start + math.prod(shape)].reshape(*rows.shape[:-1], *shape)
                for start, shape in zip(self._starts, self._shapes, strict=True)
            )
        )

    def masks_of(self, rows: np.ndarray) -> np.ndarray:
        """The actions that the rows allow, as masks of the layout."""
        features, cells = self.split(rows), self.layout.cells
        on_cells, choices = features.legal[:, :cells], features.legal[:, cells:]
        forgets = on_cells * features.forgetting
        return np.concatenate([on_cells - forgets, forgets, choices], axis=1)

    def _checked(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, ...]:
        """The compiled loop uses entries as indices, and checks none."""
        layout, count = self.layout, len(observations)
        if observations.shape != (count, layout.size) or masks.shape != (count, layout.num_actions):
            raise ValueError(
                f"The policy takes observations of shape (rows, {layout.size}) and masks of shape "
                f"(rows, {layout.num_actions}), as {layout!r} gives them, "
                f"not {observations.shape} and {masks.shape}."
            )
        codes, flags = (np.require(array, np.int8, PLAIN) for array in (observations, masks))
        is_whole = all(
            given.dtype == np.int8 or np.array_equal(given, cast)
            for given, cast in ((observations, codes), (masks, flags))
        )
        if not is_whole or (codes.view(np.uint8) > self._high).any() or (flags & ~1).any():
            raise ValueError(
                "The policy was given values outside the observation space. It reads card codes "
                "and the mask as they are: remove VecNormalize, or give it norm_obs=False."
            )
        if not flags.any(axis=1).all():
            raise ValueError("The policy was given a mask with no legal action. Ask on its turn.")
        return codes, flags
