"""A cohort is those of a run's games that have one layout and give the learner one memory."""

from typing import NamedTuple

import numpy as np

from tournament_env.engine.agents import Agent, Entrant
from tournament_env.engine.seating import Seating
from tournament_env.kit.memories.spec import MemorySpec
from tournament_env.learn.pool import Lineups
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.encoder import Encoder

Array = np.ndarray
_ALL = slice(None)  # Reading every row by a slice is several times quicker than by their numbers.


class Ended(NamedTuple):
    """Games in which each seat of the learner's has its place."""

    length: Array  # In decisions of all seats.
    timeout: Array
    is_measured: Array  # Whether it was against the fixed opponents.
    reward: Array  # The learner's, in a game that is measured.
    has_won: Array


class Outcome(NamedTuple):
    """What came of a step."""

    placed: Array  # The streams whose seats have their places.
    rewards: Array  # What those places are worth.
    ended: Ended | None


def streams_in_a_game(recipe: Recipe) -> int:
    return max(layout.players for layout in recipe.layouts) if recipe.self_play else 1


class Cohort:
    """At each step, every game waits for one decision of the learner or of another agent.

    So no game waits for another's opponents. Bots move between the steps, in the engine's loop.
    """

    def __init__(
        self, recipe: Recipe, encoder: Encoder, memory: MemorySpec, pool: Lineups, first_game: int
    ) -> None:
        self.encoder, self.layout, self.pool = encoder, encoder.layout, pool
        self._config, self._first_game = recipe.ppo, first_game
        self._streams = streams_in_a_game(recipe)
        self.seating = Seating(
            self.layout,
            len(pool.lineups),
            [Entrant("learner", memory)],
            pool,
            plays_to_end=bool(recipe.self_play),
            seed=recipe.seed,
        )
        self.games = self.seating.games
        self.games.series += first_game  # Each game of a run has deals of its own.
        self.seating.first_game = first_game
        entrants = self.seating.entrants
        self._is_learner = np.array([e.bot is None and e.factory is None for e in entrants])

    def deal(self, rows: Array) -> None:
        self.seating.deal(rows, None)
        self.games.play(rows)

    def waiting(self) -> tuple[Array, Array]:
        """The games in which the learner is to move, and its seat in each."""
        games = self.games
        movers = games.movers(_ALL)
        is_its_turn = self._is_learner[games.roles(_ALL)[games.all_rows, movers]]
        rows = games.all_rows[is_its_turn & ~games.are_over(_ALL)]
        return rows, movers[rows]

    def streams(self, rows: Array, seats: Array) -> Array:
        first = (self._first_game + rows) * self._streams
        return first + seats if self._streams > 1 else first

    def encode(self, rows: Array, seats: Array, out: Array) -> None:
        self.encoder.write(*self.games.observe(rows, seats), out)

    def ask(self, teacher: Agent, rows: Array, seats: Array) -> Array:
        """The options that the teacher would take in these games, of those that the learner has."""
        observations, masks = self.games.observe(rows, seats)
        encoded = self.encoder(observations, masks)
        actions = teacher.act(observations, self.encoder.masks_of(encoded), rows)
        return self.encoder.options_of(encoded, actions)

    def others_to_move(self) -> Array:
        """The games that wait for another agent, or for a bot while a user's memory takes part."""
        games = self.games
        has_others = self.seating.agents or games.models
        return self.seating.unfinished(games.all_rows) if has_others else games.all_rows[:0]

    def play(self, rows: Array, actions: Array) -> Array | float:
        """Carry out the learner's actions, and let the bots move. Returns each action's cost."""
        games, config = self.games, self._config
        if not (config.pass_cost or config.attack_cost):
            games.play(rows, actions)
            return 0.0
        games.play(rows, actions, once=True)
        events = games.events()
        attacked = events.attacked & (events.victim != events.seat)
        games.play(rows)
        return (config.pass_cost * events.passed + config.attack_cost * attacked)[rows]

    def finish_step(self, others: Array) -> Outcome:
        """Let other agents move in these games. Deal again where the learner has finished."""
        games = self.games
        if len(others):
            self.seating.move(others)
        rows = np.unique(np.flatnonzero(games.places(_ALL)) // self.layout.players)
        places, rewards = games.places(rows), games.rewards(rows)
        is_learner = self._is_learner[games.roles(rows)]
        indices, seats = np.nonzero(is_learner & (places != 0))
        paid = self.streams(rows[indices], seats), rewards[indices, seats]
        has_ended = ~(is_learner & (places == 0)).any(axis=1)
        if not has_ended.any():
            return Outcome(*paid, None)
        own, rows = (has_ended, is_learner[has_ended].argmax(axis=1)), rows[has_ended]
        ended = Ended(
            games.steps(rows),
            games.timeouts(rows),
            self.pool.has_fixed_opponents(rows),
            rewards[own],
            places[own] == 1,
        )
        self.deal(rows)
        return Outcome(*paid, ended)
