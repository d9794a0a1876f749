"""The layers as a table. Under a layer that cannot work stands the reason, with its fixes."""

from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QPushButton,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from cnnviz.core.arrays import shape_text
from cnnviz.core.terms import INPUT
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, card, column, holder, label, plain_tip, row
from cnnviz.paint.canvas import BODY, Align, Canvas, text_width
from cnnviz.workbench import survey
from cnnviz.workbench.board import Board
from cnnviz.workbench.layer_settings import summary

# Each column's heading, tooltip, and width in a narrow table and in a wide one.
COLUMNS = (
    ("Layer", "Drag a row to move it", 0, 0),
    ("Output", "Channels × height × width, and how the size comes about", 186, 250),
    ("Weights", "The numbers that are learned, biases included", 104, 190),
    ("Multiplications", "For one picture: outputs × products in each", 112, 170),
    ("Receptive field", "How many pixels of the input one cell spans", 74, 130),
)
ROW_HEIGHT, WIDE = 42, 1060
Index = QModelIndex | QPersistentModelIndex


class LayerTable(QTableWidget):
    def __init__(self, session: Session, board: Board) -> None:
        super().__init__(0, len(COLUMNS))
        self.session, self.board = session, board
        # The layer of each line. A fault has a line of its own, which repeats its layer's name.
        self.names: list[str] = []
        self.fault: QWidget | None = None
        self.fix_buttons: list[QPushButton] = []
        self._shown: survey.Survey | None = None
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
        for number, (heading, tip, _, _) in enumerate(COLUMNS):
            item = QTableWidgetItem(heading)
            item.setToolTip(f"{heading}. {tip}")
            side = Qt.AlignmentFlag.AlignLeft if number < 2 else Qt.AlignmentFlag.AlignRight
            item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
            self.setHorizontalHeaderItem(number, item)
        header = self.horizontalHeader()
        header.setSectionsClickable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        session.look_changed.connect(self.viewport().update)

    def refresh(self) -> None:
        was_broken, now = self._shown and self._shown.fault, self.board.survey
        if self._shown is not now:
            self._shown = now
            self._fill(now)
        with QSignalBlocker(self):
            self.setCurrentCell(self.names.index(self.board.selected), 0)
        # An edit often breaks a layer further down, and that must not go unseen.
        self._reveal(now.fault.layer if now.fault and not was_broken else self.board.selected)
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
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and board.selected != INPUT:
            board.remove(board.selected)
        else:
            event.ignore()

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
            below = self._drop > self.names.index(self._dragged)
            y = self.rowViewportPosition(self._drop) + below * self.rowHeight(self._drop)
            with QPainter(self.viewport()) as painter:
                painter.fillRect(0, y - 1, self.width(), 3, self.session.theme.amber)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        share = min(max((self.width() - 640) / (WIDE - 640), 0), 1)
        for number, (_, _, narrow, wide) in enumerate(COLUMNS[1:], 1):
            self.setColumnWidth(number, round(narrow + share * (wide - narrow)))
        if heading := self.horizontalHeaderItem(4):
            heading.setText(COLUMNS[4][0] if self.columnWidth(4) >= 108 else "Field")
        self._fit_fault()
        if self.names and event.size().height() < event.oldSize().height():
            self._reveal(self.board.selected)

    def _reveal(self, name: str) -> None:
        first = self.names.index(name)
        for line in (first + self.names.count(name) - 1, first):
            self.scrollTo(self.model().index(line, 0))

    def _fill(self, shown: survey.Survey) -> None:
        first = ["input\nThe picture", shape_text(shown.draft.input_shape), "", "", ""]
        first[1] += "\nchannels × height × width"
        lines, self.names = [first], [INPUT]
        for each in shown.rows.values():
            lines += [_texts(each), *[[""] * len(COLUMNS)] * bool(each.fault)]
            self.names += [each.name] * (1 + bool(each.fault))
        scrolled = self.verticalScrollBar().value()
        if self.fault:
            self.fault.hide()
        self.clearSpans()
        self.setRowCount(0)
        self.setRowCount(len(lines))
        for line, texts in enumerate(lines):
            for number, text in enumerate(texts):
                item = QTableWidgetItem(text)
                item.setToolTip(plain_tip(text.replace("\n", ": ")))
                self.setItem(line, number, item)
        self.fault, self.fix_buttons = None, []
        if shown.fault:
            self._show_fault(self.names.index(shown.fault.layer) + 1)
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def _show_fault(self, line: int) -> None:
        fault, fixes = self.board.survey.fault, self.board.fixes
        assert fault is not None
        self.fix_buttons = [
            button(
                fix.title, "Apply this fix", partial(self.board.apply, fix), "primary" * (n == 0)
            )
            for n, fix in enumerate(fixes)
        ]
        text = label(f"{fault.reason} {fault.fix}", wrap=True)
        box = card(column(text, row(*self.fix_buttons, None), margins=8), "complaint")
        self.fault = holder(column(box, margins=(4, 2, 4, 6)))
        self.setSpan(line, 0, 1, len(COLUMNS))
        self.setCellWidget(line, 0, self.fault)
        self._fit_fault()

    def _fit_fault(self) -> None:
        if self.fault and self._shown and self._shown.fault:
            line = self.names.index(self._shown.fault.layer) + 1
            self.setRowHeight(line, self.fault.heightForWidth(self.viewport().width() - 12))


class TwoLines(QStyledItemDelegate):
    """A result, and under it the working."""

    def __init__(self, table: LayerTable) -> None:
        super().__init__(table)
        self.table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        table, rect = self.table, QRectF(option.rect)
        theme, name = table.session.theme, table.names[index.row()]
        if table.names[index.row() - 1] == name != INPUT:
            return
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
        result, _, working = str(index.data()).partition("\n")
        align: Align = "left" if index.column() < 2 else "right"
        line = QRectF(rect.left() + 4 + 5 * is_first, rect.top() + 3, 0, 18)
        line.setRight(rect.right() - 4)
        canvas.text(line, result, BODY, colour, is_first, align)
        if text_width(working) > line.width():
            # Where room is short, the settings matter more than the kind, and digits than spaces.
            settings = working.partition(", ")[2] or working
            working = settings if is_first else working.replace(" ", "")
        second = theme.loss if is_first and layer and layer.unread else theme.muted
        canvas.text(line.translated(0, 17), working, BODY, second, align=align)


def _texts(layer: survey.Row) -> list[str]:
    reads = f" ← {', '.join(layer.layer.inputs)}" if layer.layer.inputs else ""
    about = f"{layer.name}{reads}\n{'Nothing reads it. ' * layer.unread}{summary(layer.layer)}"
    if (node := layer.node) is None:
        return [about, "cannot work" if layer.fault else "not known yet", "", "", ""]
    return [
        about,
        f"{shape_text(node.shape)}\n{'; '.join(survey.size_working(node))}",
        f"{node.parameters:,}\n{survey.weight_working(node)}",
        f"{node.multiplications:,}\n{survey.multiplication_working(node)}",
        shape_text(layer.field) if layer.field else "",
    ]
