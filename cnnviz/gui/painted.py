"""A widget that shows a painted scene, and knows what lies under the pointer."""

from collections.abc import Callable, Hashable

from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHideEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
)
from PySide6.QtWidgets import QWidget

from cnnviz.gui.session import Session
from cnnviz.paint.canvas import Canvas, Hit, Spots


class Painted(QWidget):
    clicked = Signal(object)
    # The Hit or None, and the place on the screen.
    menu_wanted = Signal(object, object)
    # Its `draw` paints every pixel, so it needs no ground.
    is_covered = False

    def __init__(self, session: Session, name: str) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.spots = Spots()
        self.landmarks: dict[str, QRectF] = {}
        self.hovered: Hit | None = None
        self._pointer: QPoint | None = None
        self._stills: dict[str, tuple[Hashable, QPixmap]] = {}
        self._painted: Hashable = None
        self._drawn: Hashable = None
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        # Qt then does not repaint the card behind for every frame.
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        session.look_changed.connect(self.update)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        raise NotImplementedError

    def zoom(self) -> float:
        """Pixels to one of the scene's units."""
        return 1.0

    def appearance(self) -> Hashable:
        """For `update_if_changed`: the changing state that the picture shows."""
        return None

    def update_if_changed(self) -> None:
        if self.isVisible() and self.appearance() != self._painted:
            self.update()

    def hit(self, point: QPointF) -> Hit | None:
        return self.spots.at(point)

    def hover(self, hit: Hit | None) -> None:
        self.hovered = hit
        self.session.point_at(hit, self._pointer)
        clickable = hit and (hit.cell or hit.action or hit.step or hit.channel is not None)
        self.setCursor(
            Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.ArrowCursor
        )

    def from_pixels(self, point: QPointF) -> QPointF:
        return QPointF(point.x() / self.zoom(), point.y() / self.zoom())

    def to_pixels(self, rect: QRectF) -> QRect:
        return QRectF(rect.topLeft() * self.zoom(), rect.size() * self.zoom()).toAlignedRect()

    def still(self, name: str, key: Hashable, draw: Callable[[Canvas], None]) -> QPixmap:
        """An opaque layer of the widget's size, drawn again only when its key changes."""
        ratio = self.devicePixelRatioF()
        key = (key, self.size(), ratio, self.zoom(), self.session.theme)
        if name not in self._stills or self._stills[name][0] != key:
            # Fresh memory of this size is slow to come by, so the old layer is painted over.
            pixmap = self._stills[name][1] if name in self._stills else QPixmap()
            if pixmap.size() != self.size() * ratio:
                pixmap = QPixmap(self.size() * ratio)
            pixmap.setDevicePixelRatio(ratio * self.zoom())
            pixmap.fill(self.session.theme.panel)
            with QPainter(pixmap) as painter:
                draw(Canvas(painter, self.session.theme, on_screen=True))
            self._stills[name] = key, pixmap
        return self._stills[name][1]

    def draw_kept(self, canvas: Canvas, key: Hashable, draw: Callable[[Canvas], None]) -> None:
        """Through a still layer, but only once the key repeats. Under a moving pen it never does,
        and keeping the picture would only cost time."""
        if key == self._drawn:
            canvas.painter.drawPixmap(0, 0, self.still("kept", key, draw))
        else:
            draw(canvas)
        self._drawn = key

    def paintEvent(self, event: QPaintEvent) -> None:
        zoom, theme = self.zoom(), self.session.theme
        # Noted before drawing: a worker may change the state meanwhile, and that must count as new.
        before, self._painted = self._painted, self.appearance()
        with QPainter(self) as painter:
            if not self.is_covered:
                painter.fillRect(event.rect(), QColor(theme.panel))
            painter.scale(zoom, zoom)
            canvas = Canvas(painter, theme, on_screen=True)
            rect = QRectF(0, 0, self.width() / zoom, self.height() / zoom)
            self.draw(canvas, rect)
            if self.hasFocus():
                canvas.outline(rect.adjusted(0.5, 0.5, -0.5, -0.5), theme.amber, 1, 4)
        self.spots, self.landmarks = canvas.spots, canvas.landmarks
        if self._painted != before and not (self.visibleRegion() - event.region()).isEmpty():
            self.update()  # Only a part was painted, and the rest still shows the old state.

    def hit_under(self, position: QPointF) -> Hit | None:
        # Spots are recorded while painting, so any change that is waiting is painted first.
        QCoreApplication.sendPostedEvents(self.window(), QEvent.Type.UpdateRequest)
        return self.hit(self.from_pixels(position))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.globalPosition().toPoint()
        self.hover(self.hit_under(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.hover(None)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.hovered:
            self.hover(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        hit = self.hit_under(event.position())
        if event.button() == Qt.MouseButton.LeftButton and hit:
            self.hover(None)
            self.clicked.emit(hit)
        else:
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(self.hit_under(QPointF(event.pos())), event.globalPos())
