"""Pooling and resampling as kernel calls. All but max pooling are products with a sparse matrix."""

from dataclasses import replace

import numpy as np

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Array
from cnnviz.core.operations import AxisShares, Blend, Pool
from cnnviz.core.training.compiled.kernels.pool import blend, max_pool, max_pool_back
from cnnviz.core.training.compiled.layout import BatchMaps, Matrix, spaced
from cnnviz.core.training.compiled.plan import Backward, BatchPlan
from cnnviz.core.window import Axis


def pool(plan: BatchPlan, node: Node, operation: Pool) -> Backward:
    window = operation.window
    cells, shares = _terms(_under(window.rows), _under(window.columns), window.columns.length)
    if operation.join == "max":
        return _max_pool(plan, node, np.where(shares, cells, -1).ravel())
    if operation.join == "average":
        shares = shares / window.cell_counts(operation.count_padding).reshape(-1, 1)
    return _weighted_sums(plan, node, cells, shares)


def resample(plan: BatchPlan, node: Node, operation: Blend) -> Backward:
    terms = _terms(operation.rows, operation.columns, node.input_shapes[0][2])
    return _weighted_sums(plan, node, *terms)


def _under(axis: Axis) -> AxisShares:
    places = axis.taps(spaced(axis.positions))
    return AxisShares(places, 1.0 * ((places >= 0) & (places < axis.length)))


def _terms(rows: AxisShares, columns: AxisShares, width: int) -> tuple[Array, Array]:
    """For each output cell, a row of input cells and a row of their shares."""
    down, across = np.s_[:, None, :, None], np.s_[None, :, None, :]
    cells = rows.places[down] * width + columns.places[across]
    shares = rows.shares[down] * columns.shares[across]
    count = len(rows.places) * len(columns.places)
    return cells.reshape(count, -1), shares.reshape(count, -1)


def _weighted_sums(plan: BatchPlan, node: Node, cells: Array, shares: Array) -> Backward:
    (source,) = node.sources
    outputs, _ = used = np.nonzero(shares)
    inputs, shares = cells[used], shares[used]

    def write(out: BatchMaps, values: BatchMaps, written: Array, read: Array, add: bool) -> None:
        order = np.argsort(written, kind="stable")
        ends = np.cumsum(np.bincount(written, minlength=len(out.cells)))
        sparse = Matrix(plan.constant(shares[order]), spaced(out.shape[0], 0), ends)
        listed = replace(values.matrix, columns=values.cells[read[order]])
        plan.program.for_cells(blend, out.matrix, listed, sparse, add=add)

    write(plan.output(node.name), plan.values[source], outputs, inputs, add=False)

    def backward() -> None:
        input_grad, add = plan.grad_to_write(source)
        write(input_grad, plan.grads[node.name], inputs, outputs, add)

    return backward


def _max_pool(plan: BatchPlan, node: Node, under: Array) -> Backward:
    """`under` lists the cells under each window in turn, with −1 for padding."""
    program, (source,), floor = plan.program, node.sources, -np.inf
    if plan.is_folded(source):
        floor, (source,) = 0.0, plan.architecture[source].sources
    values, out = plan.values[source], plan.output(node.name)
    winners = program.place(BatchMaps(out.shape)).matrix

    def listed(maps: BatchMaps) -> Matrix:
        return replace(maps.matrix, columns=np.where(under < 0, -1, maps.cells[under]))

    program.for_cells(max_pool, out.matrix, listed(values), winners, constants=(floor, 0))

    def backward() -> None:
        if np.array_equal(np.sort(under[under >= 0]), spaced(len(values.cells))):
            input_grad, add = plan.grad_to_write(source)
        else:
            # Windows overlap, or leave cells out.
            input_grad, add = plan.grad_to_add_to(source), True
        operands = listed(input_grad), plan.grads[node.name].matrix, winners
        program.for_cells(max_pool_back, *operands, add=add)

    return backward
