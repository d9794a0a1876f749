"""A tile is a small matrix of running totals that stays in the processor's registers.

It is a tuple of vectors, row by row. Its sides are given as tuples too, such as (0, 1, 2), because
a tuple's length is known when a kernel is compiled.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from cnnviz.core.training.compiled.kernels.native import native
from cnnviz.core.training.compiled.kernels.vectors import (
    FLOATS,
    VECTOR,
    emit_call,
    emit_load,
    emit_splat,
    emit_store,
    emit_sum_lanes_of_each,
    emitting,
)


class Tile(NamedTuple):
    height: int
    width: int

    @property
    def sides(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return tuple(range(self.height)), tuple(range(self.width))


@native
def offsets(typing: Any, table: Any, first: Any, count: Any, side: Any) -> Any:
    """A tile's stretch of a table. Past the table's end, its last offset is repeated."""

    def write(builder: Any, table: Any, first: Any, count: Any, _: Any) -> Any:
        last = builder.sub(count, count.type(1))
        found = []
        for step in range(len(side)):
            place = builder.add(first, first.type(step))
            place = builder.select(builder.icmp_signed("<", place, last), place, last)
            found.append(builder.sext(builder.load(builder.gep(table, [place])), first.type))
        return cgutils.pack_array(builder, found)

    result = types.UniTuple(types.intp, len(side))
    return result(table, types.intp, types.intp, side), emitting(write)


@native
def empty_tile(typing: Any, tall: Any, wide: Any) -> Any:
    count = len(tall) * len(wide)
    return types.UniTuple(VECTOR, count)(tall, wide), emitting(
        lambda builder, *_: cgutils.pack_array(builder, [FLOATS(None)] * count)
    )


@native
def tile_of_rows(typing: Any, start: Any, rows: Any, wide: Any) -> Any:
    """Each row is filled with one number."""

    def write(builder: Any, start: Any, rows: Any, _: Any) -> Any:
        filled = [
            emit_splat(builder, builder.load(builder.gep(start, [row])))
            for row in cgutils.unpack_tuple(builder, rows)
        ]
        return cgutils.pack_array(builder, [row for row in filled for _ in range(len(wide))])

    return types.UniTuple(VECTOR, len(rows) * len(wide))(start, rows, wide), emitting(write)


@native
def row_of_numbers(typing: Any, start: Any, columns: Any, count: Any) -> Any:
    """Each vector is filled with one number, and those past the count with 0."""

    def write(builder: Any, start: Any, columns: Any, count: Any) -> Any:
        filled = []
        for place, column in enumerate(cgutils.unpack_tuple(builder, columns)):
            number = builder.load(builder.gep(start, [column]))
            inside = builder.icmp_signed(">", count, count.type(place))
            filled.append(emit_splat(builder, builder.select(inside, number, number.type(0))))
        return cgutils.pack_array(builder, filled)

    return types.UniTuple(VECTOR, len(columns))(start, columns, types.intp), emitting(write)


@native
def add_weighted(typing: Any, total: Any, weights: Any, start: Any, taps: Any, at: Any) -> Any:
    """total + Σk weights[k] × start[taps[k] + at]"""

    def write(builder: Any, total: Any, weights: Any, start: Any, taps: Any, at: Any) -> Any:
        pairs = (cgutils.unpack_tuple(builder, each) for each in (weights, taps))
        for weight, tap in zip(*pairs, strict=True):
            value = emit_load(builder, builder.gep(start, [tap]), at)
            total = emit_call(builder, "fmuladd", weight, value, total)
        return total

    return VECTOR(VECTOR, weights, start, taps, types.intp), emitting(write)


def _product_adder(read_left: Callable[..., Any]) -> Callable[..., Any]:
    """tile[row, column] += left[rows[row] + left_at] × right[columns[column] + right_at]"""

    def write(builder: Any, tile: Any, *sides: Any) -> Any:
        left, rows, left_at, right, columns, right_at = sides
        totals = iter(cgutils.unpack_tuple(builder, tile))
        # The right side first and then one row at a time, or the registers run out.
        vectors = [
            emit_load(builder, builder.gep(right, [column]), right_at)
            for column in cgutils.unpack_tuple(builder, columns)
        ]
        sums = []
        for row in cgutils.unpack_tuple(builder, rows):
            factor = read_left(builder, builder.gep(left, [row]), left_at)
            sums += [
                emit_call(builder, "fmuladd", factor, vector, next(totals)) for vector in vectors
            ]
        return cgutils.pack_array(builder, sums)

    @native
    def add_products(
        typing: Any,
        tile: Any,
        left: Any,
        rows: Any,
        left_at: Any,
        right: Any,
        columns: Any,
        right_at: Any,
    ) -> Any:
        return tile(tile, left, rows, types.intp, right, columns, types.intp), emitting(write)

    return add_products


# The left side is read as whole vectors, or as single numbers that fill every lane.
add_vector_products = _product_adder(emit_load)
add_number_products = _product_adder(
    lambda builder, start, offset: emit_splat(builder, builder.load(builder.gep(start, [offset])))
)


def _places(builder: Any, totals: list[Any], start: Any, *sides: Any) -> Iterator[tuple[Any, ...]]:
    """Each total and where it belongs. What the caller emits is skipped beyond the grid's edge."""
    rows, columns, height, width = sides
    remaining = iter(totals)
    for down, row in enumerate(cgutils.unpack_tuple(builder, rows)):
        with builder.if_then(builder.icmp_signed(">", height, height.type(down)), likely=True):
            row_start = builder.gep(start, [row])
            for across, column in enumerate(cgutils.unpack_tuple(builder, columns)):
                inside = builder.icmp_signed(">", width, width.type(across))
                with builder.if_then(inside, likely=True):
                    yield next(remaining), row_start, column


