"""What is under the pointer, in words."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QLabel, QWidget

from cnnviz.gui.session import Session


class Readout(QLabel):
    """The full value and index of whatever is pointed at, beside the pointer and at once."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText)
        self.setProperty("kind", "readout")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def follow(self, session: Session) -> None:
        hit, parent = session.pointed, self.parentWidget()
        if not (hit and hit.text and parent):
            self.hide()
            return
        self.setText(hit.text)
        self.adjustSize()
        # Asking where the pointer is means waiting for the window system.
        place = parent.mapFromGlobal(session.pointer or QCursor.pos()) + QPoint(14, 22)
        if place.y() + self.height() > parent.height():
            place.setY(place.y() - self.height() - 36)
        self.move(max(0, min(place.x(), parent.width() - self.width() - 4)), place.y())
        self.show()
        self.raise_()
