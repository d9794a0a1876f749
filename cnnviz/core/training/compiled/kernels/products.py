"""The two matrix products that do all the multiplying, for convolutions and dense layers alike."""

from functools import cache

from cnnviz.core.training.compiled.kernels import tiles
from cnnviz.core.training.compiled.kernels.calls import Kernel, KernelCall, operands
from cnnviz.core.training.compiled.kernels.native import (
    advance,
    entry,
    no_unrolling,
    prefetch,
    row_start,
)
from cnnviz.core.training.compiled.kernels.tiles import Tile, offsets
from cnnviz.core.training.compiled.kernels.vectors import LANES, load, splat, store, sum_lanes


@cache
def correlate_kernel(shape: Tile) -> Kernel:
    """out[m, j] = bias[m] + Σk weights[m, k] × values[k, j]. Weights are single numbers.

    It goes down the columns, or with a size, down each band of so many rows in turn.
    """
    tall, wide = shape.sides

    @Kernel
    def correlate(call: KernelCall) -> None:
        no_unrolling()
        out, weights, values, bias = operands(call, 4)
        band = -(-(call.size or out.height) // len(tall)) * len(tall)
        for top in range(0, out.height, band):
            for column in range(0, out.width, len(wide)):
                sources = offsets(values.columns, column, out.width, wide)
                columns = offsets(out.columns, column, out.width, wide)
                for row in range(top, min(top + band, out.height), len(tall)):
                    filters = offsets(weights.rows, row, out.height, tall)
                    if bias.height:
                        biases = offsets(bias.rows, row, out.height, tall)
                        tile = tiles.tile_of_rows(bias.start, biases, wide)
                    else:
                        tile = tiles.empty_tile(tall, wide)
                    # Each tile of this column fetches a share of what the next will read.
                    next_column = column + len(wide) + (row // len(tall)) % len(wide)
                    ahead = advance(values.start, values.columns[min(next_column, out.width - 1)])
                    for k in range(weights.width):
                        prefetch(ahead, values.rows[k])
                        tile = tiles.add_number_products(
                            tile,
                            weights.start,
                            filters,
                            weights.columns[k],
                            values.start,
                            sources,
                            values.rows[k],
                        )
                    rows = offsets(out.rows, row, out.height, tall)
                    if call.add:
                        tiles.add_tile(
                            tile, out.start, rows, columns, out.height - row, out.width - column
                        )
                    else:
                        tiles.store_tile(tile, out.start, rows, columns)

    return correlate


@cache
def correlate_one_kernel(taps_at_once: int) -> Kernel:
    """As correlate, for one filter. It is the weights that stay in the registers."""
    side = tuple(range(taps_at_once))

    @Kernel
    def correlate_one(call: KernelCall) -> None:
        no_unrolling()
        out, weights, values, bias = operands(call, 4)
        target = row_start(out, 0)
        start = splat(row_start(bias, 0)[0] if bias.height else 0)
        for first in range(0, weights.width, len(side)):
            places = offsets(weights.columns, first, weights.width, side)
            factors = tiles.row_of_numbers(row_start(weights, 0), places, weights.width - first)
            taps = offsets(values.rows, first, weights.width, side)
            for column in range(out.width):
                total = load(target, out.columns[column]) if call.add or first else start
                total = tiles.add_weighted(
                    total, factors, values.start, taps, values.columns[column]
                )
                store(target, out.columns[column], total)

    return correlate_one


@cache
def add_weight_grad_kernel(shape: Tile) -> Kernel:
    """out[m, k] = Σj grads[m, j] × values[k, j], summed over the pictures too."""
    tall, wide = shape.sides

    @Kernel
    def add_weight_grad(call: KernelCall) -> None:
        no_unrolling()
        out, grads, values = operands(call, 3)
        # Each tile fetches a row of either side for the next call, which goes on where this ends.
        last, count = grads.width - 1, 0
        next_grads = advance(grads.start, grads.columns[last] - grads.columns[0] + LANES)
        next_values = advance(values.start, values.columns[last] - values.columns[0] + LANES)
        for row in range(0, out.height, len(tall)):
            filters = offsets(grads.rows, row, out.height, tall)
            rows = offsets(out.rows, row, out.height, tall)
            for column in range(0, out.width, len(wide)):
                taps = offsets(values.rows, column, out.width, wide)
                tile = tiles.empty_tile(tall, wide)
                grads_ahead = advance(next_grads, grads.rows[min(count, grads.height - 1)])
                values_ahead = advance(next_values, values.rows[min(count, values.height - 1)])
                count += 1
                for j in range(grads.width):
                    prefetch(grads_ahead, grads.columns[j])
                    prefetch(values_ahead, values.columns[j])
                    tile = tiles.add_vector_products(
                        tile,
                        grads.start,
                        filters,
                        grads.columns[j],
                        values.start,
                        taps,
                        values.columns[j],
                    )
                columns = offsets(out.columns, column, out.width, wide)
                height, width = out.height - row, out.width - column
                tiles.put_lane_sums(call.add != 0, tile, out.start, rows, columns, height, width)

    return add_weight_grad


@Kernel
def add_bias_grad(call: KernelCall) -> None:
    """out[m] += Σj grads[m, j], summed over the pictures too."""
    out, grads = operands(call, 2)
    for row in range(grads.height):
        source = row_start(grads, row)
        # Two totals, so that each addition need not wait for the one before.
        even = splat(0)
        odd = load(source, grads.columns[grads.width - 1]) if grads.width % 2 else splat(0)
        for column in range(0, grads.width - 1, 2):
            even += load(source, grads.columns[column])
            odd += load(source, grads.columns[column + 1])
        entry(out, row, 0)[0] += sum_lanes(even + odd)


@Kernel
def copy_numbers(call: KernelCall) -> None:
    """Single numbers, not vectors, so that it can transpose across the lanes."""
    out, values = operands(call, 2)
    for row in range(out.height):
        target, source = row_start(out, row), row_start(values, row)
        for column in range(out.width):
            target[out.columns[column]] = source[values.columns[column]]
