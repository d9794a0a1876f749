"""One array with its heading, captions and legend. Every cell is a whole number of pixels."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.terms import INPUT
from cnnviz.export.arrays import NamedArray, joined
from cnnviz.export.choices import Look
from cnnviz.export.tiles import tiles_of
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Canvas, cell_rect, text_width
from cnnviz.paint.grids import SMALLEST_TEXT, ink_on
from cnnviz.paint.legend import draw_legend, legend_texts
from cnnviz.paint.pictures import heat_over_input
from cnnviz.paint.scales import Scale
from cnnviz.paint.tiling import best_across
from cnnviz.story.numbers import number, probability

# Heights.
HEADING, CAPTION, LEGEND = 46, 17, 30
# Widths.
ROW_NUMBERS, WIDEST_CAPTION, WIDEST_HEADING = 28, 90, 840
NARROWEST_LEGEND, WIDEST_LEGEND, CHANNEL_LEGEND = 220, 300, 110
LARGEST_CELL, SMALLEST_TABLE_CELL = 52, 7
# Under maps smaller than this, the captions would outweigh the maps.
SMALLEST_CAPTIONED = 16
# Values are written in cells that have room for 0.00, if there are not too many.
SMALLEST_NUMBERED, MOST_NUMBERS, LARGEST_TEXT = 24, 2000, 15


class Room(NamedTuple):
    """About how much the tiles get. They take more rather than go below the smallest cell."""

    width: float
    height: float
    smallest_cell: float = 0


class Block:
    def __init__(self, array: NamedArray, look: Look, room: Room, note: str = "") -> None:
        self.array, self.look = array, look
        self.tiles = tiles = tiles_of(array, room.width / room.height)
        self.has_heads = look.labels and tiles.kind == "table"
        self.has_legend = look.legend and tiles.kind != "colour"
        self.across, self.cell = self._fit(room)
        self.down = math.ceil(tiles.count / self.across)
        self.tile_height, self.tile_width = (cells * self.cell for cells in tiles.shape)

        self.note = joined(note, array.note, tiles.hint)
        self.captions: list[str] = []
        if look.labels and tiles.count > 1 and tiles.kind != "table":
            is_small = max(self.tile_width, self.tile_height) < SMALLEST_CAPTIONED
            if is_small and tiles.kind != "squares":
                self.note = joined(self.note, f"in rows of {self.across}")
            else:
                self.captions = self._captions()
        self._measure()

    def _fit(self, room: Room) -> tuple[int, float]:
        """How many tiles go across, and the side of a cell."""
        count, (rows, columns) = self.tiles.count, self.tiles.shape
        width, height, gap = room.width, room.height, 6
        if self.tiles.kind == "table":
            across, smallest = self.array.values.shape[1], float(SMALLEST_TABLE_CELL)
            down = count // across
            cell = min((width / across - gap) / columns, (height / down - gap) / rows)
        else:
            across, side = best_across(count, columns / rows, width, height, gap)
            cell, smallest = side / columns, room.smallest_cell
        cell = max(min(cell, LARGEST_CELL), smallest)
        pixels = self.look.cell or max(1, int(cell * self.look.scale))
        return across, pixels / self.look.scale

    def _captions(self) -> list[str]:
        array = self.array
        names = list(array.classes or array.colours or map(str, range(self.tiles.count)))
        if not self.has_legend or len(set(array.scales)) == 1 or self._has_channel_legends:
            return names
        ranges = [
            _range_text(scale) if values.any() else "all 0"
            for scale, values in zip(array.scales, array.values, strict=True)
        ]
        return [f"{name}: {limit}" for name, limit in zip(names, ranges, strict=True)]

    @property
    def _has_channel_legends(self) -> bool:
        """Such as a colour picture's red, green and blue."""
        array = self.array
        return (array.layer, array.what) == (INPUT, "maps") and len(array.scales) <= 4

    def _measure(self) -> None:
        gap = self._snap(min(8, max(3, self.tile_width / 8)))
        # From one tile's corner to the next one's.
        self.step_across, self.step_down = self._snap(self.tile_width) + gap, self.tile_height + gap
        if self.captions:
            widest = min(WIDEST_CAPTION, max(text_width(text, SMALL) for text in self.captions))
            self.step_across = max(self.step_across, self._snap(widest) + gap)
            self.step_down += self._snap(CAPTION)
        # The first tile's corner.
        self.left = self.top = 0.0
        if self.has_heads:
            self.left, self.top = self._snap(ROW_NUMBERS), self._snap(HEADING + CAPTION)
        elif self.look.labels:
            self.top = self._snap(HEADING)
        self.tiles_width = self.across * self.step_across - gap
        self.width = self.left + self.tiles_width
        self.height = self.top + self.down * self.step_down - gap
        if self.look.labels:
            words = max(text_width(self.note), text_width(self.array.title, LARGE, bold=True)) + 1
            self.width = max(self.width, min(words, WIDEST_HEADING))
        if self.has_legend:
            ramps = len({scale.ramp for scale in self.array.scales})
            self.width = max(self.width, NARROWEST_LEGEND, ramps * CHANNEL_LEGEND)
            self.height += LEGEND

    def _snap(self, units: float) -> float:
        """To a whole number of pixels."""
        return round(units * self.look.scale) / self.look.scale

    @cached_property
    def _numbers(self) -> tuple[Array, int] | None:
        """Each cell's text, by tile, row and column, and the size of the type.

        All tiles get the same digits and type, or none gets any.
        """
        array, tiles = self.array, self.tiles
        if not self.look.labels or array.overlay or tiles.kind in ("colour", "mosaic"):
            return None
        if self.cell < SMALLEST_NUMBERED or array.values.size > MOST_NUMBERS:
            return None
        write = probability if array.is_probabilities else number
        largest = int(min(LARGEST_TEXT, 0.55 * self.cell))
        for decimals, smallest in ((3, SMALL), (2, SMALLEST_TEXT)):
            texts = [write(value, decimals) for value in array.values.ravel().tolist()]
            widest = max(text_width(text, largest) for text in texts)
            size = min(largest, int(largest * 0.9 * self.cell / widest))
            if size >= smallest:
                return np.array(texts, object).reshape(tiles.count, *tiles.shape), size
        return None

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        if self.look.labels:
            canvas.text(QRectF(x, y, self.width, 20), self.array.title, LARGE, None, True, "left")
            line = QRectF(x, y + 21, self.width, 18)
            canvas.text(line, self.note, BODY, canvas.theme.muted, align="left")
        left, top = self._snap(x) + self.left, self._snap(y) + self.top
        first = QRectF(left, top, self.tile_width, self.tile_height)
        tiles, scales = self.tiles.colours(canvas.theme), self.array.scales
        if self.array.overlay and self.look.labels:
            ramp = scales[0].signed.ramp
            heat, scale = heat_over_input(self.array.overlay, self.array.values, ramp, canvas.theme)
            tiles, scales = heat[None], (scale,)
        for place, colours in enumerate(tiles):
            row, column = divmod(place, self.across)
            rect = first.translated(column * self.step_across, row * self.step_down)
            self._draw_tile(canvas, rect, place, colours)
            if self.captions:
                self._draw_caption(canvas, rect, self.captions[place])
        if self.has_heads:
            self._draw_heads(canvas, first)
        if self.has_legend:
            self._draw_legend(canvas, scales, x + self.left, y + self.height)

    def _draw_tile(self, canvas: Canvas, rect: QRectF, place: int, colours: Array) -> None:
        theme = canvas.theme
        canvas.cells(rect, colours)
        if not self.look.labels:
            return
        if self._numbers is None:
            canvas.outline(rect, theme.tint(theme.muted, 0.4), 1)
            return
        texts, size = self._numbers
        for at in np.ndindex(colours.shape):
            cell = cell_rect(rect, colours.shape, *at)
            canvas.outline(cell, theme.border, 1)
            canvas.text(cell, texts[place][at], size, ink_on(int(colours[at])))
        if colours.size > 1:  # Or the lines between cells would make all the maps look like one.
            canvas.outline(rect, theme.muted, 1)

    def _draw_caption(self, canvas: Canvas, tile: QRectF, text: str) -> None:
        """Centred under its tile, unless the captions are wider than the tiles."""
        line = QRectF(tile.left(), tile.bottom() + 2, tile.width() + 1, CAPTION - 2)
        if self.step_across - tile.width() < 9:
            canvas.text(line, text, SMALL, canvas.theme.muted)
        else:
            line.setWidth(self.step_across - 2)
            canvas.text(line, text, SMALL, canvas.theme.muted, align="left")

    def _draw_heads(self, canvas: Canvas, first: QRectF) -> None:
        """The numbers of a table's rows and columns, as many as have room."""
        muted = canvas.theme.muted
        beside = QRectF(first.left() - 30, first.top(), 25, first.height())
        for row in range(0, self.down, math.ceil(14 / self.step_down)):
            place = beside.translated(0, row * self.step_down)
            canvas.text(place, str(row), SMALL, muted, align="right")
        above = QRectF(first.center().x() - 15, first.top() - CAPTION - 1, 30, CAPTION)
        for column in range(0, self.across, math.ceil(22 / self.step_across)):
            canvas.text(above.translated(column * self.step_across, 0), str(column), SMALL, muted)

    def _draw_legend(
        self, canvas: Canvas, scales: tuple[Scale, ...], left: float, bottom: float
    ) -> None:
        width = max(NARROWEST_LEGEND, min(self.tiles_width, WIDEST_LEGEND))
        rect = QRectF(left, bottom - 18, min(width, self.width - self.left), 18)
        if len(set(scales)) == 1:
            draw_legend(canvas, rect, scales[0])
        elif self._has_channel_legends:
            gap = 12
            step = (self.width + gap) / len(scales)
            rect.setWidth(step - gap)
            for place, scale in enumerate(scales):
                draw_legend(canvas, rect.translated(place * step, 0), scale)
        else:
            draw_legend(
                canvas,
                rect,
                scales[0],
                ("≤ −limit" if scales[0].low else "0", "≥ each map's limit"),
            )


def _range_text(scale: Scale) -> str:
    high = legend_texts(scale)[1].removeprefix("≥ ")
    return f"±{high}" if scale.low else f"to {high}"
