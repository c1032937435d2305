"""Observations and masks to rows of features. It runs once a decision, and not in each epoch."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tournament_env.compiled.kernel import Kernel
from tournament_env.engine.records import new_setup, setup_bounds
from tournament_env.kit.features import CHOICE_COLUMNS, FACE_COLUMNS, SEAT_COLUMNS, TABLE_COLUMNS
from tournament_env.kit.layout import Layout
from tournament_env.kit.table import MAX_PLAYERS
from tournament_env.policies.generic import public_columns
from tournament_env.policies.rows import COPIES, VECTOR, Cue, OfAnyFace, encode, encode_generic
from tournament_env.policies.settings import BLOCKS, Forbid, NetworkConfig
from tournament_env.support.checks import PLAIN

_kernels: dict[tuple[Any, ...], Kernel] = {}


class Features(NamedTuple):
    """The parts of a row. Cells of one *group* are interchangeable: the unknown ones, those that
    are believed to hold one face and, in a game with a hint, those that it marks."""

    group: Any  # Of each cell.
    face_down: Any  # Of each cell.
    dealt: Any
    legal: Any  # The cells, to flip or to forget, and then the choices.
    forgetting: Any
    cells: Any  # The size of this table. The row has room for the largest of the peers'.
    progress: Any  # The seat's own. This and the next are for shaping, and no network reads them.
    is_fresh: Any  # Whether every card was dealt since the seat's last decision.
    counts: Any  # The face-down cells of each group.
    legal_counts: Any  # The legal cells of each group.
    remaining: Any  # The face-down cards of each face, known or not.
    public: Any
    faces: Any  # A line for each group.
    choices: Any


class Encoder:
    """Makes and splits the rows that a network reads, for a layout in the index encoding.

    `peers` are all the layouts that one network plays. Their encoders give rows of one shape.
    """

    def __init__(
        self, layout: Layout, config: NetworkConfig | None = None, peers: Sequence[Layout] = ()
    ) -> None:
        if layout.encoding != "index":
            raise ValueError('Our policies read encoding="index", not "onehot".')
        config, peers = config or NetworkConfig(), peers or [layout]
        self.layout, self._config, self._peers = layout, config, peers
        self.is_generic, self.by_cell = config.is_generic_for(layout), bool(config.core)
        if config.forbid and self.is_generic:
            raise ValueError(
                f"To do without {config.forbid}, an agent needs hand-written features, which say "
                f"what each card would do. This one has none for {layout.task}."
            )
        if config.forbid == BLOCKS and "block" not in layout.actions:
            raise ValueError(
                f"Only the maze has blocks to do without. In {layout.task}, forbid attacks."
            )
        faces, has_hint = max(len(peer.faces) for peer in peers), bool(layout.variant.hint)
        self.groups, self.cells = 1 + faces + has_hint, max(peer.cells for peer in peers)
        self.choices = max(peer.num_actions - 2 * peer.cells for peer in peers)
        self._cues = len(Cue) * (config.features == "extended" and not self.is_generic)
        self._tables: tuple[np.ndarray, ...] = ()
        if self.is_generic:
            table, public = public_columns(layout, peers)
            self._tables, self.face_columns = (table,), int(OfAnyFace.IDENTITY + faces)
        else:
            public = TABLE_COLUMNS + MAX_PLAYERS * SEAT_COLUMNS + self._cues
            self.face_columns = int(FACE_COLUMNS)
        self.summary_size = public + (COPIES + 1) * self.face_columns + 1
        self._lay_out(public)
        self._setups, self._high = new_setup(layout), layout.high.view(np.uint8)
        self._kernel = self._shared_kernel()

    def _lay_out(self, public: int) -> None:
        shapes = Features(
            group=(self.cells,),
            face_down=(self.cells,),
            dealt=(self.cells,),
            legal=(self.cells + self.choices,),
            forgetting=(1,),
            cells=(1,),
            progress=(1,),
            is_fresh=(1,),
            counts=(self.groups,),
            legal_counts=(self.groups,),
            remaining=(self.groups,),
            public=(public,),
            faces=(self.groups, self.face_columns),
            choices=(self.choices, 0 if self.is_generic else CHOICE_COLUMNS),
        )
        *starts, end = accumulate(map(math.prod, shapes), initial=0)
        self._parts = dict(zip(Features._fields, zip(starts, shapes, strict=True), strict=True))
        self.size = end + VECTOR  # Compiled loops read a face in whole vectors, past its end.
        layout, forbid = self.layout, self._config.forbid.replace(BLOCKS, "attacks")
        hinted = layout._spans[layout.variant.hint.field] if layout.variant.hint else range(0)
        plan = dict(zip(Features._fields, starts, strict=True)) | {
            "groups": self.groups,
            "cell_count": self.cells,
            "choice_count": self.choices,
            "face_columns": self.face_columns,
            "public_columns": public,
            "cues": self._parts["public"][0] + public - self._cues if self._cues else 0,
            "by_cell": self.by_cell,
            "forbid": Forbid[forbid.upper()] if forbid else 0,
            "max_progress": layout.variant.max_progress,
            # These are places in an observation.
            "hinted": hinted.start,
            "hinted_cells": len(hinted),
            "first_public": layout._spans["remaining"].stop,
            "usable_faces": len(layout._spans["usable"]),
        }
        self.plans = np.array([tuple(plan.values())], [(name, "i8") for name in plan])

    def _shared_kernel(self) -> Kernel:
        load = self.layout.game.load_features
        features = None if load is None or self.is_generic else load()
        bounds = {
            "setups": setup_bounds(self._setups, exact=False),
            "plans": {"face_columns": range(self.face_columns, self.face_columns + 1)},
        }
        kernel = Kernel(encode if features else encode_generic, self.layout.task, bounds, features)
        return _kernels.setdefault((features, self._setups.dtype, repr(bounds)), kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.layout, self._config, self._peers)

    def __call__(self, observations: Any, masks: Any) -> np.ndarray:
        observations, masks = self._checked(np.asarray(observations), np.asarray(masks))
        rows = np.empty((len(observations), self.size), np.int8)
        self.write(observations, masks, rows)
        return rows

    def write(self, observations: np.ndarray, masks: np.ndarray, rows: np.ndarray) -> None:
        """Without any check, for arrays that come straight from the engine."""
        if self._config.forbid == BLOCKS:  # To decline is always legal beside them.
            masks = masks.copy()
            masks[:, self.layout.actions["block"]] = 0
        self._kernel.run(*self._tables, self._setups, self.plans, observations, masks, rows)

    def part(self, rows: Any, name: str) -> Any:
        """A view of one part of an array or a tensor of rows, with its leading axes."""
        start, shape = self._parts[name]
        flat = rows[..., start : start + math.prod(shape)]
        return flat if len(shape) == 1 else flat.reshape(*rows.shape[:-1], *shape)

    def split(self, rows: Any) -> Features:
        return Features(*(self.part(rows, name) for name in Features._fields))

    def masks_of(self, rows: np.ndarray) -> np.ndarray:
        """The actions that the rows allow, as masks of the layout."""
        legal, layout = self.part(rows, "legal"), self.layout
        on_cells, choices = legal[:, : layout.cells], legal[:, self.cells :]
        forgets = on_cells * self.part(rows, "forgetting")
        masks = np.concatenate([on_cells - forgets, forgets, choices], axis=1)
        return np.ascontiguousarray(masks[:, : layout.num_actions])

    def options_of(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The network's option that each action falls under."""
        cells = self.layout.cells
        options = actions % cells
        if not self.by_cell:
            options = self.part(rows, "group")[np.arange(len(rows)), options]
        first_choice = self.cells if self.by_cell else self.groups
        return np.where(actions < 2 * cells, options, first_choice + actions - 2 * cells)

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
