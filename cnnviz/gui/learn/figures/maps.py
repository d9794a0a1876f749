"""A small network all at once, with its numbers written in: values, and going back, gradients."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.terms import INPUT, PICTURE, Cell, Tensor
from cnnviz.core.trace import Trace
from cnnviz.course.state import State
from cnnviz.gui.learn.figures.figure import Figure, draw_title
from cnnviz.paint.canvas import LINE, Canvas, Hit, cell_rect
from cnnviz.paint.grids import Grid, draw_grid, draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scale, Scales
from cnnviz.story.numbers import full

MOST_MAPS, MOST_LAYERS = 3, 7
GAP, TITLE, FOOT = 10, 2 * LINE + 6, 26
NARROWEST = 76


class Stack(NamedTuple):
    """The first few maps of an array, one above another."""

    tensor: Tensor
    # (maps, rows, columns)
    values: Array
    # The indices before those of a map.
    first: tuple[int, ...]
    axes: int

    def cell(self, channel: int, row: int, column: int) -> Cell:
        at = {1: (row,), 2: (row, column)}.get(self.axes, (*self.first, channel, row, column))
        return Cell(self.tensor, at)


def stack_of(trace: Trace, tensor: Tensor) -> Stack:
    """Of a convolution's weights, the first filter."""
    array = trace.array(tensor)
    if array.ndim < 3:
        return Stack(tensor, array.reshape(1, len(array), -1), (), array.ndim)
    first = (0,) * (array.ndim - 3)
    return Stack(tensor, array[first][:MOST_MAPS], first, array.ndim)


def reach_of(architecture: Architecture, cell: Cell) -> dict[str, Array]:
    """For each earlier layer, True at the cells that have a road to this one."""
    wanted = {cell.tensor.layer: np.zeros(architecture.shape_of(cell.tensor.layer), bool)}
    wanted[cell.tensor.layer][cell.at] = True
    for node in reversed(list(architecture)):
        if node.name in wanted:
            reached = node.layer.reach(wanted[node.name], node.input_shapes)
            for source, cells in zip(node.sources, reached, strict=True):
                wanted[source] = wanted.get(source, cells) | cells
    return wanted


