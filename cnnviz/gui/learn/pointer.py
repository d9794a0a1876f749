"""Rings around what a step talks about, and covers over what would give its answer away."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QMargins, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QWidget

from cnnviz.gui.explore.overview import OverviewWidget
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.paint.canvas import Canvas

# Short names for Explore's parts. Any other control goes by its accessible name.
SHORT = {
    "overview": "overview of the network",
    "closeup": "close-up",
    "pad": "drawing pad",
    "sees": "what the network sees",
}
COLUMNS = ("layer", "output", "weights", "multiplications", "field")
RING = QMargins(3, 3, 3, 3)


def locate(view: QWidget, target: str) -> QRect | None:
    """Where a control, or with a slash a landmark in a painted one, is seen in the view."""
    name, _, part = target.partition("/")
    if name == "layers" and part and hasattr(view, "row_rect"):
        return _table_row(view, part)
    widget = _widget(view, name)
    if widget is None:
        return None
    rect = widget.rect()
    if part:
        found = _landmark(widget, part)
        if found is None:
            return None
        rect &= found
    rect &= widget.visibleRegion().boundingRect()
    return None if rect.isEmpty() else rect.translated(widget.mapTo(view, QPoint()))


def _table_row(view: Any, part: str) -> QRect | None:
    """In the Build view: a layer's line, or after another slash one cell of it."""
    layer, _, column = part.partition("/")
    if layer not in view.board.draft.names or (column and column not in COLUMNS):
        return None
    table = view.table.viewport()
    rect: QRect = view.row_rect(layer, COLUMNS.index(column) if column else None)
    rect &= table.rect().translated(table.mapTo(view, QPoint()))
    return None if rect.isEmpty() else rect - RING


def _widget(view: QWidget, name: str) -> QWidget | None:
    landmark = getattr(view, "landmarks", {}).get(name)
    if isinstance(landmark, QWidget):
        return landmark if landmark.isVisible() else None
    name = SHORT.get(name, name).casefold()
    named = (w for w in view.findChildren(QWidget) if w.accessibleName().casefold() == name)
    return next((widget for widget in named if widget.isVisible()), None)


def _landmark(widget: QWidget, part: str) -> QRect | None:
    if isinstance(widget, OverviewWidget):
        is_there = part in widget.overview.numbers
        return widget.to_pixels(widget.column_rect(part)) if is_there else None
    if isinstance(widget, Painted) and part in widget.landmarks:
        return widget.to_pixels(widget.landmarks[part])
    return None


class Pointer(QWidget):
    """Lies over the live view. Clicks pass through it."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.rings: list[QRect] = []
        self.covers: list[QRect] = []
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def follow(self, view: QWidget, rings: Sequence[str], covers: Sequence[str]) -> None:
        found = [
            [rect for t in targets if (rect := locate(view, t))] for targets in (rings, covers)
        ]
        if [self.rings, self.covers] != found or self.geometry() != view.geometry():
            self.rings, self.covers = found
            self.setGeometry(view.geometry())
            # Only the marks are part of the widget, so what moves between them repaints alone.
            region = QRegion()
            for rect in self.rings:
                region += QRegion(rect + RING * 2) - QRegion(rect - RING)
            for rect in self.covers:
                region += rect + RING
            self.setMask(region)
            self.update()
        self.setVisible(bool(self.rings or self.covers))
        self.raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self.session.theme
        with QPainter(self) as painter:
            canvas = Canvas(painter, theme)
            for rect in self.covers:
                canvas.fill(QRectF(rect + RING), theme.soft, 6)
                canvas.text(
                    QRectF(rect), "?", min(28, max(13, rect.height() - 4)), theme.muted, True
                )
            for rect in self.rings:
                canvas.outline(QRectF(rect + RING), theme.tint(theme.forward, 0.3), 6, 8)
                canvas.outline(QRectF(rect + RING), theme.forward, 2, 8)
