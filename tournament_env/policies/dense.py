"""A chain of torch's linear layers and ReLUs, run forward and backward by compiled loops."""

import threading
from collections.abc import Sequence

import numpy as np
from torch import nn

from tournament_env.compiled.jit import jitable
from tournament_env.compiled.kernel import Kernel
from tournament_env.policies.products import add_product

Array = np.ndarray


def forward_layer(
    inputs: Array, weight: Array, bias: Array, has_relu: bool, turned: Array, outputs: Array
) -> None:
    """`turned` is space for the weight's transpose."""
    for column in range(weight.shape[1]):
        for unit in range(len(weight)):
            turned[column, unit] = weight[unit, column]
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            outputs[row, unit] = bias[unit]
    add_product(outputs, inputs, turned)
    for row in range(len(outputs) if has_relu else 0):
        for unit in range(len(bias)):  # In this form it passes a NaN on, as torch does.
            outputs[row, unit] = np.float32(0) if outputs[row, unit] < 0 else outputs[row, unit]


def backward_layer(
    inputs: Array,
    weight: Array,
    outputs: Array,
    has_relu: bool,
    of_outputs: Array,
    of_weight: Array,
    of_bias: Array,
    of_inputs: Array,
) -> None:
    """The last three are gradients to write. `of_inputs` has no rows if nobody needs it."""
    clear(of_weight)
    clear(of_inputs)
    for unit in range(len(of_bias)):
        of_bias[unit] = 0
    for row in range(len(outputs)):
        for unit in range(len(of_bias)):
            is_off = has_relu & (outputs[row, unit] <= 0)
            slope = np.float32(0) if is_off else of_outputs[row, unit]
            of_outputs[row, unit] = slope
            of_bias[unit] += slope
    add_product(of_weight, of_outputs.T, inputs)
    add_product(of_inputs, of_outputs, weight)


@jitable
def clear(matrix: Array) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] = 0


_FORWARD = Kernel(forward_layer, "the network", {})
_BACKWARD = Kernel(backward_layer, "the network", {})


class Chain:
    """It reads the layers' weights where they lie, so it follows any change made in place."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        following = [*modules[1:], None]
        self._layers = [
            (layer.weight.detach().numpy(), layer.bias.detach().numpy(), isinstance(after, nn.ReLU))
            for layer, after in zip(modules, following, strict=True)
            if isinstance(layer, nn.Linear)
        ]
        # These are there only in a network that an optimiser has been made for.
        parameters = nn.ModuleList(modules).parameters()
        self._gradients = [each.grad.numpy() for each in parameters if each.grad is not None]
        self._adding = threading.Lock()

    def forward(self, inputs: Array) -> list[Array]:
        """The inputs, and then each layer's outputs."""
        values = [inputs]
        for weight, bias, has_relu in self._layers:
            outputs = np.empty((len(inputs), len(bias)), np.float32)
            turned = np.empty(weight.shape[::-1], np.float32)
            _FORWARD.run(values[-1], weight, bias, has_relu, turned, outputs)
            values.append(outputs)
        return values

    def backward(self, values: list[Array], of_outputs: Array, *, to_inputs: bool = False) -> Array:
        """Add to the weights' gradients, and return that of the inputs. `of_outputs` is used up."""
        found: list[Array] = []
        for index, (weight, bias, has_relu) in reversed(list(enumerate(self._layers))):
            inputs, outputs = values[index : index + 2]
            of_inputs = np.empty_like(inputs if index or to_inputs else inputs[:0])
            found[:0] = np.empty_like(weight), np.empty_like(bias)
            _BACKWARD.run(inputs, weight, outputs, has_relu, of_outputs, *found[:2], of_inputs)
            of_outputs = of_inputs
        with self._adding:
            for total, gradient in zip(self._gradients, found, strict=True):
                total += gradient
        return of_outputs
