"""Small builders, so that every control has a tooltip and a name, and users' text stays text."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6.QtCore import QCoreApplication, QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from cnnviz.gui.keys import with_native_keys
from cnnviz.gui.search_list import SearchList

LONGEST_PLAIN_LIST = 50
# In a row or column, None is empty space that stretches, and a number is a fixed gap.
Part = QWidget | QLayout | int | None


def describe(widget: QWidget, name: str, tip: str) -> None:
    widget.setAccessibleName(with_native_keys(name))
    widget.setToolTip(plain_tip(with_native_keys(tip)))
    if isinstance(widget, QAbstractSpinBox):
        describe(widget.lineEdit(), name, tip)


def plain_tip(text: str) -> str:
    """Qt reads a tooltip as HTML if it looks like HTML."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def literal(text: str) -> str:
    """On a button or in a menu, & would mark a shortcut key."""
    return text.replace("&", "&&")


def set_kind(widget: QWidget, kind: str) -> None:
    """Choose one of the style sheet's looks."""
    if widget.property("kind") != kind:
        widget.setProperty("kind", kind)
        if widget.isVisible():
            widget.style().polish(widget)


def lay_out_now() -> None:
    """Before anything is painted. Text that wraps asks for its height once it has its width."""
    for _ in range(2):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def set_text_size(widget: QWidget, pixels: float, padded: bool = False) -> None:
    """Of it and all within it. A button that is `padded` gets room in proportion."""
    size = round(pixels)
    style = f"* {{ font-size: {size}px }} QToolTip, QMenu {{ font-size: 13px }}"
    if padded:
        style += f" QPushButton {{ padding: {size // 2}px {size}px }}"
    if style != widget.styleSheet():
        widget.setStyleSheet(style)


