"""A user who does whatever the window offers. Each move gives its name, or None if it cannot."""

import re
import time
from random import Random

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QTextBrowser,
    QWidget,
)

from cnnviz.core.terms import PICTURE, ArrayRef, Cell
from cnnviz.gui.explore.pad import Pad
from cnnviz.gui.painted import Painted
from cnnviz.workbench.explore import commands
from tests.gui.driving import NONE, click_at, drag, point_at

SIZE = (1280, 720)
TEXTS = ["0", "1", "3", "-2", "0,5", "7", "", "two", "<b>=é/..", "1e9", "0, 1, 1"]
PASSAGES = [
    "Conv2D(4, 3, input_shape=(28, 28, 1)), MaxPooling2D(), Flatten(), Dense(10)",
    "nn.Conv2d(2, 4, 3, groups=2), nn.SiLU(), nn.ConvTranspose2d(4, 1, 2, 2), nn.Sigmoid()",
    "A warm and lovely film",
    "dull " * 60,
]
# Each would take most of the walk's time. The benchmarks cover large networks.
TOO_LARGE = ("alexnet", "zfnet", "vgg16", "googlenet", "resnet18")
KEYS = [
    *(Qt.Key_Left, Qt.Key_Right, Qt.Key_Up, Qt.Key_Down),
    *(Qt.Key_PageUp, Qt.Key_PageDown, Qt.Key_Home, Qt.Key_End),
    *(Qt.Key_Space, Qt.Key_Return, Qt.Key_Tab, Qt.Key_Escape, Qt.Key_Delete),
    *(Qt.Key_B, Qt.Key_E, Qt.Key_1, Qt.Key_3, Qt.Key_Minus, Qt.Key_F6),
]
CONTROLS = (
    QAbstractButton,
    QComboBox,
    QAbstractSlider,
    QAbstractSpinBox,
    QLineEdit,
    QPlainTextEdit,
    QTextBrowser,
    QAbstractItemView,
)
LONGEST_WAIT = 120


class Chance(Random):
    def __init__(self, seed):
        super().__init__(seed)
        self._decks = {}

    def deal(self, options):
        """As from a shuffled deck: each comes once before any comes again."""
        deck = self._decks.setdefault(options := tuple(options), [])
        deck += [] if deck else self.sample(options, len(options))
        return deck.pop()


