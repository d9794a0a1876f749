"""The Train view's parts, put together."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QLineEdit,
    QMenu,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QStackedWidget,
    QWidget,
)

from cnnviz.gui.keys import DELETE_KEYS
from cnnviz.gui.train.charts import Chart
from cnnviz.gui.train.choices import Choices
from cnnviz.gui.train.confusion_page import ConfusionPage
from cnnviz.gui.train.copies import Copies
from cnnviz.gui.train.data_page import AugmentationPage, DataPage
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.filters_page import FiltersPage
from cnnviz.gui.train.gradients_page import GradientsPage
from cnnviz.gui.train.map_page import MapPage
from cnnviz.gui.train.mistakes_page import WorstMistakes
from cnnviz.gui.train.notice import Notice
from cnnviz.gui.train.runs_page import RunsPage
from cnnviz.gui.train.scene import TrainScene
from cnnviz.gui.train.snapshots import Snapshots
from cnnviz.gui.train.symbols_page import SymbolsPage, add_drawing
from cnnviz.gui.train.transport import RunControls
from cnnviz.gui.train.tryout import Tryout
from cnnviz.gui.train.work import Runs
from cnnviz.gui.view import View
from cnnviz.gui.widgets import Tabs, add_item, card, column, row

TABS = {
    "data": ("Data", "The pictures that the network learns from"),
    "augmentation": ("Augmentation", "Random changes to the pictures, with a preview"),
    "filters": ("Filters and maps", "Filters emerging from noise, and what they make of a picture"),
    "map": ("Map", "Pictures as points at each stage: see the classes part as it learns"),
    "gradients": ("Gradients", "Gradient size by layer, and dead channels"),
    "confusion": ("Confusion", "Which classes are taken for which"),
    "mistakes": ("Mistakes", "The validation pictures with the highest loss"),
    "runs": ("Runs", "Compare this run with earlier ones"),
}
MARGINS = (12, 8, 12, 8)


class Desk(QWidget):
    """Lays out Train's widgets, and refreshes those on show whenever the driver has news."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self.main, self.session = view.main, view.session
        self.driver = Driver(self.session, self)
        self.trainer = self.driver.trainer
        self._is_for_lessons = view.workspace.is_for_lessons
        self.driver.lists_saved_runs = not self._is_for_lessons
        self.copies = Copies(self.driver, view.documents, self)
        self.landmarks: dict[str, QWidget] = {}
        self.charts: dict[str, Chart] = {}
        self.pages: dict[str, Any] = {}
        # Those that are on show whichever panel is.
        self._parts: list[Any] = []

    def build(self) -> Iterator[None]:
        """Yields wherever the window may have a turn, so that it never stands still."""
        driver = self.driver
        self.choices = Choices(driver)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(self.choices)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        sidebar = card(column(scroll, margins=(12, 4, 10, 8)))
        sidebar.setFixedWidth(272)
        top, curves, below = column(), column(spacing=4), row(spacing=8)
        self.notice = Notice(driver, gives_advice=not self._is_for_lessons)
        self.tabs, self.stack = Tabs(), QStackedWidget()
        self.stack.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.stack.setMinimumHeight(190)
        top.setContentsMargins(12, 8, 12, 4)
        curves.setContentsMargins(*MARGINS)
        charts = card(curves)
        right = column(card(top), self.notice, charts, row(self.tabs, None), below, spacing=6)
        right.setStretchFactor(charts, 10)
        right.setStretchFactor(below, 11)
        self.setLayout(row(sidebar, right, margins=8, spacing=8))
        yield
        self.choices.add_what()
        yield
        self.choices.add_how()
        self.choices.refresh()
        yield
        self.transport = RunControls(driver, self.choices.finish_typing)
        top.addWidget(self.transport)
        yield
        pair = row(spacing=12)
        curves.addLayout(pair, 1)
        for name in ("loss", "accuracy"):
            self.charts[name] = Chart(driver, name)
            pair.addWidget(self.charts[name], 1)
            yield
        self.snapshots = Snapshots(driver, self.copies.ask_to_save_run)
        curves.addWidget(self.snapshots)
        self.tabs.show_tabs(TABS, self.trainer.panel)
        self.tabs.picked.connect(lambda name: self.trainer.choose(panel=name))
        yield
        self.tryout = Tryout(driver)
        tryout = card(column(self.tryout, margins=(10, 7, 10, 8)))
        tryout.setMinimumWidth(172)
        below.addWidget(card(column(self.stack, margins=MARGINS)), 15)
        below.addWidget(tryout, 4)
        pages: dict[str, Callable[[Driver], QWidget]] = {
            "filters": FiltersPage,
            "data": DataPage,
            "symbols": partial(SymbolsPage, save_copy=self.copies.ask_to_save_drawings),
            "augmentation": AugmentationPage,
            "map": MapPage,
            "gradients": GradientsPage,
            "confusion": ConfusionPage,
            "mistakes": WorstMistakes,
            "runs": partial(RunsPage, stored=Runs(self.main)),
        }
        for name, make in pages.items():
            yield
            self.pages[name] = make(driver)
            self.stack.addWidget(self.pages[name])
        self._connect()

    def refresh(self) -> None:
        tab = "learn" if self._is_for_lessons else "train"
        title, _ = self.main.VIEWS[tab]
        self.main.tabs.buttons[tab].setText(f"{title} •" if self.driver.is_running else title)
        if self._parts and self.isVisible():
            self.main.name_network()
            page = self.pages["symbols" if self.driver.is_drawing_symbols else self.trainer.panel]
            self.tabs.select(self.trainer.panel)
            self.stack.setCurrentWidget(page)
            for part in (*self._parts, page):
                part.refresh()

    def press(self, key: Qt.Key) -> bool:
        """Keys that the focused control had no use for."""
        transport, slider = self.transport, self.snapshots.slider
        keys: dict[Qt.Key, Callable[[], object]] = {
            Qt.Key.Key_Space: transport.start.click,
            Qt.Key.Key_B: transport.batch.click,
            Qt.Key.Key_E: transport.epoch.click,
            Qt.Key.Key_Left: lambda: slider.setValue(slider.value() - 1),
            Qt.Key.Key_Right: lambda: slider.setValue(slider.value() + 1),
            Qt.Key.Key_Home: lambda: slider.setValue(0),
            Qt.Key.Key_End: lambda: slider.setValue(slider.maximum()),
            **dict.fromkeys(DELETE_KEYS, self.tryout.clear_button.click),
        }
        is_typing = isinstance(self.main.focusWidget(), QLineEdit | QSpinBox)
        if self.driver.is_drawing_symbols and self.driver.watch.drawing and not is_typing:
            keys[Qt.Key.Key_Return] = keys[Qt.Key.Key_Enter] = partial(add_drawing, self.driver)
        if key in keys:
            keys[key]()
        return key in keys

    def showEvent(self, event: object) -> None:
        self.driver.is_shown = True
        self.driver.list_saved_runs()
        self.driver.catch_up()

    def hideEvent(self, event: object) -> None:
        self.driver.is_shown = False

    def _connect(self) -> None:
        transport, snapshots, pages = self.transport, self.snapshots, self.pages
        self._parts = [self.choices, transport, self.notice, snapshots, self.tryout]
        self._parts += self.charts.values()
        self.charts["gradients"] = pages["gradients"].chart
        self.filters = pages["filters"].filters
        for name, chart in self.charts.items():
            chart.menu_wanted.connect(partial(self._open_menu, f"slide:{name} chart"))
        for name in ("confusion", "mistakes"):
            for scene in (pages[name], *pages[name].findChildren(TrainScene)):
                if isinstance(scene, TrainScene):
                    scene.menu_wanted.connect(partial(self._open_menu, f"slide:{name}"))
        self.filters.menu_wanted.connect(partial(self._open_menu, "training filters"))
        self.landmarks |= {
            **self.choices.parts,
            **{f"{name} chart": chart for name, chart in self.charts.items()},
            **{f"{name} tab": tab for name, tab in self.tabs.buttons.items()},
            "settings": self.choices,
            "start": transport.start,
            "one batch": transport.batch,
            "one epoch": transport.epoch,
            "reset": transport.reset,
            "speed": transport.speed,
            "status": transport.status,
            "snapshots": snapshots.slider,
            "open in explore": snapshots.open,
            "save": snapshots.save,
            "panel": self.stack,
            "filters": self.filters,
            "maps": pages["filters"].maps,
            "map": pages["map"].scene,
            "dead channels": pages["gradients"].layers,
            "confusion": pages["confusion"].matrix,
            "mistakes": pages["mistakes"],
            "runs": pages["runs"].table,
            "try it": self.tryout,
        }
        self.driver.changed.connect(self.refresh)
        self.session.look_changed.connect(self.refresh)
        self.refresh()

    def _open_menu(self, source: str, hit: object, place: QPoint) -> None:
        menu, has_learned = QMenu(self), self.trainer.trained is not None
        add_item(menu, "Export this…", lambda: self.main.export(source), has_learned)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(place)
