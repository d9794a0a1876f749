"""Convolution, forward and backward."""

from cnnviz.core.arrays import Array, Pair
from cnnviz.core.kernels.jit import kernel


@kernel
def conv_forward(
    padded: Array, weight: Array, bias: Array, stride: Pair, dilation: Pair, output: Array
) -> None:
    """output = bias + the sum of window × filter, over all channels."""
    filters, rows, columns = output.shape
    _, channels, height, width = weight.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            total += padded[channel, y, x] * weight[filter, channel, down, across]
                output[filter, row, column] = total + bias[filter]


@kernel
def conv_weight_grad(
    padded: Array, output_grad: Array, stride: Pair, dilation: Pair, weight_grad: Array
) -> None:
    """Every position adds its window × the gradient that came back to it."""
    filters, rows, columns = output_grad.shape
    _, channels, height, width = weight_grad.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                gradient = output_grad[filter, row, column]
                if gradient == 0:
                    continue
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            share = padded[channel, y, x] * gradient
                            weight_grad[filter, channel, down, across] += share


@kernel
def conv_bias_grad(output_grad: Array, bias_grad: Array) -> None:
    """The bias was added at every position, so it gets the whole map's gradient."""
    filters, rows, columns = output_grad.shape
    for filter in range(filters):
        total = 0.0
        for row in range(rows):
            for column in range(columns):
                total += output_grad[filter, row, column]
        bias_grad[filter] = total


@kernel
def conv_input_grad(
    output_grad: Array, weight: Array, stride: Pair, dilation: Pair, padded_grad: Array
) -> None:
    """Every output gradient stamps its filter back onto the window that it came from."""
    filters, rows, columns = output_grad.shape
    _, channels, height, width = weight.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                gradient = output_grad[filter, row, column]
                if gradient == 0:
                    continue
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            share = gradient * weight[filter, channel, down, across]
                            padded_grad[channel, y, x] += share


@kernel
def conv_input_grad_turned(spread: Array, weight: Array, dilation: Pair, input_grad: Array) -> None:
    """The same gradient as a convolution: the filter, turned 180°, slides over the gradient."""
    channels, rows, columns = input_grad.shape
    filters, _, height, width = weight.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for filter in range(filters):
                    for down in range(height):
                        for across in range(width):
                            y = row + down * dilation[0]
                            x = column + across * dilation[1]
                            turned = weight[filter, channel, height - 1 - down, width - 1 - across]
                            total += spread[filter, y, x] * turned
                input_grad[channel, row, column] = total
