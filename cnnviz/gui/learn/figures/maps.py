"""A small network all at once, with its numbers written in: values, and going back, gradients."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Index, shape_text
from cnnviz.core.terms import INPUT, PICTURE, Cell, Role, Tensor
from cnnviz.core.trace import Trace
from cnnviz.course.state import State
from cnnviz.gui.learn.figures.figure import Figure, draw_title
from cnnviz.paint.canvas import LINE, Canvas, Hit, cell_rect
from cnnviz.paint.grids import Grid, draw_grid, draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scale, Scales
from cnnviz.story.numbers import full
from cnnviz.story.numbers import number as number_text

MOST_MAPS, MOST_LAYERS = 3, 7
GAP, TITLE, FOOT, SKIP = 14, 2 * LINE + 8, 28, 44
NARROWEST, CLASS_NAMES = 76, 64


class Stack(NamedTuple):
    """The first few maps of an array, one above another."""

    tensor: Tensor
    # (maps, rows, columns)
    values: Array
    # For each map, the indices that come before its row and column.
    firsts: list[Index]
    is_list: bool = False

    def cell(self, map: int, row: int, column: int) -> Cell:
        return Cell(self.tensor, (row,) if self.is_list else (*self.firsts[map], row, column))


def stack_of(trace: Trace, tensor: Tensor) -> Stack:
    """Of a convolution's weights: each filter if it has one slice, or else the first's slices."""
    array = trace.array(tensor)
    if array.ndim < 3:
        return Stack(tensor, array.reshape(1, len(array), -1), [()], array.ndim == 1)
    sides = array.shape[:-2] if array.ndim == 3 or array.shape[1] == 1 else (1, array.shape[1])
    firsts = list(islice(np.ndindex(sides), MOST_MAPS))
    return Stack(tensor, np.array([array[first] for first in firsts]), firsts)


def reach_of(architecture: Architecture, cell: Cell) -> dict[str, Array]:
    """For each earlier layer, True at the cells that have a path to this one."""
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
        if state.frame.segment.phase == "backward":
            upper = rect.adjusted(0, 0, 0, -rect.height() / 2)
            Row(canvas, upper, scales, back=False).draw({})
            Row(canvas, upper.translated(0, upper.height()), scales, back=True).draw({})
            return "Above, the values on their way forward. Below, their gradients on the way back."
        is_output = cell and cell.tensor.role == "output"
        reach = reach_of(trace.network.architecture, cell) if cell and is_output else {}
        Row(canvas, rect, scales, back=False).draw(reach)
        if cell and cell.tensor != PICTURE and reach:
            rows, columns = (reach[INPUT].any(axis=(0, axis)).sum() for axis in (2, 1))
            return f"{cell} depends on {rows} × {columns} pixels of the input, and on no others."
        return "Click a cell to outline everything that it is worked out from."


class Row:
    """Every layer's values, or every layer's gradients, from left to right."""

    def __init__(self, canvas: Canvas, area: QRectF, scales: Scales, back: bool) -> None:
        self.canvas, self.scales, self.trace, self.back = canvas, scales, scales.trace, back
        self.names = [INPUT, *self.trace.layers][: MOST_LAYERS + 1]
        role: Role = "output_grad" if back else "output"
        self.stacks = [stack_of(self.trace, Tensor(name, role)) for name in self.names]
        self.weights = [_weights_of(self.trace, name, back) for name in self.names[1:]]
        has_skip = any(len(self.trace[name].sources) > 1 for name in self.names[1:])
        foot = FOOT + SKIP * has_skip
        height = area.height() - TITLE - foot
        shown = [stack for stack in self.weights if stack]
        self.small = min([_weight_side(shown), *(_side_for(stack, height) for stack in shown)])
        # A long network has no room to spare between its layers.
        margin = 56 if len(self.names) <= 3 else 26
        self.gaps = [
            max(NARROWEST, stack.values.shape[2] * self.small + margin) if stack else margin + 4
            for stack in self.weights
        ]
        self.classes = self.trace.network.classes if self.stacks[-1].is_list else ()
        room = area.width() - sum(self.gaps) - CLASS_NAMES * bool(self.classes)
        # The same for every map, so that shrinking is seen.
        self.side = min(76, *(_side_for(stack, height) for stack in self.stacks))
        while self.side > 0.01 and sum(map(self._width, self.stacks)) > room:
            self.side *= 0.98
        self.left = area.left() + (room - sum(map(self._width, self.stacks))) / 2
        self.middle = area.center().y() + (TITLE - foot) / 2

    def draw(self, reach: dict[str, Array]) -> None:
        x, places = self.left, {}
        for number, (name, stack) in enumerate(zip(self.names, self.stacks, strict=True)):
            if number:
                self._draw_between(x + self.gaps[number - 1] / 2, number)
                x += self.gaps[number - 1]
            rects = self._draw_maps(
                x + self._width(stack) / 2, stack, self.side, self._pitch(stack)
            )
            places[name] = self._label(name, stack, rects[0].united(rects[-1]))
            if name in reach:
                _mark_reach(self.canvas, rects, reach[name])
            for source in self.trace[name].sources if number else ():
                if source != self.names[number - 1]:
                    self._draw_skip(places[source], places[name])
            x += self._width(stack)
        for unit, name in enumerate(self.classes if self.side >= 16 else ()):
            beside = QRectF(rects[0].right() + 8, rects[0].top() + unit * self.side, 0, self.side)
            beside.setWidth(CLASS_NAMES)
            self.canvas.text(beside, name, colour=self.canvas.theme.muted, align="left")

    def _width(self, stack: Stack) -> float:
        return float(max(NARROWEST, stack.values.shape[2] * self.side))

    def _pitch(self, stack: Stack) -> float:
        return float(stack.values.shape[1] * self.side + GAP)

    def _label(self, name: str, stack: Stack, whole: QRectF) -> QRectF:
        canvas = self.canvas
        shape = shape_text(self.trace.network.architecture.shape_of(name))
        note = draw_title(canvas, whole, name, "gradient" if self.back else shape)
        if whole.width() >= 160:
            legend = QRectF(whole.center().x() - 80, whole.bottom() + 6, 160, 16)
            draw_legend(canvas, legend, _scale_of(self.scales, stack.tensor, None))
            whole = whole.united(legend)
        canvas.landmarks[str(stack.tensor)] = whole
        canvas.landmarks.setdefault(f"{name} shape", note)
        return whole

    def _draw_between(self, x: float, number: int) -> None:
        canvas, weights = self.canvas, self.weights[number - 1]
        arrow, words = QRectF(x - 60, self.middle - 12, 120, 24), "←" if self.back else "→"
        if weights:
            # Each slice stands level with the channel that it reads, or the map that it makes.
            params = self.trace[weights.tensor.layer].params
            beside = self.stacks[number - (weights.firsts[-1][1:] != (0,))]
            pitch = max(self._pitch(beside), weights.values.shape[1] * self.small + GAP)
            rects = self._draw_maps(x, weights, self.small, pitch)
            whole = canvas.landmarks[str(weights.tensor)] = rects[0].united(rects[-1])
            draw_title(canvas, whole, "", "gradient" if self.back else _title_of(params["weight"]))
            arrow.moveTop(whole.bottom() + 4)
            biases = params.get("bias", np.zeros(1))
            if biases.any() and not self.back:
                words = f"bias {number_text(float(biases[0]))}" if len(biases) == 1 else "+ biases"
        canvas.text(arrow, words, 18 if len(words) == 1 else 13, canvas.theme.muted)

    def _draw_maps(self, x: float, stack: Stack, side: float, pitch: float) -> list[QRectF]:
        count, rows, columns = stack.values.shape
        rects = []
        for map, values in enumerate(stack.values):

            def hit(row: int, column: int, map: int = map) -> Hit:
                cell = stack.cell(map, row, column)
                return Hit(f"{cell} = {full(stack.values[map, row, column])}", cell)

            top = self.middle + (map - (count - 1) / 2) * pitch - rows * side / 2
            rects.append(
                QRectF(round(x - columns * side / 2), round(top), columns * side, rows * side)
            )
            scale = _scale_of(self.scales, stack.tensor, map)
            draw_grid(self.canvas, rects[-1], Grid("", values, scale, hit), gaps=False)
        return rects

    def _draw_skip(self, start: QRectF, end: QRectF) -> None:
        low, colour = max(start.bottom(), end.bottom()) + 22, self.canvas.theme.muted
        left, right = start.center().x(), end.center().x()
        corners = (left, start.bottom() + 8), (left, low), (right, low), (right, end.bottom() + 8)
        self.canvas.line([QPointF(*corner) for corner in corners], colour, 1.5)
        words = "← skip" if self.back else "skip →"
        self.canvas.text(QRectF(left, low + 2, right - left, LINE), words, colour=colour)


def _weights_of(trace: Trace, layer: str, back: bool) -> Stack | None:
    """If they are few enough to write out."""
    if np.ndim(trace[layer].params.get("weight", 0)) < 2:
        return None
    stack = stack_of(trace, Tensor(layer, "param_grad" if back else "param", "weight"))
    return stack if max(stack.values.shape) <= 5 else None


def _title_of(weight: Array) -> str:
    if weight.ndim == 2:
        return "weights"
    return "filter" if len(weight) == 1 else "filters" if weight.shape[1] == 1 else "filter 0"


def _weight_side(shown: list[Stack]) -> float:
    """Weights have more room, the fewer they are."""
    if sum(stack.values.shape[2] for stack in shown) <= 2:
        return 58
    return 42 if len(shown) == 1 else 27


def _side_for(stack: Stack, height: float) -> float:
    maps, rows, _ = stack.values.shape
    return float((height - GAP * (maps - 1)) / (maps * rows))


def _scale_of(scales: Scales, tensor: Tensor, channel: int | None) -> Scale:
    """A filter whose weights add up to 1 makes a picture of a picture, and is shown as one."""
    record, picture = scales.trace.layers.get(tensor.layer), scales.of(PICTURE)
    if record and picture.ramp == "light" and tensor.role == "output":
        weight = record.params.get("weight", np.zeros(1))
        if record.sources == (INPUT,) and len(weight) == 1 and abs(weight.sum() - 1) < 0.25:
            return picture
    return scales.of(tensor, channel if tensor == PICTURE else None)


def _mark_reach(canvas: Canvas, rects: list[QRectF], cells: Array) -> None:
    maps = cells if cells.ndim == 3 else cells.reshape(1, -1, 1)
    for rect, reached in zip(rects, maps, strict=False):
        if len(places := np.argwhere(reached)):
            first, last = places.min(axis=0), places.max(axis=0)
            mark(canvas, cell_rect(rect, reached.shape, *first, *(last - first + 1)))