@native
def store_tile(typing: Any, tile: Any, start: Any, rows: Any, columns: Any) -> Any:
    """Past the grid's edge, offsets and totals repeat, and it does no harm to store those again."""

    def write(builder: Any, tile: Any, start: Any, rows: Any, columns: Any) -> None:
        totals = iter(cgutils.unpack_tuple(builder, tile))
        for row in cgutils.unpack_tuple(builder, rows):
            for column in cgutils.unpack_tuple(builder, columns):
                emit_store(builder, builder.gep(start, [row]), column, next(totals))

    return types.void(tile, start, rows, columns), emitting(write)


@native
def add_tile(
    typing: Any, tile: Any, start: Any, rows: Any, columns: Any, height: Any, width: Any
) -> Any:
    def write(builder: Any, tile: Any, *grid: Any) -> None:
        for vector, row, column in _places(builder, cgutils.unpack_tuple(builder, tile), *grid):
            emit_store(builder, row, column, builder.fadd(emit_load(builder, row, column), vector))

    return types.void(tile, start, rows, columns, types.intp, types.intp), emitting(write)


@native
def put_lane_sums(
    typing: Any, add: Any, tile: Any, start: Any, rows: Any, columns: Any, height: Any, width: Any
) -> Any:
    """Each vector becomes one number, which is added to what is there or replaces it."""

    def write(builder: Any, add: Any, tile: Any, *grid: Any) -> None:
        sums = emit_sum_lanes_of_each(builder, cgutils.unpack_tuple(builder, tile))
        with builder.if_else(add) as ways:
            for way, adds in zip(ways, (True, False), strict=True):
                with way:
                    for total, row_start, column in _places(builder, sums, *grid):
                        place = builder.gep(row_start, [column])
                        new = builder.fadd(builder.load(place), total) if adds else total
                        builder.store(new, place)

    grid = start, rows, columns, types.intp, types.intp
    return types.void(types.boolean, tile, *grid), emitting(write)
