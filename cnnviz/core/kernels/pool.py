"""Pooling, forward and backward."""

import math

from cnnviz.core.arrays import Array, Pair
from cnnviz.core.kernels.jit import kernel


@kernel
def max_pool_forward(
    padded: Array, size: Pair, stride: Pair, dilation: Pair, output: Array, winners: Array
) -> None:
    """output = the largest cell in the window. Of equals, the first wins."""
    channels, rows, columns = output.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                largest = -math.inf
                for down in range(size[0]):
                    for across in range(size[1]):
                        y = row * stride[0] + down * dilation[0]
                        x = column * stride[1] + across * dilation[1]
                        if padded[channel, y, x] > largest:
                            largest = padded[channel, y, x]
                            winners[channel, row, column] = down * size[1] + across
                output[channel, row, column] = largest


@kernel
def max_pool_backward(
    output_grad: Array, winners: Array, size: Pair, stride: Pair, dilation: Pair, padded_grad: Array
) -> None:
    """The gradient goes to the cell that won, and to no other."""
    channels, rows, columns = output_grad.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                down, across = divmod(winners[channel, row, column], size[1])
                y = row * stride[0] + down * dilation[0]
                x = column * stride[1] + across * dilation[1]
                padded_grad[channel, y, x] += output_grad[channel, row, column]


@kernel
def sum_pool_forward(
    padded: Array, divisor: Array, size: Pair, stride: Pair, dilation: Pair, output: Array
) -> None:
    """output = the window's sum ÷ divisor: its cell count for an average, 1 for a sum."""
    channels, rows, columns = output.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for down in range(size[0]):
                    for across in range(size[1]):
                        y = row * stride[0] + down * dilation[0]
                        x = column * stride[1] + across * dilation[1]
                        total += padded[channel, y, x]
                output[channel, row, column] = total / divisor[row, column]


@kernel
def sum_pool_backward(
    output_grad: Array, divisor: Array, size: Pair, stride: Pair, dilation: Pair, padded_grad: Array
) -> None:
    """Every cell in the window gets the same share of the gradient."""
    channels, rows, columns = output_grad.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                share = output_grad[channel, row, column] / divisor[row, column]
                for down in range(size[0]):
                    for across in range(size[1]):
                        y = row * stride[0] + down * dilation[0]
                        x = column * stride[1] + across * dilation[1]
                        padded_grad[channel, y, x] += share
