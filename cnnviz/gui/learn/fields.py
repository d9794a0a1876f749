"""A small grid of boxes to type numbers into."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from cnnviz.core.arrays import Array
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import describe, label

# By the number of boxes in a row.
BOX_WIDTHS = {1: 130, 2: 76, 3: 76, 4: 66, 5: 56}


class Box(QLineEdit):
    """A box for one number."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A first click selects the number, or typing 1/9 before a 0 would make 1/90."""
        if self.hasFocus():
            super().mousePressEvent(event)
        else:
            self.setFocus(Qt.FocusReason.TabFocusReason)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """A hand that slips during that click keeps the selection."""
        if self.selectedText() != self.text():
            super().mouseMoveEvent(event)


class Fields(QWidget):
    """A grid of boxes to type numbers in."""

    # The box's number in reading order. Typing sends the first, and Enter the second.
    edited = Signal(int)
    entered = Signal()

    def __init__(
        self, session: Session, name: str, shape: tuple[int, ...], between: str = ""
    ) -> None:
        super().__init__()
        self.session = session
        self.boxes: list[QLineEdit] = []
        self._wrong: Array = np.zeros(shape, bool)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        # Boxes stand in the even columns, and what goes between them in the odd ones.
        grid.setColumnStretch(2 * shape[1], 1)
        for number, (row, column) in enumerate(np.ndindex(shape)):
            box = Box(maxLength=24, alignment=Qt.AlignmentFlag.AlignCenter)
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            place = f", row {row}, column {column}" if self._wrong.size > 1 else ""
            describe(box, name + place, "A number, such as 3, −1, 0.5 or 1/9")
            box.setFixedWidth(BOX_WIDTHS[shape[1]])
            box.textEdited.connect(partial(self._on_edit, number))
            box.returnPressed.connect(self.entered)
            grid.addWidget(box, row, 2 * column)
            if between and column:
                grid.addWidget(label(between), row, 2 * column - 1)
            self.boxes.append(box)
        session.look_changed.connect(self._restyle)
        self._restyle()

    @property
    def texts(self) -> list[str]:
        return [box.text() for box in self.boxes]

    def fill(self, texts: Sequence[str]) -> None:
        for box, text in zip(self.boxes, texts, strict=True):
            box.setText(text)

    def mark(self, wrong: Array | None) -> None:
        self._wrong = np.zeros_like(self._wrong) if wrong is None else wrong
        self._restyle()
        if self._wrong.any():
            self.start_at(int(self._wrong.argmax()))

    def lock(self) -> None:
        for box in self.boxes:
            box.setReadOnly(True)

    def start_at(self, number: int) -> None:
        """What is typed next replaces this box's number."""
        self.boxes[number].setFocus()
        self.boxes[number].selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Up and Down move between rows. No key typed here goes on to step the pass."""
        focused, columns = self.focusWidget(), self._wrong.shape[1]
        jump = {Qt.Key.Key_Up: -columns, Qt.Key.Key_Down: columns}.get(Qt.Key(event.key()))
        if jump and isinstance(focused, Box):
            number = self.boxes.index(focused) + jump
            if 0 <= number < len(self.boxes):
                self.start_at(number)
        event.setAccepted(event.key() != Qt.Key.Key_Escape)

    def _on_edit(self, number: int, text: str) -> None:
        """What is in the box has not been marked, so it is no longer red."""
        if self._wrong.flat[number]:
            self._wrong.flat[number] = False
            self._restyle()
        self.edited.emit(number)

    def _restyle(self) -> None:
        theme = self.session.theme
        red = f"border-color: {theme.error}; background: {theme.tint(theme.error, 0.12)};"
        for box, wrong in zip(self.boxes, self._wrong.flat, strict=True):
            box.setStyleSheet(
                f"QLineEdit {{ padding: 5px 2px; font-size: 18px; {red if wrong else ''} }}"
            )
            box.setAccessibleDescription("wrong" if wrong else "")
