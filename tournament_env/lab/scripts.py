"""Players with a known memory, which put a score on the scale of cards remembered."""

from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete

from tournament_env.kit.memories.spec import Kind, parse_memory
from tournament_env.lab.sightings import Sightings
from tournament_env.lab.solitaire import Token
from tournament_env.lab.tasks import Flips
from tournament_env.lab.tasks.solitaire import flips_of
from tournament_env.support.checks import flag, seed_or_entropy


class Script:
    """Flips a wanted card that it remembers, and otherwise a card that it does not remember.

    With `sweeps`, that is the next such card after the last one flipped. This needs no memory, and
    in solitaire it finds a face sooner than random flips do.
    """

    def __init__(
        self, like: Flips, capacity: int | None, sweeps: bool, random: np.random.Generator
    ) -> None:
        self._sightings, self._sweeps, self._random = Sightings(like, capacity), sweeps, random
        self._cells = np.arange(like.allowed.shape[1])

    def act(self, flips: Flips) -> np.ndarray:
        self._sightings.note(flips)
        if self._sweeps:
            order = (flips.cell[:, None] - self._cells) % len(self._cells) / len(self._cells)
        else:
            order = self._random.random(flips.allowed.shape)
        return (order + self._sightings.promising + 2 * flips.allowed).argmax(axis=1)


class ScriptedPlayer:
    """A player of `tournament/solitaire-v0`, single or vector, with a memory that you choose.

    `memory` is `"last:K"`, `"none"` or `"perfect"`. The player flips a wanted card if it remembers
    one. Otherwise it flips the next card that it does not remember or, with `sweep=False`, a random
    one of those. It sees the observations alone, and must be given every one of them.
    """

    def __init__(
        self, env: Any, memory: str = "perfect", *, sweep: bool = True, seed: int | None = None
    ) -> None:
        spec = parse_memory(memory)
        if spec.kind not in (Kind.LAST, Kind.NONE, Kind.PERFECT) or spec.notice != 1:
            raise ValueError(f"A scripted player has last:K, none or perfect, not {memory!r}.")
        space = getattr(env, "single_observation_space", getattr(env, "observation_space", None))
        if not isinstance(space, MultiDiscrete) or space.shape != (len(Token),):
            raise ValueError(f"A scripted player plays tournament/solitaire-v0, not {env!r:.100}.")
        self._shape = env.observation_space.shape
        self._sizes = space.nvec[Token.CELL] - 1, space.nvec[Token.WANTED]
        like = flips_of(np.zeros(self._shape, np.int64).reshape(-1, len(Token)), *self._sizes)
        capacity = None if spec.kind == Kind.PERFECT else spec.capacity
        random = np.random.default_rng(seed_or_entropy(seed))
        self._script = Script(like, capacity, flag("sweep", sweep), random)

    def act(self, observation: np.ndarray) -> Any:
        """The cell to flip, or an array of them for a vector env."""
        if (shape := np.shape(observation)) != self._shape:
            raise ValueError(f"An observation has the shape {self._shape}, not {shape}.")
        tokens = np.reshape(observation, (-1, len(Token)))
        return self._script.act(flips_of(tokens, *self._sizes)).reshape(shape[:-1])[()]
