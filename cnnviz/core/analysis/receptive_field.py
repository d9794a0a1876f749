"""Which pixels can change a cell."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, Index, Pair
from cnnviz.core.layers.base import Ends
from cnnviz.core.terms import INPUT

Box = tuple[slice, slice]


def fields_by_layer(architecture: Architecture, layer: str, at: Index) -> dict[str, Array]:
    """For the input and each layer on the way, True at the cells that have a road to this one."""
    wanted = {layer: np.zeros(architecture.shape_of(layer), bool)}
    wanted[layer][at] = True
    for node in reversed(architecture.nodes.values()):
        if node.name in wanted:
            reached = node.layer.reach(wanted[node.name], node.input_shapes)
            for source, cells in zip(node.sources, reached, strict=True):
                wanted[source] = wanted[source] | cells if source in wanted else cells
    return wanted


def receptive_field(architecture: Architecture, layer: str, at: Index) -> Array:
    """True at each (row, column) of the input that has a road to this cell."""
    return np.asarray(fields_by_layer(architecture, layer, at)[INPUT].any(axis=0))


def field_box(architecture: Architecture, layer: str, at: Index) -> Box:
    """The rows and the columns that hold a cell's receptive field."""
    rows, columns = np.nonzero(receptive_field(architecture, layer, at))
    if not len(rows):  # The cell sees nothing but padding.
        return slice(0, 1), slice(0, 1)
    return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


class Span(NamedTuple):
    """Along one axis of a map: the pixels that each cell spans, and those from cell to cell."""

    first: Array
    last: Array
    step: float

    def through(self, ends: Ends, step: Fraction) -> "Span":
        """For a layer whose cells each read these of our cells. Padding carries on the steps."""

        def pixels(known: Array, cells: Array) -> Array:
            inside = np.minimum(np.maximum(cells, 0), len(known) - 1)  # np.clip is slower.
            return np.asarray(known[inside] + (cells - inside) * self.step)

        return Span(pixels(self.first, ends[0]), pixels(self.last, ends[1]), self.step * step)

    def joined(self, other: "Span") -> "Span":
        first, last = np.minimum(self.first, other.first), np.maximum(self.last, other.last)
        return Span(first, last, (self if len(self.first) >= len(other.first) else other).step)

    @property
    def size(self) -> float:
        return float((self.last - self.first).max()) + 1


@np.errstate(all="ignore")  # A thousand huge strides in a row overflow.
def field_sizes(nodes: Iterable[Node]) -> dict[str, Pair | None]:
    """The most pixels that one cell of each layer spans, down and across, padding included.

    None once the maps have been flattened.
    """
    spans: dict[str, list[Span]] = {}
    sizes: dict[str, Pair | None] = {}
    for node in nodes:
        if not spans:
            spans[INPUT] = [Span(np.arange(n), np.arange(n), 1.0) for n in node.input_shapes[0][1:]]
        sizes[node.name] = None
        if len(node.shape) == 1 or not all(source in spans for source in node.sources):
            continue
        axes = zip(*(spans[source] for source in node.sources), strict=True)
        read = [reduce(Span.joined, axis) for axis in axes]
        if ends := node.layer.field_ends(node.input_shapes):
            steps = node.layer.field_step(node.input_shapes)
            read = list(map(Span.through, read, ends, steps))
        elif not node.layer.keeps_places:
            continue
        down, across = (span.size for span in read)
        if math.isfinite(down + across):
            spans[node.name], sizes[node.name] = read, (math.ceil(down), math.ceil(across))
    return sizes
