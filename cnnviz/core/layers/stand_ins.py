"""NumPy versions of the kernels that a small classifier would wait for as plain Python.

They serve only until those are compiled, and give the same numbers. A learner need not read them.
Convolutions have theirs in im2col.py.
"""

import numpy as np

from cnnviz.core.arrays import Array, Pair
from cnnviz.core.jit import stands_in_for
from cnnviz.core.layers import dense, filtering, pool
from cnnviz.core.layers.activations import relu


@stands_in_for(relu.relu)
def _relu(x: Array) -> Array:
    return np.where(x > 0, x, 0)


@stands_in_for(relu.relu_slope)
def _relu_slope(x: Array) -> Array:
    return (x > 0).astype(x.dtype)


@stands_in_for(filtering.conv_bias_grad)
def _conv_bias_grad(output_grad: Array, bias_grad: Array) -> None:
    bias_grad[...] = output_grad.sum(axis=(1, 2), dtype=np.float64)


@stands_in_for(dense.dense_forward)
def _dense_forward(input: Array, weight: Array, bias: Array, output: Array) -> None:
    output[...] = (input * weight).sum(axis=1, dtype=np.float64) + bias


@stands_in_for(dense.dense_weight_grad)
def _dense_weight_grad(input: Array, output_grad: Array, weight_grad: Array) -> None:
    np.outer(output_grad, input, out=weight_grad)


@stands_in_for(dense.dense_input_grad)
def _dense_input_grad(output_grad: Array, weight: Array, input_grad: Array) -> None:
    input_grad[...] = (output_grad[:, None] * weight).sum(axis=0, dtype=np.float64)


@stands_in_for(pool.max_pool_forward)
def _max_pool_forward(
    padded: Array, size: Pair, stride: Pair, dilation: Pair, output: Array, winners: Array
) -> None:
    output[...] = -np.inf
    for tap, cells in enumerate(_under_each_tap(padded, size, stride, dilation, output)):
        wins = cells > output
        np.copyto(output, cells, where=wins)
        np.copyto(winners, tap, where=wins)


@stands_in_for(pool.max_pool_backward)
def _max_pool_backward(
    output_grad: Array, winners: Array, size: Pair, stride: Pair, dilation: Pair, padded_grad: Array
) -> None:
    for tap, cells in enumerate(_under_each_tap(padded_grad, size, stride, dilation, winners)):
        cells += np.where(winners == tap, output_grad, 0)


def _under_each_tap(
    padded: Array, size: Pair, stride: Pair, dilation: Pair, output: Array
) -> list[Array]:
    """Views of the output's shape."""
    _, rows, columns = output.shape
    return [
        padded[:, top :: stride[0], left :: stride[1]][:, :rows, :columns]
        for top, left in np.indices(size).reshape(2, -1).T * dilation
    ]
