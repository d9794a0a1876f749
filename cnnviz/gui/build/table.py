"""The layers as a table. Under a layer that cannot work stands the reason, with its fixes."""

from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

from cnnviz.core.arrays import shape_text
from cnnviz.core.terms import INPUT
from cnnviz.gui.build.fault_card import FaultCard
from cnnviz.gui.keys import DELETE_KEYS
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import plain_tip
from cnnviz.paint.canvas import BODY, Align, Canvas, text_width
from cnnviz.story.topics import SNOWFLAKE
from cnnviz.workbench.board import Board, survey
from cnnviz.workbench.board.layer_settings import summary


class TableColumn(NamedTuple):
    heading: str
    tip: str
    # Its width in a NARROW table and in a WIDE one; it goes on growing. The first takes the rest.
    narrow: int = 0
    wide: int = 0


COLUMNS = (
    TableColumn("Layer", "Drag a row to move it"),
    TableColumn("Output", "Channels × height × width, and how the size comes about", 186, 250),
    TableColumn("Weights", "The numbers that are learned, biases included", 124, 190),
    TableColumn("Multiplications", "For one picture: outputs × products in each", 112, 170),
    TableColumn("Receptive field", "How many pixels of the input one cell spans", 74, 130),
)
TEXT_COLUMNS = 2
ROW_HEIGHT, NARROW, WIDE = 42, 640, 1060
# Finding fixes takes time. Any more broken layers are red, with the reason in the editor.
MOST_CARDS = 5
Index = QModelIndex | QPersistentModelIndex


class LayerTable(QTableWidget):
    def __init__(self, session: Session, board: Board) -> None:
        super().__init__(0, len(COLUMNS))
        self.session, self.board = session, board
        # The layer of each line. A fault has a line of its own, which repeats its layer's name.
        self.names: list[str] = []
        self.cards: dict[str, FaultCard] = {}
        self._shown: survey.Survey | None = None
        self._faults: set[str] = set()
        self._dragged = ""
        self._drop: int | None = None
        self.setAccessibleName("Layers")
        self.setStyleSheet("QTableView { border: none; }")
        self.setItemDelegate(TwoLines(self))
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
        session.look_changed.connect(self.viewport().update)

    def refresh(self) -> None:
        now = self.board.survey
        new_faults = [name for name in now.faults if name not in self._faults]
        self._faults = set(now.faults)
        if self._shown is not now:
            self._shown = now
            self._fill(now)
        with QSignalBlocker(self):
            self.setCurrentCell(self.names.index(self.board.selected), 0)
        # An edit often breaks a layer further down, and that must not go unseen.
        self._reveal(new_faults[0] if new_faults else self.board.selected)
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
        super().paintEvent(event)
        if self._drop is not None and self.names[self._drop] != self._dragged:
            y = self.rowViewportPosition(self._drop)
            if self._drop > self.names.index(self._dragged):
                y += self.rowHeight(self._drop)
            with QPainter(self.viewport()) as painter:
                painter.fillRect(0, y - 1, self.width(), 3, self.session.theme.amber)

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
        if self.names and event.size().height() < event.oldSize().height():
            self._reveal(self.board.selected)

    def _reveal(self, name: str) -> None:
        first = self.names.index(name)
        if first == 1:
            self.scrollToTop()  # The input, above it, is easily overlooked.
        for line in (first + self.names.count(name) - 1, first):
            self.scrollTo(self.model().index(line, 0))

    def _fill(self, shown: survey.Survey) -> None:
        scrolled = self.verticalScrollBar().value()
        for old in self.cards.values():
            if any(each.hasFocus() for each in old.buttons):
                self.setFocus()
            old.hide()
        self.clearSpans()
        self.setRowCount(0)
        self.names, self.cards = [], {}
        shape = shape_text(shown.draft.input_shape)
        self._add_line(INPUT, "input\nThe picture", f"{shape}\nchannels × height × width")
        for row in shown.rows.values():
            self._add_line(row.name, *_texts(row))
            if row.fault and len(self.cards) < MOST_CARDS:
                line = self._add_line(row.name)
                self.cards[row.name] = FaultCard(self.board, row.fault)
                self.setSpan(line, 0, 1, len(COLUMNS))
                self.setCellWidget(line, 0, self.cards[row.name])
        fixes = [each for card in self.cards.values() for each in card.buttons]
        for before, after in pairwise([self, *fixes]):
            self.setTabOrder(before, after)
        self._fit_cards()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def _add_line(self, name: str, *texts: str) -> int:
        line = len(self.names)
        self.names.append(name)
        self.insertRow(line)
        for number, text in enumerate(texts):
            item = QTableWidgetItem(text)
            item.setToolTip(plain_tip(text.replace("\n", ": ")))
            self.setItem(line, number, item)
        return line

    def _fit_cards(self) -> None:
        for name, card in self.cards.items():
            self.setRowHeight(self.names.index(name) + 1, card.fit(self.viewport().width()))


class TwoLines(QStyledItemDelegate):
    """A result, and under it the working."""

    def __init__(self, table: LayerTable) -> None:
        super().__init__(table)
        self.table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        table, rect = self.table, QRectF(option.rect)  # type: ignore[attr-defined, unused-ignore]
        theme, name = table.session.theme, table.names[index.row()]
        if index.row() > 0 and table.names[index.row() - 1] == name:
            return  # A fault's card lies here.
        layer, is_first = table.board.survey.rows.get(name), index.column() == 0
        canvas = Canvas(painter, theme)
        if name == table.board.selected:
            canvas.fill(rect, theme.tint(theme.forward, 0.12))
            if is_first:
                edge = theme.amber if table.hasFocus() else theme.forward
                canvas.fill(QRectF(rect.left(), rect.top(), 3, rect.height()), edge)
        canvas.fill(QRectF(rect.left(), rect.bottom() - 1, rect.width(), 1), theme.soft)
        colour = theme.text
        if layer and not layer.node:
            colour = theme.error if layer.fault else theme.muted
        result, _, working = (index.data() or "").partition("\n")
        align: Align = "left" if index.column() < TEXT_COLUMNS else "right"
        line = QRectF(rect.left() + (9 if is_first else 4), rect.top() + 3, 0, 18)
        line.setRight(rect.right() - 4)
        canvas.text(line, result, BODY, colour, is_first, align)
        if text_width(working) > line.width():
            # Where room is short, the settings matter more than the kind, and digits than spaces.
            if is_first and not (layer and layer.unread):
                working = working.partition(", ")[2] or working
            elif layer and layer.node and not is_first:
                working = working.replace(" ", "")
        second = theme.loss if is_first and layer and layer.unread else theme.muted
        canvas.text(line.translated(0, 17), working, BODY, second, align=align)


def _texts(row: survey.Row) -> list[str]:
    """For each column, a result and under it the working."""
    reads = f" ← {', '.join(row.layer.inputs)}" if row.layer.inputs else ""
    unread = "Nothing reads it. " if row.unread else ""
    about = f"{row.name}{reads}\n{unread}{summary(row.layer)}"
    if (node := row.node) is None:
        return [about, "cannot work" if row.fault else f"not known\nwaits for {row.waits_for}"]
    frozen = f"{SNOWFLAKE} frozen  " if node.learned and node.frozen else ""
    return [
        about,
        f"{shape_text(node.shape)}\n{'; '.join(survey.size_working(node))}",
        f"{frozen}{node.parameters:,}\n{survey.weight_working(node)}",
        f"{node.multiplications:,}\n{survey.multiplication_working(node)}",
        shape_text(row.field) if row.field else "",
    ]
