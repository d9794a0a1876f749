"""How the questions are laid out: pictures side by side, with a title above and words below."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.terms import PICTURE
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, fitted, text_width
from cnnviz.paint.scales import Scale, Scales, rgb_colours
from cnnviz.paint.theme import Theme

TITLE = LINE + 2


def side_by_side(
    rect: QRectF,
    widths: Sequence[float],
    below: float,
    gap: float = 14,
    aspect: float = 1,
    wrap_at: int = 0,
) -> list[QRectF]:
    """Rooms of one height, with space for a title above and for words below.

    The widths are in units of a picture's, which is `aspect` times as wide as it is high.
    In a tall rect, those from `wrap_at` on make a second row.
    """
    rows = [widths[:wrap_at], widths[wrap_at:]] if wrap_at and is_tall(rect) else [widths]
    unit = min((rect.width() - gap * (len(row) - 1)) / sum(row) for row in rows)
    pitch = rect.height() / len(rows)
    height = min(unit / aspect, pitch - TITLE - below - 8 * (len(rows) - 1))
    rooms = []
    for number, row in enumerate(rows):
        left = rect.center().x() - (unit * sum(row) + gap * (len(row) - 1)) / 2
        top = rect.top() + (number + 0.5) * pitch - (height + below - TITLE) / 2
        for width in row:
            rooms.append(QRectF(left, top, width * unit, height))
            left += width * unit + gap
    return rooms


def is_tall(rect: QRectF) -> bool:
    return rect.height() > 0.58 * rect.width()


def draw_title(canvas: Canvas, room: QRectF, title: str) -> None:
    line = QRectF(room.left() - 2, room.top() - TITLE, room.width() + 4, LINE)
    fits = text_width(title, BODY + 1, True) <= line.width()
    canvas.text(line, title, BODY + 1 if fits else SMALL, bold=True)


def under(room: QRectF, skip: float = 0, height: float = 18) -> QRectF:
    return QRectF(room.left() - 2, room.bottom() + 2 + skip, room.width() + 4, height)


def draw_framed(canvas: Canvas, room: QRectF, colours: Array) -> QRectF:
    rect = canvas.picture(room, colours)
    canvas.outline(rect, canvas.theme.border, 1)
    return rect


def draw_missing(canvas: Canvas, room: QRectF, reason: str | None, meanwhile: str) -> None:
    """In place of a part of an answer: why there is none, or else that it is on its way."""
    box = room if room.width() > 1.5 * room.height() else fitted(room, 1, 1)
    canvas.fill(box, canvas.theme.soft, 6)
    words = box.adjusted(8, 0, -8, 0)
    canvas.paragraph(words, reason or meanwhile, colour=canvas.theme.muted, align="centre")


def level_colours(levels: Array, scales: Scales, theme: Theme) -> Array:
    """Brightness from 0 to 1, (C, H, W), in the colours that the input is drawn in."""
    if len(levels) == 3:
        return rgb_colours(levels)
    ramp = scales.of(PICTURE).ramp.replace("value", "grey")
    return Scale(ramp, 0, 1).colours(levels.mean(axis=0), theme)
