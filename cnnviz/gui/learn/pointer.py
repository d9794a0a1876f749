"""Rings around what a step talks about, and covers over what would give its answer away."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from PySide6.QtCore import QMargins, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QWidget

from cnnviz.gui.explore.closeup import Scene
from cnnviz.gui.explore.overview import OverviewWidget
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.paint.canvas import LINE, Canvas

# Short names for Explore's parts. Any other control goes by its accessible name.
SHORT = {
    "overview": "overview of the network",
    "closeup": "close-up",
    "pad": "drawing pad",
    "sees": "what the network sees",
}
COLUMNS = ("layer", "output", "weights", "multiplications", "field")
# The close-up's grids, whose titles belong inside the ring.
TITLED = ("window", "filter", "products")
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
    # Any parent may cut it off, as one that scrolls does.
    while widget is not view and (parent := widget.parentWidget()):
        rect, widget = rect.translated(widget.pos()) & parent.rect(), parent
    return None if rect.isEmpty() else rect


def targets_in(view: QWidget) -> list[str]:
    """Most of what `locate` finds now, for telling an author what they may have meant."""
    names = [*SHORT, *getattr(view, "landmarks", ())]
    short = {long: name for name, long in SHORT.items()}
    for widget in view.findChildren(QWidget):
        name = short.get(widget.accessibleName().casefold(), widget.accessibleName())
        parts = widget.landmarks if isinstance(widget, Painted) else ()
        layers = widget.overview.numbers if isinstance(widget, OverviewWidget) else ()
        names += [name, *(f"{name}/{part}" for part in (*parts, *layers))]
    return [name for name in dict.fromkeys(names) if name and locate(view, name)]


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
        titled = isinstance(widget, Scene) and part in TITLED
        return widget.to_pixels(widget.landmarks[part].adjusted(0, -LINE * titled, 0, 0))
    return None


class Overlay(QWidget):
    """Marks over the live view. Only they are part of the widget, so the rest repaints alone."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.rects: list[QRect] = []
        self.hide()

    def region_of(self, rect: QRect) -> QRegion:
        raise NotImplementedError

    def draw(self, canvas: Canvas, rect: QRect) -> None:
        raise NotImplementedError

    def follow(self, view: QWidget, targets: Sequence[str]) -> None:
        rects = [rect for target in targets if (rect := locate(view, target))]
        if rects != self.rects or self.geometry() != view.geometry():
            self.rects = rects
            # Or the old marks would stay on screen, as they now lie outside the mask.
            self.hide()
            self.setGeometry(view.geometry())
            self.setMask(reduce(QRegion.united, map(self.region_of, rects), QRegion()))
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
        canvas.text(QRectF(rect), "?", min(28, max(13, rect.height() - 4)), theme.muted, True)
