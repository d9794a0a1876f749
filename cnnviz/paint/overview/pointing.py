"""Which number lies under a point in one of the overview's columns."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF

from cnnviz.core.arrays import unravel
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef, Cell
from cnnviz.paint.canvas import Hit, Spots
from cnnviz.paint.overview.answer import bar_hit
from cnnviz.paint.overview.columns import Column
from cnnviz.paint.overview.stacks import strongest_slices
from cnnviz.story.numbers import full


def number_at(
    point: QPointF, column: Column, trace: Trace, tensor: ArrayRef, channels: Sequence[int]
) -> Hit | None:
    """The column shows these channels of the tensor."""
    spots, weight = Spots(), ArrayRef(column.name, "param", "weight")
    for place, channel in enumerate(channels):
        if column.maps[place].contains(point):
            rect, shape, start = column.maps[place], column.cells, Cell(tensor, (channel,))
        elif column.filters and column.filters[place].contains(point):
            rect, shape = column.filters[place], trace.array(weight).shape[2:]
            start = Cell(weight, strongest_slices(trace.network, column.name, [channel])[0])
        else:
            continue
        spots.add_grid(rect, shape, partial(_hit, column, trace, start))
    return spots.at(point)


def _hit(column: Column, trace: Trace, start: Cell, row: int, across: int) -> Hit | None:
    """`start` has the indices that come before the row and the column."""
    if column.bars:
        return bar_hit(trace, start.at[0])
    if column.is_upright:
        row, across = across, row
    cell = Cell(start.tensor, (*start.at, row, across))
    if column.is_row:
        flat = row * column.cells[1] + across
        if flat >= column.slot.shape[0]:
            return None  # The last row is not full.
        cell = Cell(start.tensor, unravel(flat, column.slot.shape))
    # A colour picture is drawn as one, so pointing at it gives all three channels.
    cells = [cell]
    if cell.tensor == PICTURE and len(trace.input) == 3:
        cells = [Cell(PICTURE, (channel, row, across)) for channel in range(3)]
    told = ",  ".join(f"{each} = {full(trace.value(each))}" for each in cells)
    if cell.tensor.role == "output" and column.name != INPUT:
        if not (column.is_row or column.is_upright):
            told += f"  (map {start.at[0]}, row {row}, column {across})"
        told += "\nOrange marks what it is made from. Click to see how."
    return Hit(told, cell)
