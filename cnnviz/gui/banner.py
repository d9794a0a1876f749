"""Messages. None is a dialog, so none stops what the user is doing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame

from cnnviz.core.architecture import Architecture
from cnnviz.gui.activity import Activity
from cnnviz.gui.jobs import soon
from cnnviz.gui.session import Offer, Session
from cnnviz.gui.widgets import button, label, row, set_kind

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

READING_SECONDS = 6


class Message(NamedTuple):
    text: str
    offers: Sequence[Offer] = ()
    # A suggestion waits for its turn, and any other message only borrows its place.
    kind: Literal["message", "complaint", "suggestion"] = "message"


class Banner(QFrame):
    """Floats in the bar's free room, or else beside the menus, where it hides no control. Only
    what fits in neither goes below the bar. Errors and offers do not go by themselves."""

    # The text of a message that was closed, or one of whose offers was taken.
    dismissed = Signal(str)

    def __init__(self, session: Session, parent: "MainWindow", activity: Activity) -> None:
        super().__init__(parent)
        self._window, self._activity = parent, activity
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._offers = row()
        close = button("×", "Close this message (Esc)", self.dismiss, "flat")
        self._row = row(self.message, self._offers, close, margins=(12, 0, 6, 0), spacing=10)
        self._row.setStretch(0, 1)
        self.setLayout(self._row)
        self._reading = QTimer(self, singleShot=True)
        self._reading.timeout.connect(self._end_reading)
        self._said, self._waiting, self._standing = Message(""), list[Message](), ""
        # The network that was open when the message came.
        self._about: Architecture | None = None
        self.hide()
        session.said.connect(self.say)
        session.suggested.connect(self._suggest)
        activity.changed.connect(self._follow_bar)

    @property
    def has_message(self) -> bool:
        """One that answers something that the user did."""
        return not self.isHidden() and self._said.kind != "suggestion"

    def say(self, text: str, is_error: bool, offers: Sequence[Offer]) -> None:
        self._put_off()
        self._show(Message(text, offers, "complaint" if is_error else "message"))

    def dismiss(self) -> None:
        """Close this message, and give the next suggestion its turn."""
        if not self.isHidden():
            self.hide()
            self.dismissed.emit(self._said.text)
        self._take_turn()

    def stand(self, text: str, offers: Sequence[Offer]) -> None:
        """A suggestion that many will leave where it is, so it lets all others go first."""
        self._standing = text
        self._suggest(text, offers)

    def withdraw(self, text: str) -> None:
        """Take back a message that no longer applies, whether it is on show or waiting."""
        self._waiting = [waiting for waiting in self._waiting if waiting.text != text]
        if self._said.text == text and not self.isHidden():
            self.hide()
            self._take_turn()

    def drop_if_outdated(self) -> None:
        """For when the user goes on. An error stays until it can have been read, and any other
        message until another network is opened."""
        if self._said.kind == "complaint":
            is_outdated = not (self._said.offers or self._reading.isActive())
        else:
            is_outdated = self._window.session.bench.setup.network.architecture is not self._about
        if self.has_message and is_outdated:
            self.dismiss()

    def _end_reading(self) -> None:
        if self._said.kind != "complaint" and not self._said.offers:
            self.dismiss()

    def _show(self, message: Message) -> None:
        self._said, self._about = message, self._window.session.bench.setup.network.architecture
        while item := self._offers.takeAt(0):
            if old := item.widget():
                old.hide()
                old.deleteLater()
        for title, act in message.offers:
            self._offers.addWidget(offer := button(title, title, partial(self._take, act), "offer"))
            offer.show()
        self.message.setText(message.text)
        self.setAccessibleName(message.text)
        self.show()
        set_kind(self, "complaint" if message.kind == "complaint" else "message")
        self.raise_()
        self.place()
        self._reading.start(1000 * READING_SECONDS)

    def _suggest(self, text: str, offers: Sequence[Offer]) -> None:
        if self._said.text == self._standing:
            self._put_off()
        self._waiting.append(Message(text, offers, "suggestion"))
        self._waiting.sort(key=lambda waiting: waiting.text == self._standing)
        self._take_turn()

    def _put_off(self) -> None:
        """A suggestion that is on show goes back to wait."""
        if self._said.kind == "suggestion" and not self.isHidden():
            self._waiting.insert(0, self._said)
            self.hide()

    def _take_turn(self) -> None:
        if self._waiting and self.isHidden() and self._activity.isVisibleTo(self._window):
            self._show(self._waiting.pop(0))

    def _follow_bar(self) -> None:
        """The bar is hidden while presenting, when a class must not see suggestions."""
        if not self._activity.isVisibleTo(self._window):
            self._put_off()
        elif self._waiting:
            soon(self, self._take_turn)
        self.place()

    def _take(self, act: Callable[[], object]) -> None:
        self.dismiss()
        act()

    def place(self) -> None:
        if self.isHidden():
            return
        parent = self._window
        text = self.message.fontMetrics().horizontalAdvance(self.message.text())
        wanted = text + self._offers.sizeHint().width() + 80
        room = self._activity
        free = QRect(room.mapTo(parent, QPoint(0, 0)), room.size())
        if room.isVisible() and wanted <= free.width() and not self._activity.job:
            self.setGeometry(free.center().x() - wanted // 2, free.center().y() - 15, wanted, 32)
            return
        menus = parent.menuBar()
        if menus.isVisible() and not menus.isNativeMenuBar():
            left = parent.width() - wanted - 8
            if left > menus.actionGeometry(menus.actions()[-1]).right():
                self.setGeometry(left, 0, wanted, 25)
                return
        width = min(wanted, parent.width() - 300, 900)
        height = max(36, self._row.heightForWidth(width) + 8)
        if room.isVisible():
            left = max((parent.width() - width) // 2, min(268, parent.width() - width))
            self.setGeometry(left, free.bottom() + 8, width, height)
        else:  # Presenting: over the list of keys, which matters least.
            left = (parent.width() - width) // 2
            self.setGeometry(left, parent.height() - height - 4, width, height)
