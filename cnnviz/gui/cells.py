"""Typing into the grids of a painted picture, as into a spreadsheet."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QObject, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QGuiApplication, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QLineEdit

from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.terms import Cell
from cnnviz.errors import UserError
from cnnviz.gui.painted import Painted
from cnnviz.gui.widgets import describe
from cnnviz.paint.canvas import PaintedGrid, cell_rect
from cnnviz.story.numbers import full, parse_number
from cnnviz.story.pasted_numbers import read_block
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Workbench

# Smaller cells than this, in pixels, show no number to type over.
SMALLEST_CELL = 14
NARROWEST_BOX = 46
# As rows down and columns across.
ARROWS = {
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
}
TABS = Qt.Key.Key_Tab, Qt.Key.Key_Backtab
UNDO_KEYS = QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo
PASTE = QKeySequence.StandardKey.Paste


class CellStore(Protocol):
    """Where the numbers that are typed go."""

    def text_of(self, cell: Cell) -> str | None:
        """What the cell holds. None if it cannot be typed into."""

    def write(self, values: Mapping[Cell, float]) -> None:
        """As one change. Raises UserError to refuse it."""


class BenchCells:
    """The weights, biases and pixels on a workbench."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench

    def text_of(self, cell: Cell) -> str | None:
        story = self.bench.story
        is_typeable = story and self.bench.setup.can_set(cell) and story.trace.has(cell)
        return full(story.trace.value(cell)) if story and is_typeable else None

    def write(self, values: Mapping[Cell, float]) -> None:
        commands.set_numbers(self.bench, values)


class TypeableGrid(NamedTuple):
    """The cells of one painted grid that can be typed into, by row and column."""

    rect: QRectF
    shape: tuple[int, ...]
    cells: dict[tuple[int, int], Cell]

    def place_of(self, cell: Cell) -> tuple[int, int]:
        return next(place for place, each in self.cells.items() if each == cell)

    def filled_by(self, block: Array, start: Cell) -> dict[Cell, float]:
        """A block with a number for every cell fills the grid. A smaller one begins at `start`."""
        corner, size = np.min(list(self.cells), axis=0), np.ptp(list(self.cells), axis=0) + 1
        if block.shape == tuple(size) or (1 in block.shape and block.size == size.prod()):
            block = block.reshape(size)
        else:
            corner = np.array(self.place_of(start))
        values = {tuple((corner + at).tolist()): value for at, value in np.ndenumerate(block)}
        if not values.keys() <= self.cells.keys():
            raise UserError(
                f"The pasted numbers are {shape_text(block.shape)}, "
                f"and from this cell they do not fit a grid of {shape_text(tuple(size))}."
            )
        return {cell: float(values[at]) for at, cell in self.cells.items() if at in values}


