"""Every run in a table, for naming and comparing them, charting them and going back to one."""

from collections.abc import Sequence
from itertools import zip_longest

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from cnnviz.core.optimizers import TITLES
from cnnviz.core.tasks import Classification
from cnnviz.core.training import RunState
from cnnviz.export.raw import Table
from cnnviz.files.runs import RunNote
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.plots import accuracy_text, run_colour
from cnnviz.gui.train.work import Runs
from cnnviz.gui.widgets import ShortLabel, button, column, describe, plain_tip, row
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.table import draw_table
from cnnviz.paint.theme import Theme
from cnnviz.workbench.training.run_list import RunList

COLUMNS = ("Run", "Validation", "Training", "Test", "Weights", "Epochs", "Settings")
LONGEST_NAME = 60
COLUMN_GAP = 8


def _description(run: RunState) -> list[str]:
    settings = run.settings
    some = f"{run.pictures:,} pictures of " if settings.amount and run.pictures else ""
    measure = "" if run.measure == Classification.measure else f" ({run.measure.name})"
    rates = [f"{rate:g}" for rate in run.rates]
    if len(rates) > 3:
        rates[1:-1] = ["…"]
    parts = [
        f"{run.network_name} on {some}{run.data_name}{measure}",
        f"{TITLES[settings.optimizer]} at {' → '.join(rates)}",
        f"batches of {min(settings.batch_size, run.pictures or settings.batch_size):,}",
    ]
    if settings.augmentation:
        parts.append("augmented")
    if settings.weight_decay:
        parts.append(f"decay {settings.weight_decay:g}")
    if settings.schedule == "cosine":
        parts.append("falling rate")
    if settings.loss == "squared_error":
        parts.append("squared error")
    return [*parts, f"seed {settings.seed}"]


def cells_of(run: RunState, earlier: RunState | None, runs: RunList) -> list[str]:
    """What is new since the earlier run comes first, as the end may be out of sight."""
    before = _description(earlier) if earlier else []
    description = sorted(_description(run), key=lambda part: part in before)
    if lesson := runs.notes.get(run.key, RunNote()).lesson:
        description.append(f"in the lesson “{lesson}”")
    accuracies = run.validation_accuracy, run.training_accuracy, run.test_accuracy
    return [
        runs.title(run.key),
        *("–" if value is None else accuracy_text(value) for value in accuracies),
        f"{run.weights:,}",
        f"{round(run.epoch, 2):g}",
        ", ".join(description),
    ]


class RunsTable(QTreeWidget):
    def sizeHintForColumn(self, column: int) -> int:
        return super().sizeHintForColumn(column) + COLUMN_GAP

    def scrollTo(
        self,
        index: QModelIndex | QPersistentModelIndex,
        hint: QTreeWidget.ScrollHint = QTreeWidget.ScrollHint.EnsureVisible,
    ) -> None:
        """Only up and down, or a click on a run's settings would push its figures out of sight."""
        across = self.horizontalScrollBar().value()
        super().scrollTo(index, hint)
        self.horizontalScrollBar().setValue(across)


