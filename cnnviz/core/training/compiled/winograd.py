"""3 × 3 convolutions with half the multiplications, by Winograd's method along the rows.

Only training uses it, since it rounds a little more: a cell that should be exactly 0 may not be.
Backward is the same convolution on the gradient, with the filters turned. With a dilation, the
cells of a stretch lie that far apart.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product as every_pair

import numpy as np

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Array, Pair
from cnnviz.core.operations import Correlate
from cnnviz.core.training.compiled.instructions import Instruction, Task
from cnnviz.core.training.compiled.kernels.products import copy_numbers
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.kernels.winograd import (
    CELLS,
    POINTS,
    from_inputs,
    from_outputs,
    to_outputs,
)
from cnnviz.core.training.compiled.layout import (
    ALL,
    CACHE_LINE,
    NOTHING,
    SCRATCH,
    BatchMaps,
    Matrix,
    chunks,
    combined,
    odd_cache_lines,
    spaced,
)
from cnnviz.core.training.compiled.multiplying import (
    CONV_TERMS,
    product,
    product_cost,
    weight_grad_product,
    write_bias_grad,
)
from cnnviz.core.training.compiled.plan import Backward, BatchPlan

TAPS = 3
# Turns a row of a filter's taps into its points.
FILTER_TO_POINTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
# A band has about so many stretches, in so many columns. Its points then stay in the cache.
BAND_STRETCHES, BAND_COLUMNS = 96, 16
# A task transforms at least so many rows of taps.
TASK_ROWS = 1536
# In multiplications of vectors: transforming one stretch of one channel, and one weight.
STRETCH_COST, WEIGHT_COST = 20, 12


def saves_time(plan: BatchPlan, node: Node, operation: Correlate) -> bool:
    window = operation.window
    if not plan.training or window is None or operation.transposed or operation.groups > 1:
        return False
    if (window.size, window.stride) != ((TAPS, TAPS), (1, 1)):
        return False
    (channels, *sides), filters = node.input_shapes[0], node.shape[0]
    height, width = np.maximum(sides, node.shape[1:])
    stretches = height * len(_stretches(width, window.dilation[1]))
    cost = POINTS * product_cost(filters, stretches, TAPS * channels)
    # Each band transforms the rows above and below it too.
    again = 1 + (window.dilation[0] - 1) / 4
    cost += STRETCH_COST * stretches * (channels + filters) * again
    cost += WEIGHT_COST * filters * channels * TAPS**2 / len(plan.program.blocks)
    return bool(cost < product_cost(filters, math.prod(node.shape[1:]), TAPS**2 * channels))


def _stretches(width: int, dilation: int) -> Array:
    """The first column of each."""
    return np.flatnonzero(spaced(width) % (CELLS * dilation) < dilation)


@dataclass(frozen=True)
class _Band:
    """A part of the maps that are written, whose points lie in scratch space."""

    rows: Array
    # The first column of each stretch.
    columns: Array
    read: BatchMaps
    written: BatchMaps
    # The padding before the rows and the columns that are read.
    before: Pair
    dilation: Pair

    @property
    def rows_read(self) -> int:
        return len(self.rows) + (TAPS - 1) * self.dilation[0]

    @cached_property
    def read_points(self) -> Matrix:
        # One of the maps may itself lie in scratch space.
        start = max(maps.block_size * maps.scratch for maps in (self.read, self.written))
        return _points(start, self.read, self.rows_read * len(self.columns))

    @cached_property
    def written_points(self) -> Matrix:
        start = self.read_points.start + POINTS * self.read_points.step
        return _points(start, self.written, len(self.rows) * len(self.columns))

    @property
    def patches(self) -> Matrix:
        """Each channel's three rows × the stretches that are written."""
        taps = spaced(TAPS, self.dilation[0] * len(self.columns) * LANES)
        rows = combined(self.read_points.rows, taps)
        return replace(self.read_points, rows=rows, columns=self.written_points.columns)

    def reading(self) -> Instruction:
        rows = self.rows[0] - self.before[0] + spaced(self.rows_read)
        columns = combined(self.columns - self.before[1], spaced(POINTS, self.dilation[1]))
        cells = _cells(self.read, rows, columns)
        return Instruction(from_inputs, (self.read_points, cells))

    def writing(self, out: BatchMaps, filters: Matrix, bias: Matrix, add: bool) -> Task:
        products = product(self.written_points, filters, self.patches, NOTHING, CONV_TERMS)
        operands = self._own_cells(out), self.written_points, bias
        return [
            *(replace(each, repeats=POINTS) for each in products),
            Instruction(to_outputs, operands, add),
        ]

    def weight_grad(self, filter_grads: Matrix, add: bool) -> Task:
        """Backward, where the maps that are written are the layer's input."""
        operands = self.written_points, self._own_cells(self.written)
        products = weight_grad_product(filter_grads, self.written_points, self.patches, add)
        return [Instruction(from_outputs, operands), replace(products, repeats=POINTS)]

    def _own_cells(self, maps: BatchMaps) -> Matrix:
        return _cells(maps, self.rows, combined(self.columns, spaced(CELLS, self.dilation[1])))


