"""Rings around what a step talks about, and covers over what would give its answer away."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QStackedWidget, QWidget

from cnnviz.gui.explore.overview import OverviewWidget
from cnnviz.gui.learn.targets import RING, locate
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import lay_out_now
from cnnviz.paint.canvas import Canvas


class Overlay(QWidget):
    """Marks over the live view. Only they are part of the widget, so the rest repaints alone."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.targets: Sequence[str] = ()
        self.rects: list[QRect] = []
        self.hide()

    def region_of(self, rect: QRect) -> QRegion:
        raise NotImplementedError

    def draw(self, canvas: Canvas, rect: QRect) -> None:
        raise NotImplementedError

    def follow(self, view: QWidget, in_closeup_too: bool) -> None:
        wanted = [each for each in self.targets if in_closeup_too or "closeup/" not in each]
        rects = [rect for target in wanted if (rect := locate(view, target))]
        if rects != self.rects or self.geometry() != view.geometry():
            self.rects = rects
            # Or the old marks would stay on screen, as they now lie outside the mask.
            self.hide()
            self.setGeometry(view.geometry())
            mask = QRegion()
            for rect in rects:
                mask |= self.region_of(rect)
            self.setMask(mask)
            self.update()
        self.setVisible(bool(rects))
        self.raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for rect in self.rects:
                self.draw(Canvas(painter, self.session.theme), rect)


class Rings(Overlay):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def region_of(self, rect: QRect) -> QRegion:
        return QRegion(rect + RING * 2) - QRegion(rect - RING)

    def draw(self, canvas: Canvas, rect: QRect) -> None:
        theme = canvas.theme
        canvas.outline(QRectF(rect + RING), theme.tint(theme.forward, 0.3), 6, 8)
        canvas.outline(QRectF(rect + RING), theme.forward, 2, 8)


class Covers(Overlay):
    """They stop the mouse too, or pointing would read out what they hide."""

    def region_of(self, rect: QRect) -> QRegion:
        return QRegion(rect + RING)

    def draw(self, canvas: Canvas, rect: QRect) -> None:
        theme = canvas.theme
        canvas.fill(QRectF(rect + RING), theme.soft, 6)
        size = min(self.height() // 23, max(13, rect.height() - 4))
        canvas.text(QRectF(rect), "?", size, theme.muted, True)


class Overlays(QObject):
    """Keeps the rings and covers on their targets, in whichever view is on show."""

    def __init__(self, session: Session, views: QStackedWidget) -> None:
        super().__init__(views)
        self.bench, self.views = session.bench, views
        self.covers, self.rings = Covers(session, views), Rings(session, views)
        # The close-up's scene when the targets were named. In another, they mean other things.
        self._scene: object = None
        # Landmarks are only known once they are painted, so the marks follow by the clock.
        self._timer = QTimer(self, interval=120)
        self._timer.timeout.connect(self.follow)

    def show(self, rings: Sequence[str], covers: Sequence[str]) -> None:
        self.rings.targets, self.covers.targets = rings, covers
        self._reveal([*rings, *covers])
        self._scene = self._present_scene()
        self._timer.start()
        if covers:
            # Painted unseen first, so that what must be covered is never on screen without.
            lay_out_now()
            self._view.grab()
            self.follow()
        else:
            self.covers.hide()
            self.rings.hide()
            QTimer.singleShot(20, self, self.follow)

    def clear(self) -> None:
        self._timer.stop()
        self.rings.targets = self.covers.targets = ()
        self._reveal([])
        self.follow()

    def follow(self) -> None:
        self._scene = self._scene or self._present_scene()
        for overlay in (self.covers, self.rings):
            overlay.follow(self._view, self._scene == self._present_scene())

    def _reveal(self, targets: Sequence[str]) -> None:
        """A layer that is folded away in the overview cannot be pointed at."""
        named = (target.partition("/") for target in targets)
        layers = [layer for name, _, layer in named if name == "overview"]
        for overview in self.views.findChildren(OverviewWidget):
            overview.reveal(layers)

    @property
    def _view(self) -> QWidget:
        view = self.views.currentWidget()
        assert view is not None
        return view

    def _present_scene(self) -> object:
        frame = self.bench.frame
        return (frame.segment.path, self.bench.mode) if frame else None
