"""Functions of one cell at a time. The maps arrive as one long row of cells."""

import math

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


@kernel
def relu_forward(input: Array, output: Array) -> None:
    """output = max(0, input)"""
    for cell in range(len(input)):
        if input[cell] > 0:
            output[cell] = input[cell]
        else:
            output[cell] = 0


@kernel
def relu_backward(input: Array, output_grad: Array, input_grad: Array) -> None:
    """The gradient passes where the input was positive."""
    for cell in range(len(input)):
        if input[cell] > 0:
            input_grad[cell] = output_grad[cell]
        else:
            input_grad[cell] = 0


@kernel
def leaky_relu_forward(input: Array, leak: float, output: Array) -> None:
    """output = input where it is positive, otherwise leak × input"""
    for cell in range(len(input)):
        slope = 1.0 if input[cell] > 0 else leak
        output[cell] = slope * input[cell]


@kernel
def leaky_relu_backward(input: Array, output_grad: Array, leak: float, input_grad: Array) -> None:
    """The slope is 1 where the input was positive, otherwise the leak."""
    for cell in range(len(input)):
        slope = 1.0 if input[cell] > 0 else leak
        input_grad[cell] = slope * output_grad[cell]


@kernel
def sigmoid_forward(input: Array, output: Array) -> None:
    """output = 1 / (1 + exp(−input))"""
    for cell in range(len(input)):
        output[cell] = 1.0 / (1.0 + np.exp(-1.0 * input[cell]))


@kernel
def sigmoid_backward(input: Array, output_grad: Array, input_grad: Array) -> None:
    """slope = sigmoid × (1 − sigmoid)"""
    for cell in range(len(input)):
        sigmoid = 1.0 / (1.0 + np.exp(-1.0 * input[cell]))
        slope = sigmoid * (1.0 - sigmoid)
        input_grad[cell] = slope * output_grad[cell]


@kernel
def tanh_forward(input: Array, output: Array) -> None:
    """output = tanh(input)"""
    for cell in range(len(input)):
        output[cell] = math.tanh(input[cell])


@kernel
def tanh_backward(input: Array, output_grad: Array, input_grad: Array) -> None:
    """slope = 1 − tanh²"""
    for cell in range(len(input)):
        slope = 1.0 - math.tanh(1.0 * input[cell]) ** 2
        input_grad[cell] = slope * output_grad[cell]


@kernel
def dropout(values: Array, keep: Array, rescale: float, result: Array) -> None:
    """Dropped cells become 0 and kept ones grow: values forward, gradients backward."""
    for cell in range(len(values)):
        result[cell] = values[cell] * keep[cell] * rescale


@kernel
def rescale(values: Array, scale: float, offset: float, result: Array) -> None:
    """result = values × scale + offset. Backward, the offset is 0."""
    for cell in range(len(values)):
        result[cell] = values[cell] * scale + offset


@kernel
def add_into(values: Array, total: Array) -> None:
    """Called once for each input."""
    for cell in range(len(values)):
        total[cell] += values[cell]


@kernel
def copy_cells(source: Array, target: Array) -> None:
    """The same numbers in the same order: map by map, and in a map, row by row."""
    for cell in range(len(source)):
        target[cell] = source[cell]
