"""A picture of what will be written, and a line about it."""

import math
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.arrays import shape_text
from cnnviz.errors import UserError
from cnnviz.export.animations import Animation
from cnnviz.export.choices import RAW_FORMATS
from cnnviz.export.figure import DPI, Figure, check_size, pixel_size, rendered
from cnnviz.export.stills import Still
from cnnviz.export.video import check_format, check_length
from cnnviz.gui.exporting.selection import Selection
from cnnviz.gui.session import Session
from cnnviz.paint.canvas import Canvas, fitted

MOST_PIXELS, LONGEST_SIDE = 4_000_000, 8000
CENTIMETRES = 2.54 / DPI


class PreviewFrame(NamedTuple):
    """One frame of an animation, or one of several files."""

    # None for raw numbers that are too many to draw.
    image: QImage | None
    words: str


def sample_frame(animation: Animation, selection: Selection, share: float) -> PreviewFrame:
    """Raises what writing the animation would."""
    video, count = selection.video, animation.frame_count(selection.video)
    check_format(selection.format, selection.look)
    check_length(animation, video)
    figure, scale = animation.figure(share, video)
    size, seconds = shape_text(animation.pixels(video)), count / video.fps
    words = f"{size} pixels · {count:,} frames · at {share * seconds:.1f} s of {seconds:.1f} s"
    return PreviewFrame(rendered(figure, selection.look, scale), words)


def sample_file(stills: list[Still], selection: Selection, number: int) -> PreviewFrame:
    """Raises what writing that file would."""
    still, look, format = stills[number], selection.look, selection.format
    figure = still.figure(look)
    if format in RAW_FORMATS and still.table:
        size = f"{len(still.table) - 1:,} rows"
    elif format in RAW_FORMATS:
        size = f"{sum(array.values.size for array in still.arrays):,} numbers, exactly"
    elif format == "png":
        size = f"{shape_text(pixel_size(figure, look.scale))} pixels"
    else:
        size = f"{figure.width * CENTIMETRES:.1f} × {figure.height * CENTIMETRES:.1f} cm"
    words = f"{still.stem}.{format} · {size}"
    if len(stills) > 1:
        words += f" · file {number + 1} of {len(stills):,}"
    try:
        check_size(figure, format, look.scale)
    except UserError:
        if format in RAW_FORMATS:
            return PreviewFrame(None, words)
        raise
    return PreviewFrame(rendered(figure, look, min(look.scale, _largest_scale(figure))), words)


def _largest_scale(figure: Figure) -> float:
    by_area = math.sqrt(MOST_PIXELS / (figure.width * figure.height))
    return min(by_area, LONGEST_SIDE / max(figure.width, figure.height))


class Preview(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.image: QImage | None = None
        self.notice = "Painting…"
        self.is_stale = False
        self.setAccessibleName("Preview")
        self.setMinimumSize(380, 280)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_image(self, image: QImage | None) -> None:
        self.image, self.notice, self.is_stale = image, "No preview", False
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
                canvas.paragraph(room, self.notice, 14, theme.muted, "centre")
                return
            rect = fitted(room, self.image.width(), self.image.height()).toRect()
            size = rect.size() * self.devicePixelRatioF()
            # Much enlarged, cells must stay hard; otherwise text must stay readable.
            modes = Qt.TransformationMode
            is_large = size.width() > 3 * self.image.width()
            mode = modes.FastTransformation if is_large else modes.SmoothTransformation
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
