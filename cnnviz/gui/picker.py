"""The picker of networks: a card for each, which shows one of its samples and its own answer."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QGridLayout,
    QMenu,
    QPushButton,
    QWidget,
    QWidgetAction,
)

from cnnviz.files.networks.architectures import built_in_architectures
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.files.storage.places import asset
from cnnviz.gui.session import Session
from cnnviz.gui.view import NetworkLabel
from cnnviz.gui.widgets import add_item, describe, literal, plain_tip
from cnnviz.paint.canvas import BODY, LARGE, Canvas

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

TIP = "Choose, open or save a network"
# The entries of the window's menus that end this one too.
COMMANDS = {
    "save network": "Save this network…",
    "input and classes": "Input and classes…",
    "random weights": "Random weights",
}
# The one that stands for all those that are downloaded.
IMAGENET = "resnet18-imagenet"
# In the order of the cards.
DOES = {
    "digits": "Reads a digit that you draw",
    "photos": "Names ten kinds of thing",
    "numbers": "Finds each digit of a number",
    "roads": "Finds roads from the air",
    "spoken": "Hears a digit that you say",
    "sentiment": "Judges a review that you type",
    "autoencoder": "Squeezes a digit, rebuilds it",
    IMAGENET: "Names 1,000 kinds of thing",
}
CARD, PICTURE, COLUMNS = QSize(208, 158), QSize(188, 94), 4
STEPS = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: -COLUMNS,
    Qt.Key.Key_Down: COLUMNS,
}


class NetworkCard(QAbstractButton):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__()
        self.session, self.name = session, name
        self.note = ""
        if entry := PRETRAINED.get(name):
            self.note = "Downloaded" if entry.is_downloaded() else f"Downloads {entry.megabytes} MB"
        self.setText(name)
        describe(self, name, ". ".join(filter(None, (DOES[name], self.note))))
        self.setFixedSize(CARD)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows go through the cards, and then on down the menu."""
        cards, key = self.window().findChildren(NetworkCard), Qt.Key(event.key())
        wanted = cards.index(self) + STEPS.get(key, 0)
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.click()
        elif key in STEPS and 0 <= wanted < len(cards):
            cards[wanted].setFocus()
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        session = self.session
        theme, rect = session.theme, QRectF(self.rect()).adjusted(1, 1, -1, -1)
        is_open = session.bench.setup.network.name == self.name
        with QPainter(self) as painter:
            canvas = Canvas(painter, theme, on_screen=True)
            canvas.fill(rect, theme.soft if self.underMouse() else theme.panel, 8)
            edge = theme.amber if self.hasFocus() else theme.forward if is_open else theme.border
            canvas.outline(rect, edge, 1 if edge == theme.border else 2, 8)
            place = QRectF(QPointF(10, 10), PICTURE)
            canvas.photo(place, QImage(str(asset("picker", f"{self.name}-{theme.name}.png"))))
            place.setLeft(place.center().x() + 12)
            canvas.paragraph(place, self.note, BODY, theme.muted, "centre")
            line = QRectF(rect.left() + 4, rect.bottom() - 48, rect.width() - 8, 22)
            canvas.text(line, self.name, LARGE, bold=True)
            canvas.text(line.translated(0, 21), DOES[self.name], BODY, theme.muted)


def name_network(button: QPushButton, label: NetworkLabel) -> None:
    """Say on the picker's button which network is open."""
    name, state, weights, description = label
    text = f"Network: {name if len(name) <= 24 else f'{name[:11]}…{name[-12:]}'}"
    text += f" ({state[:24]})" if state else ""
    text += f" · {weights:,} weights" if weights is not None else ""
    if literal(text) != button.text():
        button.setText(literal(text))
        button.setToolTip(plain_tip(description[:400] or TIP))


def fill_picker(window: "MainWindow", menu: QMenu) -> None:
    documents, commands = window.documents, window.commands()
    _add_cards(menu, window.session, documents.open_network)
    imagenet = menu.addMenu("Trained on ImageNet")
    for name, entry in PRETRAINED.items():
        download = "" if entry.is_downloaded() else f" (downloads {entry.megabytes} MB)"
        add_item(imagenet, f"{name}{download}", partial(documents.open_network, name))
    untrained = menu.addMenu("Untrained")
    for name, path in built_in_architectures().items():
        add_item(untrained, name, partial(documents.open_network, path))
    add_item(menu, "Sandbox, for your own numbers", documents.open_sandbox)
    menu.addSeparator()
    add_item(menu, "Open a network…", window.entries["open network"].do)
    is_trained = bool(window.session.bench.setup.network.training)
    add_item(menu, "Learn my classes with this network", window.learn_my_classes, is_trained)
    for id, title in COMMANDS.items():
        add_item(menu, title, window.entries[id].do, id in commands and commands[id].enabled)


def _add_cards(menu: QMenu, session: Session, open_network: Callable[[str], None]) -> None:
    def pick(name: str, checked: bool = False) -> None:
        menu.close()
        open_network(name)

    sheet = QWidget()
    grid = QGridLayout(sheet)
    grid.setContentsMargins(4, 4, 4, 6)
    cards = [NetworkCard(session, name) for name in DOES]
    for place, card in enumerate(cards):
        card.clicked.connect(partial(pick, card.name))
        grid.addWidget(card, *divmod(place, COLUMNS))
    sheet.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    sheet.setFocusProxy(cards[0])
    action = QWidgetAction(menu)
    action.setDefaultWidget(sheet)
    menu.addAction(action)
