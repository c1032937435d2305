"""An array of games: the one core under `Batch`, the adapters and the arena."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.engine.actions import action_name
from tournament_env.engine.attacks import COUNTS
from tournament_env.engine.loops import NO_ACTION, loops_for
from tournament_env.engine.models import Model
from tournament_env.engine.records import new_games, new_setup, setup_bounds
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories import seen
from tournament_env.kit.memories.spec import Kind, MemorySpec
from tournament_env.kit.table import Decision
from tournament_env.support.checks import flag, one_of, seed_or_entropy, unknown, whole_number

MAX_GAMES = 1_048_576
DEALS = ("train", "validation", "test")
NO_LIMIT = 2**62


class Games:
    """Records, their setup and the users' memories that go with them.

    A *role* is a player: a memory, and perhaps a bot. Role i starts in seat i. A *slot* numbers a
    row's sequence of deals. `rows` and `seats` are always contiguous int64 and in range: methods
    check only what their docstrings say, and trust the rest.
    """

    def __init__(
        self,
        layout: Layout,
        num_games: int,
        memories: Sequence[MemorySpec],
        *,
        seed: int | None = None,
        deals: str = "train",
        strict: bool = False,
    ) -> None:
        self.num_games = whole_number("The number of games", num_games, 1, MAX_GAMES)
        self.layout, self.index_layout = layout, layout._encoded("index")
        self.memories = tuple(memories)
        self.deals, self.strict = one_of("deals", deals, DEALS), flag("strict", strict)
        self.seed = seed_or_entropy(seed)
        self.setups = new_setup(self.index_layout, memories)
        self.loops = loops_for(layout._task.game, setup_bounds(self.setups, exact=False))
        self.records = new_games(layout._task.game, self.num_games)
        self.all_rows = np.arange(self.num_games, dtype=np.int64)
        self._seat(self.all_rows, np.arange(layout.players)[None])
        self.slots = self.all_rows.copy()
        self.counts = np.zeros(0, COUNTS)
        self.started = self._warned = False
        self._make_models()

    def _make_models(self) -> None:
        self.models = [
            Model(spec, role, self.index_layout, self.num_games, self.seed_for("memory", role))
            for role, spec in enumerate(self.memories)
            if spec.kind == Kind.MODEL
        ]

    def _key(self, *purpose: int) -> np.uint64:
        sequence = np.random.SeedSequence(self.seed, spawn_key=(DEALS.index(self.deals), *purpose))
        return sequence.generate_state(1, np.uint64)[0]

    def seed_for(self, user: str, role: int) -> int:
        """A 32-bit seed for a role's `"memory"` or `"agent"`, from which no deal can be derived."""
        return int(self._key(("memory", "agent").index(user), role, int(self.slots[0]))) >> 32

    def reset(self, rows: np.ndarray, seed: int | None = None) -> None:
        """Deal these slots' next games or, given a seed, their first. Checks the seed."""
        is_all = len(rows) == self.num_games
        if not is_all:
            self.require_started()
        if seed is not None:
            self.seed = seed_or_entropy(seed)
            if is_all:
                self._make_models()
        reseed = seed is not None or not self.started
        key = self._key() if reseed else np.uint64(0)
        self.loops.reset.run(self.records, self.setups, rows, reseed, key, self.slots)
        self.started = True
        self.tell_models(rows)

    def count_attacks(self) -> None:
        """From now on, `play` adds each game's attacks and passes to its row of `counts`."""
        self.counts = np.zeros(self.num_games, COUNTS)

    def require_started(self) -> None:
        if not self.started:
            raise RuntimeError("No game has been dealt yet. Call reset() first, for all games.")

    def assign_roles(self, rows: np.ndarray, roles: np.ndarray) -> None:
        """Seat these roles, of shape (rows, players), in games that have just been dealt."""
        self._seat(rows, roles)
        self.tell_models(rows)

    def _seat(self, rows: np.ndarray, roles: np.ndarray) -> None:
        banks = seen.banks(self.memories, roles)
        self.records["role"][rows, : self.layout.players] = roles
        self.records["bank"][rows, : self.layout.players] = banks
        self.records["banks"][rows] = banks.max(axis=1) + 1

    def read_deal(self, names: Any) -> np.ndarray:
        """The cards of a chosen deal. Checks that it is the deck."""
        layout, faces = self.layout, self.layout.faces
        is_list = isinstance(names, list | tuple) or np.ndim(names) == 1
        if not is_list or len(names) != layout.cells:
            raise ValueError(f"A deal is a list of {layout.cells} face names, one for each cell.")
        for name in names:
            if not isinstance(name, str) or name not in faces:
                raise unknown("face in the deal", name, faces)
        cards = np.array([1 + faces.index(name) for name in names], np.int8)
        found, deck = (
            np.bincount(c, minlength=1 + len(faces))[1:] for c in (cards, layout._variant.deck)
        )
        wrong = [f"{found[i]} {faces[i]} for {deck[i]}" for i in np.flatnonzero(found != deck)]
        if wrong:
            raise ValueError(f"The deal is not the deck. It has {', '.join(wrong)}.")
        return cards

    def tell_models(self, rows: np.ndarray) -> None:
        for model in self.models:
            model.update(self.records, rows)

    def movers(self, rows: np.ndarray) -> np.ndarray:
        return self.records["mover"][rows].astype(np.int64)

    def are_over(self, rows: np.ndarray) -> np.ndarray:
        return self.records["asked"][rows] == Decision.GAME_OVER.value

    def observe(
        self, rows: np.ndarray, seats: np.ndarray, layout: Layout | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fresh observations and masks, in the games' own encoding unless given another layout."""
        observations = np.empty((len(rows), self.index_layout.size), np.int8)
        masks = np.empty((len(rows), self.layout.num_actions), np.int8)
        self.loops.observe.run(self.records, self.setups, rows, seats, observations, masks)
        return self.encode(observations, layout or self.layout), masks

    def encode(
        self, observations: np.ndarray, layout: Layout, out: np.ndarray | None = None
    ) -> np.ndarray:
        if layout.encoding == "index":
            return observations
        encoded = np.empty((len(observations), layout.size), np.int8) if out is None else out
        self.loops.encode_onehot.run(observations, layout._onehot_columns, encoded)
        return encoded

    def check_actions(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Refuse an action outside the space and, if strict, one that the mask forbids."""
        limit = self.layout.num_actions
        if len(actions) and actions.view(np.uint64).max() >= limit:
            index = np.flatnonzero(actions.view(np.uint64) >= limit)[0]
            raise ValueError(
                f"Action {actions[index]} in game {rows[index]} is outside the space: "
                f"actions run from 0 to {limit - 1}."
            )
        if self.strict:
            index = self.loops.find_forbidden.run(self.records, self.setups, rows, actions)
            if index >= 0:
                name = action_name(self.layout, self.records[rows[index]], int(actions[index]))
                raise ValueError(
                    f"Action {actions[index]} ({name}) is forbidden in game {rows[index]}. "
                    "Choose one where action_mask is 1, or pass strict=False."
                )

    def warn_of_replacement(self) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "An action that action_mask forbids was replaced by a random legal one. "
                "This is said once; pass strict=True to raise instead.",
                stacklevel=3,
            )

    def play(
        self, rows: np.ndarray, actions: np.ndarray | None = None, *, once: bool = False
    ) -> np.ndarray:
        """Carry out checked actions, if given, and then let the bots move for as long as they can.

        With `once`, or with users' memories to tell, each game makes one decision at most.
        Returns the first action that each game carried out, or NO_ACTION.
        """
        carried_out = np.full(len(rows), NO_ACTION, np.int64) if actions is None else actions.copy()
        limit = 1 if once or self.models else NO_LIMIT
        row, mask = (
            np.empty(self.index_layout.size, np.int8),
            np.empty(self.layout.num_actions, np.int8),
        )
        self.loops.play.run(
            self.records, self.setups, rows, carried_out, limit, self.counts, row, mask
        )
        if self.models:
            self.tell_models(rows[carried_out != NO_ACTION])
        return carried_out

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """For each game and face, whether the mover could use that card now."""
        usable = np.empty((len(rows), len(self.layout.faces)), np.bool_)
        self.loops.find_usable.run(self.records, self.setups, rows, usable)
        return usable

    def seen(self) -> np.ndarray:
        """The seen masks, of shape (games, seats, cells)."""
        views = map(self._view_of, range(self.layout.players))
        return np.stack([self.index_layout.split(view)["seen"] for view in views], axis=1)

    def _view_of(self, seat: int) -> np.ndarray:
        seats = np.full(self.num_games, seat, np.int64)
        return self.observe(self.all_rows, seats, self.index_layout)[0]

    def state(self) -> np.ndarray:
        """The true cards, then each seat's observation in the index encoding."""
        views = [self._view_of(seat) for seat in range(self.layout.players)]
        return np.concatenate([self.records["cards"][:, : self.layout.cells], *views], axis=1)

    @property
    def state_high(self) -> np.ndarray:
        cards = np.full(self.layout.cells, len(self.layout.faces), np.int8)
        return np.concatenate([cards, *[self.index_layout.high] * self.layout.players])
