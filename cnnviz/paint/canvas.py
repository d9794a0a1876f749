"""A painter that speaks in text, boxes and lines, and remembers what lies under each point."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal, NamedTuple, cast

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFontMetricsF,
    QImage,
    QPaintEngine,
    QPainter,
    QPainterPath,
    QPen,
    QStaticText,
)

from cnnviz.core.arrays import Array, Index
from cnnviz.core.terms import Cell
from cnnviz.paint.per_thread import cached_per_thread
from cnnviz.paint.scales import Scale, image_of
from cnnviz.paint.theme import Theme, font
from cnnviz.story.equations import Line

Align = Literal["left", "centre", "right"]
# A font's size, and whether it is bold and monospaced.
Face = tuple[int, bool, bool]
ALIGNMENTS = {"left": 0, "centre": 0.5, "right": 1}
SMALL, BODY, LARGE = 12, 13, 16
LINE = 20
# The share of a font's size that lies above its baseline.
BASELINE = 0.86
# Looking up one of Qt's names takes longer than drawing a box.
SMOOTH, NO_BRUSH, NO_PEN = (
    QPainter.RenderHint.Antialiasing,
    Qt.BrushStyle.NoBrush,
    Qt.PenStyle.NoPen,
)
BLEND, PLAIN = QPainter.RenderHint.SmoothPixmapTransform, Qt.TextFormat.PlainText


class Hit(NamedTuple):
    """What lies under a point."""

    text: str = ""
    cell: Cell | None = None
    # The step of this segment that works here: pointing moves the window to it.
    step: Index | None = None
    # Clicking shows this channel in full.
    channel: int | None = None
    # Clicking does this, such as ("nudge", "") or ("fold", "conv1").
    action: tuple[str, str] | None = None
    rect: QRectF | None = None


# Its place, its shape, and what lies at each row and column.
PaintedGrid = tuple[QRectF, tuple[int, ...], Callable[[int, int], Hit | None]]


class Spots:
    """Areas that can be pointed at. Later ones lie on top."""

    def __init__(self) -> None:
        self.areas: list[tuple[QRectF, Callable[[QPointF], Hit | None]]] = []
        # Each grid's place, its rows and columns, and what is in a cell: for typing into them.
        self.grids: list[PaintedGrid] = []

    def add(self, rect: QRectF, hit: Hit) -> None:
        self.areas.append((rect, lambda _: hit._replace(rect=rect)))

    def add_lazily(self, rect: QRectF, hit: Callable[[], Hit]) -> None:
        """For a hit whose words take long to write, and are seldom read."""
        self.areas.append((rect, lambda _: hit()._replace(rect=rect)))

    def add_grid(
        self, rect: QRectF, shape: tuple[int, ...], hit: Callable[[int, int], Hit | None]
    ) -> None:
        rows, columns = shape

        def at(point: QPointF) -> Hit | None:
            row = min(rows - 1, int((point.y() - rect.top()) / rect.height() * rows))
            column = min(columns - 1, int((point.x() - rect.left()) / rect.width() * columns))
            found = hit(row, column)
            return found and found._replace(rect=cell_rect(rect, shape, row, column))

        self.areas.append((rect, at))
        self.grids.append((rect, shape, hit))

    def at(self, point: QPointF) -> Hit | None:
        hits = (find(point) for rect, find in reversed(self.areas) if rect.contains(point))
        return next((hit for hit in hits if hit), None)


# A rect's left, top, width and height, in one call to Qt.
edges = cast(Callable[[QRectF], tuple[float, float, float, float]], QRectF.getRect)


def cell_rect(
    rect: QRectF, shape: tuple[int, ...], row: float, column: float, rows: int = 1, columns: int = 1
) -> QRectF:
    """Where some cells of a grid lie."""
    left, top, width, height = edges(rect)
    height, width = height / shape[0], width / shape[1]
    return QRectF(left + column * width, top + row * height, columns * width, rows * height)


def snapped(zoom: float) -> float:
    """Down to a sixteenth. A zoom of 1.01 would only blur every line, and slow it."""
    return zoom if zoom < 1 else int(16 * zoom) / 16


def fitted(room: QRectF, width: float, height: float) -> QRectF:
    """The largest rect of these proportions, in the middle of the room."""
    zoom = min(room.width() / width, room.height() / height)
    rect = QRectF(0, 0, width * zoom, height * zoom)
    rect.moveCenter(room.center())
    return rect


@cached_per_thread
def _metrics(size: int, bold: bool, mono: bool) -> QFontMetricsF:
    return QFontMetricsF(font(size, bold, mono))


@lru_cache(maxsize=16384)
def text_width(text: str, size: int = BODY, bold: bool = False, mono: bool = False) -> float:
    return _metrics(size, bold, mono).horizontalAdvance(text)


def fitting(wordings: Sequence[str], width: float, size: int, bold: bool = False) -> str:
    """The first that fits, or nothing."""
    return next((text for text in wordings if text_width(text, size, bold) <= width), "")


def _static_text(text: str, face: Face, zoom: float) -> tuple[QStaticText, float]:
    """Glyphs that Qt need not lay out again, and how far below the line's top they go.

    Qt lays them out for the painter's font and zoom, so each of those has its own.
    """
    glyphs = QStaticText(text)
    glyphs.setTextFormat(PLAIN)
    return glyphs, BASELINE * face[0] - _metrics(*face).ascent()


@cached_per_thread
def _typesetter() -> Callable[[str, Face, float], tuple[QStaticText, float]]:
    return lru_cache(maxsize=8192)(_static_text)


@lru_cache(maxsize=4096)
def _colour(name: str | int, opacity: float = 1) -> QColor:
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour


@lru_cache(maxsize=512)
def _pen(colour: str, width: float, dashed: bool) -> QPen:
    # A pen of width 0 is one device pixel wide, and far faster than any other.
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return QPen(
        QBrush(_colour(colour)), width, style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin
    )


@lru_cache(maxsize=128)
def _rules(
    left: float, top: float, width: float, height: float, rows: int, columns: int
) -> list[QLineF]:
    ys = (top + row * height / rows for row in range(1, rows))
    xs = (left + column * width / columns for column in range(1, columns))
    level = [QLineF(left, y, left + width, y) for y in ys]
    return level + [QLineF(x, top, x, top + height) for x in xs]


class Canvas:
    def __init__(self, painter: QPainter, theme: Theme, on_screen: bool = False) -> None:
        self.painter, self.theme = painter, theme
        self.spots = Spots()
        # Where each text went, so that tests can find any that collide or are cut short.
        self.texts: list[tuple[QRectF, str]] = []
        # Words and grids of numbers, which a leader must pass behind.
        self.obstacles: list[QRectF] = []
        # Each equation, so that tests can check its arithmetic as it is written.
        self.lines: list[Line] = []
        # The colour scales that have a legend, so that none gets two.
        self.legends: set[Scale] = set()
        # Named parts of the picture, for a lesson to point at.
        self.landmarks: dict[str, QRectF] = {}
        self._font: Face | None = None
        self._is_on_screen, self._zoom = on_screen, painter.deviceTransform().m11()
        self._typeset = _typesetter()
        # SVG and PDF need the text itself.
        self._has_pixels = painter.paintEngine().type() == QPaintEngine.Type.Raster
        painter.setRenderHint(SMOOTH)

    def text(
        self,
        rect: QRectF,
        text: str,
        size: int = BODY,
        colour: str | None = None,
        bold: bool = False,
        align: Align = "centre",
        mono: bool = False,
    ) -> QRectF:
        """One line, in the middle of the rect's height, cut short if it is too wide."""
        left, top, room, height = edges(rect)
        # Asked as layouts ask, so that the cache has it already.
        width = text_width(text, size, bold, mono) if mono else text_width(text, size, bold)
        if width > room + 0.5:
            text = _metrics(size, bold, mono).elidedText(text, Qt.TextElideMode.ElideRight, room)
            width = text_width(text, size, bold, mono)
        left += ALIGNMENTS[align] * (room - width)
        top += (height - size) / 2
        self.painter.setPen(_colour(colour or self.theme.text))
        drawn = self._write(left, top, width, text, (size, bold, mono))
        self.obstacles.append(drawn)
        return drawn

    def numbers(self, cells: Iterable[tuple[float, float, str, str]], size: int) -> None:
        """Many that are known to fit, each as the x and y of its middle, its text and colour."""
        face, inked = (size, False, False), ""
        for x, y, text, colour in cells:
            if colour != inked:
                self.painter.setPen(_colour(inked := colour))
            width = text_width(text, size)
            self._write(x - width / 2, y - size / 2, width, text, face)

    def _write(self, left: float, top: float, width: float, text: str, face: Face) -> QRectF:
        painter, size = self.painter, face[0]
        if face != self._font:
            self._font = face
            painter.setFont(font(*face))
        if self._has_pixels:
            glyphs, drop = self._typeset(text, face, self._zoom)
            painter.drawStaticText(QPointF(left, top + drop), glyphs)
        else:
            painter.drawText(QPointF(left, top + BASELINE * size), text)
        drawn = QRectF(left, top, width, size)
        self.texts.append((drawn, text))
        return drawn

    def paragraph(
        self,
        rect: QRectF,
        text: str,
        size: int = BODY,
        colour: str | None = None,
        align: Align = "left",
    ) -> None:
        """Wrapped at spaces, in the middle of the rect's height."""
        lines = wrapped(text, rect.width(), size)
        height = 1.35 * size
        most = max(1, int(rect.height() / height + 0.2))
        lines = lines if len(lines) <= most else [*lines[: most - 1], " ".join(lines[most - 1 :])]
        top = rect.center().y() - len(lines) * height / 2
        for number, line in enumerate(lines):
            row = QRectF(rect.left(), top + number * height, rect.width(), height)
            self.text(row, line, size, colour, align=align)

    def fill(self, rect: QRectF, colour: str | int, radius: float = 0, opacity: float = 1) -> None:
        paint = _colour(colour, opacity)
        if not radius:
            self.painter.fillRect(rect, paint)
            return
        self.painter.setPen(NO_PEN)
        self.painter.setBrush(paint)
        self.painter.drawRoundedRect(rect, radius, radius)

    def bar(self, rect: QRectF, share: float, colour: str) -> None:
        """A pale track, filled so far from its left."""
        self.fill(rect, self.theme.soft, 3)
        if share * rect.width() >= 1:
            self.fill(rect.adjusted(0, 0, (share - 1) * rect.width(), 0), colour, 3)

    def outline(
        self, rect: QRectF, colour: str, width: float = 0, radius: float = 0, dashed: bool = False
    ) -> None:
        painter = self.painter
        painter.setBrush(NO_BRUSH)
        if self._is_on_screen and not radius and not painter.transform().isRotating():
            self._draw_upright(painter.drawRect, rect, colour, width, dashed)
            return
        painter.setPen(_pen(colour, width, dashed))
        if radius:
            painter.drawRoundedRect(rect, radius, radius)
        else:
            painter.drawRect(rect)

    def outlines(self, rects: list[QRectF], colour: str) -> None:
        """Many thin ones at once."""
        self.painter.setBrush(NO_BRUSH)
        self._draw_upright(self.painter.drawRects, rects, colour, 0)

    def strokes(self, lines: list[QLineF], colour: str, width: float) -> None:
        self.painter.setPen(_pen(colour, width, False))
        self.painter.drawLines(lines)

    def rules(self, rect: QRectF, shape: tuple[int, ...], colour: str) -> None:
        """The lines between a grid's cells."""
        lines = _rules(*edges(rect), *shape)
        if self._is_on_screen:
            self._draw_upright(self.painter.drawLines, lines, colour, 1)
        else:
            self.strokes(lines, colour, 1)

    def _draw_upright(
        self,
        draw: Callable[[Any], None],
        shapes: object,
        colour: str,
        width: float,
        dashed: bool = False,
    ) -> None:
        """Level and upright lines gain nothing from smoothing, which is slow."""
        self.painter.setPen(_pen(colour, 0 if width * self._zoom < 1.5 else width, dashed))
        self.painter.setRenderHint(SMOOTH, False)
        draw(shapes)
        self.painter.setRenderHint(SMOOTH)

    @contextmanager
    def clipped(self, rect: QRectF) -> Iterator[None]:
        """Meanwhile nothing is drawn outside the rect."""
        self.painter.save()
        self.painter.setClipRect(rect, Qt.ClipOperation.IntersectClip)
        try:
            yield
        finally:
            self.restore()

    @contextmanager
    def zoomed(self, rect: QRectF, zoom: float = 1) -> Iterator[QRectF]:
        """Gives the rect in the enlarged units, with its corner at 0, 0."""
        self.painter.save()
        self.painter.translate(rect.topLeft())
        self.painter.scale(zoom, zoom)
        try:
            yield QRectF(0, 0, rect.width() / zoom, rect.height() / zoom)
        finally:
            self.restore()

    def restore(self) -> None:
        """Undo the painter's last `save`, which may also bring back another font."""
        self.painter.restore()
        self._font = None

    def hatch(self, rect: QRectF) -> None:
        self.painter.fillRect(rect, QBrush(_colour(self.theme.muted), Qt.BrushStyle.BDiagPattern))

    def line(
        self, points: Iterable[QPointF], colour: str, width: float = 0, dashed: bool = False
    ) -> None:
        self.painter.setPen(_pen(colour, width, dashed))
        self.painter.drawPolyline(list(points))

    def link(self, start: QPointF, end: QPointF, colour: str, width: float = 0) -> None:
        """A curve that leaves and arrives level."""
        middle = (start.x() + end.x()) / 2
        path = QPainterPath(start)
        path.cubicTo(QPointF(middle, start.y()), QPointF(middle, end.y()), end)
        self.painter.strokePath(path, _pen(colour, width, False))

    def dot(self, centre: QPointF, colour: str, radius: float = 4.5) -> None:
        self.fill(
            QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius), colour, radius
        )

    def cells(self, rect: QRectF, colours: Array) -> None:
        """A grid of 0xAARRGGBB colours, with hard edges."""
        self.painter.drawImage(rect, image_of(colours))

    def photo(self, rect: QRectF, image: QImage) -> None:
        """A picture whose pixels are no cells, and so may blend."""
        self.painter.setRenderHint(BLEND)
        self.painter.drawImage(rect, image)
        self.painter.setRenderHint(BLEND, False)

    def picture(self, room: QRectF, colours: Array) -> QRectF:
        """Square cells, as large as fit. Gives their place."""
        rect = fitted(room, *colours.shape[::-1])
        self.cells(rect, colours)
        return rect

    def band(self, top: float, bottom: float, key: object, draw: Callable[[], None]) -> None:
        """These rows depend on the key alone, so an animation need not draw them in each frame."""
        draw()

    def hint(self, rect: QRectF, text: str) -> None:
        """Says what a click or a key would do."""
        self.text(rect, text, colour=self.theme.muted, align="left")

    def button(self, rect: QRectF, text: str, action: tuple[str, str]) -> None:
        self.outline(rect, self.theme.border, 1, 6)
        self.text(rect, text)
        self.spots.add(rect, Hit(action=action))


@lru_cache(maxsize=256)
def wrapped(text: str, width: float, size: int) -> list[str]:
    lines = [""]
    for word in text.split(" "):
        longer = f"{lines[-1]} {word}".lstrip()
        if lines[-1] and text_width(longer, size) > width:
            lines.append(word)
        else:
            lines[-1] = longer
    return lines
