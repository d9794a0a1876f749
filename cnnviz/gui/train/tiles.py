"""What the painted panels share: small pictures in rows, and their titles."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.data import DataSet
from cnnviz.paint.canvas import SMALL, Canvas
from cnnviz.paint.marks import Marked, draw_marks, has_marks
from cnnviz.paint.scales import Scale, rgb_colours
from cnnviz.paint.theme import Theme
from cnnviz.paint.tiling import tile

GAP = 5
TITLE = 22
MARKED_HEIGHT = 110
TEXT_ASPECT = 3.6


def arrange(
    room: QRectF,
    count: int,
    aspect: float = 1,
    sides: tuple[float, float] = (20, 120),
    caption: float = 0,
    gap: float = GAP,
) -> list[QRectF]:
    """Places for as many tiles as fit, from the room's top left."""
    tiling = tile(count, aspect, room.width(), room.height(), gap, caption, sides)
    return tiling.rects(room.left(), room.top())


def arrange_examples(
    room: QRectF, count: int, data: DataSet, sides: tuple[float, float], caption: float = 0
) -> list[QRectF]:
    """A text needs a wider tile than a picture, and boxes or a mask a larger one."""
    if has_marks(data.task):
        aspect = data.input_shape[2] / data.input_shape[1]
        # Whole rows fill the room.
        rows = max(1, round(room.height() / MARKED_HEIGHT))
        least = min(((room.height() + GAP) // rows - GAP) * aspect, room.width())
        return arrange(room, count, aspect, (least, 2 * least))
    if data.preparation.text:
        return arrange(room, count, TEXT_ASPECT, (min(190, room.width()), 260), caption)
    return arrange(room, count, sides=sides, caption=caption)


def picture_colours(levels: Array, data: DataSet, theme: Theme) -> Array:
    """One of the data's pictures, (C, H, W) from 0 to 1."""
    if len(levels) == 3:
        return rgb_colours(levels)
    ramp = "ink" if data.preparation.tidy else "light"
    return Scale(ramp, 0, 1).colours(np.asarray(levels.mean(axis=0)), theme)


def draw_picture(
    canvas: Canvas, rect: QRectF, levels: Array, data: DataSet, marked: Marked | None = None
) -> None:
    """Of a text, its words as the network has them."""
    if vocabulary := data.preparation.text:
        canvas.outline(rect, canvas.theme.border)
        canvas.paragraph(rect.adjusted(4, 1, -4, -1), " ".join(vocabulary.spelled(levels)), SMALL)
        return
    place = canvas.picture(rect, picture_colours(levels, data, canvas.theme))
    canvas.outline(place, canvas.theme.border)
    if marked:
        draw_marks(canvas, place, marked)


def draw_title(canvas: Canvas, rect: QRectF, title: str, note: str = "") -> QRectF:
    """Gives the room below it."""
    line = QRectF(rect.left(), rect.top(), rect.width(), TITLE - 3)
    line.setLeft(canvas.text(line, title, 14, bold=True, align="left").right() + 8)
    if note and line.width() > 30:
        canvas.text(line, note, colour=canvas.theme.muted, align="left")
    return rect.adjusted(0, TITLE, 0, 0)


def draw_placeholder(canvas: Canvas, rect: QRectF, text: str) -> None:
    canvas.paragraph(rect.adjusted(8, 0, -8, 0), text, colour=canvas.theme.muted, align="centre")
