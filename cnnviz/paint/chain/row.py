"""One row of a chain: the values of its layers from left to right, or their gradients."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, LOSS, PICTURE, TARGET, ArrayRef, Cell
from cnnviz.paint.canvas import LINE, SMALL, Canvas, Hit, cell_rect, fitting, text_width
from cnnviz.paint.chain.stacks import GAP, Stack, scale_of, stack_of
from cnnviz.paint.grids import SMALLEST_TEXT, Grid, draw_grid
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scales
from cnnviz.story.numbers import NEARLY_ZERO, full, number, short_forms

MOST_LAYERS = 7
# Heights: the room for a legend, for a skip's line, and for the word over the biases.
LEGEND, SKIP, BIAS = 28, 44, 18
CLASS_NAME_WIDTH, LARGEST_CELL, LOSS_WIDTH = 64, 76, 58
SIDES = [LARGEST_CELL * 0.98**step for step in range(444)]
NARROWEST_LEGEND, WIDEST_LEGEND = 110, 160
PHOTO_GAP = 40
# Narrower cells than this have no room for a number such as −0.32.
NARROW_CELL = 36


class Manner(NamedTuple):
    """How much room a row gives to words, and how much of the pass it has to show."""

    narrowest: float
    title: float
    foot: float
    smallest_text: int
    # Every layer and weight in cells of one size, with the biases, the target and the loss.
    is_whole: bool


ROOMY = Manner(76, 2 * LINE + 8, LEGEND, SMALLEST_TEXT, is_whole=False)
WHOLE = Manner(34, LINE + 4, 6, 7, is_whole=True)


class ChainColumn(NamedTuple):
    kind: Literal["maps", "weights", "arrow", "target", "loss"]
    layer: str = ""
    stack: Stack | None = None
    biases: Stack | None = None

    def height(self, side: float) -> float:
        own = self.stack.height(side) if self.stack else side
        return own + BIAS + side if self.biases else own


class ChainRow:
    """The columns that fit a width. `draw` shows them for a pass, forward or backward."""

    def __init__(self, canvas: Canvas, area: QRectF, scales: Scales, manner: Manner) -> None:
        self.canvas, self.scales, self.trace, self.manner = canvas, scales, scales.trace, manner
        self.area = area
        # The new numbers after an update have decimals, and get cells so much wider.
        self.stretch = 1.0
        # Where each cell that was drawn lies, by stack.
        self.drawn: list[tuple[Stack, list[QRectF]]] = []
        for count in range(MOST_LAYERS, 0, -1):
            self._plan(list(self.trace.layers)[:count])
            if manner.is_whole or self._total_width(0) <= area.width():
                break
        # The same for every map, so that shrinking is seen.
        room = area.height() - manner.title - self.foot
        sized = [each for each in self.columns if manner.is_whole or each.kind == "maps"]
        self.side = largest_side(
            lambda side: (
                self._total_width(side) <= area.width()
                and max(each.height(side) for each in sized) <= room
            )
        )

    def height(self, side: float, only_weights: bool = False) -> float:
        """What the row needs, with cells of this side."""
        columns = (each for each in self.columns if not only_weights or each.kind == "weights")
        tallest = max((each.height(side) for each in columns), default=side)
        return tallest + self.manner.title + self.foot

    def places(self) -> Iterator[tuple[ChainColumn, float]]:
        """Each column with its middle."""
        x = self.area.center().x() - self._total_width(self.side) / 2
        for column in self.columns:
            width = self._width(column, self.side)
            yield column, x + width / 2
            x += width

    def draw(self, band: QRectF, backward: bool, reach: Mapping[str, Array] = {}) -> None:
        """Within these rows of the canvas. `reach` has the cells of each layer to outline."""
        middle, wholes, last = self.middle_of(band), {}, QRectF()
        for column, x in self.places():
            centre = QPointF(x, middle)
            if backward and self._is_jumped(column.layer):
                continue
            if column.kind == "arrow":
                self._draw_arrow(QRectF(x - 60, middle - 12, 120, 24), backward)
            elif column.kind == "weights":
                self.draw_weights(centre, column, self.trace, backward)
            elif column.kind == "maps":
                rects, wholes[column.layer] = self._draw_maps(centre, column.layer, backward)
                _mark_reach(self.canvas, rects, reach.get(column.layer))
                last = rects[0]
            elif column.kind == "target" and column.stack and not backward:
                rects = self.draw_stack(centre, column.stack, self.side)
                self.draw_title(rects[0], "target")
            elif column.kind == "loss" and not backward:
                self.draw_loss(centre, self.trace, "loss", Cell(LOSS))
        for before, name in pairwise(wholes):
            for source in self.trace[name].sources:
                if source != before and source in wholes:
                    self._draw_skip(wholes[source], wholes[name], backward)
        if self.side >= 16:
            self._draw_class_names(last)

    def middle_of(self, band: QRectF) -> float:
        return band.center().y() + (self.manner.title - self.foot) / 2

    def rect_of(self, cell: Cell) -> QRectF | None:
        """Where a cell has been drawn."""
        for stack, rects in self.drawn:
            if stack.tensor != cell.tensor:
                continue
            shape = stack.rows, stack.columns
            if stack.is_list and cell.at[0] < max(shape):
                return cell_rect(rects[0], shape, *divmod(cell.at[0], stack.columns))
            if not stack.is_list and cell.at[:-2] in stack.prefixes:
                return cell_rect(rects[stack.prefixes.index(cell.at[:-2])], shape, *cell.at[-2:])
        return None

    def draw_weights(
        self, centre: QPointF, column: ChainColumn, trace: Trace, backward: bool
    ) -> None:
        """Of another trace than the row's own, they are the new ones after an update."""
        canvas, record, is_new = self.canvas, trace[column.layer], trace is not self.trace

        def stack(key: str) -> Stack:
            return stack_of(
                trace, ArrayRef(record.name, "param_grad" if backward else "param", key)
            )

        weights, side = stack("weight"), self._weight_side(self.side)
        # Each slice stands level with the channel that it reads, or the map that it makes.
        beside = record.input if record.params["weight"].shape[1] > 1 else record.output
        rows = beside.shape[1] if beside.ndim == 3 and not self.manner.is_whole else 0
        pitch = max(rows * self.side, weights.rows * side) + GAP
        centre = centre - QPointF(0, (BIAS + side) / 2 if column.biases else 0)
        rects = self.draw_stack(centre, weights, side, pitch, is_new)
        whole = rects[0].united(rects[-1])
        if not is_new:
            canvas.landmarks[str(weights.tensor)] = whole
        title = f"{'new ' * is_new}{_title_of(record)}"
        self.draw_title(whole, *((title, "gradient") if backward else ("", title)))
        below = QRectF(centre.x() - 60, whole.bottom(), 120, BIAS)
        bias = "" if backward else _bias_text(record.params.get("bias"))
        if column.biases:
            canvas.text(below, "bias", SMALL, canvas.theme.muted)
            place = QPointF(centre.x(), below.bottom() + side / 2)
            self.draw_stack(place, stack("bias").lying(), side, is_new=is_new)
        elif bias:
            canvas.text(below.adjusted(0, 4, 0, 10), bias, 13, canvas.theme.muted)
        else:
            self._draw_arrow(below.adjusted(0, 4, 0, 10), backward)

    def draw_stack(
        self, centre: QPointF, stack: Stack, side: float, pitch: float = 0, is_new: bool = False
    ) -> list[QRectF]:
        """`pitch` is from the top of one map to the top of the next."""

        def new_hit(place: int, row: int, column: int) -> Hit:
            cell = stack.cell(place, row, column)
            at = "/".join(map(str, (cell.tensor.layer, cell.tensor.key, *cell.at)))
            address = f"update/{at if cell.tensor.role == 'param' else 'result'}"
            return Hit(f"new {stack.hit(place, row, column).text}", action=("go", address))

        across = side * (self.stretch if is_new else 1)
        width, height = stack.columns * across, stack.rows * side
        write: Callable[[float, int], str] = number
        if self.manner.is_whole and across < NARROW_CELL:
            write = partial(_fitting, across)
        last = self.trace.last
        if self.manner.is_whole and last.layer.gives and stack.tensor == ArrayRef(last.name):
            write = partial(_chance, write)
        rects = []
        for place, values in enumerate(stack.values):
            down = (place - (len(stack.values) - 1) / 2) * (pitch or height + GAP) - height / 2
            rect = QRectF(round(centre.x() - width / 2), round(centre.y() + down), width, height)
            hit = partial(new_hit if is_new else stack.hit, place)
            grid = Grid(
                "",
                values,
                scale_of(self.scales, stack.tensor, place),
                hit,
                None,
                write,
                self.manner.smallest_text,
            )
            draw_grid(self.canvas, rect, grid, gaps=False)
            rects.append(rect)
        if not is_new:
            self.drawn.append((stack, rects))
        return rects

    def draw_title(self, over: QRectF, title: str, note: str = "") -> QRectF:
        """With a second line in grey, where there is room. Gives the lowest line's place."""
        canvas, is_whole = self.canvas, self.manner.is_whole
        line = QRectF(
            over.center().x() - 150, over.top() - LINE - (1 if is_whole else 7), 300, LINE
        )
        if is_whole:
            return canvas.text(line, title or note, bold=True)
        canvas.text(line.translated(0, -LINE) if note else line, title, 14, bold=True)
        return canvas.text(line, note, colour=canvas.theme.muted)

    def draw_loss(self, centre: QPointF, trace: Trace, title: str, cell: Cell | None) -> None:
        assert trace.loss is not None
        theme, box = self.canvas.theme, QRectF(0, 0, LOSS_WIDTH - 4, 34)
        box.moveCenter(centre)
        self.canvas.fill(box, theme.tint(theme.loss, 0.15), 5)
        text = number(trace.loss)
        self.canvas.text(box, text, 16 if len(text) < 6 else SMALL, theme.loss, True)
        action = None if cell else ("go", "update/result")
        self.canvas.spots.add(box, Hit(f"{title} = {full(trace.loss)}", cell, action=action))
        self.draw_title(box, title)

    def _plan(self, layers: list[str]) -> None:
        trace, is_whole = self.trace, self.manner.is_whole
        self.columns = [ChainColumn("maps", INPUT, stack_of(trace, PICTURE))]
        for name in layers:
            maps = ChainColumn("maps", name, stack_of(trace, ArrayRef(name)))
            self.columns += [_leading_to(trace, name, is_whole), maps]
        if is_whole and trace.loss is not None:
            self.columns += [
                ChainColumn("target", "", stack_of(trace, TARGET)),
                ChainColumn("loss"),
            ]
        is_end = len(layers) == len(trace.layers) and trace.output.ndim == 1
        self.classes = trace.network.classes if is_end and not is_whole else ()
        has_skip = any(len(trace[name].sources) > 1 for name in layers)
        self.foot = self.manner.foot + SKIP * has_skip
        # A long network has no room to spare between its layers.
        self.margin = 56 if len(layers) <= 2 else 14 if is_whole else 26

    def _total_width(self, side: float) -> float:
        names = CLASS_NAME_WIDTH if self.classes else 0
        return sum(self._width(column, side) for column in self.columns) + names

    def _width(self, column: ChainColumn, side: float) -> float:
        if column.stack is None:
            return self.margin + 4 if column.kind == "arrow" else LOSS_WIDTH
        if column.kind == "maps":
            title = text_width(column.layer, bold=True) + 2 if self.manner.is_whole else 0
            return max(self.manner.narrowest, title, column.stack.columns * side)
        cells = max(column.stack.columns, column.biases.columns if column.biases else 0)
        side = self._weight_side(side) if column.kind == "weights" else side
        return max(self.manner.narrowest, cells * side + self.margin + 8 * self.manner.is_whole)

    def _weight_side(self, side: float) -> float:
        """In a roomy row weights have more room, the fewer they are."""
        if self.manner.is_whole:
            return side
        shown = [each.stack for each in self.columns if each.kind == "weights" and each.stack]
        most = 58 if sum(stack.columns for stack in shown) <= 2 else 42 if len(shown) == 1 else 27
        room = self.area.height() - self.manner.title - self.foot
        return min(most, *((room - each.height(0)) / each.values[..., 0].size for each in shown))

    def _is_jumped(self, layer: str) -> bool:
        """Backward goes from cross-entropy straight to the scores."""
        trace = self.trace
        return self.manner.is_whole and trace.joins_softmax_and_loss and layer == trace.last.name

    def _draw_maps(self, centre: QPointF, name: str, backward: bool) -> tuple[list[QRectF], QRectF]:
        """Gives each map's place, and that of them all with their legend."""
        canvas = self.canvas
        stack = stack_of(self.trace, ArrayRef(name, "output_grad" if backward else "output"))
        rects = self.draw_stack(centre, stack, self.side)
        whole, shape = rects[0].united(rects[-1]), self.trace.architecture.shape_of(name)
        is_given = backward and self.manner.is_whole and self.trace.loss is None
        title = f"{name}, as given" if is_given and name == self.trace.last.name else name
        note = self.draw_title(whole, title, "gradient" if backward else shape_text(shape))
        if whole.width() >= NARROWEST_LEGEND and not self.manner.is_whole:
            width = min(whole.width(), WIDEST_LEGEND)
            legend = QRectF(whole.center().x() - width / 2, whole.bottom() + 6, width, 16)
            draw_legend(canvas, legend, scale_of(self.scales, stack.tensor, None))
            whole = whole.united(legend)
        canvas.landmarks[str(stack.tensor)] = whole
        canvas.landmarks.setdefault(f"{name} shape", note)
        if stack.tensor == PICTURE:
            self._draw_photo(rects[len(rects) // 2])
        return rects, whole

    def _draw_arrow(self, place: QRectF, backward: bool) -> None:
        size = 14 if self.margin < 20 else 18
        self.canvas.text(place, "←" if backward else "→", size, self.canvas.theme.muted)

    def _draw_photo(self, channel: QRectF) -> None:
        """Three channels of a photo are also shown together, if there is room on their left."""
        canvas, photo = self.canvas, channel.translated(-channel.width() - PHOTO_GAP, 0)
        if self.scales.input_is_colour and photo.left() >= 0:
            canvas.cells(photo, self.scales.picture_colours(canvas.theme))
            self.draw_title(photo, "photo")
            between = QRectF(photo.topRight(), channel.bottomLeft())
            canvas.text(between, "=", 18, canvas.theme.muted)
            canvas.landmarks["photo"] = photo

    def _draw_class_names(self, scores: QRectF) -> None:
        for unit, name in enumerate(self.classes):
            top = scores.top() + unit * self.side
            beside = QRectF(scores.right() + 8, top, CLASS_NAME_WIDTH, self.side)
            self.canvas.text(beside, name, colour=self.canvas.theme.muted, align="left")

    def _draw_skip(self, start: QRectF, end: QRectF, backward: bool) -> None:
        low, colour = max(start.bottom(), end.bottom()) + 22, self.canvas.theme.muted
        left, right = start.center().x(), end.center().x()
        corners = (left, start.bottom() + 8), (left, low), (right, low), (right, end.bottom() + 8)
        self.canvas.line([QPointF(*corner) for corner in corners], colour, 1.5)
        words = "← skip" if backward else "skip →"
        self.canvas.text(QRectF(left, low + 2, right - left, LINE), words, colour=colour)


def largest_side(fits: Callable[[float], bool]) -> float:
    """Of a cell. If no side fits, a tiny one."""
    return SIDES[bisect_left(SIDES, True, hi=len(SIDES) - 1, key=fits)]


def _leading_to(trace: Trace, layer: str, is_whole: bool) -> ChainColumn:
    """The layer's weights, if they are few enough to write out, or else an arrow."""
    record = trace[layer]
    if len(record.layer.param_axes.get("weight", ())) >= 2:
        weights = stack_of(trace, ArrayRef(layer, "param", "weight"))
        if max(weights.values.shape) <= (12 if is_whole else 5):
            has_biases = is_whole and "bias" in record.params
            biases = (
                stack_of(trace, ArrayRef(layer, "param", "bias")).lying() if has_biases else None
            )
            return ChainColumn("weights", layer, weights, biases)
    return ChainColumn("arrow", layer)


def _title_of(record: LayerTrace) -> str:
    weight = record.params["weight"]
    if not record.layer.has_filters:
        return "weights"
    if len(weight) == 1:
        return "filter"
    return "filters" if weight.shape[1] == 1 else f"{record.layer.param_axes['weight'][0]} 0"


@lru_cache(maxsize=4096)
def _fitting(width: float, value: float, decimals: int) -> str:
    """The fullest form that a cell of this width can hold. Digits go before the type shrinks."""
    forms = short_forms(value)
    rounded = [form for form in forms if not form.startswith("≈")]
    for size in range(SMALLEST_TEXT + 1, SMALLEST_TEXT - 3, -1):
        if form := fitting(rounded, width - 3.5, size):
            return form
    return min(forms, key=text_width)


def _chance(write: Callable[[float, int], str], value: float, decimals: int) -> str:
    """Softmax never gives exactly 1 or 0."""
    return "≈1" if value >= 0.995 else write(value, decimals) if value else NEARLY_ZERO


def _bias_text(biases: Array | None) -> str:
    if biases is None or not biases.any():
        return ""
    return f"bias {number(biases.item())}" if len(biases) == 1 else "+ biases"


def _mark_reach(canvas: Canvas, rects: list[QRectF], cells: Array | None) -> None:
    if cells is None:
        return
    maps = cells if cells.ndim == 3 else cells.reshape(1, -1, 1)
    for rect, reached in zip(rects, maps, strict=False):
        if len(places := np.argwhere(reached)):
            first, last = places.min(axis=0), places.max(axis=0)
            mark(canvas, cell_rect(rect, reached.shape, *first, *(last - first + 1)))
