"""Where numbers lie in the engine's memory. Offsets and sizes count float32 numbers.

A batch is cut into blocks of LANES pictures. A block's maps are laid out (C, H, W, LANES), so one
vector holds the same cell of every picture in the block.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.training.compiled.kernels.vectors import LANES

CACHE_LINE = 16
ALL = slice(None)
# The first two spaces that a matrix can lie in: the program's own, and that of whichever thread
# uses it.
MEMORY, SCRATCH = range(2)


def aligned_zeros(size: int) -> Array:
    """They begin at the start of a cache line."""
    room = np.zeros(size + CACHE_LINE, np.float32)
    skipped = -room.ctypes.data // room.itemsize % CACHE_LINE
    return room[skipped : skipped + size]


def whole_cache_lines(size: int) -> int:
    return math.ceil(size / CACHE_LINE) * CACHE_LINE


def odd_cache_lines(size: int) -> int:
    """Rows that are a power of two apart would all compete for the same few places in the cache."""
    lines = math.ceil(size / CACHE_LINE)
    return CACHE_LINE * (lines if lines % 2 else lines + 1)


def spaced(count: int, stride: int = 1) -> Array:
    """A table of evenly spaced offsets."""
    return np.arange(count) * stride


def combined(*offsets: Array) -> Array:
    """Every sum of one offset from each table, with the last table changing fastest."""
    sums = offsets[0]
    for more in offsets[1:]:
        sums = np.add.outer(sums, more).ravel()
    return sums


def chunks(count: int, most: int, multiple: int = 1) -> list[slice]:
    """Cut 0 … count into nearly equal parts, of `most` or less before rounding to a multiple."""
    if not count:
        return []
    length = math.ceil(count / math.ceil(count / most) / multiple) * multiple
    return [slice(first, min(first + length, count)) for first in range(0, count, length)]


ONE_OFFSET, NO_OFFSETS = spaced(1), spaced(0)


@dataclass(frozen=True, eq=False)
class Matrix:
    """What becomes a kernel's IndexedMatrix: entry (r, c) lies at start + rows[r] + columns[c]."""

    start: int
    rows: Array
    columns: Array
    space: int = MEMORY
    # How far on the next matrix like it lies: that of the next block, or of the next group.
    step: int = 0
    # Where a task is run for several parts of the work, how far on it lies in each next one.
    shift: int = 0

    def __getitem__(self, part: tuple[slice, slice]) -> "Matrix":
        rows, columns = self.rows[part[0]], self.columns[part[1]]
        return Matrix(self.start, rows, columns, self.space, self.step, self.shift)

    @property
    def in_scratch(self) -> bool:
        return self.space == SCRATCH

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.start, self.columns, self.rows, self.space, self.step, self.shift)

    def moved(self, offset: int, step: int | None = None) -> "Matrix":
        step = self.step if step is None else step
        return Matrix(self.start + offset, self.rows, self.columns, self.space, step, self.shift)


NOTHING = Matrix(0, NO_OFFSETS, NO_OFFSETS)


def starting_at(start: int, space: int = MEMORY) -> Matrix:
    """For kernels that need only a place to begin."""
    return Matrix(start, ONE_OFFSET, ONE_OFFSET, space)


class Border(NamedTuple):
    """How many cells of zeros lie around each map, for the convolutions that read it."""

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


NO_BORDER = Border()


def as_channels(shape: Shape) -> Shape:
    """A row of n units is n maps of 1 × 1."""
    return shape if len(shape) == 3 else (math.prod(shape), 1, 1)


@dataclass(frozen=True, eq=False)
class BatchMaps:
    """A layer's output, or its gradient, for every block."""

    # Always (C, H, W).
    shape: Shape
    border: Border = NO_BORDER
    start: int = 0
    # They are needed for one block at a time, and lie in a thread's scratch space.
    scratch: bool = False

    @cached_property
    def row_stride(self) -> int:
        return (self.border.left + self.shape[2] + self.border.right) * LANES

    @cached_property
    def channel_stride(self) -> int:
        size = (self.border.top + self.shape[1] + self.border.bottom) * self.row_stride
        return size if size == LANES else odd_cache_lines(size)

    @cached_property
    def block_size(self) -> int:
        return odd_cache_lines(self.shape[0] * self.channel_stride)

    @cached_property
    def channels(self) -> Array:
        return spaced(self.shape[0], self.channel_stride)

    @cached_property
    def cells(self) -> Array:
        return combined(spaced(self.shape[1], self.row_stride), spaced(self.shape[2], LANES))

    def block_start(self, block: int) -> int:
        return self.start + (0 if self.scratch else block * self.block_size)

    @cached_property
    def matrix(self) -> Matrix:
        """Channels × cells, in the first block."""
        corner = self.start + self.border.top * self.row_stride + self.border.left * LANES
        step = 0 if self.scratch else self.block_size
        return Matrix(corner, self.channels, self.cells, SCRATCH if self.scratch else MEMORY, step)

    def in_blocks(self, blocks: range) -> Matrix:
        """Channels × the cells of these blocks."""
        starts = np.array(blocks) * self.block_size
        return replace(self.matrix, columns=combined(starts, self.cells))

    def view(self, memory: Array, block: int) -> Array:
        """A block as (LANES, C, H, W). Not a copy."""
        strides = memory.itemsize * np.array([1, self.channel_stride, self.row_stride, LANES])
        corner = memory[self.matrix.start + block * self.block_size :]
        return np.lib.stride_tricks.as_strided(corner, (LANES, *self.shape), strides.tolist())


@dataclass(frozen=True)
class StoredParam:
    """One array of weights, as rows that may have unused room at their ends."""

    start: int
    shape: Shape

    @property
    def height(self) -> int:
        return math.prod(self.shape[:1])

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def row_stride(self) -> int:
        # A dense layer's gradient is written along its rows, in whole vectors.
        return odd_cache_lines(self.width) if len(self.shape) == 2 else self.width

    @property
    def size(self) -> int:
        return whole_cache_lines(self.height * self.row_stride)

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.start, spaced(self.height, self.row_stride), spaced(self.width))

    def view(self, memory: Array) -> Array:
        rows = memory[self.start : self.start + self.height * self.row_stride]
        return rows.reshape(self.height, -1)[:, : self.width].reshape(self.shape)
