"""Self-play's opponents: the fixed ones, other agents, and snapshots of the learner."""

import functools
from collections.abc import Mapping

import numpy as np
import torch

from tournament_env.engine.agents import Entrant
from tournament_env.engine.seating import Pool
from tournament_env.envs.one_seat import read_opponents
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import Kind, parse_memory
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.names import resolve
from tournament_env.policies.network import FaceNetwork
from tournament_env.policies.network_agent import NetworkAgent, generator_state, restore_generator

EMPTY = -1  # In place of the decisions at which a slot's snapshot was taken.


class SnapshotPool(Pool):
    """A game has the fixed opponents, or a snapshot in every other seat, or agents drawn by seat.

    There is one slot more than there are snapshots to draw. The oldest is overwritten only when its
    last game has ended, so an opponent never changes within a game.
    """

    def __init__(self, recipe: Recipe) -> None:
        layout, self._settings = recipe.layout, recipe.pool
        self._others = layout.players - 1
        self.entrants: list[Entrant] = read_opponents(recipe.opponents, layout)
        self._fixed = np.arange(self._others)
        named = [resolve(name, layout) for name in recipe.pool.agents]
        self._agents = np.array([self._enter(each, each.bot is not None) for each in named])

        slots = recipe.pool.snapshots + 1 if recipe.pool.snapshots else 0
        with torch.random.fork_rng(devices=[]):
            self._networks = [FaceNetwork(layout, recipe.network).eval() for _ in range(slots)]
        memory, snapshots = parse_memory(recipe.memory), []
        for network in self._networks:
            entrant = Entrant("snapshot", memory, factory=functools.partial(_play_with, network))
            snapshots.append(self._enter(entrant, not recipe.network.core))
        self._snapshots = np.array(snapshots)
        self._taken_at = np.full(slots, EMPTY)
        self._lineups = np.tile(self._fixed, (recipe.ppo.games, 1))
        self._random = np.random.default_rng([recipe.seed, len(self.entrants)])

    def _enter(self, entrant: Entrant, is_stateless: bool) -> list[int]:
        """Its index for each other seat. Without state, one instance plays them all in a batch."""
        first = len(self.entrants)
        is_shared = is_stateless and entrant.memory.kind != Kind.MODEL
        self.entrants += [entrant] * (1 if is_shared else self._others)
        return [first + seat * (not is_shared) for seat in range(self._others)]

    def draw(self, rows: np.ndarray) -> np.ndarray:
        settings, random, count = self._settings, self._random, len(rows)
        lineups, kinds = np.tile(self._fixed, (count, 1)), random.random(count)
        has_fixed = kinds < settings.fixed_share
        if len(self._agents):
            members = random.integers(len(self._agents), size=lineups.shape)
            lineups[~has_fixed] = self._agents[members, self._fixed][~has_fixed]
        if len(slots := self._slots_to_draw()):
            is_self_play = kinds >= 1 - settings.snapshot_share
            lineups[is_self_play] = self._snapshots[random.choice(slots, is_self_play.sum())]
        self._lineups[rows] = lineups
        return lineups

    def _slots_to_draw(self) -> np.ndarray:
        newest = np.argsort(self._taken_at)[1:]
        return newest[self._taken_at[newest] != EMPTY]

    def has_fixed_opponents(self) -> np.ndarray:
        """For each game. Only these measure progress: against itself, a policy is always at par."""
        return self._lineups[:, 0] == self._fixed[0]

    def keep_up(self, learner: FaceNetwork, decisions: int) -> None:
        """Take a snapshot, if one is due and a slot is free."""
        if not self._networks:
            return
        every, oldest = self._settings.snapshot_every, int(np.argsort(self._taken_at)[0])
        is_due = decisions // every > max(self._taken_at.max(), 0) // every
        if is_due and not np.isin(self._lineups, self._snapshots[oldest]).any():
            self._networks[oldest].load_state_dict(learner.state_dict())
            self._taken_at[oldest] = decisions

    def state(self) -> dict[str, np.ndarray]:
        weights = {
            f"{slot}.{name}": tensor.numpy()
            for slot in np.flatnonzero(self._taken_at != EMPTY)
            for name, tensor in self._networks[slot].state_dict().items()
        }
        random = generator_state(self._random)
        return weights | {"taken_at": self._taken_at, "lineups": self._lineups, "random": random}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._taken_at[:], self._lineups[:] = state["taken_at"], state["lineups"]
        restore_generator(self._random, state["random"])
        for slot in np.flatnonzero(self._taken_at != EMPTY):
            network = self._networks[slot]
            network.load_state_dict(
                {name: torch.tensor(state[f"{slot}.{name}"]) for name in network.state_dict()}
            )


def _play_with(network: FaceNetwork, layout: Layout, num_games: int, seed: int) -> NetworkAgent:
    return NetworkAgent(network, num_games, seed)
