"""A picture of what will be written, and a line about it."""

import math
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.arrays import shape_text
from cnnviz.export.choices import RAW_FORMATS
from cnnviz.export.figure import DPI, check_size, pixel_size, rendered
from cnnviz.export.films import Film
from cnnviz.export.stills import Still
from cnnviz.export.video import check_film, check_format
from cnnviz.gui.exporting.order import Order
from cnnviz.gui.session import Session
from cnnviz.paint.canvas import Canvas, fitted

MOST_PIXELS = 4_000_000


class Sight(NamedTuple):
    plan: Film | list[Still]
    image: QImage
    words: str


def sight_of(plan: Film | list[Still], order: Order, share: float) -> Sight:
    """One frame of a film, or one of several files. Raises what writing them would."""
    look, pace = order.look, order.pace
    if isinstance(plan, Film):
        check_format(order.ending, look)
        check_film(plan, order.ending, pace)
        figure, scale = plan.figure(share, pace)
        size, seconds = shape_text(plan.pixels(pace)), plan.frames(pace) / pace.fps
        words = f"{size} pixels · {plan.frames(pace):,} frames · at {share * seconds:.1f} s"
        return Sight(plan, rendered(figure, look, scale), f"{words} of {seconds:.1f} s")
    number = round(share * (len(plan) - 1))
    still = plan[number]
    figure = still.figure(look)
    if order.format in RAW_FORMATS:
        size = f"{sum(picked.values.size for picked in still.arrays):,} numbers, exactly"
    elif order.format == "png":
        check_size(figure, look.scale)
        size = f"{shape_text(pixel_size(figure, look.scale))} pixels"
    else:
        size = f"{figure.width * 2.54 / DPI:.1f} × {figure.height * 2.54 / DPI:.1f} cm"
    which = f" · file {number + 1} of {len(plan):,}" * (len(plan) > 1)
    most = math.sqrt(MOST_PIXELS / figure.width / figure.height), 8000 / figure.width
    image = rendered(figure, look, min(look.scale, *most, 8000 / figure.height))
    return Sight(plan, image, f"{still.stem}.{order.format} · {size}{which}")


class Preview(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.image: QImage | None = None
        self.notice = ""
        self.is_stale = False
        self.setAccessibleName("Preview")
        self.setMinimumSize(380, 280)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_image(self, image: QImage | None, notice: str = "") -> None:
        self.image, self.notice, self.is_stale = image, notice, False
        self.update()

    def fade(self) -> None:
        """It no longer shows what is chosen."""
        self.is_stale = True
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, room = self.session.theme, QRectF(self.rect())
        with QPainter(self) as painter:
            canvas = Canvas(painter, theme)
            canvas.fill(room, theme.tint(theme.muted, 0.16), 9)
            room.adjust(14, 14, -14, -14)
            if self.image is None:
                canvas.paragraph(room, self.notice or "Painting…", 14, theme.muted, "centre")
                return
            rect = fitted(room, self.image.width(), self.image.height()).toRect()
            size = rect.size() * self.devicePixelRatioF()
            # Enlarged, cells must stay hard; shrunk, text must stay readable.
            modes = Qt.TransformationMode
            shrinks = size.width() < self.image.width()
            mode = modes.SmoothTransformation if shrinks else modes.FastTransformation
            painter.setOpacity(0.45 if self.is_stale else 1)
            painter.fillRect(rect, QBrush(_chequers()))
            painter.drawImage(
                rect, self.image.scaled(size, Qt.AspectRatioMode.IgnoreAspectRatio, mode)
            )


def _chequers() -> QImage:
    """The usual sign of a transparent ground."""
    image = QImage(2, 2, QImage.Format.Format_RGB32)
    image.fill(QColor("#ffffff"))
    for place in (0, 1):
        image.setPixelColor(place, place, QColor("#e2e2e2"))
    return image.scaled(16, 16)