class CellEditor(QLineEdit):
    """A box that lies on one cell of a painted widget, and moves on as in a spreadsheet.

    It finds the cells among the grids that the widget's painting has recorded.
    """

    # The cell that it has come to, or None when it has closed.
    moved = Signal(object)

    def __init__(self, painted: Painted, store: CellStore) -> None:
        super().__init__(painted, alignment=Qt.AlignmentFlag.AlignCenter, maxLength=40)
        self.painted, self.store, self.session = painted, store, painted.session
        self.cell: Cell | None = None
        # Where its grid was last seen, as a cell may be drawn twice.
        self._near = QRectF()
        # Its row and column there, and all else that decided how the box lies on it.
        self._lies: tuple[tuple[int, int], Hashable] = (0, 0), None
        # The column at which a run of Tabs began, to which Enter goes back.
        self._first_column: int | None = None
        # After F2 or a click in the box, the left and right arrows move within the number.
        self._has_caret = False
        describe(self, "Cell", "Type a number, or paste a block. Enter, Tab and arrows move on.")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.hide()
        self._after_painting = QTimer(self, singleShot=True, interval=0)
        self._after_painting.timeout.connect(self._follow_picture)
        painted.installEventFilter(self)
        self.session.pass_changed.connect(self._follow_number)

    def open(self, cell: Cell, near: QRectF | None = None) -> bool:
        """Start typing there. False if it is not on show, large enough, or cannot be changed."""
        self._commit()
        self._near, self._first_column = near or QRectF(), None
        return self._go_to(cell)

    def finish(self) -> None:
        """Keep what was typed, and close."""
        self._commit()
        self._close()

    def paste_block(self, text: str) -> None:
        with self.session.attempt():
            block = read_block(text)
            if (cell := self.cell) and (grid := self._grid_with(cell)):
                self.setModified(False)
                is_bench = isinstance(self.store, BenchCells)
                if not (is_bench and commands.paste_whole_grid(self.session.bench, cell, block)):
                    self.store.write(grid.filled_by(block, cell))
                self._follow_picture()

    def event(self, event: QEvent) -> bool:
        """Tab would move the focus, and Undo would be the box's own though it has nothing."""
        if isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.KeyPress and event.key() in TABS:
                self.keyPressEvent(event)
                return True
            is_undo = any(map(event.matches, UNDO_KEYS))
            if event.type() == QEvent.Type.ShortcutOverride and is_undo and not self.isModified():
                return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, back = Qt.Key(event.key()), bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        pasted = QGuiApplication.clipboard().text() if event.matches(PASTE) else ""
        is_within = self._has_caret and key in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        if key == Qt.Key.Key_Escape:
            self._close()
        elif key == Qt.Key.Key_F2:
            self._has_caret = True
            self.end(False)
        elif pasted and not _is_one_number(pasted):
            self.paste_block(pasted)
        elif pasted and not self._has_caret:
            self.insert(pasted.strip())
            self._move(lambda grid, cell: cell)
        elif key in ARROWS and not is_within:
            self._move(lambda grid, cell: self._beside(grid, cell, *ARROWS[key]))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._move(lambda grid, cell: self._below(grid, cell, -1 if back else 1))
        elif key in TABS:
            back = back or key == Qt.Key.Key_Backtab
            self._move(lambda grid, cell: self._next(grid, cell, -1 if back else 1))
        else:
            super().keyPressEvent(event)
        # No key that is typed here goes on to step the pass.
        event.accept()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._has_caret = True
        super().mousePressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """It stays while the user is away in another program, copying numbers."""
        super().focusOutEvent(event)
        away = Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason
        if event.reason() in away:
            self._commit()
        elif self.cell:
            self.finish()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if self.cell and event.type() == QEvent.Type.Paint:
            self._after_painting.start()
        elif self.cell and event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.Hide):
            self.finish()
        return False

    def _move(self, destination: Callable[[TypeableGrid, Cell], Cell | None]) -> None:
        if self._commit() and self.cell and (grid := self._grid_with(self.cell)):
            following = destination(grid, self.cell)
            if not (following and self._go_to(following)):
                self._close()

    def _beside(self, grid: TypeableGrid, cell: Cell, down: int, across: int) -> Cell:
        row, column = grid.place_of(cell)
        self._first_column = None
        return grid.cells.get((row + down, column + across), cell)

    def _below(self, grid: TypeableGrid, cell: Cell, by: int) -> Cell:
        """After the foot of a column comes the head of the next."""
        column, self._first_column = self._first_column, None
        place = grid.place_of(cell)
        if column is not None and (begun := grid.cells.get((place[0] + by, column))):
            return begun
        order = sorted(grid.cells, key=lambda each: each[::-1])
        return grid.cells[order[(order.index(place) + by) % len(order)]]

    def _next(self, grid: TypeableGrid, cell: Cell, by: int) -> Cell | None:
        """In reading order, and then on to the next grid. After the last, Tab leaves."""
        if self._first_column is None:
            self._first_column = grid.place_of(cell)[1]
        order = [(each.rect, one) for each in self._grids() for one in each.cells.values()]
        place = order.index((grid.rect, cell)) + by
        if not 0 <= place < len(order):
            return None
        self._near, following = order[place]
        if self._near != grid.rect:
            self._first_column = None
        return following

    def _commit(self) -> bool:
        """False if what was typed is refused. An emptied box leaves its number as it was."""
        if not (self.cell and self.isModified() and self.text().strip()):
            return True
        self.setModified(False)
        try:
            self.store.write({self.cell: parse_number(self.text())})
        except UserError as error:
            self.session.complain(str(error))
            self._show_number()
            return False
        return True

    def _go_to(self, cell: Cell) -> bool:
        if not self._lie_on(cell):
            return False
        self.cell, self._has_caret = cell, False
        self._show_number()
        self.setAccessibleDescription(str(cell))
        self.show()
        self.setFocus()
        self.moved.emit(cell)
        return True

    def _show_number(self) -> None:
        text = (self.cell and self.store.text_of(self.cell)) or ""
        self.setText(text)
        # Selected backward, or a narrow box would show 0.099869005 as 69005.
        self.setSelection(len(text), -len(text))

    def _close(self) -> None:
        if self.cell:
            self.cell = None
            # Otherwise the focus would jump to some control, which would take the next key.
            holder = self.parentWidget() if self.hasFocus() else None
            while holder and holder.focusPolicy() == Qt.FocusPolicy.NoFocus:
                holder = holder.parentWidget()
            if holder:
                holder.setFocus()
            self.hide()
            self.moved.emit(None)

    def _follow_picture(self) -> None:
        """Its cell may have moved, or gone."""
        if self.cell and not (self._still_lies_on(self.cell) or self._lie_on(self.cell)):
            self.finish()
        self._follow_number()

    def _follow_number(self) -> None:
        """Undo, for one, may have given its cell another."""
        if self.cell and not self.isModified() and self.text() != self.store.text_of(self.cell):
            self._show_number()

    def _still_lies_on(self, cell: Cell) -> bool:
        """It asks just the one place, where a search would ask every cell of the grid."""
        place, look = self._lies
        for rect, shape, hit_at in self.painted.spots.grids:
            if rect == self._near and (shape, self.painted.zoom(), self.session.theme) == look:
                hit = hit_at(*place)
                return bool(hit and hit.cell == cell and self.store.text_of(cell) is not None)
        return False

    def _lie_on(self, cell: Cell) -> bool:
        grid = self._grid_with(cell)
        if grid is None:
            return False
        self._near, place = grid.rect, grid.place_of(cell)
        self._lies = place, (grid.shape, self.painted.zoom(), self.session.theme)
        box = self.painted.to_pixels(cell_rect(grid.rect, grid.shape, *place))
        wider, taller = max(0, NARROWEST_BOX - box.width()) // 2, max(0, 24 - box.height()) // 2
        theme, size = self.session.theme, min(max(13, box.height() // 3), 32)
        style = (
            f"QLineEdit {{ padding: 0; min-height: 0; border: 2px solid {theme.amber}; "
            f"border-radius: 2px; font-size: {size}px }} "
            f'QLineEdit[kind="wrong"] {{ border-color: {theme.error}; '
            f"background: {theme.tint(theme.error, 0.16)} }}"
        )
        if style != self.styleSheet():
            self.setStyleSheet(style)
        self.setGeometry(box.adjusted(-wider, -taller, wider, taller))
        return True

    def _grid_with(self, cell: Cell) -> TypeableGrid | None:
        # Grids are recorded while painting, so any change that is waiting is painted first.
        QCoreApplication.sendPostedEvents(self.window(), QEvent.Type.UpdateRequest)
        centre = self._near.center()
        nearest_first = sorted(
            self.painted.spots.grids, key=lambda one: not one[0].contains(centre)
        )
        return next((g for g in self._grids(nearest_first) if cell in g.cells.values()), None)

    def _grids(self, grids: Iterable[PaintedGrid] | None = None) -> Iterator[TypeableGrid]:
        for rect, shape, hit_at in grids or self.painted.spots.grids:
            side = min(rect.height() / shape[0], rect.width() / shape[1]) * self.painted.zoom()
            if side >= SMALLEST_CELL:
                hits = (((row, column), hit_at(row, column)) for row, column in np.ndindex(shape))
                cells = {
                    place: hit.cell
                    for place, hit in hits
                    if hit and hit.cell and self.store.text_of(hit.cell) is not None
                }
                yield from [TypeableGrid(rect, shape, cells)] if cells else []


def _is_one_number(text: str) -> bool:
    return len(text.split()) == 1 and text.count(",") < 2 and not set(text) & set("[{;")
