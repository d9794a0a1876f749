"""A step's `only`: hiding every part of Explore, Build or Train that the step does not use."""

from collections.abc import Iterator, Sequence
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QBoxLayout,
    QFormLayout,
    QGridLayout,
    QLayout,
    QSplitterHandle,
    QWidget,
)
from shiboken6 import isValid

from cnnviz.gui.learn.targets import widget_named


class Narrowing:
    """Remembers what it has hidden, to show it again before the next change."""

    def __init__(self) -> None:
        self._view: QWidget | None = None
        self._names: Sequence[str] = ()
        self._hidden: set[QWidget] = set()
        # An emptied row would still take its share of the room: its layout, place and stretch.
        self._stretches: list[tuple[QBoxLayout, int, int]] = []

    def keep_only(self, view: QWidget, names: Sequence[str]) -> None:
        self._view, self._names = view, names
        self.enforce()
        # Not by `itemAt`: PySide keeps an item's wrapper after Qt has deleted the item.
        for inner in view.findChildren(QLayout) if self._hidden else ():
            layout = inner.parent()
            if isinstance(layout, QBoxLayout) and inner.isEmpty():
                place = layout.indexOf(inner)
                self._stretches.append((layout, place, layout.stretch(place)))
                layout.setStretch(place, 0)

    def enforce(self) -> None:
        """The view may have shown some of its parts again, or made them anew."""
        if not (view := self._view):
            return
        kept = [widget for name in self._names if (widget := widget_named(view, name, True))]
        kept += [label for widget in kept for label in _labels_of(widget)]
        others = set(_others(view, kept) if kept else ())
        for widget in filter(isValid, self._hidden - others):
            widget.show()
        self._hidden = {each for each in others if each in self._hidden or not each.isHidden()}
        for widget in self._hidden:
            widget.hide()

    def undo(self) -> None:
        self._names = ()
        self.enforce()
        while self._stretches:
            layout, place, stretch = self._stretches.pop()
            layout.setStretch(place, stretch)


def _others(parent: QWidget, kept: list[QWidget]) -> Iterator[QWidget]:
    direct = Qt.FindChildOption.FindDirectChildrenOnly
    for child in parent.findChildren(QWidget, options=direct):
        is_furniture = isinstance(child, QSplitterHandle) or child.isWindow()
        if child in kept or is_furniture:
            continue
        if any(map(child.isAncestorOf, kept)):
            yield from _others(child, kept)
        elif not isinstance(parent, QAbstractScrollArea):
            yield child


def _labels_of(widget: QWidget) -> Iterator[QWidget]:
    """In a form, what stands before it in its row."""
    if not (parent := widget.parentWidget()):
        return
    for form in parent.findChildren(QFormLayout):
        if form.indexOf(widget) >= 0 and (label := form.labelForField(widget)):
            yield label
    grid = parent.layout()
    if isinstance(grid, QGridLayout) and grid.indexOf(widget) >= 0:
        row, _ = _cell_of(grid, widget)
        in_grid = (each for each in parent.findChildren(QWidget) if grid.indexOf(each) >= 0)
        yield from (each for each in in_grid if _cell_of(grid, each) == (row, 0))


def _cell_of(grid: QGridLayout, widget: QWidget) -> tuple[int, int]:
    row, column, _, _ = cast(tuple[int, ...], grid.getItemPosition(grid.indexOf(widget)))
    return row, column