def label(text: str = "", kind: str = "", wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("kind", kind)
    return made


class ShortLabel(QLabel):
    """Takes the room that is left, and is drawn cut short if need be. Its text stays whole."""

    elide = Qt.TextElideMode.ElideRight

    def __init__(
        self, kind: str = "", align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft
    ) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setAlignment(align | Qt.AlignmentFlag.AlignVCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), self.elide, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


def button(
    text: str, tip: str, on_click: Callable[[], object] | None = None, kind: str = ""
) -> QPushButton:
    made = QPushButton(literal(text), autoDefault=False)
    made.setProperty("kind", kind)
    # A click must not take the focus, or Space would press the button again instead of playing.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    describe(made, text or tip, tip)
    if on_click:
        made.clicked.connect(lambda: on_click())
    return made


def menu_button(text: str, tip: str, fill: Callable[[QMenu], None]) -> QPushButton:
    """The menu is filled afresh each time that it opens."""
    made = button(text, tip)
    made.setProperty("menu", True)
    made.setMenu(live_menu(QMenu(made), fill))
    return made


class MenuField(QPushButton):
    """A form's field that opens a menu. Like a `Choice`, it shows its value at the left."""

    # In pixels: what it needs for its border and arrow.
    AROUND_TEXT = 44

    def __init__(self, name: str, tip: str, fill: Callable[[QMenu], None]) -> None:
        super().__init__(autoDefault=False)
        self.value = ""
        describe(self, name, tip)
        self.setProperty("menu", True)
        self.setMenu(live_menu(QMenu(self), fill))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setStyleSheet("QPushButton { text-align: left; }")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_value(self, value: str) -> None:
        self.value, room = value, self.width() - self.AROUND_TEXT
        text = self.fontMetrics().elidedText(value, Qt.TextElideMode.ElideRight, room)
        # Qt drops the padding of a menu button whose text is on the left.
        self.setText(f"   {literal(text)}")

    def resizeEvent(self, event: object) -> None:
        self.show_value(self.value)


def show_text(field: QLineEdit, text: str) -> None:
    """From its start, unless it is being typed in. The same text again is not painted again."""
    if text != field.text() or field.isModified():
        field.setText(text)
    if not field.hasFocus():
        field.setCursorPosition(0)


def live_menu(menu: QMenu, fill: Callable[[QMenu], None]) -> QMenu:
    def refill() -> None:
        menu.clear()
        for child in menu.findChildren(QMenu):
            child.deleteLater()
        fill(menu)

    menu.aboutToShow.connect(refill)
    return menu


def add_item(menu: QMenu, text: str, on_pick: Callable[[], object], enabled: bool = True) -> None:
    action = menu.addAction(literal(text))
    action.triggered.connect(lambda: on_pick())
    action.setEnabled(enabled)


def check_box(text: str, tip: str, on_click: Callable[[bool], object]) -> QCheckBox:
    """`on_click` hears only the user, not `setChecked`."""
    made = QCheckBox(text)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    describe(made, text, tip)
    made.clicked.connect(lambda: on_click(made.isChecked()))
    return made


class Choice(QComboBox):
    """A drop-down list of values with titles. `on_pick` hears only the user.

    A long one, such as ImageNet's classes, can be searched.
    """

    def __init__(self, name: str, tip: str, on_pick: Callable[[Any], object]) -> None:
        super().__init__()
        describe(self, name, tip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(20)
        self._options: dict[Any, str] = {}
        self.activated.connect(lambda row: on_pick(list(self._options)[row]))

    def show_options(self, options: Mapping[Any, str], current: Any) -> None:
        if list(options.items()) != list(self._options.items()):
            self._options = dict(options)
            self.clear()
            self.addItems(list(options.values()))
        self.setCurrentIndex(list(options).index(current) if current in options else -1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.count() > LONGEST_PLAIN_LIST and event.text().isalnum():
            SearchList(self, event.text())
        else:
            super().keyPressEvent(event)

    def showPopup(self) -> None:
        if self.count() > LONGEST_PLAIN_LIST:
            SearchList(self)
            return
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)
        super().showPopup()


class Tabs(QWidget):
    """A row of buttons, of which one is down."""

    picked = Signal(str)

    def __init__(self, kind: str = "", spacing: int = 4) -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        self._kind = kind
        self._row = row(spacing=spacing)
        self.setLayout(self._row)

    def show_tabs(self, tabs: Mapping[str, tuple[str, str]], current: str) -> None:
        """Each tab has a key, a title and a tooltip."""
        for key, (title, tip) in tabs.items():
            if key not in self.buttons:
                self.buttons[key] = button(title, tip, self._picker(key), self._kind)
                self.buttons[key].setCheckable(True)
            self.buttons[key].setText(title)
            self._row.addWidget(self.buttons[key])
        for key, each in self.buttons.items():
            each.setVisible(key in tabs)
        self.select(current)

    def select(self, current: str) -> None:
        for key, each in self.buttons.items():
            each.setChecked(key == current)

    def _picker(self, key: str) -> Callable[[], None]:
        def pick() -> None:
            self.select(key)
            self.picked.emit(key)

        return pick


class Slider(QWidget):
    """A name, a slider of whole numbers and its value in words. `on_move` hears only the user."""

    released = Signal()

    def __init__(
        self,
        name: str,
        tip: str,
        ends: tuple[int, int],
        on_move: Callable[[int], object],
        write: Callable[[int], str] = str,
        widths: tuple[int, int] = (58, 40),
    ) -> None:
        super().__init__()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(*ends)
        self.slider.setPageStep(max(1, (ends[1] - ends[0]) // 12))
        self.slider.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        describe(self.slider, name, tip)
        self._title, self._value = label(name, "muted"), label(write(0))
        self._write, self._widths = write, widths
        self._value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.enlarge(1)
        self.setLayout(row(self._title, self.slider, self._value, spacing=4))
        self.slider.valueChanged.connect(self.show_value)
        self.slider.valueChanged.connect(on_move)
        self.slider.sliderReleased.connect(self.released)

    def enlarge(self, factor: float) -> None:
        """Room for larger text. With fixed sizes, a new value has Qt lay nothing out again."""
        for words, width in zip((self._title, self._value), self._widths, strict=True):
            words.setFixedSize(round(width * factor), round(20 * factor))

    def set_ends(self, low: int, high: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(low, high)

    def show_value(self, value: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setValue(value)
        self._value.setText(self._write(value))


def row(
    *parts: Part, spacing: int = 6, margins: int | tuple[int, int, int, int] = 0
) -> QHBoxLayout:
    layout = QHBoxLayout()
    _fill(layout, parts, spacing, margins)
    return layout


def column(
    *parts: Part, spacing: int = 6, margins: int | tuple[int, int, int, int] = 0
) -> QVBoxLayout:
    layout = QVBoxLayout()
    _fill(layout, parts, spacing, margins)
    return layout


def holder(layout: QLayout) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    return made


def card(layout: QLayout, kind: str = "card") -> QFrame:
    made = QFrame()
    made.setProperty("kind", kind)
    made.setLayout(layout)
    return made


def _fill(
    layout: QBoxLayout,
    parts: Iterable[Part],
    spacing: int,
    margins: int | tuple[int, int, int, int],
) -> None:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*((margins,) * 4 if isinstance(margins, int) else margins))
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
