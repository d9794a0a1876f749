"""Batch normalisation of one picture, which uses the running statistics. A row is a channel."""

import math

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


@kernel
def batch_norm_forward(
    input: Array,
    mean: Array,
    variance: Array,
    epsilon: float,
    weight: Array,
    bias: Array,
    output: Array,
) -> None:
    """output = (input − mean) ÷ spread × weight + bias"""
    channels, cells = input.shape
    for channel in range(channels):
        spread = math.sqrt(variance[channel] + epsilon)
        for cell in range(cells):
            normalised = (1.0 * input[channel, cell] - mean[channel]) / spread
            output[channel, cell] = normalised * weight[channel] + bias[channel]


@kernel
def batch_norm_input_grad(
    output_grad: Array, variance: Array, epsilon: float, weight: Array, input_grad: Array
) -> None:
    """The statistics are fixed numbers here, so the slope is weight ÷ spread."""
    channels, cells = output_grad.shape
    for channel in range(channels):
        spread = math.sqrt(variance[channel] + epsilon)
        for cell in range(cells):
            input_grad[channel, cell] = output_grad[channel, cell] / spread * weight[channel]


@kernel
def batch_norm_param_grads(
    input: Array,
    output_grad: Array,
    mean: Array,
    variance: Array,
    epsilon: float,
    weight_grad: Array,
    bias_grad: Array,
) -> None:
    """A channel's weight and bias were used at each of its cells."""
    channels, cells = input.shape
    for channel in range(channels):
        spread = math.sqrt(variance[channel] + epsilon)
        for cell in range(cells):
            normalised = (1.0 * input[channel, cell] - mean[channel]) / spread
            weight_grad[channel] += normalised * output_grad[channel, cell]
            bias_grad[channel] += output_grad[channel, cell]