class User:
    def __init__(self, window, random, folder):
        self.window, self.random, self.folder = window, random, folder

    def any_move(self):
        dialog = QApplication.activeModalWidget()
        if isinstance(dialog, QFileDialog):
            return self.choose_file()
        if dialog and self.random.random() < 0.15:
            dialog.reject()
            return "close a dialog"
        moves = {self.use_control: 40, self.use_picture: 25, self.press_key: 10}
        if not dialog:
            moves |= {self.use_entry: 10, self.switch_view: 1.5, self.play: 3, self.make: 5}
            moves |= {self.drop: 1, self.resize: 0.3, self.use_my_work: 0.5}
        (move,) = self.random.choices(list(moves), list(moves.values()))
        return move()

    def offered(self, *kinds, name=""):
        """What is on show and enabled, and has a name that begins so."""
        root = QApplication.activeModalWidget() or self.window
        return [
            widget
            for widget in root.findChildren(QWidget)
            if widget.isVisible() and isinstance(widget, kinds) and widget.isEnabled()
            if widget.accessibleName().startswith(name)
        ]

    def wait(self, until=lambda: False):
        """Or until no job is left."""
        deadline, jobs = time.monotonic() + LONGEST_WAIT, self.window.session.jobs
        QApplication.processEvents()
        while jobs.running and not until():
            assert time.monotonic() < deadline, [job.title for job in jobs.running]
            time.sleep(0.005)
            QApplication.processEvents()

    def use_control(self, name="", value=""):
        """The value is a text to type, or the start of an entry in a list or a menu."""
        controls, chance = self.offered(*CONTROLS, name=name), self.random
        if value:
            controls = [c for c in controls if not isinstance(c, QPushButton) or c.menu()]
        if not controls:
            return None
        control = chance.choice(controls)
        move = f"{type(control).__name__}: {control.accessibleName()}"
        match control:
            case QPushButton() if control.menu():
                return self._pick_from(control.menu(), value)
            case QAbstractButton():
                control.click()
            case QComboBox():
                rows = [n for n in range(control.count()) if _suits(control.itemText(n), value)]
                if not rows:
                    return None
                control.setCurrentIndex(row := chance.choice(rows))
                control.activated.emit(row)
            case QAbstractSlider():
                control.setValue(chance.randint(control.minimum(), control.maximum()))
            case QAbstractSpinBox():
                control.stepBy(chance.choice([-2, -1, 1, 2]))
            case QLineEdit() if not control.isReadOnly():
                control.selectAll()
                control.insert(value or chance.choice(TEXTS))
                QTest.keyClick(control, Qt.Key_Return)
            case QPlainTextEdit() if not control.isReadOnly():
                control.setPlainText(chance.choice(chance.choice([PASSAGES, TEXTS])))
            case QTextBrowser() if links := re.findall('<a href="(.+?)"', control.toHtml()):
                control.anchorClicked.emit(QUrl(chance.choice(links)))
                return "link"
            case QAbstractItemView():
                click_at(control.viewport(), self._point_on(control.viewport()))
        return move

    def use_picture(self):
        pictures, chance = self.offered(Painted), self.random
        if not pictures:
            return None
        picture = chance.choice(pictures)
        name, point = picture.accessibleName(), self._point_on(picture)
        if picture.spots.areas and chance.random() < 0.7:
            rect = picture.to_pixels(chance.choice(picture.spots.areas)[0]) & picture.rect()
            point = self._point_on(rect) + QPointF(rect.topLeft())
        if isinstance(picture, Pad) or chance.random() < 0.1:
            drag(picture, [point, *(self._point_on(picture) for _ in range(chance.randrange(4)))])
            return f"drag: {name}"
        point_at(picture, point)
        if not picture.isVisible():  # A worker's result has just changed the view.
            return None
        (move,) = chance.choices(["click", "wheel", "menu"], [7, 1, 2])
        if move == "click":
            click_at(picture, point)
        elif move == "wheel":
            turn = QPoint(0, chance.choice([-360, 120]))
            keys = chance.choice([Qt.NoModifier, Qt.ControlModifier])
            wheel = QWheelEvent(point, point, QPoint(), turn, NONE, keys, Qt.NoScrollPhase, False)
            QApplication.sendEvent(picture, wheel)
        else:
            at = point.toPoint()
            QApplication.sendEvent(picture, QContextMenuEvent(QContextMenuEvent.Mouse, at, at))
            if menu := QApplication.activePopupWidget():
                menu.close()
                return self._pick_from(menu)
        return f"{move}: {name}"

    def press_key(self):
        root, key = QApplication.activeModalWidget() or self.window, self.random.choice(KEYS)
        QTest.keyClick(root.focusWidget() or root, key)
        while popup := QApplication.activePopupWidget():
            popup.close()
        return f"key: {key.name}"

    def use_entry(self, name=None):
        name = name or self.random.choice([each for each in self.window.entries if each != "quit"])
        self.window.entries[name].do()
        return f"entry: {name}"

    def switch_view(self):
        return self.use_entry(self.random.choice(list(self.window.VIEWS)))

    def make(self):
        """By chance alone, a walk would seldom get as far as typing a weight."""
        bench, chance = self.window.session.bench, self.random
        if not self.window.explore.isVisible() or not bench.story:
            return None
        if (pads := self.offered(Pad)) and chance.random() < 0.4:
            drag(pads[0], [self._point_on(pads[0]) for _ in range(3)])
            return "drag: a stroke"
        params = bench.setup.network.params.items()
        weights = [ArrayRef(name, "param", "weight") for name, each in params if "weight" in each]
        array = chance.choice([PICTURE, *weights])
        at = tuple(map(chance.randrange, bench.story.trace.array(array).shape))
        with self.window.session.attempt():
            commands.set_number(bench, Cell(array, at), chance.random())
        return f"type a number: {array}"

    def use_my_work(self):
        self.window.show_my_work()
        dialog = QApplication.activeModalWidget()
        self.wait(lambda: dialog.lines is not None)
        if not dialog.lines:
            return "my work"
        dialog.table.selectRow(self.random.randrange(len(dialog.lines)))
        button = self.random.choice([dialog.go, dialog.rename, dialog.remove])
        move = f"my work: {button.text()}"
        button.click()
        if button is dialog.remove and self.random.random() < 0.7:
            dialog.confirm.click()
        return move

    def play(self):
        player = self.window.explore.player
        player.play()
        player.advance(self.random.expovariate(1 / 20))
        return "play"

    def drop(self, *names):
        names = names or [self.random.choice(sorted(self.folder.iterdir())).name]
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(self.folder / name)) for name in names])
        self.window.documents.take(data)
        return f"drop: {' and '.join(names)}"

    def resize(self):
        size = self.random.choice([SIZE, (1440, 900), (1920, 1080)])
        self.window.resize(*size)
        return f"resize: {size}"

    def choose_file(self):
        """Only ever one in the walk's own folder."""
        dialog = QApplication.activeModalWidget()
        if not isinstance(dialog, QFileDialog):
            return None
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            name = f"saved {self.random.randrange(3)}.{dialog.defaultSuffix() or 'png'}"
        else:
            wants_folder = dialog.fileMode() == QFileDialog.FileMode.Directory
            paths = sorted(path for path in self.folder.iterdir() if path.is_dir() == wants_folder)
            name = self.random.choice(paths).name
        if self.random.random() < 0.85:
            dialog.fileSelected.emit(str(self.folder / name))
        dialog.reject()
        return f"file: {name}"

    def _pick_from(self, menu, start=""):
        """One of its entries, its submenus' or its cards. With a start, none but such a one."""
        entries = [each for each in _entries_of(menu) if _suits(each.text(), start)]
        entries = [each for each in entries if each.text() == start][:1] or entries
        if not entries:
            return None
        entry = self.random.choice(entries)
        move = f"menu: {entry.text()}"
        entry.click() if isinstance(entry, QAbstractButton) else entry.trigger()
        return move

    def _point_on(self, area):
        return QPointF(self.random.random() * area.width(), self.random.random() * area.height())


def _entries_of(menu):
    menu.aboutToShow.emit()
    for action in menu.actions():
        # action.menu() would tie the entries' lives to this action's, which PySide ends early.
        if submenu := QMenu.menuInAction(action):
            yield from _entries_of(submenu)
        elif hasattr(action, "defaultWidget"):
            yield from action.defaultWidget().findChildren(QAbstractButton)
        elif action.isEnabled() and action.text():
            yield action


def _suits(text, start):
    return text.startswith(start) and text.partition("\t")[0] not in TOO_LARGE
