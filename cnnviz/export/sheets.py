"""One array as a sheet of maps, and many as a poster. Every cell is a whole number of pixels."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.export.choices import Look
from cnnviz.export.figure import Figure
from cnnviz.export.picking import Picked
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Align, Canvas, text_width
from cnnviz.paint.grids import Grid, draw_grid, draw_legend, legend_texts
from cnnviz.paint.maps import tiled
from cnnviz.paint.scales import Scale, rgb_colours
from cnnviz.paint.theme import Theme
from cnnviz.story.numbers import number, probability

MARGIN, HEADING, CAPTION, LEGEND = 20, 46, 17, 30
# About how much room the maps of a sheet get, and those of one layer on a poster.
SHEET, POSTER_PART = (840, 420), (440, 230)
LARGEST_CELL = 52
# With more maps than this, they are drawn as one mosaic, without their numbers.
MOST_TILES = 1024
# A row of numbers up to this long gets a captioned square for each.
MOST_SQUARES = 32
# Under maps smaller than this, the numbers would outweigh the maps.
SMALLEST_CAPTIONED = 16


class Block:
    """Where the heading, the tiles and the legend of one array go."""

    def __init__(self, picked: Picked, look: Look, room: tuple[int, int], note: str = "") -> None:
        self.picked, self.look = picked, look
        values = picked.values
        self.is_row = values.size == len(values) and values.ndim != 2
        self.in_colour = bool(picked.lights) and len(values) <= MOST_TILES
        # A row for each filter, and a column for each channel that it reads.
        self.is_table = values.ndim == 4 and values.shape[1] > 1 and not self.in_colour
        count = len(values) if self.is_row or self.in_colour else math.prod(values.shape[:-2])
        self.places: Array | None = None
        if count > (MOST_SQUARES if self.is_row else MOST_TILES) or (
            self.is_table and values.shape[2:] == (1, 1)
        ):
            self.places, count = _mosaic(values, room[0] / room[1]), 1
        self.count = count
        self.shape = (1, 1) if self.is_row else values.shape[-2:]
        self.shape = self.shape if self.places is None else self.places.shape
        self.note = " · ".join(filter(None, [note, picked.note, self._reading()]))
        self.is_table &= self.places is None
        self.captions = self._captions() if look.labels and count > 1 and not self.is_table else []
        self._measure(room)
        if self.captions and max(self.tile) < SMALLEST_CAPTIONED and not self.is_row:
            self.captions, self.note = [], f"{self.note} · in rows of {self.across}"
            self._measure(room)

    def _reading(self) -> str:
        """How to read it, where that is not plain."""
        if self.in_colour:
            return "as colours, grey is 0"
        if self.is_row:
            return "" if self.places is None else f"in rows of {self.shape[1]}"
        if self.is_table:
            return "filters down, channels across"
        return "units down, inputs across" if self.picked.axes[0] == "unit" else ""

    def _captions(self) -> list[str]:
        scales = self.picked.scales
        names = self.picked.classes or [str(place) for place in range(self.count)]
        if len(set(scales)) > 1 and self.look.legend and self.picked.layer != "input":
            return [f"{n}: ±{legend_texts(s)[1]}" for n, s in zip(names, scales, strict=True)]
        return list(names)

    def _measure(self, room: tuple[int, int]) -> None:
        look, (rows, columns), count = self.look, self.shape, self.count
        fixed = self.picked.values.shape[1] if self.is_table else 0
        tries = [fixed] if fixed else range(1, count + 1)

        def cell_with(across: int) -> float:
            width, height = room[0] / across - 6, room[1] / -(-count // across) - 6
            return min(LARGEST_CELL, width / columns, height / rows) * (
                0.7 if count % across else 1
            )

        self.across = max(tries, key=lambda across: (cell_with(across), across))
        cell = max(cell_with(self.across), 7 if self.is_table else 1 if room == SHEET else 0)
        self.cell = (look.cell or max(1, int(cell * look.scale))) / look.scale
        self.tile = columns * self.cell, rows * self.cell
        gap = self._snap(min(8, max(3, self.tile[0] / 8)))
        widest = min(90, max((text_width(text, SMALL) for text in self.captions), default=0))
        self.pitch = (
            self._snap(max(self.tile[0], widest)) + gap,
            self.tile[1] + gap + self._snap(CAPTION * bool(self.captions)),
        )
        heads = look.labels and self.is_table
        self.left = self._snap(28 * heads)
        self.top = self._snap(HEADING * look.labels + CAPTION * heads)
        self.body = (
            self.across * self.pitch[0] - gap,
            -(-count // self.across) * self.pitch[1] - gap,
        )
        self.has_legend = look.legend and not self.in_colour
        legend = self.has_legend * max(200, 110 * len({s.ramp for s in self.picked.scales}))
        words = max(text_width(self.note), text_width(self.picked.title, LARGE, True)) + 1
        self.width = max(self.left + self.body[0], min(words, room[0]) * look.labels, legend)
        self.height = self.top + self.body[1] + LEGEND * self.has_legend

    def _snap(self, units: float) -> float:
        return round(units * self.look.scale) / self.look.scale

    def tile_rect(self, place: int, x: float = 0, y: float = 0) -> QRectF:
        row, column = divmod(place, self.across)
        left, top = self._snap(x) + self.left, self._snap(y) + self.top
        return QRectF(left + column * self.pitch[0], top + row * self.pitch[1], *self.tile)

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        picked, muted = self.picked, canvas.theme.muted
        if self.look.labels:
            canvas.text(QRectF(x, y, self.width, 20), picked.title, LARGE, None, True, "left")
            canvas.text(QRectF(x, y + 21, self.width, 18), self.note, BODY, muted, align="left")
        for place in range(self.count):
            rect = self.tile_rect(place, x, y)
            self._draw_tile(canvas, rect, place)
            if self.captions:
                fills = self.pitch[0] - rect.width() < 9
                under = QRectF(rect.left(), rect.bottom() + 2, self.pitch[0] - 3, CAPTION - 2)
                under.setWidth(rect.width() + 1 if fills else under.width())
                align: Align = "centre" if fills else "left"
                canvas.text(under, self.captions[place], SMALL, muted, align=align)
            elif self.is_table and self.look.labels:
                self._draw_heads(canvas, rect, *divmod(place, self.across))
        if self.has_legend:
            width = min(self.width - self.left, max(200, min(self.body[0], 300)))
            self._draw_legend(canvas, QRectF(x + self.left, y + self.height - 18, width, 18))

    def _draw_heads(self, canvas: Canvas, rect: QRectF, row: int, column: int) -> None:
        muted = canvas.theme.muted
        if column == 0 and row % math.ceil(14 / self.pitch[1]) == 0:
            beside = QRectF(rect.left() - 30, rect.top(), 25, rect.height())
            canvas.text(beside, str(row), SMALL, muted, align="right")
        if row == 0 and column % math.ceil(22 / self.pitch[0]) == 0:
            above = QRectF(rect.center().x() - 15, rect.top() - CAPTION - 1, 30, CAPTION)
            canvas.text(above, str(column), SMALL, muted)

    def _draw_legend(self, canvas: Canvas, rect: QRectF) -> None:
        scales = self.picked.scales
        if len(set(scales)) == 1:
            draw_legend(canvas, rect, scales[0])
        elif self.picked.layer == "input" and self.picked.what == "maps" and len(scales) <= 4:
            each = (self.width + 12) / len(scales)
            for place, scale in enumerate(scales):
                part = QRectF(rect.left() + place * each, rect.top(), each - 12, rect.height())
                draw_legend(canvas, part, scale)
        else:
            draw_legend(canvas, rect, scales[0], ("−", "+ (a scale each)"))

    def _draw_tile(self, canvas: Canvas, rect: QRectF, place: int) -> None:
        picked, theme, labelled = self.picked, canvas.theme, self.look.labels
        if self.places is not None:
            colours = _colours(picked, theme).ravel()
            canvas.cells(rect, np.where(self.places >= 0, colours[self.places], 0))
        elif self.in_colour:
            limit = picked.scales[place % len(picked.scales)].high
            canvas.cells(rect, rgb_colours(0.5 + picked.values[place, picked.lights] / (2 * limit)))
        else:
            values = picked.values.reshape(self.count, *self.shape)[place]
            scale = picked.scales[place * len(picked.scales) // self.count]
            if labelled and not picked.over:
                write = probability if _are_probabilities(picked) else number
                grid = Grid("", values, scale, lambda *_: None, write=write)
                draw_grid(canvas, rect, grid, gaps=False)
                return
            canvas.cells(rect, scale.colours(values, theme))
        if labelled and picked.over:
            canvas.painter.setOpacity(0.3 if picked.over.input_is_colour else 0.16)
            canvas.cells(rect, picked.over.picture_colours(theme))
            canvas.painter.setOpacity(1)
        if labelled:
            canvas.outline(rect, theme.border, 1)


def sheet(picked: Picked, look: Look) -> Figure:
    block = Block(picked, look, SHEET, picked.network)
    margin = round(MARGIN * look.scale) / look.scale if look.labels or block.has_legend else 0
    return Figure(
        block.width + 2 * margin,
        block.height + 2 * margin,
        lambda canvas: block.draw(canvas, margin, margin),
        " · ".join(filter(None, [picked.network, picked.title])),
        picked.record,
    )


def poster(arrays: Sequence[Picked], look: Look, heading: str, note: str) -> Figure:
    """In reading order. The input has the first row to itself, beside the heading."""
    first = arrays[0]
    leads = first.layer == "input" and len(arrays) > 1 and look.labels
    blocks = [Block(picked, look, POSTER_PART) for picked in arrays[leads:]]
    across = max(1, min(len(blocks), round(math.sqrt(0.8 * len(blocks)))))
    widths = [max(block.width for block in blocks[n::across]) + 36 for n in range(across)]
    width = max(sum(widths) - 36, 640 * look.labels) + 2 * MARGIN
    places, y, words = [], MARGIN + 76.0 * look.labels, width - 2 * MARGIN
    if leads:
        lead = Block(first, look, (330, 112))
        places.append((lead, width - MARGIN - lead.width, float(MARGIN)))
        y, words = max(y, MARGIN + lead.height + 24), words - lead.width - 20
    for start in range(0, len(blocks), across):
        row = blocks[start : start + across]
        places += [(block, MARGIN + sum(widths[:n]), y) for n, block in enumerate(row)]
        y += max(block.height for block in row) + 28

    def draw(canvas: Canvas) -> None:
        if look.labels:
            canvas.text(QRectF(MARGIN, MARGIN, words, 32), heading, 26, None, True, "left")
            line = QRectF(MARGIN, MARGIN + 36, words, 20)
            canvas.text(line, note, LARGE, canvas.theme.muted, align="left")
        for block, left, top in places:
            block.draw(canvas, left, top)

    ranges = {k: v for picked in arrays for k, v in picked.record["colour_ranges"].items()}
    record = {"network": first.network, "layer": None, "shows": first.what, "colour_ranges": ranges}
    return Figure(width, y - 28 + MARGIN, draw, heading, record)


def _mosaic(values: Array, aspect: float) -> Array:
    """Each drawn cell's flat position in the array, or below 0 for a gap."""
    if values.ndim == 4 and values.shape[2:] == (1, 1) and values.shape[1] > 1:
        return np.arange(values.size).reshape(values.shape[:2])
    # Not through the cache, which would keep the largest of these for good.
    return tiled.__wrapped__(values.shape, aspect)


def _colours(picked: Picked, theme: Theme) -> Array:
    scales: Sequence[Scale] = picked.scales
    parts = picked.values.reshape(len(scales), -1)
    return np.stack([s.colours(part, theme) for s, part in zip(scales, parts, strict=True)])


def _are_probabilities(picked: Picked) -> bool:
    return picked.what == "maps" and picked.kind == "Softmax"
