"""The decisions that an update learns from, in the order in which they were made.

A *stream* is the decisions of one seat that the learner has, game after game. Each decision points
to the next of its stream, which may be the very next step's or come many steps later. When a
rollout ends, a seat that is waiting for its turn has an *open* decision, whose outcome is not yet
known. That one is carried into the next rollout. To drop it would drop mostly the decisions that
end a turn, and the rewards that follow them.
"""

from collections.abc import Mapping

import numpy as np

from tournament_env.compiled.kernel import Kernel
from tournament_env.policies.encoder import Encoder

Array = np.ndarray
# These stand in place of the index of a decision.
OPEN = -1  # The stream has made no further decision yet.
LAST = -2  # The seat has been paid, and makes no further decision in this game.
_COLUMNS = (
    *("rows", "shown", "streams", "successors", "options", "actions", "advice"),
    *("log_probs", "values", "rewards", "starts"),
)


def estimate_advantages(
    successors: Array, rewards: Array, values: Array, gamma: float, trace: float, advantages: Array
) -> None:
    """Generalised advantage estimation. An open decision only lends its value to the one before."""
    for index in range(len(successors) - 1, -1, -1):
        successor, advantage = successors[index], 0.0
        if successor != OPEN:
            advantage = rewards[index] - values[index]
        if successor >= 0:
            advantage += gamma * (values[successor] + trace * advantages[successor])
        advantages[index] = advantage


_ESTIMATE = Kernel(estimate_advantages, "the learner", {})


class Rollout:
    """The carried decisions come first, then the new ones, then a look at each game's next."""

    def __init__(self, capacity: int, streams: int, encoder: Encoder, has_recall: bool) -> None:
        self._encoder = encoder
        self.rows = np.empty((capacity, encoder.size), np.int8)
        # The recall loss's target, which is the group that each cell was last shown to be in.
        self.shown = np.zeros((capacity, encoder.cells * has_recall), np.int8)
        self.streams, self.successors = np.zeros((2, capacity), np.int64)
        self.options, self.actions, self.advice = np.zeros((3, capacity), np.int64)
        self.draws, self.log_probs, self.values, self.rewards = np.zeros((4, capacity), np.float32)
        self.starts = np.zeros(capacity, np.bool_)
        self.count = self.carried = 0
        self._open = np.full(streams, OPEN)  # Each stream's open decision, if it has one.

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _COLUMNS}

    def extend(self, streams: Array) -> slice:
        """Make room for the next decision of each of these streams, for the caller to fill in."""
        new = slice(self.count, self.count + len(streams))
        indices, earlier = np.arange(new.start, new.stop), self._open[streams]
        self.successors[earlier[earlier != OPEN]] = indices[earlier != OPEN]
        self.streams[new], self.successors[new], self.rewards[new] = streams, OPEN, 0
        self._open[streams], self.count = indices, new.stop
        return new

    def pay(self, streams: Array, rewards: Array) -> None:
        """These seats have their places. One that was paid before, or never moved, is skipped."""
        last = self._open[streams]
        is_open = last != OPEN
        self.rewards[last[is_open]] += rewards[is_open]
        self.successors[last[is_open]] = LAST
        self._open[streams] = OPEN

    def progress_made(self) -> Array:
        """By each decision's seat, up to its next. A fresh deal in mid-game counts as none."""
        features, successors = self._encoder.split(self.rows), self.successors[: self.count]
        progress = features.progress[: self.count, 0].astype(np.float32)
        is_same_deal = features.is_fresh[: self.count, 0] == 0
        return (progress[successors] - progress) * (is_same_deal[successors] & (successors >= 0))

    def advantages(self, shaping: float, gamma: float, gae_lambda: float) -> Array:
        rewards = self.rewards[: self.count].copy()
        if shaping:
            rewards += shaping * self.progress_made()
        advantages = np.empty(self.count, np.float32)
        successors = self.successors[: self.count]
        _ESTIMATE.run(successors, rewards, self.values, gamma, gae_lambda, advantages)
        return advantages

    def closed(self) -> Array:
        return np.flatnonzero(self.successors[: self.count] != OPEN)

    def sequences(self) -> tuple[Array, Array]:
        """The streams that have closed decisions, and a column of indices for each, then `OPEN`."""
        closed = self.closed()
        ordered = closed[np.argsort(self.streams[closed], kind="stable")]
        streams, firsts, lengths = np.unique(
            self.streams[ordered], return_index=True, return_counts=True
        )
        steps = np.arange(lengths.max(initial=0))[:, None]
        return streams, np.where(steps < lengths, ordered.take(firsts + steps, mode="clip"), OPEN)

    def carry(self, made: int) -> None:
        """Begin the next rollout with the open ones among the first `made` decisions."""
        kept = np.flatnonzero(self.successors[:made] == OPEN)
        self.restore({name: column[kept] for name, column in self._columns().items()})

    def state(self) -> dict[str, Array]:
        return {name: column[: self.count] for name, column in self._columns().items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.count = self.carried = len(state["rows"])
        for name, column in self._columns().items():
            column[: self.count] = state[name]
        self._open[:] = OPEN
        self._open[self.streams[: self.count]] = np.arange(self.count)
