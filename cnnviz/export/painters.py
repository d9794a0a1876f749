"""Painting into files: a map's cells stay hard and even, whatever the format."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from cnnviz.core.arrays import Array
from cnnviz.paint.canvas import Canvas, cell_rect
from cnnviz.paint.scales import image_of
from cnnviz.paint.theme import Theme

# In SVG and PDF, a cell whose side is over this many units is a rectangle of its own. A smaller
# one is part of a picture that has SHARPNESS pixels to a unit.
LARGE_CELL, SHARPNESS = 8, 2.5
# Up to this enlargement Qt's own rounding is too small to move an edge.
FEW_TIMES = 3
OPAQUE = 0xFF000000

# For each band of a frame, by its top: all that it was painted from, and its pixels.
KeptBands = dict[int, tuple[object, QImage]]


class FileCanvas(Canvas):
    def __init__(self, painter: QPainter, theme: Theme, bands: KeptBands | None = None) -> None:
        """The frames of one animation share their `bands`."""
        super().__init__(painter, theme)
        self._bands = bands

    def band(self, top: float, bottom: float, key: object, draw: Callable[[], None]) -> None:
        """Unless the key has changed, these rows are copied from the frame before."""
        painter, image = self.painter, self.painter.device()
        if self._bands is None or not isinstance(image, QImage):
            draw()
            return
        first, end = (round(painter.transform().map(QPointF(0, y)).y()) for y in (top, bottom))
        if first not in self._bands or self._bands[first][0] != key:
            draw()
            self._bands[first] = key, image.copy(0, first, image.width(), end - first)
            return
        painter.save()
        painter.resetTransform()
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
        QPainter.drawImage(painter, 0, first, self._bands[first][1])
        painter.restore()

    def button(self, rect: QRectF, text: str, action: tuple[str, str]) -> None:
        """Left out, as it could not be pressed."""

    def hint(self, rect: QRectF, text: str) -> None:
        """Left out, as nothing in a file can be clicked."""


class PixelPainter(QPainter):
    """When Qt enlarges a picture many times, its rounding can move an edge by a pixel."""

    def drawImage(  # type: ignore[override]
        self, rect: QRectF, image: QImage, part: QRectF | None = None
    ) -> None:
        shown, part = self.transform().mapRect(rect), part or QRectF(image.rect())
        across, down = shown.width() / part.width(), shown.height() / part.height()
        if max(across, down) <= FEW_TIMES or not (_is_whole(across) and _is_whole(down)):
            super().drawImage(rect, image, part)
            return
        image = image.copy(part.toRect())
        self.setWorldMatrixEnabled(False)
        super().drawImage(shown.topLeft().toPoint(), _enlarged(image, round(across), round(down)))
        self.setWorldMatrixEnabled(True)


class VectorPainter(QPainter):
    """Some viewers blur a small picture whatever the file asks, so none is given one."""

    def drawImage(  # type: ignore[override]
        self, rect: QRectF, image: QImage, part: QRectF | None = None
    ) -> None:
        image = image.copy(part.toRect()) if part else image
        shown = self.transform().mapRect(rect)
        width, height = shown.width() / image.width(), shown.height() / image.height()
        if min(width, height) > LARGE_CELL and self.opacity() == 1:
            # A coarse picture under the rectangles fills the seams between them.
            super().drawImage(rect, _enlarged(image, 4, 4))
            self._draw_rectangles(rect, _colours_of(image))
        else:
            across, down = (max(1, math.ceil(SHARPNESS * side)) for side in (width, height))
            super().drawImage(rect, _enlarged_by_palette(image, across, down))

    def _draw_rectangles(self, rect: QRectF, colours: Array) -> None:
        self.save()
        self.setPen(Qt.PenStyle.NoPen)
        for colour in np.unique(colours[colours != 0]).tolist():
            places = np.argwhere(colours == colour).tolist()
            self.setBrush(QColor(colour))
            self.drawRects([cell_rect(rect, colours.shape, *place) for place in places])
        self.restore()


def _is_whole(times: float) -> bool:
    return times > 0.5 and abs(times - round(times)) < 1e-6


def _colours_of(image: QImage) -> Array:
    image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1).copy()


def _enlarged(image: QImage, across: int, down: int) -> QImage:
    return image_of(_colours_of(image).repeat(across, 1).repeat(down, 0))


def _enlarged_by_palette(image: QImage, across: int, down: int) -> QImage:
    """A map has few colours, and with a byte for each pixel Qt packs it many times faster."""
    colours = _colours_of(image)
    palette, places = np.unique(colours, return_inverse=True)
    if len(palette) > 256 or palette.min() < OPAQUE:
        return _enlarged(image, across, down)
    entries = places.reshape(colours.shape).astype(np.uint8).repeat(across, 1).repeat(down, 0)
    height, width = entries.shape
    enlarged = QImage(entries.data, width, height, width, QImage.Format.Format_Indexed8).copy()
    enlarged.setColorTable(palette.tolist())
    return enlarged
