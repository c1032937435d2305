"""Trying a sequence model before any training, since a fault in it would give a wrong score."""

from typing import Any

import torch
from torch import Tensor, nn

from tournament_env.lab.catalogue import Model, ModelError, blaming
from tournament_env.lab.protocol import SEQUENCE, WIDTH
from tournament_env.lab.states import bytes_per_game, copy_of, parts_of
from tournament_env.learn.isolation import isolated

MAX_PARAMETERS = 100_000_000
_GAMES = 7  # No other axis is likely to have this length.
_RESTART = 11  # The step at which the first game is dealt anew.
# These are shares of the largest output. Two orders of the same sum differ by their rounding.
_LEAK, _ROUNDING = 1e-4, 2e-3


def vet(model: Model) -> list[float]:
    """Raise a `ModelError` at the first fault, or give numbers that tell the model from others."""
    with isolated((0,), torch.device("cpu"), threads=1), blaming(model.name):
        trial = _Trial(_made(model))
        with torch.no_grad():
            trial.check_it_repeats()
            trial.check_time()
            trial.check_games()
            trial.check_starts()
            trial.check_steps()
        trial.check_gradients()
        return trial.signature()


def _made(model: Model) -> nn.Module:
    module = model.make(WIDTH)
    if not isinstance(module, nn.Module):
        raise ModelError(f"it makes a {type(module).__name__}, and not a torch.nn.Module")
    if (count := sum(each.numel() for each in module.parameters())) > MAX_PARAMETERS:
        raise ModelError(f"it has {count:,} parameters, and the limit is {MAX_PARAMETERS:,}")
    with torch.no_grad():
        # A layer that starts at zero would hide a fault until training had opened it.
        for weights in module.parameters():
            if weights.requires_grad and not weights.any():
                weights.normal_(std=0.1)
    return module.eval()