class RunsPage(QWidget):
    """The table of runs, newest first, and what can be done with the selected one."""

    def __init__(self, driver: Driver, stored: Runs) -> None:
        super().__init__()
        self.driver, self.trainer, self._stored = driver, driver.trainer, stored
        self.table = RunsTable()
        self.table.setRootIsDecorated(False)
        self.table.header().setStretchLastSection(False)
        self.table.setHeaderLabels(COLUMNS)
        self.table.setAccessibleName("Runs")
        self.table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.itemChanged.connect(self._tick)
        self.table.currentItemChanged.connect(self._offer)
        self.name = QLineEdit(maxLength=LONGEST_NAME)
        self.name.setFixedWidth(150)
        describe(self.name, "Run's name", "What the selected run is called, also on the charts")
        self.name.editingFinished.connect(self._rename)
        self.table.itemDoubleClicked.connect(lambda: self.name.setFocus())
        self.reopen = button("Go back to it", "Open this run again, where it stopped", self._reopen)
        self.explore = button("Explore", "Open its last weights in Explore", self._explore)
        self.delete = button("Delete", "Delete this run for good", self._ask_to_delete)
        self.hint = ShortLabel("muted")
        foot = row(self.name, self.hint, self.reopen, self.explore, self.delete)
        foot.setStretch(1, 1)
        layout = column(self.table, foot)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._runs: list[RunState] = []
        # What each line was last filled from, as there may be hundreds.
        self._filled: dict[str, object] = {}
        # The run whose name is in the field.
        self._naming = ""

    @property
    def selected(self) -> RunState | None:
        place = self.table.currentIndex().row()
        return self._runs[place] if 0 <= place < len(self._runs) else None

    @property
    def chosen(self) -> RunState | None:
        """An earlier run, if one is selected."""
        run = self.selected
        return run if run and not self.trainer.is_present(run.key) else None

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        """For a slide, with the runs that are on the charts first."""
        runs, older = self.trainer.runs, dict(zip_longest(self._runs, self._runs[1:]))
        listed = sorted(older, key=lambda run: self._colour(run, canvas.theme) == canvas.theme.soft)
        rows = [COLUMNS, *(cells_of(run, older[run], runs) for run in listed)]
        draw_table(canvas, rect, rows, [self._colour(run, canvas.theme) for run in listed])

    def table_of_runs(self) -> Table:
        """For a spreadsheet, with nothing rounded."""
        rows: list[Sequence[str | float | None]] = [COLUMNS]
        for run in self.trainer.summaries[::-1]:
            title, *_, settings = cells_of(run, None, self.trainer.runs)
            accuracies = run.validation_accuracy, run.training_accuracy, run.test_accuracy
            rows.append([title, *accuracies, run.weights, run.epoch, settings])
        return rows

    def refresh(self) -> None:
        runs, table = self.trainer.summaries[::-1], self.table
        with QSignalBlocker(table):
            keys = [run.key for run in runs]
            if keys != [run.key for run in self._runs]:
                self._filled.clear()
                table.clear()
                table.addTopLevelItems(items := [QTreeWidgetItem() for _ in runs])
                if runs:
                    is_being_named = self._naming in keys and self.name.hasFocus()
                    table.setCurrentItem(items[keys.index(self._naming) if is_being_named else 0])
            self._runs = runs
            for place, (run, older) in enumerate(zip_longest(runs, runs[1:])):
                if item := table.topLevelItem(place):
                    self._fill(item, run, older)
        self._offer()

    def _fill(self, item: QTreeWidgetItem, run: RunState, older: RunState | None) -> None:
        runs, theme = self.trainer.runs, self.driver.session.theme
        is_present, number = self.trainer.is_present(run.key), runs.charted.get(run.key)
        source = run, is_present, number, runs.notes.get(run.key), theme.name
        if self._filled.get(run.key) == source:
            return
        self._filled[run.key] = source
        cells = cells_of(run, older, runs)
        for place, text in enumerate(cells):
            item.setText(place, text)
            item.setToolTip(place, plain_tip(cells[-1]))
        tick = Qt.CheckState.Unchecked if number is None else Qt.CheckState.Checked
        # The present run is always charted, so it has no tick.
        item.setData(0, Qt.ItemDataRole.CheckStateRole, None if is_present else tick)
        item.setData(1, Qt.ItemDataRole.DecorationRole, QColor(self._colour(run, theme)))

    def _colour(self, run: RunState, theme: Theme) -> str:
        if self.trainer.is_present(run.key):
            return theme.forward
        number = self.trainer.runs.charted.get(run.key)
        return theme.soft if number is None else run_colour(number, theme)

    def _offer(self) -> None:
        selected, runs = self.selected, self.trainer.runs
        for each in (self.reopen, self.explore, self.delete):
            each.setEnabled(self.chosen is not None)
        key = selected.key if selected else ""
        if key != self._naming:
            self._rename()
            self._naming = key
        if not self.name.isModified():
            name = runs.notes.get(key, RunNote()).name
            if name != self.name.text():
                self.name.setText(name)
            self.name.setPlaceholderText(f"Name {runs.title(key).lower()}" if key else "")
        self.name.setEnabled(selected is not None)
        self.hint.setText(
            "Tick a run to chart it."
            if len(self._runs) > 1 or self.chosen
            else "Earlier runs stay here."
        )

    def _tick(self, item: QTreeWidgetItem) -> None:
        run = self._runs[self.table.indexOfTopLevelItem(item)]
        self.trainer.runs.chart(run.key, item.checkState(0) == Qt.CheckState.Checked)
        self.driver.changed.emit()

    def _rename(self) -> None:
        if self.name.isModified() and self._naming:
            self.name.setModified(False)
            with self.driver.session.attempt():
                self._stored.rename_run(self._naming, " ".join(self.name.text().split()))

    def _reopen(self) -> None:
        if run := self.chosen:
            self._stored.reopen(run.key, self.driver)

    def _explore(self) -> None:
        if run := self.chosen:
            self.driver.explore(run.key)

    def _ask_to_delete(self) -> None:
        if run := self.chosen:
            title = self.trainer.runs.title(run.key)
            self.driver.session.say(
                f"Delete “{title}”, with its weights? This cannot be undone.",
                [("Delete it", lambda: self._delete(run.key))],
            )

    def _delete(self, key: str) -> None:
        with self.driver.session.attempt():
            self._stored.remove_run(key)