def _points(start: int, maps: BatchMaps, stretches: int) -> Matrix:
    stride = odd_cache_lines(stretches * LANES)
    step = odd_cache_lines(maps.shape[0] * stride)
    return Matrix(start, spaced(maps.shape[0], stride), spaced(stretches, LANES), SCRATCH, step)


def _cells(maps: BatchMaps, rows: Array, columns: Array) -> Matrix:
    _, height, width = maps.shape
    inside = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width)).ravel()
    offsets = combined(rows * maps.row_stride, columns * LANES)
    return replace(maps.matrix, columns=np.where(inside, offsets, -1))


def _bands(
    plan: BatchPlan, read: BatchMaps, written: BatchMaps, before: Pair, dilation: Pair
) -> Iterator[_Band]:
    rows, columns = spaced(written.shape[1]), _stretches(written.shape[2], dilation[1])
    across = chunks(len(columns), BAND_COLUMNS)
    tallest = min(BAND_STRETCHES // across[0].stop, math.ceil(len(rows) / plan.program.parts))
    for down, along in every_pair(chunks(len(rows), tallest), across):
        band = _Band(rows[down], columns[along], read, written, before, dilation)
        plan.program.need_scratch(band.written_points.start + POINTS * band.written_points.step)
        yield band


def _placed(task: Task, block: int, share: int = 0, is_first: bool = True) -> Task:
    """The first block's task, for another block and with its share of the weights' gradient.

    A shard's first block begins that share, and the others add to it.
    """

    def placed(each: Instruction) -> Instruction:
        if each.repeats == 1:
            steps = (0 if operand.in_scratch else operand.step for operand in each.operands)
            return each.moved([block * step for step in steps])
        # Of the products, which run for each point, only the weights' gradient leaves the scratch.
        if each.operands[0].in_scratch:
            return each
        return replace(each.moved([share], POINTS), add=each.add or not is_first)

    return [placed(each) for each in task]


class _Filters:
    """The filters as points: at each, the channels written × the rows of taps of those read.

    Turned, they are those that lead from the layer's output back to its input.
    """

    def __init__(self, plan: BatchPlan, node: Node, turned: bool) -> None:
        self.plan, self.stored = plan, plan.params[node.name]["weight"]
        places = np.arange(math.prod(self.stored.shape)).reshape(self.stored.shape)
        if turned:
            places = places.swapaxes(0, 1)[..., ::-1, ::-1]
        self.height, self.count = len(places), places.size // TAPS
        self.stride = odd_cache_lines(self.count)
        self.in_weights = Matrix(0, places[0, 0, 0] - places[0, 0, 0, 0], places[..., 0].ravel())
        # The weights again, with a row for each tap, so that a vector's lanes lie along the rest.
        room = plan.program.allocate(TAPS * self.stride)
        self.by_tap = Matrix(room, spaced(TAPS, self.stride), spaced(self.count))
        self.parts = chunks(self.count, max(TASK_ROWS, self.count // 8), CACHE_LINE)

    def points(self) -> Matrix:
        start = self.plan.program.allocate(POINTS * self.stride)
        taps, weights = (
            self.by_tap.start + self.by_tap.rows,
            self.in_weights.moved(self.stored.start),
        )
        for part in self.parts:
            copy = Instruction(copy_numbers, (self.by_tap[ALL, part], weights[ALL, part]))
            self.plan.program.at_start([copy, *self._mixed(start, FILTER_TO_POINTS, taps, part)])
        return self.matrix(start)

    def matrix(self, start: int) -> Matrix:
        """At the first point."""
        width = self.count // self.height
        return Matrix(start, spaced(self.height, width), spaced(width), step=self.stride)

    def gathering(self, shares: Array, weight_grad: int) -> Iterator[Task]:
        """Add up the gradients of the points, and make them that of the weights."""
        mixture, out = np.tile(FILTER_TO_POINTS.T, len(shares)), self.in_weights.moved(weight_grad)
        rows = combined(shares, spaced(POINTS, self.stride))
        for part in self.parts:
            copy = Instruction(copy_numbers, (out[ALL, part], self.by_tap[ALL, part]))
            yield [*self._mixed(self.by_tap.start, mixture, rows, part), copy]

    def _mixed(self, start: int, mixture: Array, rows: Array, part: slice) -> Task:
        height, width = mixture.shape
        vectors = np.arange(part.start, part.stop, LANES)
        out = Matrix(start, spaced(height, self.stride), vectors)
        numbers = Matrix(self.plan.constant(mixture), spaced(height, width), spaced(width))
        return product(out, numbers, Matrix(0, rows, vectors), NOTHING, CONV_TERMS)


def convolution(plan: BatchPlan, node: Node, operation: Correlate) -> Backward:
    program, (source,), window = plan.program, node.sources, operation.window
    assert window is not None
    values, out = plan.values[source], plan.output(node.name, plan.is_pooled_at_once(node.name))
    stored_bias = plan.params[node.name].get("bias")
    bias = stored_bias.matrix if stored_bias else NOTHING
    top, left = window.rows.before, window.columns.before

    def dealt(read: BatchMaps, written: BatchMaps, before: Pair) -> list[list[_Band]]:
        bands = list(_bands(plan, read, written, before, window.dilation))
        return [bands[part] for part in chunks(len(bands), math.ceil(len(bands) / program.parts))]

    points = _Filters(plan, node, turned=False).points()
    tasks = [
        [
            each
            for band in bands
            for each in (band.reading(), *band.writing(out, points, bias, False))
        ]
        for bands in dealt(values, out, (top, left))
    ]
    program.for_parts(lambda _, block: [_placed(task, block) for task in tasks])

    def backward() -> None:
        grad, learns = plan.grads[node.name], node.learns
        filters, passes_on = _Filters(plan, node, turned=True), source in plan.needs_grad
        if passes_on:
            (input_grad, add), turned = plan.grad_to_write(source), filters.points()
        tasks: list[Task] = []
        before = window.rows.span - 1 - top, window.columns.span - 1 - left
        for bands in dealt(grad, values, before):
            tasks.append([])
            for band in bands:
                tasks[-1].append(band.reading())
                if passes_on:
                    tasks[-1] += band.writing(input_grad, turned, NOTHING, add)
                if learns:
                    tasks[-1] += band.weight_grad(filters.matrix(0), add=band is not bands[0])
        # Tasks that may run together each add up a gradient of their own.
        size = POINTS * filters.stride * learns
        shares = [[program.allocate(size) for _ in tasks] for _ in program.shards]
        program.for_parts(
            lambda shard, block: [
                _placed(task, block, share, block == program.shards[shard][0])
                for task, share in zip(tasks, shares[shard], strict=True)
            ]
        )
        if learns:
            weight_grad = plan.grad_share(node, "weight")
            plan.before_updates += filters.gathering(np.ravel(shares), weight_grad)
            write_bias_grad(plan, node)

    return backward
