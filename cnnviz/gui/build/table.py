"""The layers as a table. Under a layer that cannot work stands the reason, with its fixes."""

from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from cnnviz.core.terms import INPUT
from cnnviz.gui.build.fault_card import FaultCard
from cnnviz.gui.build.lines import TEXT_COLUMNS, cell_texts, draw_line
from cnnviz.gui.keys import DELETE_KEYS
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import plain_tip
from cnnviz.paint.canvas import Canvas, text_width
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.survey import Survey


class TableColumn(NamedTuple):
    heading: str
    tip: str
    # Its width in a NARROW table and in a WIDE one; it goes on growing. The first takes the rest.
    narrow: int = 0
    wide: int = 0


COLUMNS = (
    TableColumn("Layer", "Drag a row to move it"),
    TableColumn("Output", "Channels × height × width, and how the size comes about", 186, 235),
    TableColumn("Weights", "The numbers that are learned, biases included", 124, 170),
    TableColumn("Multiplications", "For one picture: outputs × products in each", 112, 140),
    TableColumn("Receptive field", "How many pixels of the input one cell spans", 74, 118),
)
ROW_HEIGHT, NARROW, WIDE = 42, 640, 1060
# Finding fixes takes time. Any more broken layers are red, with the reason in the editor.
MOST_CARDS = 5


