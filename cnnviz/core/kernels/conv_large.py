"""The same convolution as matrix products, for layers too large to wait for plain loops."""

from contextlib import ContextDecorator

import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from cnnviz.core.arrays import Array
from cnnviz.core.window import Window

# Windows are unfolded a band of output rows at a time, to bound the memory that they take.
BAND_CELLS = 8_000_000
# A product's threads wait for each other, so one busy core makes two of them far slower than one.
one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


@one_thread
def forward(padded: Array, weight: Array, bias: Array, window: Window) -> Array:
    filters = weight.reshape(len(weight), -1)
    output = np.empty((len(weight), *window.positions), padded.dtype)
    for band in _bands(weight, window):
        products = filters @ _unfold(padded, window, band)
        output[:, band] = (products + bias[:, None]).reshape(output[:, band].shape)
    return output


@one_thread
def backward(padded: Array, weight: Array, grad: Array, window: Window) -> tuple[Array, Array]:
    """The gradients of the padded input and of the weights."""
    filters = weight.reshape(len(weight), -1)
    padded_grad, weight_grad = np.zeros_like(padded), np.zeros_like(filters)
    for band in _bands(weight, window):
        arriving = grad[:, band].reshape(len(weight), -1)
        weight_grad += arriving @ _unfold(padded, window, band).T
        stamps = (filters.T @ arriving).reshape(*weight.shape[1:], -1, window.positions[1])
        for down, across in np.ndindex(window.size):
            visited = padded_grad[:, window.rows.slice_of(down), window.columns.slice_of(across)]
            visited[:, band] += stamps[:, down, across]
    return padded_grad, weight_grad.reshape(weight.shape)


def _bands(weight: Array, window: Window) -> list[slice]:
    rows, columns = window.positions
    height = max(1, BAND_CELLS // (weight[0].size * columns))
    return [slice(top, top + height) for top in range(0, rows, height)]


def _unfold(padded: Array, window: Window, band: slice) -> Array:
    """A column for each position, holding its window."""
    span = (window.rows.span, window.columns.span)
    views = np.lib.stride_tricks.sliding_window_view(padded, span, axis=(1, 2))
    (down, across), (gap_down, gap_across) = window.stride, window.dilation
    windows = views[:, ::down, ::across, ::gap_down, ::gap_across][:, band]
    unfolded: Array = windows.transpose(0, 3, 4, 1, 2).reshape(-1, windows[0, :, :, 0, 0].size)
    return unfolded
