"""Where numbers lie in the engine's one long array. Offsets and sizes count float32 numbers.

A batch is cut into blocks of LANES pictures. A block's maps are laid out (C, H, W, LANES), so one
vector holds the same cell of every picture in the block.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.kernels.tuned.vectors import LANES
from cnnviz.core.window import Window

CACHE_LINE = 16


def whole_lines(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


def odd_lines(size: int) -> int:
    """Rows that are a power of two apart would all compete for the same few places in the cache."""
    return whole_lines(size) | CACHE_LINE


def steps(count: int, stride: int = 1) -> Array:
    return np.arange(count) * stride


def combined(*offsets: Array) -> Array:
    """Every sum of one offset from each table, with the last table changing fastest."""
    sums = offsets[0]
    for more in offsets[1:]:
        sums = np.add.outer(sums, more).ravel()
    return sums


def stretches(count: int, most: int, multiple: int = 1) -> list[slice]:
    """Cut 0 … count into nearly equal parts."""
    length = math.ceil(count / math.ceil(count / most) / multiple) * multiple
    return [slice(first, min(first + length, count)) for first in range(0, count, length)]


ONE, NONE = steps(1), steps(0)


@dataclass(frozen=True, eq=False)
class Matrix:
    """What becomes a kernel's Grid: entry (r, c) lies at start + rows[r] + columns[c]."""

    start: int
    rows: Array
    columns: Array
    # It lies in the scratch space of whichever thread uses it.
    scratch: bool = False

    def __getitem__(self, part: tuple[slice, slice]) -> "Matrix":
        return Matrix(self.start, self.rows[part[0]], self.columns[part[1]], self.scratch)

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.start, self.columns, self.rows, self.scratch)


NOTHING = Matrix(0, NONE, NONE)


def at(start: int, scratch: bool = False) -> Matrix:
    """For kernels that need only a place to begin."""
    return Matrix(start, ONE, ONE, scratch)


@dataclass(frozen=True, eq=False)
class Maps:
    """A layer's output, or its gradient, for every block. A row of n units is n maps of 1 × 1."""

    shape: Shape
    # Zeros above, below, left and right of each map, for the convolutions that read it.
    border: tuple[int, ...] = (0, 0, 0, 0)
    start: int = 0
    scratch: bool = False

    @classmethod
    def read_by(cls, shape: Shape, windows: Iterable[Window] = ()) -> "Maps":
        borders = [
            [
                side
                for axis in (window.rows, window.columns)
                for side in (axis.before, axis.padded - axis.before - axis.length)
            ]
            for window in windows
        ]
        border = np.max([[0, 0, 0, 0], *borders], axis=0)
        return cls((*shape, 1, 1)[:3], tuple(border.tolist()))

    @cached_property
    def row_stride(self) -> int:
        return (self.shape[2] + sum(self.border[2:])) * LANES

    @cached_property
    def channel_stride(self) -> int:
        size = (self.shape[1] + sum(self.border[:2])) * self.row_stride
        return size if size == LANES else odd_lines(size)

    @cached_property
    def block_size(self) -> int:
        return odd_lines(self.shape[0] * self.channel_stride)

    @cached_property
    def channels(self) -> Array:
        return steps(self.shape[0], self.channel_stride)

    @cached_property
    def cells(self) -> Array:
        return combined(steps(self.shape[1], self.row_stride), steps(self.shape[2], LANES))

    def block_start(self, block: int) -> int:
        return self.start + (0 if self.scratch else block * self.block_size)

    def of(self, block: int) -> Matrix:
        """Channels × cells."""
        corner = self.block_start(block) + self.border[0] * self.row_stride + self.border[2] * LANES
        return Matrix(corner, self.channels, self.cells, self.scratch)

    def across(self, blocks: int) -> Matrix:
        """Channels × the cells of every block."""
        return replace(self.of(0), columns=combined(steps(blocks, self.block_size), self.cells))

    def patches(self, window: Window) -> Matrix:
        """In block 0: a filter's taps × the positions at which it stands."""
        axes = (window.rows, self.row_stride), (window.columns, LANES)
        taps = combined(self.channels, *(axis.taps(0) * stride for axis, stride in axes))
        positions = combined(*(steps(axis.positions, axis.stride * apart) for axis, apart in axes))
        return replace(self.of(0), rows=taps, columns=positions)

    def under(self, window: Window) -> Array:
        """The cells under a pooling window at each position in turn, with −1 for padding."""
        rows = window.rows.taps(steps(window.rows.positions))[:, None, :, None]
        columns = window.columns.taps(steps(window.columns.positions))[None, :, None, :]
        inside = (rows >= 0) & (rows < self.shape[1]) & (columns >= 0) & (columns < self.shape[2])
        return np.where(inside, rows * self.row_stride + columns * LANES, -1).ravel()


@dataclass(frozen=True)
class Stored:
    """One array of weights, as rows that may have unused room at their ends."""

    start: int
    shape: Shape

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def row_stride(self) -> int:
        # A dense layer's gradient is written along its rows, in whole vectors.
        return odd_lines(self.width) if len(self.shape) == 2 else self.width

    @property
    def size(self) -> int:
        return whole_lines(self.height * self.row_stride)

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.start, steps(self.height, self.row_stride), steps(self.width))

    def view(self, memory: Array) -> Array:
        rows = memory[self.start : self.start + self.height * self.row_stride]
        return rows.reshape(self.height, -1)[:, : self.width].reshape(self.shape)
