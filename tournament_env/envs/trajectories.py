"""`Batch` steps as one trajectory for each seat, for people with a learning loop of their own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tournament_env.engine.batch import Step

NONE = -1  # In place of a step.


class Transitions(NamedTuple):
    """Each has the shape (steps, games), with an entry for the decision made there."""

    seat: np.ndarray  # Who made it.
    reward: np.ndarray  # What that seat was paid before its next decision, on anyone's turn.
    done: np.ndarray  # Whether that was its last decision of the game.
    next_step: np.ndarray  # The step of that seat's next decision in this game, or -1.
    valid: np.ndarray  # Whether a decision was made, and its sequel is known.
    advantage: np.ndarray  # 0 where not valid.
    target: np.ndarray  # For the critic: the advantage plus the value.


class Trajectories:
    """Give `add` each step of a rollout, and then ask for the `transitions`.

    A seat's transition runs from one of its decisions to its next, which may be the very next step
    or many later. Its reward may be paid while another seat is moving.
    """

    def __init__(self) -> None:
        self._steps: list[tuple[np.ndarray, ...]] = []

    def add(self, seats: ArrayLike, step: Step) -> None:
        """Record a step. `seats` are those who decided, which is `seat` of the step before it."""
        seats = np.array(seats)
        if seats.shape != step.seat.shape or seats.dtype.kind not in "iu":
            raise ValueError(f"seats must be the last step's `seat`, of shape {step.seat.shape}.")
        copies = (step.rewards.copy(), step.finished.copy(), step.terminated.copy())
        self._steps.append((seats, step.action != NONE, *copies))

    def transitions(
        self,
        values: ArrayLike,
        last_values: ArrayLike | None = None,
        gamma: float = 1.0,
        gae_lambda: float = 0.95,
    ) -> Transitions:
        """Generalised advantages along each seat's own decisions. The rollout is then forgotten.

        `values`, of shape (steps, games), are the movers'. `last_values`, of shape (games, seats),
        are every seat's in the position that the rollout ended in. Without them, a seat's last
        decision in an unfinished game is not `valid`, and only lends its value to the one before.
        """
        if not self._steps:
            raise ValueError("No step has been added since the last call.")
        seats, moved, rewards, finished, ended = map(np.stack, zip(*self._steps, strict=True))
        values = _floats("values", values, seats.shape)
        by_seat, games = rewards.shape[1:], np.arange(seats.shape[1])
        # For each game and seat, what follows the step that the loop has come back to.
        is_known = np.full(by_seat, last_values is not None)
        value = _floats(
            "last_values", np.zeros(by_seat) if last_values is None else last_values, by_seat
        )
        advantage, reward = np.zeros((2, *by_seat), np.float32)
        is_done, next_step = np.zeros(by_seat, np.bool_), np.full(by_seat, NONE)

        columns = []
        for step in reversed(range(len(seats))):
            is_over = finished[step] | ended[step][:, None]
            value[is_over] = advantage[is_over] = reward[is_over] = 0
            reward, next_step[is_over] = reward + rewards[step], NONE
            is_known[is_over] = is_done[is_over] = True

            at = games, seats[step]
            valid = moved[step] & is_known[at]
            error = reward[at] + gamma * value[at] - values[step]
            gained = np.where(valid, error + gamma * gae_lambda * advantage[at], 0)
            sequel = np.where(moved[step], next_step[at], NONE)
            columns.append((reward[at] * valid, is_done[at] & valid, sequel, valid, gained))

            at = games[moved[step]], seats[step][moved[step]]
            value[at], advantage[at] = values[step][moved[step]], gained[moved[step]]
            reward[at], is_done[at], is_known[at], next_step[at] = 0, False, True, step
        self._steps = []
        paid, done, sequels, valid, gains = map(np.stack, zip(*reversed(columns), strict=True))
        return Transitions(seats, paid, done, sequels, valid, gains, gains + values)


def _floats(what: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(values, np.float32)
    if array.shape != shape:
        raise ValueError(f"{what} must have shape {shape}, not {array.shape}.")
    return array
