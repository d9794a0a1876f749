"""An array of a pass as a few grids, one above another."""

from itertools import islice, product
from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Index
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, PICTURE, TARGET, ArrayRef, Cell
from cnnviz.paint.canvas import Hit
from cnnviz.paint.scales import Scale, Scales, around_zero
from cnnviz.story.numbers import full

MOST_MAPS = 3
# Between two maps of a layer.
GAP = 14


class Stack(NamedTuple):
    """The first few maps of an array."""

    tensor: ArrayRef
    # (maps, rows, columns)
    values: Array
    # For each map, the indices that come before its row and column.
    prefixes: list[Index]
    is_list: bool = False

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def columns(self) -> int:
        return int(self.values.shape[2])

    def cell(self, number: int, row: int, column: int) -> Cell:
        at = (row + column,) if self.is_list else (*self.prefixes[number], row, column)
        return Cell(self.tensor, at)

    def hit(self, number: int, row: int, column: int) -> Hit:
        cell = self.cell(number, row, column)
        return Hit(f"{cell} = {full(self.values[number, row, column])}", cell)

    def height(self, side: float) -> float:
        return len(self.values) * (self.rows * side + GAP) - GAP

    def lying(self) -> "Stack":
        """A list as a row, of its first few numbers."""
        return self._replace(values=self.values.reshape(1, 1, -1)[..., : MOST_MAPS + 1])


def stack_of(trace: Trace, tensor: ArrayRef) -> Stack:
    array = trace.array(tensor)
    if array.ndim < 3:
        return Stack(tensor, array.reshape(1, len(array), -1), [()], is_list=array.ndim == 1)
    # Of filters that have several slices, only the first is shown.
    if tensor.key == "weight" and array.shape[1] > 1:
        array = array[:1]
    prefixes = list(islice(product(*map(range, array.shape[:-2])), MOST_MAPS))
    return Stack(tensor, array.reshape(-1, *array.shape[-2:])[:MOST_MAPS], prefixes)


def scale_of(scales: Scales, tensor: ArrayRef, channel: int | None) -> Scale:
    """A filter whose weights add up to 1 makes a picture of a picture, and is shown as one."""
    if tensor == TARGET:
        return around_zero("value", scales.trace.array(TARGET), scales.trace.output)
    record, picture = scales.trace.layers.get(tensor.layer), scales.of(PICTURE)
    if record and picture.ramp == "light" and tensor.role == "output":
        weight = record.params.get("weight", np.zeros(1))
        if record.sources == (INPUT,) and len(weight) == 1 and abs(weight.sum() - 1) < 0.25:
            return picture
    return scales.of(tensor, channel if tensor == PICTURE else None)
