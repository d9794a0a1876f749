"""Choosing the input: the pad with its buttons."""

from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.gui.explore.marked_pad import MarkedPad
from cnnviz.gui.explore.pad import Pad
from cnnviz.gui.explore.samples_menu import fill_samples
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, menu_button, row
from cnnviz.workbench.explore import commands


class ShapeHolder(QWidget):
    """Keeps a pad in its shape, or anything else square, and as large as there is room for."""

    def __init__(self, child: Painted) -> None:
        super().__init__()
        self.child = child
        child.setParent(self)
        self.setMinimumSize(110, 110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        child.session.pass_changed.connect(self._place_child)

    def sizeHint(self) -> QSize:
        return self.child.sizeHint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_child()

    def _place_child(self) -> None:
        aspect = self.child.aspect if isinstance(self.child, Pad) else 1
        width = min(self.width(), round(self.height() * aspect))
        self.child.setGeometry((self.width() - width) // 2, 0, width, round(width / aspect))


class InputPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.pad = MarkedPad(session)
        self.pad.setObjectName("pad")
        self.clear = button(
            "Clear", "Empty the pad (Delete)", lambda: commands.draw(self.bench, ())
        )
        self.clear.setObjectName("clear")
        self.undo = button("Undo", "Take back the last stroke or change (Ctrl+Z)", self.bench.undo)
        self.erase = button("Erase", "Rub out instead of drawing")
        self.erase.setCheckable(True)
        self.erase.toggled.connect(lambda on: setattr(self.pad, "erasing", on))
        self.clear.clicked.connect(lambda: self.erase.setChecked(False))
        opener = button(
            "Open image…",
            "Open a picture; or drop or paste one",
            partial(session.input_wanted.emit, "picture"),
        )
        self.samples = menu_button("Samples", "Try a ready picture", partial(fill_samples, session))
        self.setLayout(
            column(
                ShapeHolder(self.pad),
                row(self.clear, self.undo, self.erase, spacing=4),
                row(opener, self.samples, spacing=4),
                spacing=5,
            )
        )
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.undo.setEnabled(bool(self.bench.history.past))
        self.erase.setEnabled(bool(self.bench.setup.strokes) or self.erase.isChecked())
