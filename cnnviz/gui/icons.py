"""The few icons on the first screen. An icon font would add a fifth of a second to every start."""

from functools import cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap

# Faint on the light theme and on the dark.
DISABLED = "#70808a9c"
# Lines on a 16 × 16 grid, as x, y, x, y, … A line that ends where it began is filled.
SHAPES: dict[str, list[tuple[float, ...]]] = {
    "play": [(4.5, 3, 13, 8, 4.5, 13, 4.5, 3)],
    "pause": [(4.5, 3, 6, 3, 6, 13, 4.5, 13, 4.5, 3), (10, 3, 11.5, 3, 11.5, 13, 10, 13, 10, 3)],
    "step back": [(10, 4, 6, 8, 10, 12)],
    "step on": [(6, 4, 10, 8, 6, 12)],
    "layer back": [(12, 4, 8, 8, 12, 12), (4.5, 4, 4.5, 12)],
    "layer on": [(4, 4, 8, 8, 4, 12), (11.5, 4, 11.5, 12)],
    "back": [(7, 4, 3, 8, 7, 12), (3, 8, 13, 8)],
    "forward": [(9, 4, 13, 8, 9, 12), (3, 8, 13, 8)],
    "up": [(4, 7, 8, 3, 12, 7), (8, 3, 8, 13)],
    "down": [(4, 9, 8, 13, 12, 9), (8, 3, 8, 13)],
    "close": [(4, 4, 12, 12), (12, 4, 4, 12)],
}


@cache
def icon(name: str, colour: str) -> QIcon:
    made = QIcon(_drawn(name, colour))
    made.addPixmap(_drawn(name, DISABLED), QIcon.Mode.Disabled)
    return made


def _drawn(name: str, colour: str) -> QPixmap:
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    pen = QPen(QColor(colour), 1.6, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(4, 4)
        painter.setPen(pen)
        painter.setBrush(QColor(colour))
        for line in SHAPES[name]:
            points = [QPointF(x, y) for x, y in zip(line[::2], line[1::2], strict=True)]
            (painter.drawPolygon if points[0] == points[-1] else painter.drawPolyline)(points)
    return pixmap