class _Trial:
    def __init__(self, module: nn.Module) -> None:
        self._module = module
        # The inputs must not depend on how many numbers the model drew for its weights.
        random = torch.Generator().manual_seed(0)
        self._inputs, self._others = torch.randn(2, SEQUENCE, _GAMES, WIDTH, generator=random)
        self._starts = torch.zeros(SEQUENCE, _GAMES, dtype=torch.bool)
        self._starts[0] = self._starts[_RESTART, 0] = self._starts[-3:-1, 1] = True
        with torch.no_grad():
            self._outputs, self._state = self._call(self._inputs, None, self._starts)

    def check_it_repeats(self) -> None:
        outputs, _ = self._call(self._inputs, None, self._starts)
        if self._differ(outputs, self._outputs, _LEAK):
            raise ModelError(
                "the same call gives other outputs the second time. Keep all memory in the state "
                "that forward returns, and draw no random numbers in evaluation mode"
            )

    def check_time(self) -> None:
        for step in (1, _RESTART + 2, SEQUENCE // 2, SEQUENCE - 1):
            inputs, starts = self._inputs.clone(), self._starts.clone()
            inputs[step:], starts[step] = self._others[step:], True
            if self._differ(
                self._call(inputs, None, starts)[0][:step], self._outputs[:step], _LEAK
            ):
                raise ModelError(
                    f"it looks ahead in time: outputs before step {step} change with the inputs or "
                    "the starts from that step on. Use a causal mask, and pad on the left"
                )

    def check_games(self) -> None:
        for game in (0, _GAMES // 2, _GAMES - 1):
            inputs, starts = self._others.clone(), self._starts.clone()
            starts[_RESTART // 2] = True
            inputs[:, game], starts[:, game] = self._inputs[:, game], self._starts[:, game]
            outputs, _ = self._call(inputs, None, starts)
            if self._differ(outputs[:, game], self._outputs[:, game], _LEAK):
                raise ModelError(
                    "it mixes games: one game's outputs change with the inputs or the starts of "
                    "the others. The axes are (steps, games, width), so do not use batch_first"
                )

    def check_starts(self) -> None:
        """A game must go as it does from no state, within a sequence and at its first step."""
        fresh, _ = self._call(
            self._inputs[_RESTART:], None, self._starts[_RESTART:] | _first(SEQUENCE - _RESTART)
        )
        after_others, _ = self._call(self._inputs, self._state, self._starts)
        if self._differ(fresh[:, 0], self._outputs[_RESTART:, 0], _ROUNDING) or self._differ(
            after_others, self._outputs, _ROUNDING
        ):
            raise ModelError(
                "it ignores starts: a new game's outputs depend on the game before it. Where "
                "starts is True, clear that game's state before reading that step's input"
            )

    def check_steps(self) -> None:
        """Games are played one step at a time, and learned from in sequences of fewer games."""
        inputs = torch.cat([self._inputs, self._others, self._inputs.flip(0)])
        starts = torch.cat([self._starts, *[torch.zeros_like(self._starts)] * 2])
        by_step, by_sequence, state = [], [self._outputs[:, 2:5]], None
        for step in range(len(inputs)):
            if step and step % SEQUENCE == 0:
                part = slice(step, step + SEQUENCE), slice(2, 5)
                by_sequence.append(
                    self._call(inputs[part], copy_of(state, part[1]), starts[part])[0]
                )
            outputs, state = self._call(inputs[step : step + 1], state, starts[step : step + 1])
            by_step.append(outputs)
        stepped = torch.cat(by_step)
        if self._differ(stepped[:SEQUENCE], self._outputs, _ROUNDING) or self._differ(
            stepped[:, 2:5], torch.cat(by_sequence), _ROUNDING
        ):
            raise ModelError(
                "it gives other outputs step by step than on a whole sequence. The state that "
                "forward returns must hold all that later steps need, such as a position"
            )

    def check_gradients(self) -> None:
        inputs = self._inputs.clone().requires_grad_()
        outputs, _ = self._call(inputs, self._state, self._starts)
        if not outputs.requires_grad:
            raise ModelError("no gradient flows through its outputs. Do not detach them")
        (outputs * self._others).sum().backward()
        gradients = [each.grad for each in (inputs, *self._module.parameters())]
        if not all(each.isfinite().all() for each in gradients if each is not None):
            raise ModelError("its gradients hold NaN or infinity")

    def signature(self) -> list[float]:
        count = sum(each.numel() for each in self._module.parameters())
        sums = (self._outputs * self._others).sum(dim=(0, 2))
        return [count, *(round(each, 3) for each in sums.tolist())]

    def _call(self, inputs: Tensor, state: Any, starts: Tensor) -> tuple[Tensor, Any]:
        given = inputs.clone(), starts.clone()
        answer = self._module(given[0], copy_of(state), given[1])
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ModelError(f"forward must return (outputs, state), not {_described(answer)}")
        outputs, state = answer
        if _described(outputs) != _described(inputs):
            raise ModelError(
                f"its outputs must have the shape and type of its inputs, {_described(inputs)}, "
                f"and are {_described(outputs)}"
            )
        for part in parts_of(state):
            if not isinstance(part, Tensor) or part.shape[:1] != inputs.shape[1:2]:
                raise ModelError(
                    "its state must be made of tensors with the games on the first axis. With "
                    f"{inputs.shape[1]} games, it holds {_described(part)}"
                )
        if not outputs.isfinite().all() or any(part.isnan().any() for part in parts_of(state)):
            raise ModelError("its outputs or its state hold NaN or infinity")
        if not (given[0].equal(inputs) and given[1].equal(starts)):
            raise ModelError("it changes its inputs in place. Write x = x + y, and not x += y")
        bytes_per_game(state)
        return outputs, state

    def _differ(self, one: Tensor, other: Tensor, tolerance: float) -> bool:
        return bool((one - other).abs().max() > tolerance * other.abs().max())


def _first(steps: int) -> Tensor:
    return torch.arange(steps)[:, None] == 0


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"
