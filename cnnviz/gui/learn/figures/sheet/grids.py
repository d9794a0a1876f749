"""A reading on a sheet: as large cells with their numbers, or as pictures where it has many."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QSizeF

from cnnviz.core.arrays import Array, Index, ravel, shape_text, unravel
from cnnviz.core.terms import LOSS, PICTURE, Cell, Factor
from cnnviz.course.lessons.schema import Headings
from cnnviz.course.lessons.sheets import MOST_NUMBERED, stacked
from cnnviz.gui.learn.figures.sheet.pieces import LABEL_SIZE, PICTURE_UNITS, Piece
from cnnviz.gui.learn.figures.sheet.sources import Sources, short
from cnnviz.paint.canvas import Canvas, Hit, cell_rect, text_width
from cnnviz.paint.chain.stacks import scale_of
from cnnviz.paint.grids import ink_on
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.maps import mark, tiled
from cnnviz.paint.scales import LIGHTS, UNCOLOURED, Scale, Scales, around_zero
from cnnviz.story.numbers import full

MOST_STACKED, MOST_ACROSS, MOST_MAPS = 3, 8, 32
BETWEEN_MAPS, TILE_UNITS = 8, 3
# The smallest cell on which another number can lie, and the smallest type.
ROOMY_CELL, SMALLEST_TYPE = 36, 10
# The least room for a number that stands alone, however small the pictures beside it.
LONE_CELL = QSizeF(76, 46)
# Cells with numbers keep to the paler part of their scale, so that marks stand out on them.
PALER = 2.0


@dataclass(frozen=True)
class Markings:
    """What all the grids of a sheet are drawn with."""

    scales: Scales
    sources: Sources
    # The cells of the answer, with what has been typed there, and those of them that are wrong.
    typed: Mapping[Cell, str]
    wrong: frozenset[Cell]
    # The numbers that the learner may change.
    offered: frozenset[Cell]


class GridPiece(Piece):
    """The maps of one reading. Up to three are stacked, and more stand in rows."""

    def __init__(self, title: str, grid: Factor, markings: Markings, headings: Headings) -> None:
        assert grid.tensor is not None and grid.places is not None
        self.title, self.grid, self.tensor, self.headings = title, grid, grid.tensor, headings
        self.markings, self.trace = markings, markings.scales.trace
        values, places = grid.values, grid.places
        is_row = values.ndim == 1 < len(grid.tensor_shape) and np.all(np.diff(places) == 1)
        if values.ndim == 1 and len(values) > MOST_NUMBERED:
            order = tiled(values.shape)
            values, places = values[order], np.where(order < 0, -1, places[order])
        elif is_row:
            values, places = values[None], places[None]
        self.count = len(stacked(values))
        self.values, self.places = (stacked(each)[:MOST_MAPS] for each in (values, places))
        self.shape = self.values.shape[1:]
        is_a_map = self.tensor.role.startswith("output") and self.shape == grid.tensor_shape[1:]
        # The maps of a picture all have its scale, so that shrinking is seen.
        self.longest = max(self.trace.input.shape[1:] if is_a_map else (), default=0)
        self.longest = max(self.longest, *self.shape)
        self.is_picture = self.longest > MOST_NUMBERED
        is_stacked = self.count <= MOST_STACKED and not self.is_picture
        self.across = 1 if is_stacked else min(self.count, MOST_ACROSS)
        self.stack = -(-len(self.values) // self.across)
        self.foot = 44 if self.is_picture else 24 * bool(headings.columns)
        self.margin = max((text_width(name, LABEL_SIZE) + 12 for name in headings.rows), default=0)

    def size(self, unit: float) -> QSizeF:
        one = self._map_size(unit)
        return QSizeF(
            self.across * (one.width() + BETWEEN_MAPS) - BETWEEN_MAPS,
            self.stack * (one.height() + BETWEEN_MAPS) - BETWEEN_MAPS,
        )

    def _map_size(self, unit: float) -> QSizeF:
        rows, columns = self.shape
        side = PICTURE_UNITS * unit / self.longest if self.is_picture else unit
        if self.across > 1:
            side = TILE_UNITS * unit / max(self.shape)
        if self.grid.values.shape == self.grid.tensor_shape == ():  # Such as a count.
            return QSizeF(1.3 * side, side).expandedTo(LONE_CELL)
        # A list or a single number may have decimals to hold.
        width = max(side * 1.3, 54) if columns == 1 and not self.is_picture else side * columns
        return QSizeF(width, side * rows)

    @property
    def landmark(self) -> QRectF:
        """With the lines under a picture, which tell its size."""
        wider = max(0, 110 - self.rect.width()) / 2 if self.is_picture else 0
        return self.rect.adjusted(-wider, 0, wider, self.foot)

    def rect_of(self, first: Cell, last: Cell) -> QRectF | None:
        """The box from one cell to another of the same map, as far as it is on show."""
        if first.tensor != self.tensor:
            return None
        for number in range(len(self.values)):
            start, end = self._place_of(first, number), self._place_of(last, number)
            if start and end:
                whole, corner = self._map_rect(number), partial(cell_rect, shape=self.shape)
                ends = (corner(whole, row=row, column=column) for row, column in (start, end))
                box = QRectF.united(*ends) & whole
                return box if min(box.width(), box.height()) > 0.01 else None
        return None

    def draw(self, canvas: Canvas) -> None:
        for number in range(len(self.values)):
            self._draw_map(canvas, number)
        for first, last in self.markings.sources.boxes:
            if box := self.rect_of(first, last):
                canvas.outline(mark(canvas, box), canvas.theme.amber, 3.4)
        for row, name in enumerate(self.headings.rows[: self.shape[0]]):
            line = cell_rect(self.rect, self.shape, row, 0)
            beside = QRectF(line.left() - self.margin, line.top(), self.margin - 10, line.height())
            canvas.text(beside, name, LABEL_SIZE, canvas.theme.muted, align="right")
        for column, name in enumerate(self.headings.columns[: self.shape[1]]):
            under = cell_rect(self.rect, self.shape, self.shape[0], column)
            under.setHeight(28)
            canvas.text(under, name, LABEL_SIZE, canvas.theme.muted)
        if self.is_picture:
            self._draw_foot(canvas)

    def _map_rect(self, number: int) -> QRectF:
        whole = self.rect.adjusted(0, 0, BETWEEN_MAPS, BETWEEN_MAPS)
        slot = cell_rect(whole, (self.stack, self.across), *divmod(number, self.across))
        rect = QRectF(slot.topLeft(), self._map_size(self.unit))
        return rect.translated(0, (slot.height() - BETWEEN_MAPS - rect.height()) / 2)

    def _corner_of(self, number: int) -> Index | None:
        """The index of a map's top left cell, if it is cut straight from a map of the array."""
        shape, places = self.grid.tensor_shape, self.places[number]
        inside = np.flatnonzero(places >= 0)
        if len(shape) < 2 or not len(inside):
            return None
        corners = set()
        for flat in inside[[0, -1]].tolist():
            *prefix, row, column = unravel(int(places.flat[flat]), shape)
            down, across = divmod(flat, self.shape[1])
            corners.add((*prefix, row - down, column - across))
        return corners.pop() if len(corners) == 1 else None

    def _place_of(self, cell: Cell, number: int) -> tuple[int, int] | None:
        if corner := self._corner_of(number):
            is_here = cell.at[:-2] == corner[:-2]
            return (cell.at[-2] - corner[-2], cell.at[-1] - corner[-1]) if is_here else None
        shape = self.grid.tensor_shape
        if not all(0 <= at < side for at, side in zip(cell.at, shape, strict=True)):
            return None
        found = np.argwhere(self.places[number] == (ravel(cell.at, shape) if shape else 0))
        return (int(found[0, 0]), int(found[0, 1])) if len(found) else None

    def _cell(self, number: int, corner: Index | None, row: int, column: int) -> Cell | None:
        if corner:
            return Cell(self.tensor, (*corner[:-2], corner[-2] + row, corner[-1] + column))
        place = int(self.places[number, row, column])
        return Cell(self.tensor, unravel(place, self.grid.tensor_shape)) if place >= 0 else None

    def _empty(self, number: int) -> Array:
        mask, places = self.markings.sources.empty.get(self.tensor), self.places[number]
        return np.zeros(self.shape, bool) if mask is None else mask[places] & (places >= 0)

    def _scale(self, number: int) -> Scale:
        scales, tensor = self.markings.scales, self.tensor
        is_made_up = self.trace.find(tensor) is None
        if tensor == LOSS or (is_made_up and self.values.size == 1):
            return UNCOLOURED
        if scales.input_is_photo and tensor.role == "output" and self._is_pooled_photo():
            return scales.of(PICTURE, 0)
        if not is_made_up:
            channel = int(self.places[number].max()) // self.trace.input[0].size
            return scale_of(scales, tensor, max(channel, 0))
        if self.is_picture and self.values.min() >= 0:  # Such as a mask.
            return around_zero("value", self.values).from_zero
        if self._has_two_values:  # The ramp's ends are both dark.
            return _paler(around_zero("value", self.values))
        reading = self.tensor.layer
        is_gradient = "gradient" in reading or any(
            first.tensor.is_gradient for first, _ in self.markings.sources.boxes[:1]
        )
        ramp = "gradient" if is_gradient and " * " in reading else "value"
        is_weight = reading.endswith("weight") and " * " not in reading
        return around_zero("weight" if is_weight else ramp, self.values)

    @property
    def _has_two_values(self) -> bool:
        """A picture of one number and its negative, such as signs."""
        values = self.values
        return bool(self.is_picture and values.min() < 0 and np.ptp(np.abs(values)) < 1e-3)

    def _is_pooled_photo(self) -> bool:
        """Only windows without weights lie between it and a grey input."""
        architecture, layer = self.trace.architecture, self.tensor.layer
        while layer in architecture.nodes and (node := architecture[layer]).window:
            if node.learned:
                return False
            layer = node.sources[0]
        return layer == PICTURE.layer != self.tensor.layer and len(self.trace.input) == 1

    def _draw_map(self, canvas: Canvas, number: int) -> None:
        theme, rect, values = canvas.theme, self._map_rect(number), self.values[number]
        empty, corner = self._empty(number), self._corner_of(number)
        scale = self._scale(number)
        colours = (scale if self.is_picture else _paler(scale)).colours(values, theme)
        canvas.cells(rect, np.where(empty, int(f"ff{theme.soft[1:]}", 16), colours))
        canvas.spots.add_grid(rect, self.shape, partial(self._hit, number, corner, empty))
        if not self.is_picture:
            cells = [cell_rect(rect, self.shape, *at) for at in np.ndindex(self.shape)]
            texts = [short(value) for value in values.ravel().tolist()]
            if _type_size(texts, cells[0]) < SMALLEST_TYPE:  # Tiny numbers are the longest.
                texts = ["≈ 0" if 0 < abs(v) < 0.01 else short(v) for v in values.ravel().tolist()]
            size = _type_size(np.array(texts)[~empty.ravel()].tolist(), cells[0])
            for at, box, text in zip(np.ndindex(self.shape), cells, texts, strict=True):
                cell = self._cell(number, corner, *at)
                if cell and cell in self.markings.typed and empty[at]:
                    self._draw_typed(canvas, box, cell)
                elif not empty[at] and size >= SMALLEST_TYPE:
                    self._draw_number(canvas, box, cell, text, size, ink_on(int(colours[at])))
            canvas.outlines(cells, theme.border)
            for at, box in zip(np.ndindex(self.shape), cells, strict=True):
                if self._cell(number, corner, *at) in self.markings.offered:
                    canvas.outline(box.adjusted(4, 4, -4, -4), theme.muted, 1, 4, dashed=True)
        canvas.outline(rect, theme.border, 1)
        inside = np.argwhere(self.places[number] >= 0)
        if corner and len(inside) < values.size:  # Where the padding begins.
            ends = (cell_rect(rect, self.shape, *inside[end].tolist()) for end in (0, -1))
            canvas.outline(QRectF.united(*ends), theme.text, 1.5, dashed=True)

    def _hit(self, number: int, corner: Index | None, empty: Array, row: int, column: int) -> Hit:
        cell = self._cell(number, corner, row, column)
        # A click on the input moves the window there, also from the padding.
        step = cell.at if cell and self.tensor == PICTURE else None
        if cell is None or self.places[number, row, column] < 0:
            return Hit("padding" if cell else "", step=step)
        name = cell if self.trace.has(cell) and not self.grid.derived else self.title
        value = full(self.values[number, row, column])
        return Hit("" if empty[row, column] else f"{name} = {value}", cell, step)

    def _draw_number(
        self, canvas: Canvas, box: QRectF, cell: Cell | None, text: str, size: int, ink: str
    ) -> None:
        over = self.markings.sources.lying.get(cell) if cell else None
        if over is None or box.height() < ROOMY_CELL:
            canvas.text(box, text, size, ink)
            return
        width, height = box.width(), box.height()
        canvas.text(box.adjusted(0, 2, 0, -0.45 * height), text, min(size, int(0.4 * height)), ink)
        chip = box.adjusted(0.16 * width, 0.55 * height, -0.16 * width, -0.07 * height)
        value, scales = self.trace.value(over), self.markings.scales
        colour = int(_paler(scales.of(over.tensor)).colours(np.array([value]), canvas.theme)[0])
        canvas.fill(chip, colour, 5)
        canvas.outline(chip, canvas.theme.muted, 1, 5)
        sign = ("× " if width > 60 else "×") * self.markings.sources.are_multiplied
        words = sign + short(value)
        room = chip.adjusted(-3, -0.2 * height, 3, 0.2 * height)
        canvas.text(chip, words, min(_type_size([words], room), 20), ink_on(colour), True)

    def _draw_typed(self, canvas: Canvas, box: QRectF, cell: Cell) -> None:
        theme, text = canvas.theme, self.markings.typed[cell]
        is_wrong = cell in self.markings.wrong
        canvas.fill(box, theme.tint(theme.error if is_wrong else theme.amber, 0.16))
        colour = theme.text if text else theme.muted
        canvas.text(box, text or "?", max(_type_size([text], box), 8), colour, bool(text))
        if is_wrong:  # So that it does not depend on colour alone.
            canvas.text(QRectF(box.right() - 18, box.top() + 2, 16, 16), "✗", 13, theme.error, True)

    def _draw_foot(self, canvas: Canvas) -> None:
        size = shape_text(self.shape if self.grid.values.ndim > 1 else self.grid.values.shape)
        note = size if self.count == 1 else f"{self.count} maps of {size}"
        middle = self.rect.center().x()
        under = QRectF(middle - 150, self.rect.bottom() + 4, 300, 20)
        canvas.text(under, note, LABEL_SIZE, canvas.theme.muted)
        width = min(max(self.rect.width(), 110), 200)
        line, scale = QRectF(middle - width / 2, under.bottom(), width, 18), self._scale(0)
        if not self._has_two_values:
            draw_legend(canvas, line, scale)
            return
        ends = np.abs(self.values).max() * np.array([-1, 1])
        for place, colour in enumerate(scale.colours(ends, canvas.theme).tolist()):
            swatch = cell_rect(line, (1, 2), 0, place).adjusted(8, 0, -8, 0)
            canvas.fill(swatch, colour, 4)
            canvas.text(swatch, short(round(float(ends[place]), 3)), LABEL_SIZE, ink_on(colour))


def _paler(scale: Scale) -> Scale:
    """In a photo, black and white stay as they are."""
    if scale.ramp in LIGHTS:
        return scale
    return scale._replace(low=PALER * scale.low, high=PALER * scale.high)


def _type_size(texts: list[str], box: QRectF) -> int:
    """The largest in which each of these fits the box."""
    largest = int(min(30, max(0.42 * box.height(), min(13, 0.6 * box.height()))))
    widest = max((text_width(text, 20, True) for text in set(texts)), default=0) / 20
    return min(largest, int(0.84 * box.width() / widest)) if widest else largest
