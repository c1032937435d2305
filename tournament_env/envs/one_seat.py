"""One seat in each of many games, against opponents: the core of every single-agent adapter."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tournament_env.engine.agents import Entrant
from tournament_env.engine.loops import NO_ACTION
from tournament_env.engine.seating import Pool, Seating
from tournament_env.envs.common import Observation, chosen_deal, make_layout
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.registry import Task
from tournament_env.policies.names import resolve
from tournament_env.support.checks import integers, whole_number

LEARNER = 0  # Its role.


class Outcome(NamedTuple):
    """What came of a step or a reset, with a row for every game."""

    rewards: np.ndarray  # float64
    ended: np.ndarray
    infos: dict[str, np.ndarray]


class OneSeat:
    """Between calls, every game either waits for the learner or is over.

    All that changes in play is in `games.snapshot()`, apart from users' own agents and memories.
    """

    def __init__(
        self,
        task: Task,
        num_games: int,
        seed: int | None,
        /,
        *,
        opponents: Any = "saboteur",
        seat: int | None = None,
        memory: str = "perfect",
        deals: str = "train",
        strict: bool = False,
        **options: Any,
    ) -> None:
        self.layout = layout = make_layout(task, options, "opponents", "seat")
        if seat is not None:
            seat = whole_number("seat, unless None,", seat, 0, layout.players - 1)
        self._seat = seat
        pool = opponents if isinstance(opponents, Pool) else None
        entrants = [_learner(memory), *(() if pool else read_opponents(opponents, layout))]
        settings: dict[str, Any] = {"seed": seed, "deals": deals, "strict": strict}
        self.seating = Seating(layout, num_games, entrants, pool, **settings)
        self.games = self.seating.games
        self._is_interrupted = False

    def begin(self, rows: np.ndarray, seed: int | None = None, options: Sequence[Any] = ()) -> None:
        """Deal these rows' next games, and play up to the learner's first decision.

        `options` is empty, or has the options of `reset` for each row.
        """
        games = self.games
        if len(options) not in (0, len(rows)):
            raise ValueError(f"Give options for each of the {len(rows)} rows, not {len(options)}.")
        deals = [chosen_deal(games, each) for each in options]
        if len(rows) < games.num_games:
            self._require_ready()
        self.seating.deal(rows, self._seat, seed, deals)
        self._play_on(rows)

    def step(self, actions: Any, active: np.ndarray | None = None) -> Outcome:
        """Play each active game up to the learner's next decision. Other actions are ignored.

        So is the action for a game that was over before the learner's first decision.
        """
        games = self.games
        self._require_ready()
        rows = games.all_rows if active is None else games.all_rows[active]
        actions = integers("actions", actions, games.num_games)[rows]
        games.check_actions(rows, actions)
        carried_out = np.full(games.num_games, NO_ACTION, np.int64)
        carried_out[rows] = self._play_on(rows, actions)
        ended = games.are_over(games.all_rows)
        outcome = self._outcome(carried_out, ended if active is None else ended & active)
        if outcome.infos["illegal"].any() or self._has_an_opponent_erred():
            games.warn_of_replacement()
        return outcome

    def observe(self, rows: np.ndarray) -> Observation:
        self.games.require_started()
        observations, masks = self.games.observe(rows, self.seating.seats_of(LEARNER, rows))
        return {"observation": observations, "action_mask": masks}

    def observe_each(self, rows: np.ndarray) -> list[Observation]:
        pairs = zip(*self.observe(rows).values(), strict=True)
        return [{"observation": row, "action_mask": mask} for row, mask in pairs]

    def action_masks(self, rows: np.ndarray) -> np.ndarray:
        """In the form that sb3-contrib asks for."""
        self.games.require_started()
        seats = self.seating.seats_of(LEARNER, rows)
        return self.games.observe(rows, seats, self.games.index_layout)[1].view(np.bool_)

    def first_infos(self) -> dict[str, np.ndarray]:
        """The infos as they stand in games that have just begun."""
        count = self.games.num_games
        return self._outcome(np.full(count, NO_ACTION, np.int64), np.zeros(count, np.bool_)).infos

    def _outcome(self, carried_out: np.ndarray, ended: np.ndarray) -> Outcome:
        games, rows = self.games, self.games.all_rows
        seats = self.seating.seats_of(LEARNER, rows)
        rewards, places = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
        timeouts = np.zeros(len(rows), np.bool_)
        if len(last := np.flatnonzero(ended)):
            rewards[last] = games.rewards(last)[np.arange(len(last)), seats[last]]
            places[last] = games.places(last)[np.arange(len(last)), seats[last]]
            timeouts[last] = games.timeouts(last)
        illegal = games.forbidden(rows)[rows, seats].astype(np.int64)
        infos = {"action": carried_out, "illegal": illegal, "timeout": timeouts}
        return Outcome(rewards, ended, infos | {"seat": seats, "place": places})

    def _play_on(self, rows: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        # If an opponent fails, the turn is still its own: the learner must not be let take it.
        self._is_interrupted = True
        carried_out = self.seating.play_on(rows, actions)
        self._is_interrupted = False
        return carried_out

    def _has_an_opponent_erred(self) -> bool:
        """Bots never choose a forbidden action."""
        return bool(self.seating.agents and self.games.forbidden(self.games.all_rows).any())

    def _require_ready(self) -> None:
        self.games.require_started()
        if self._is_interrupted:
            raise RuntimeError("The last call stopped amid the opponents' moves. Reset all games.")


def row_of(infos: dict[str, np.ndarray], row: int) -> dict[str, Any]:
    return {key: values.item(row) for key, values in infos.items()}


def _learner(memory: Any) -> Entrant:
    if isinstance(memory, list | tuple):
        raise ValueError(
            "memory is one spec here, the learner's. "
            'Give an opponent its own after its name, as in opponents="saboteur@last:8".'
        )
    return Entrant("learner", parse_memory(memory))


def read_opponents(opponents: Any, layout: Layout) -> list[Entrant]:
    """In playing order, from the seat after the learner's."""
    others = layout.players - 1
    if not isinstance(opponents, list | tuple):
        return [resolve(opponents, layout)] * others
    if len(opponents) != others:
        raise ValueError(
            f"opponents must be one agent or a list of {others}, one for each other seat, "
            f"not a list of {len(opponents)}."
        )
    return [resolve(opponent, layout) for opponent in opponents]
