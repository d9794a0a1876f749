"""Tables with a column for each unit, as the dense, softmax, loss and result scenes use."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array, Index, unravel
from cnnviz.core.terms import ArrayRef, Factor
from cnnviz.paint.canvas import Hit
from cnnviz.paint.grids import Grid, hit_of
from cnnviz.paint.scales import Scale
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.channels import first_name
from cnnviz.story.equations import shown_factor
from cnnviz.story.frame import Frame

COLUMN = 54


def chosen_columns(sizes: Array, area: QRectF, also: int | None = None) -> Array:
    """All the terms if they fit, or else the largest, in their own order."""
    sizes = np.abs(sizes).ravel().astype(float)
    fit = max(2, int((area.width() - 80) // (COLUMN - 10)))
    if also is not None:
        sizes[also] = np.inf
    most = sizes.size if sizes.size <= fit else max(2, int((area.width() - 80) // (COLUMN + 8)))
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def page_of(current: int, count: int, most: int) -> range:
    """Of many things in pages of so many, the page that holds the current one."""
    most = max(1, most)
    first = max(0, min(current // most * most, count - most))
    return range(first, min(count, first + most))


class Neighbourhood:
    """A small grid of a parameter's numbers around the step's own: its filter's slice, or a few."""

    def __init__(self, frame: Frame) -> None:
        at, shape = frame.at, frame.segment.shape
        sides = (4,) if len(shape) == 1 else (5, 5) if frame.record.layer.has_filters else (3, 3)
        pages = list(map(page_of, at, shape, (1,) * (len(shape) - len(sides)) + sides))
        rows, columns = (*map(len, pages[-2:]), 1)[:2]
        # For indexing the parameter, or anything of its shape.
        self.index = tuple(
            axis.reshape(rows, columns) for axis in np.meshgrid(*pages, indexing="ij")
        )
        # The row and column of the step's own number.
        self.here = (*map(range.index, pages[-2:], at[-2:]), 0)[:2]
        order = np.ravel_multi_index(self.index, shape)
        self.done = (order < frame.step + frame.finished) | (frame.progress == 1)

    def at(self, row: int, column: int) -> Index:
        return tuple(int(axis[row, column]) for axis in self.index)


def factor_row(title: str, factor: Factor, columns: Array, scale: Scale) -> Grid:
    def hit(_: int, column: int) -> Hit:
        return hit_of(shown_factor(factor, unravel(columns[column], factor.values.shape)))

    return Grid(title, factor.values.ravel()[columns][None], scale, hit)


def stepped(stage: Stage, row: Grid, columns: Array) -> Grid:
    """A row with a step for each cell: it fills in, and pointing at a cell moves there."""

    def hit(_: int, column: int) -> Hit | None:
        found = row.hit(0, column)
        return found and found._replace(step=stage.frame.segment.index(int(columns[column])))

    return row._replace(hit=hit, shown=stage.frame.done_mask().ravel()[columns][None])


def heads_of(stage: Stage, tensor: ArrayRef | None) -> Callable[[int], str]:
    """Class names where the numbers are one for each class."""
    trace, names = stage.trace, stage.trace.network.class_names
    if not names or tensor is None or tensor.role not in ("output", "output_grad"):
        return str
    if tensor.layer not in (trace.scores.layer, trace.last.name):
        return str
    return lambda unit: first_name(names[unit])
