"""Convolution as matrix products, for layers too large to wait for plain loops.

Each window is unfolded into a column (im2col), and each filter is a row. A group is a matrix.

A large network's trace runs on the tuned kernels instead. This serves a smaller one's larger
layers, passes in float64, one filter's sum so far, and all passes while nothing is compiled.
"""

import math
from contextlib import ContextDecorator
from functools import reduce

import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from cnnviz.core.arrays import Array
from cnnviz.core.window import Window

# Past this many multiplications a layer, a few such on plain loops would stall the pen.
LARGE = 300_000
# Windows are unfolded a band of output rows at a time, to bound the memory that they take.
BAND_CELLS = 8_000_000
# A product's threads wait for each other, so one busy core makes two of them far slower than one.
one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


@one_thread
def correlate(padded: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    filters = _in_groups(weight, groups)
    output = np.empty((len(weight), *window.positions), padded.dtype)
    for band in _bands(len(padded), window):
        products = filters @ _unfold(padded, window, band, groups)
        np.add(products.reshape(output[:, band].shape), bias[:, None, None], out=output[:, band])
    return output


@one_thread
def filter_gradient(padded: Array, grad: Array, window: Window, groups: int) -> Array:
    shares = (
        _in_groups(grad[:, band], groups) @ _unfold(padded, window, band, groups).mT
        for band in _bands(len(padded), window)
    )
    weight_grad: Array = reduce(np.add, shares)
    return weight_grad.reshape(len(grad), -1, *window.size)


@one_thread
def stamp(grad: Array, weight: Array, window: Window, groups: int) -> Array:
    padded = np.zeros((groups * weight.shape[1], *window.padded), grad.dtype)
    for band in _bands(len(padded), window):
        columns = _in_groups(weight, groups).mT @ _in_groups(grad[:, band], groups)
        stamps = columns.reshape(len(padded), *window.size, -1, window.positions[1])
        for down, across in np.ndindex(window.size):
            visited = padded[:, window.rows.slice_of(down), window.columns.slice_of(across)]
            visited[:, band] += stamps[:, down, across]
    return padded


def _in_groups(array: Array, groups: int) -> Array:
    return array.reshape(groups, len(array) // groups, -1)


def _bands(channels: int, window: Window) -> list[slice]:
    rows, columns = window.positions
    height = max(1, BAND_CELLS // (channels * math.prod(window.size) * columns))
    return [slice(top, top + height) for top in range(0, rows, height)]


def _unfold(padded: Array, window: Window, band: slice, groups: int) -> Array:
    """For each group, a column for each position, holding its window."""
    span = (window.rows.span, window.columns.span)
    views = np.lib.stride_tricks.sliding_window_view(padded, span, axis=(1, 2))
    (down, across), (gap_down, gap_across) = window.stride, window.dilation
    windows = views[:, ::down, ::across, ::gap_down, ::gap_across][:, band]
    positions = windows.shape[1] * windows.shape[2]
    unfolded: Array = windows.transpose(0, 3, 4, 1, 2).reshape(groups, -1, positions)
    return unfolded
