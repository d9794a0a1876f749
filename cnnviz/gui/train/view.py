"""The Train view's shell. What is heavy is imported on a worker, then built a piece at a time."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QWidget

from cnnviz.core.arrays import Progress
from cnnviz.core.network import Network
from cnnviz.gui.garbage import freeze_what_is_loaded
from cnnviz.gui.slides import Slide
from cnnviz.gui.train import stop_offering
from cnnviz.gui.view import Command, NetworkLabel, View
from cnnviz.gui.widgets import column, label
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.theme import Theme

if TYPE_CHECKING:
    from cnnviz.core.training import Snapshot
    from cnnviz.gui.train.desk import Desk
    from cnnviz.gui.workspace import Workspace
    from cnnviz.workbench.training import Trainer

DESK = "cnnviz.gui.train.desk"


class TrainView(View):
    """Train as the window and scripts see it: its commands, its trainer and its figures.

    Whoever asks for its parts before they are there has them built at once.
    """

    shows_pass = False
    nothing_to_show = "Train is getting ready."
    presenting_keys = "Space: train  ·  ← →: snapshots"

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._waiting = label("Getting ready to train…", "muted")
        self._waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._layout = column(self._waiting)
        self.setLayout(self._layout)
        self._desk: Desk | None = None
        self._pieces = self._build()
        self._when_built: list[Callable[[], None]] = []
        self.is_built = self._closed = False
        self.session.jobs.start("", _import_parts, lambda _: self._build_a_piece())

    @property
    def desk(self) -> "Desk":
        while not self.is_built:
            next(self._pieces)
        assert self._desk is not None
        return self._desk

    @property
    def trainer(self) -> "Trainer":
        return self.desk.trainer

    @property
    def landmarks(self) -> dict[str, QWidget]:
        return self.desk.landmarks

    @property
    def charts(self) -> dict[str, QWidget]:
        return dict(self.desk.charts)

    @property
    def snapshots(self) -> tuple["Snapshot", ...]:
        """The present run's, oldest first."""
        run = self.trainer.run
        return run.snapshots if run else ()

    @property
    def trained_network(self) -> Network | None:
        return self.trainer.trained if self.is_built else None

    @property
    def filter_layer(self) -> str | None:
        """The one whose filters are on show."""
        from cnnviz.gui.train.filters_page import filter_layer, watched_layer

        if not (network := self.trainer.trained):
            return None
        return filter_layer(network, watched_layer(network, self.desk.driver.watch.layer))

    def show_panel(self, name: str) -> None:
        self.trainer.choose(panel=name)

    def paint_chart(
        self, name: str, painter: QPainter, rect: QRectF, theme: Theme | None = None
    ) -> None:
        """One of `charts`, laid out afresh for this size, with its text as text."""
        self._paint(self.desk.charts[name].draw, painter, rect, theme)

    def paint_filters(
        self,
        painter: QPainter,
        rect: QRectF,
        snapshot: "Snapshot | None" = None,
        theme: Theme | None = None,
    ) -> None:
        """The chosen layer's filters, in a snapshot or else as they are on show."""
        self._paint(partial(self.desk.filters.draw, snapshot=snapshot), painter, rect, theme)

    def slides(self) -> dict[str, Slide]:
        from cnnviz.gui.train.slides import slides_of

        return slides_of(self.desk, self.network_label().name) if self.is_built else {}

    def slide_on_show(self) -> str:
        """The curves, unless a panel of results has been opened."""
        panel = self.trainer.panel
        return "curves" if panel in ("data", "augmentation", "filters") else panel

    def reopen(self, key: str) -> None:
        """Make a saved run the present one."""
        self.when_built(lambda: self.desk.driver.reopen(key))

    def open_data(self, path: Path) -> None:
        self.when_built(lambda: self.desk.driver.choose_data(path))

    def learn_my_classes(self) -> None:
        self.when_built(lambda: self.desk.choices.learn_my_classes())

    def commands(self) -> dict[str, Command]:
        """Saving means the run's weights, and undoing my own symbols while they are on show."""
        trained, history = self.trained_network, None
        if self.is_built and self.desk.driver.is_drawing_symbols:
            history = self.trainer.symbols.history

        def save() -> None:
            self.desk.copies.ask_to_save_run()

        def change(redo: bool) -> None:
            symbols = self.trainer.symbols
            self.desk.driver.change_symbols(symbols.redo if redo else symbols.undo)

        return {
            **super().commands(),
            **self.network_commands(trained),
            "save": Command(save, trained is not None, "&Save the trained network…"),
            "save network": Command(save, trained is not None),
            "undo": Command(lambda: change(redo=False), bool(history and history.past)),
            "redo": Command(lambda: change(redo=True), bool(history and history.future)),
        }

    def network_label(self) -> NetworkLabel:
        run = self.trainer.summary if self.is_built else None
        if not run or self.trainer.changes:
            return super().network_label()
        state = self.trainer.runs.title(run.key) if run.step else ""
        state = "untrained" if self.trainer.is_untrained_at(run.step) else state
        return NetworkLabel(run.network_name, state, run.weights)

    def store_work(self) -> None:
        if self.is_built:
            self.desk.driver.store()
            self.desk.copies.report()

    def closing(self) -> None:
        self._closed = True
        if self._desk:
            self._desk.driver.close()
            if self._desk.copies.has_present_run:
                stop_offering(self.session)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (self.is_built and self.desk.press(Qt.Key(event.key()))):
            event.ignore()

    def when_built(self, act: Callable[[], None]) -> None:
        if self.is_built:
            act()
        else:
            self._when_built.append(act)

    def _paint(
        self,
        draw: Callable[[Canvas, QRectF], None],
        painter: QPainter,
        rect: QRectF,
        theme: Theme | None,
    ) -> None:
        painter.save()
        canvas = Canvas(painter, theme or self.session.theme)
        canvas.fill(QRectF(rect), canvas.theme.panel)
        draw(canvas, QRectF(rect))
        painter.restore()

    def _build_a_piece(self) -> None:
        if not (self._closed or self.is_built):
            next(self._pieces)
            QTimer.singleShot(1, self, self._build_a_piece)

    def _build(self) -> Iterator[None]:
        self._desk = desk = import_module(DESK).Desk(self)
        self._waiting.hide()
        self._layout.addWidget(desk)
        yield from desk.build()
        self.is_built = True
        desk.driver.changed.connect(self.slides_changed)
        for waiting in self._when_built:
            waiting()
        desk.driver.begin()
        yield


def _import_parts(progress: Progress) -> None:
    if DESK not in sys.modules:
        import_module(DESK)
        freeze_what_is_loaded()
