"""My own symbols: their names, and the drawings made of each."""

from collections.abc import Callable, Hashable, Sized

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QScrollArea, QSizePolicy, QWidget

from cnnviz.files.prepare.strokes import Strokes
from cnnviz.gui.explore.pad import ARROWS
from cnnviz.gui.keys import DELETE_KEYS
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.scene import TrainScene
from cnnviz.gui.train.tiles import draw_placeholder
from cnnviz.gui.widgets import add_item, button, column, describe, menu_button, row
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.workbench.training.symbols import WANTED

ROW = 46
NAMES = 96
# About so many points of a stroke are drawn.
THUMBNAIL_POINTS = 16
HOW = (
    "Name a symbol, such as star, and draw it ten times on the pad. Do the same for a few more, "
    "and press Start. Then draw one to test the network. Drawings are saved as you make them."
)


def chosen_symbol(driver: Driver) -> str:
    drawings = driver.trainer.symbols.drawings
    return driver.watch.symbol if driver.watch.symbol in drawings else next(iter(drawings), "")


def count_text(examples: Sized) -> str:
    return f"{len(examples)} of {WANTED}" if len(examples) <= WANTED else str(len(examples))


def add_drawing(driver: Driver) -> None:
    """The pad's drawing joins the chosen symbol. At ten, it is the next symbol's turn."""
    symbols, watch, name = driver.trainer.symbols, driver.watch, chosen_symbol(driver)

    def add() -> None:
        symbols.add_drawing(name, watch.drawing)
        watch.drawing = ()
        if len(symbols.drawings[name]) == WANTED:
            lacking = (other for other, drawn in symbols.drawings.items() if len(drawn) < WANTED)
            watch.symbol = next(lacking, name)

    if name:
        driver.change_symbols(add)


def _draw_thumbnail(canvas: Canvas, tile: QRectF, strokes: Strokes) -> None:
    for stroke in strokes:
        few = [*stroke[:: 1 + len(stroke) // THUMBNAIL_POINTS], stroke[-1]]
        points = (tile.topLeft() + QPointF(*(point.clip(0, 1) * tile.width())) for point in few)
        canvas.line(points, canvas.theme.text, 1)


class SymbolRows(TrainScene):
    """A row for each symbol, with its newest drawings."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "My own symbols")
        self.setAccessibleDescription(
            "Up and down choose a symbol; Delete removes its last drawing"
        )
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda hit: self._choose(hit.action[1]))
        self.menu_wanted.connect(self._open_menu)

    def refresh(self) -> None:
        self.setMinimumHeight(ROW * len(self.trainer.symbols.drawings))
        super().refresh()

    def appearance(self) -> Hashable:
        drawings = self.trainer.symbols.drawings
        return id(drawings), tuple(map(len, drawings.values())), chosen_symbol(self.driver)

    def zoom(self) -> float:
        return 1

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme, drawings = canvas.theme, self.trainer.symbols.drawings
        if not drawings:
            draw_placeholder(canvas, rect, HOW)
        side = min(ROW - 8, (rect.width() - NAMES - 4) / WANTED - 2)
        room = max(WANTED, int((rect.width() - NAMES - 4) / (side + 2)))
        for place, (name, examples) in enumerate(drawings.items()):
            line = QRectF(0, place * ROW, rect.width(), ROW - 2)
            if name == chosen_symbol(self.driver):
                canvas.fill(line, theme.tint(theme.forward, 0.14), 6)
            words = QRectF(7, line.top() + 3, NAMES - 12, 19)
            canvas.text(words, name, bold=True, align="left")
            canvas.text(
                words.translated(0, 18), count_text(examples), colour=theme.muted, align="left"
            )
            canvas.spots.add(line, Hit(action=("symbol", name)))
            first = max(0, len(examples) - room)
            for number in range(first, max(WANTED, len(examples))):
                left = NAMES + (number - first) * (side + 2)
                tile = QRectF(left, line.center().y() - side / 2, side, side)
                canvas.fill(tile, theme.panel)
                canvas.outline(tile, theme.border, dashed=number >= len(examples))
                if number < len(examples):
                    _draw_thumbnail(canvas, tile, examples[number])
                    hit = Hit("Right-click to remove", step=(number,), action=("symbol", name))
                    canvas.spots.add(tile, hit)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, symbols = Qt.Key(event.key()), self.trainer.symbols
        names, name = list(symbols.drawings), chosen_symbol(self.driver)
        if name and key in ARROWS:
            self._choose(names[(names.index(name) + sum(ARROWS[key])) % len(names)])
        elif name and key in DELETE_KEYS:
            self.remove(name, len(symbols.drawings[name]) - 1)
        else:
            event.ignore()

    def remove(self, name: str, number: int) -> None:
        self.driver.change_symbols(lambda: self.trainer.symbols.remove_drawing(name, number))

    def _choose(self, name: str) -> None:
        self.watch.symbol = name
        self.driver.changed.emit()

    def _open_menu(self, hit: Hit | None, place: QPoint) -> None:
        if hit and hit.step and hit.action:
            menu, name, number = QMenu(self), hit.action[1], hit.step[0]
            add_item(menu, "Remove this drawing", lambda: self.remove(name, number))
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.popup(place)


class SymbolsPage(QWidget):
    """Where symbols are named, chosen for drawing, renamed and removed."""

    def __init__(self, driver: Driver, save_copy: Callable[[], None]) -> None:
        super().__init__()
        self.driver, self.symbols, self._save_copy = driver, driver.trainer.symbols, save_copy
        self.name = QLineEdit(placeholderText="A symbol's name", maxLength=40)
        describe(self.name, "Name", "Type a name and press Enter")
        self.name.returnPressed.connect(self._add)
        self.add = button("Add symbol", "Add a symbol with this name", self._add)
        more = menu_button("More", "Rename, remove, or save a copy", self._fill_menu)
        self.sheet = SymbolRows(driver)
        self.scroll_area = QScrollArea(widgetResizable=True)
        self.scroll_area.setWidget(self.sheet)
        self.scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroll_area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        layout = column(row(self.name, self.add, more), self.scroll_area)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._chosen = ""

    def refresh(self) -> None:
        self.sheet.refresh()
        if (chosen := chosen_symbol(self.driver)) and chosen != self._chosen:
            self._chosen = chosen
            middle = ROW * list(self.symbols.drawings).index(chosen) + ROW // 2
            self.scroll_area.ensureVisible(0, middle, 0, ROW // 2)

    def _add(self) -> None:
        def add() -> None:
            self.driver.watch.symbol = self.symbols.add_symbol(self.name.text())
            self.name.clear()

        self.driver.change_symbols(add)

    def _fill_menu(self, menu: QMenu) -> None:
        driver, name, typed = self.driver, chosen_symbol(self.driver), self.name.text().strip()

        def rename() -> None:
            driver.watch.symbol = self.symbols.rename(name, typed)
            self.name.clear()

        def remove() -> None:
            driver.change_symbols(lambda: self.symbols.remove_symbol(name))
            undo = ("Undo", lambda: driver.change_symbols(self.symbols.undo))
            driver.session.say(f"Removed “{name}” and its drawings.", [undo])

        if name:
            new = f"“{typed}”" if typed else "the name that you type"
            add_item(
                menu,
                f"Rename “{name}” to {new}",
                lambda: driver.change_symbols(rename),
                bool(typed),
            )
            add_item(menu, f"Remove “{name}”", remove)
        add_item(menu, "Save a copy of the drawings…", self._save_copy, bool(name))