class LayerTable(QTableWidget):
    """It paints its lines straight from the board. Its items are for tooltips and screen readers,
    and are written only as they come into sight, as a design may have a thousand layers."""

    def __init__(self, session: Session, board: Board) -> None:
        super().__init__(0, len(COLUMNS))
        self.session, self.board = session, board
        # The layer of each line. A fault has a line of its own, which repeats its layer's name.
        self.names: list[str] = []
        self.cards: dict[str, FaultCard] = {}
        self._shown = board.survey
        self._faults: set[str] = set()
        # The layer that stays in sight if the table shrinks.
        self._wanted = board.selected
        self._dragged = ""
        self._drop: int | None = None
        self.setAccessibleName("Layers")
        self.setStyleSheet("QTableView { border: none; }")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        for number, column in enumerate(COLUMNS):
            item = QTableWidgetItem(column.heading)
            item.setToolTip(f"{column.heading}. {column.tip}")
            is_text = number < TEXT_COLUMNS
            side = Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
            item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
            self.setHorizontalHeaderItem(number, item)
        header = self.horizontalHeader()
        header.setSectionsClickable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.verticalScrollBar().valueChanged.connect(self._write_items)

    def refresh(self) -> None:
        now = self.board.survey
        new_faults = [name for name in now.faults if name not in self._faults]
        self._faults = set(now.faults)
        if self._shown is not now or not self.names:
            self._fill(now)
        with QSignalBlocker(self):
            self.setCurrentCell(self.names.index(self.board.selected), 0)
        # An edit often breaks a layer further down, and that must not go unseen.
        self._wanted = new_faults[0] if new_faults else self.board.selected
        self._reveal(self._wanted)
        self._write_items()
        self.viewport().update()

    def row_rect(self, name: str, column: int | None = None) -> QRect:
        """Where a layer's line, or one cell of it, lies in this widget. Scrolls it into sight."""
        index = self.model().index(self.names.index(name), column or 0)
        self.scrollTo(index)
        rect = self.visualRect(index)
        if column is None:
            rect.setWidth(self.viewport().width())
        return rect.translated(self.viewport().pos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        board, key, names = self.board, Qt.Key(event.key()), self.board.draft.names
        page = max(1, self.viewport().height() // ROW_HEIGHT)
        steps = {
            Qt.Key.Key_Up: -1,
            Qt.Key.Key_Down: 1,
            Qt.Key.Key_PageUp: -page,
            Qt.Key.Key_PageDown: page,
            Qt.Key.Key_Home: -len(names),
            Qt.Key.Key_End: len(names),
        }
        if key in steps and not event.modifiers() & Qt.KeyboardModifier.AltModifier:
            place = names.index(board.selected) + steps[key]
            board.select(names[min(max(place, 0), len(names) - 1)])
        elif key in steps and board.selected != INPUT:
            board.move(board.selected, steps[key])
        elif key in DELETE_KEYS and board.selected != INPUT:
            board.remove(board.selected)
        else:
            event.ignore()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """A fix that gets the focus must be in sight."""
        moved = super().focusNextPrevChild(forward)
        for name, card in self.cards.items():
            if any(each.hasFocus() for each in card.buttons):
                self._reveal(name)
        return moved

    def mousePressEvent(self, event: QMouseEvent) -> None:
        line = self.rowAt(int(event.position().y()))
        if line >= 0:
            self.board.select(self.names[line])
            dragging = line > 0 and event.button() == Qt.MouseButton.LeftButton
            self._dragged = self.names[line] if dragging else ""

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged:
            y, height = int(event.position().y()), self.viewport().height()
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + min(y, 0) + max(y - height, 0))
            line = self.rowAt(min(max(y, 0), height))
            self._drop = max(1, line if line >= 0 else len(self.names) - 1)
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        name, drop, draft = self._dragged, self._drop, self.board.draft
        self._dragged, self._drop = "", None
        if name and drop is not None and self.names[drop] != name:
            self.board.move(name, draft.place(self.names[drop]) - draft.place(name))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, width = self.session.theme, self.viewport().width()
        columns = [
            (self.columnViewportPosition(n), self.columnWidth(n)) for n in range(len(COLUMNS))
        ]
        with QPainter(self.viewport()) as painter:
            canvas = Canvas(painter, theme)
            for line in self._lines_in_sight():
                name, top = self.names[line], self.rowViewportPosition(line)
                if name == self.board.selected:
                    edge = theme.amber if self.hasFocus() else theme.forward
                    canvas.fill(QRectF(0, top, width, ROW_HEIGHT), theme.tint(theme.forward, 0.12))
                    canvas.fill(QRectF(0, top, 3, ROW_HEIGHT), edge)
                canvas.fill(QRectF(0, top + ROW_HEIGHT - 1, width, 1), theme.soft)
                cells = [QRectF(left, top, wide, ROW_HEIGHT) for left, wide in columns]
                draw_line(canvas, cells, self._shown, name)
            if self._drop is not None and self.names[self._drop] != self._dragged:
                y = self.rowViewportPosition(self._drop)
                if self._drop > self.names.index(self._dragged):
                    y += self.rowHeight(self._drop)
                canvas.fill(QRectF(0, y - 1, width, 3), theme.amber)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        share = max((self.width() - NARROW) / (WIDE - NARROW), 0)
        for number, column in enumerate(COLUMNS[1:], 1):
            extra = share * (column.wide - column.narrow)
            self.setColumnWidth(number, round(column.narrow + extra))
        last = len(COLUMNS) - 1
        if heading := self.horizontalHeaderItem(last):
            fits = text_width(COLUMNS[last].heading) + 12 <= self.columnWidth(last)
            heading.setText(COLUMNS[last].heading if fits else "Field")
        self._fit_cards()
        if self._wanted in self.names and event.size().height() < event.oldSize().height():
            self._reveal(self._wanted)
        self._write_items()

    def _reveal(self, name: str) -> None:
        first = self.names.index(name)
        if first == 1:
            self.scrollToTop()  # The input, above it, is easily overlooked.
        for line in (first + self.names.count(name) - 1, first):
            self.scrollTo(self.model().index(line, 0))

    def _fill(self, survey: Survey) -> None:
        scrolled = self.verticalScrollBar().value()
        for old in self.cards.values():
            if any(each.hasFocus() for each in old.buttons):
                self.setFocus()
            old.hide()
        self.names = []
        self.clearSpans()
        self.setRowCount(0)
        self._shown, faults = survey, list(survey.faults.items())[:MOST_CARDS]
        self.cards = {name: FaultCard(self.board, fault) for name, fault in faults}
        self.names = [name for name in survey.draft.names for _ in range(1 + (name in self.cards))]
        self.setRowCount(len(self.names))
        for name, card in self.cards.items():
            line = self.names.index(name) + 1
            self.setSpan(line, 0, 1, len(COLUMNS))
            self.setCellWidget(line, 0, card)
        fixes = [each for card in self.cards.values() for each in card.buttons]
        for before, after in pairwise([self, *fixes]):
            self.setTabOrder(before, after)
        self._fit_cards()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def _lines_in_sight(self) -> list[int]:
        """Those of layers, and not of their faults' cards."""
        first, last = max(0, self.rowAt(0)), self.rowAt(self.viewport().height())
        lines = range(first, last + 1 if last >= 0 else len(self.names))
        return [line for line in lines if not line or self.names[line] != self.names[line - 1]]

    def _write_items(self) -> None:
        for line in self._lines_in_sight():
            if not self.item(line, 0):
                for column, parts in enumerate(cell_texts(self._shown, self.names[line])):
                    item = QTableWidgetItem("\n".join(filter(None, parts)))
                    item.setToolTip(plain_tip(item.text().replace("\n", ": ")))
                    self.setItem(line, column, item)

    def _fit_cards(self) -> None:
        for name, card in self.cards.items():
            self.setRowHeight(self.names.index(name) + 1, card.fit(self.viewport().width()))
