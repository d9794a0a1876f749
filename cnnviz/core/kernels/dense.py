"""The dense layer, forward and backward."""

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


@kernel
def dense_forward(input: Array, weight: Array, bias: Array, output: Array) -> None:
    """output = bias + the sum of input × weight"""
    units, cells = weight.shape
    for unit in range(units):
        total = 0.0
        for cell in range(cells):
            total += input[cell] * weight[unit, cell]
        output[unit] = total + bias[unit]


@kernel
def dense_weight_grad(input: Array, output_grad: Array, weight_grad: Array) -> None:
    """A weight was used once, so its gradient is one product."""
    units, cells = weight_grad.shape
    for unit in range(units):
        for cell in range(cells):
            weight_grad[unit, cell] = input[cell] * output_grad[unit]


@kernel
def dense_input_grad(output_grad: Array, weight: Array, input_grad: Array) -> None:
    """An input fed every unit, so it collects a share from each."""
    units, cells = weight.shape
    for cell in range(cells):
        total = 0.0
        for unit in range(units):
            total += output_grad[unit] * weight[unit, cell]
        input_grad[cell] = total