class Maps(Figure):
    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        trace, cell = state.story.trace, state.place.focus.cell
        scales = self.session.scales or Scales(trace)
        going_back = state.frame.segment.phase == "backward"
        reach = {}
        if cell and cell.tensor.role == "output":
            reach = reach_of(trace.network.architecture, cell)
        area = QRectF(rect.topLeft(), rect.size())
        area.setHeight(rect.height() / (1 + going_back))
        self._draw_row(canvas, area, trace, scales, reach, False)
        if going_back:
            self._draw_row(canvas, area.translated(0, area.height()), trace, scales, {}, True)
            return "Above, the values on their way forward. Below, their gradients on the way back."
        if cell and cell.tensor != PICTURE and reach:
            rows, columns = (reach[INPUT].any(axis=(0, axis)).sum() for axis in (2, 1))
            return f"{cell} depends on {rows} × {columns} pixels of the input, and on no others."
        return "Click a cell to outline everything that it is worked out from."

    def _draw_row(
        self,
        canvas: Canvas,
        area: QRectF,
        trace: Trace,
        scales: Scales,
        reach: dict[str, Array],
        back: bool,
    ) -> None:
        names = [INPUT, *trace.layers][: MOST_LAYERS + 1]
        stacks = [stack_of(trace, Tensor(n, "output_grad" if back else "output")) for n in names]
        weights = [_weights_of(trace, name, back) for name in names[1:]]
        small = 38 if sum(map(bool, weights)) <= 1 else 27
        gaps = [max(NARROWEST, w.values.shape[2] * small + 24) if w else 30 for w in weights]
        side = _cell_side(stacks, area.width() - sum(gaps), area.height() - TITLE - FOOT)
        widths = [max(NARROWEST, stack.values.shape[2] * side) for stack in stacks]
        x = area.center().x() - (sum(widths) + sum(gaps)) / 2
        middle = area.center().y() + (TITLE - FOOT) / 2
        for place, (name, stack, width) in enumerate(zip(names, stacks, widths, strict=True)):
            scale = _scale_of(trace, scales, stack)
            rects = self._draw_stack(canvas, QPointF(x + width / 2, middle), stack, side, scale)
            whole = rects[0].united(rects[-1])
            shape = shape_text(trace.network.architecture.shape_of(name))
            note = draw_title(canvas, whole, name, "gradient" if back else shape)
            legend = QRectF(whole.center().x() - 80, whole.bottom() + 6, 160, 16)
            if whole.width() >= 160:
                draw_legend(canvas, legend, scale)
                whole = whole.united(legend)
            canvas.landmarks[str(stack.tensor)] = whole
            canvas.landmarks.setdefault(f"{name} shape", note)
            if name in reach:
                _mark_reach(canvas, rects, reach[name])
            x += width
            if place < len(gaps):
                centre = QPointF(x + gaps[place] / 2, middle)
                self._draw_between(canvas, centre, weights[place], small, scales, back)
                x += gaps[place]

    def _draw_between(
        self,
        canvas: Canvas,
        centre: QPointF,
        weights: Stack | None,
        side: float,
        scales: Scales,
        back: bool,
    ) -> None:
        arrow = QRectF(centre.x() - 15, centre.y() - 12, 30, 24)
        if weights:
            rects = self._draw_stack(canvas, centre, weights, side, scales.of(weights.tensor))
            whole = canvas.landmarks[str(weights.tensor)] = rects[0].united(rects[-1])
            many = len(scales.trace.array(weights.tensor)) > 1
            title = "weights" if weights.axes == 2 else "filter 0" if many else "filter"
            draw_title(canvas, whole, "", "gradient" if back else title)
            arrow.moveTop(whole.bottom() + 2)
        canvas.text(arrow, "←" if back else "→", 18, canvas.theme.muted)

    def _draw_stack(
        self, canvas: Canvas, centre: QPointF, stack: Stack, side: float, scale: Scale
    ) -> list[QRectF]:
        count, rows, columns = stack.values.shape
        top = centre.y() - (count * (rows * side + GAP) - GAP) / 2
        rects = []
        for channel, values in enumerate(stack.values):

            def hit(row: int, column: int, channel: int = channel) -> Hit:
                cell = stack.cell(channel, row, column)
                return Hit(f"{cell} = {full(stack.values[channel, row, column])}", cell)

            corner = round(centre.x() - columns * side / 2), round(top)
            rects.append(QRectF(*corner, columns * side, rows * side))
            draw_grid(canvas, rects[-1], Grid("", values, scale, hit), gaps=False)
            top += rows * side + GAP
        return rects


def _weights_of(trace: Trace, layer: str, back: bool) -> Stack | None:
    """If they are few enough to write out."""
    if np.ndim(trace[layer].params.get("weight", 0)) < 2:
        return None
    stack = stack_of(trace, Tensor(layer, "param_grad" if back else "param", "weight"))
    return stack if max(stack.values.shape) <= 5 else None


def _cell_side(stacks: list[Stack], width: float, height: float) -> float:
    """The same for every map, so that shrinking is seen."""
    shapes = [stack.values.shape for stack in stacks]
    side = min(54, *((height - GAP * (maps - 1)) / (maps * rows) for maps, rows, _ in shapes))
    while side > 0.01 and sum(max(NARROWEST, side * shape[2]) for shape in shapes) > width:
        side *= 0.98
    return float(side)


def _scale_of(trace: Trace, scales: Scales, stack: Stack) -> Scale:
    """A filter whose weights add up to 1 makes a picture of a picture, and is shown as one."""
    record, picture = trace.layers.get(stack.tensor.layer), scales.of(PICTURE)
    if record and picture.ramp == "light" and not stack.tensor.is_gradient:
        weight = record.params.get("weight", np.zeros(1))
        if record.sources == (INPUT,) and len(weight) == 1 and abs(weight.sum() - 1) < 0.25:
            return picture
    return scales.of(stack.tensor)


def _mark_reach(canvas: Canvas, rects: list[QRectF], cells: Array) -> None:
    maps = cells if cells.ndim == 3 else cells.reshape(1, -1, 1)
    for rect, reached in zip(rects, maps, strict=False):
        if len(places := np.argwhere(reached)):
            first, last = places.min(axis=0), places.max(axis=0)
            mark(canvas, cell_rect(rect, reached.shape, *first, *(last - first + 1)))
