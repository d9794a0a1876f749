"""The list of all that the user has made, which opens, renames and removes it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QSize, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QHeaderView, QLineEdit, QTableView

from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.gui.jobs import NewestJob, soon
from cnnviz.gui.keys import DELETE_KEYS
from cnnviz.gui.my_work.table import (
    ABOUT,
    CHANGED,
    COLUMNS,
    KIND,
    NAME,
    SIZE,
    THUMBNAIL,
    WorkLine,
    WorkTable,
    size_text,
)
from cnnviz.gui.widgets import Choice, button, column, describe, label, row, set_kind
from cnnviz.gui.work import LONGEST_NAME, WorkKind

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

VIEWS_WITH_WORK = ("explore", "build", "train")
SECONDS_AT_A_TIME = 0.03
PROMISE = "All that you make is kept here by itself, until you remove it."


def work_kinds(window: "MainWindow") -> list[WorkKind]:
    modules = (import_module(f"cnnviz.gui.{view}.work") for view in VIEWS_WITH_WORK)
    return [kind(window) for module in modules for kind in module.KINDS]


def read_lines(kinds: list[WorkKind]) -> tuple[list[WorkLine], list[str]]:
    """All that is on disk, and why for each kind that could not be read."""
    lines, problems = [], []
    for kind in kinds:
        try:
            lines += [WorkLine(kind, item) for item in kind.items()]
        except UserError as error:
            problems.append(str(error))
    return lines, list(dict.fromkeys(problems))


class MyWorkDialog(QDialog):
    """Removing is the only way that work ever goes, so it asks first."""

    def __init__(self, window: "MainWindow", only: str = "") -> None:
        """`only` is the title of a kind, to begin with those alone."""
        super().__init__(window)
        self.setWindowTitle("My work")
        self.main, self.session = window, window.session
        # None until the disk has been read.
        self.lines: list[WorkLine] | None = None
        self._kinds: list[WorkKind] = []
        self._only, self._problem, self._unread = only, "", ""
        # Those that the user is being asked about, and those that are yet to go after a yes.
        self._to_remove: list[WorkLine] = []
        self.removing: list[WorkLine] = []
        self._reading = reading = NewestJob(self.session.jobs, one_at_a_time=True)
        # A reading may still begin between closing and being deleted.
        self.destroyed.connect(lambda: reading.cancel())
        self._again = QTimer(self, singleShot=True, interval=300)
        self._again.timeout.connect(self._read)
        self.model = WorkTable(self.session.theme, self._rename)
        self.table = self._make_table()
        self.kind = Choice("Kind", "Show one kind of work", self._pick_kind)
        self.kind.setMinimumWidth(190)
        self.search = QLineEdit(placeholderText="Search")
        describe(self.search, "Search", "Show only the lines that hold these words")
        self.search.textChanged.connect(self._show_lines)
        self.status = label(wrap=True)
        self.remove = button("Remove…", "Remove the selected work (Del)", self._ask_to_remove)
        self.rename = button("Rename", "Give it a name (F2)", self._start_renaming)
        self.leave = button("Close", "Close this list", self.reject)
        self.go = button("Open", "Go on with it", self._open, "primary")
        self.confirm = button("Remove for good", "This cannot be undone", self._remove)
        self.spare = button("Keep", "Remove nothing", self.reject)
        top = row(label(PROMISE, "muted"), None, self.kind, self.search)
        buttons = self.confirm, self.spare, self.remove, self.rename, self.leave, self.go
        foot = row(self.status, *buttons)
        foot.setStretch(0, 1)
        self.setLayout(column(top, self.table, foot, margins=16, spacing=12))
        self.resize(QSize(1000, 620).boundedTo(window.size() - QSize(60, 60)))
        self.table.setFocus()
        self.session.autosave.stored.connect(self._read_soon)
        self.session.autosave.hurry()
        self._show_lines()
        self._read()

    @property
    def selected(self) -> list[WorkLine]:
        spans = self.table.selectionModel().selection()
        rows = {row for span in spans.toList() for row in range(span.top(), span.bottom() + 1)}
        return [self.model.lines[row] for row in sorted(rows)]

    def reject(self) -> None:
        """Escape first answers no to removing, and closes the list only the next time."""
        if self._to_remove or self.removing:
            self.removing = []
            self._show_selection()
            self.table.setFocus()
        else:
            super().reject()

    def done(self, result: int) -> None:
        self._reading.cancel()
        self._again.stop()
        self.removing = []
        super().done(result)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in DELETE_KEYS:
            self.remove.click()
        elif event.key() == Qt.Key.Key_F2:
            self.rename.click()
        else:
            super().keyPressEvent(event)

    def _make_table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setTabKeyNavigation(False)
        table.setAccessibleName("My work")
        table.setModel(self.model)
        table.setIconSize(QSize(THUMBNAIL, THUMBNAIL))
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(THUMBNAIL + 6)
        header = table.horizontalHeader()
        header.setHighlightSections(False)
        for number, width in {NAME: 250, KIND: 125, CHANGED: 150, SIZE: 80}.items():
            header.resizeSection(number, width)
        header.setSectionResizeMode(ABOUT, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(CHANGED, Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(self._show_lines)
        table.selectionModel().selectionChanged.connect(self._show_selection)
        table.doubleClicked.connect(self._open)
        return table

    def _read_soon(self) -> None:
        if self.isVisible() and not self._again.isActive():
            self._again.start()

    def _read(self) -> None:
        def work(progress: Progress) -> tuple[list[WorkKind], list[WorkLine], list[str]]:
            # Some kinds are slow to import.
            kinds = self._kinds or work_kinds(self.main)
            return kinds, *read_lines(kinds)

        def take(found: tuple[list[WorkKind], list[WorkLine], list[str]]) -> None:
            # The list stands still under a name that is being typed, and under a question.
            if self._to_remove or self.table.state() == QTableView.State.EditingState:
                self._read_soon()
                return
            self._kinds, self.lines, problems = found
            self._unread = " ".join(problems)
            self._show_lines()

        self._reading.start("", work, take, lambda text: take((self._kinds, [], [text])))

    def _pick_kind(self, title: str) -> None:
        self._only = title
        self._show_lines()

    def _show_lines(self) -> None:
        lines, words = self.lines or [], self.search.text().casefold().split()
        counts = Counter(line.kind.title for line in lines)
        titles = {kind.title: f"{kind.title} ({counts[kind.title]:,})" for kind in self._kinds}
        self.kind.show_options({"": f"All kinds ({len(lines):,})", **titles}, self._only)

        def is_wanted(line: WorkLine) -> bool:
            text = " ".join(each.text(line) for each in COLUMNS).casefold() if words else ""
            return self._only in ("", line.kind.title) and all(word in text for word in words)

        before, header = {line.id for line in self.selected}, self.table.horizontalHeader()
        problem, current = self._problem, self.table.currentIndex().row()
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        wanted = list(filter(is_wanted, lines))
        self.model.show_lines(wanted, header.sortIndicatorSection(), descending)
        rows = [row for row, line in enumerate(self.model.lines) if line.id in before]
        if wanted:
            # After a removal, the line that has taken its place.
            self._select(rows or [min(max(current, 0), len(wanted) - 1)])
        self._to_remove, self._problem = [], problem
        self._show_state()

    def _select(self, rows: list[int]) -> None:
        selection, model = QItemSelection(), self.table.selectionModel()
        for number in rows:
            selection.select(self.model.index(number, NAME), self.model.index(number, SIZE))
        flags = QItemSelectionModel.SelectionFlag
        self.table.setAutoScroll(False)
        model.setCurrentIndex(self.model.index(rows[0], NAME), flags.NoUpdate)
        model.select(selection, flags.ClearAndSelect)
        self.table.setAutoScroll(True)

    def _show_selection(self) -> None:
        self._to_remove, self._problem = [], ""
        self._show_state()

    def _show_state(self) -> None:
        selected, is_asking = [] if self.removing else self.selected, bool(self._to_remove)
        for each in (self.remove, self.rename, self.leave, self.go):
            each.setVisible(not is_asking)
        for each in (self.confirm, self.spare):
            each.setVisible(is_asking)
        is_one_sound = len(selected) == 1 and not selected[0].item.problem
        self.go.setEnabled(is_one_sound)
        self.rename.setEnabled(is_one_sound)
        self.remove.setEnabled(bool(selected))
        unstored = [work.sentence for work in self.session.autosave.failures.values()]
        warning = self._problem or self._unread or next(iter(unstored), "")
        if is_asking:
            one = f"“{selected[0].item.name[:LONGEST_NAME]}”"
            warning = f"Remove {_total(selected) if selected[1:] else one}? This cannot be undone."
        set_kind(self.status, "error" if warning else "muted")
        self.status.setText(warning[:300] or self._summary(selected))

    def _summary(self, selected: list[WorkLine]) -> str:
        if self.removing:
            return f"Removing… {len(self.removing):,} to go. Esc stops."
        if self.lines is None:
            return "Looking…"
        if not self.lines:
            return "Nothing yet. Draw, change a weight, design a network or train one."
        return f"Selected: {_total(selected)}" if selected[1:] else _total(self.model.lines)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """The window's banner is behind this dialog, so a fault is shown here."""
        try:
            # What is waiting to be written must not come after this, and undo it.
            self.session.autosave.flush()
            yield
        except UserError as error:
            self._problem = str(error)
            self._show_state()
        if self.isVisible() and not self.removing:
            self._read()

    def _open(self) -> None:
        if self.go.isEnabled():
            kind, item = self.selected[0]
            with self._attempt():
                kind.open(item)
                self.accept()

    def _start_renaming(self) -> None:
        index = self.model.index(self.model.lines.index(self.selected[0]), NAME)
        self.table.edit(index)
        if isinstance(editor := self.table.indexWidget(index), QLineEdit):
            editor.setMaxLength(LONGEST_NAME)

    def _rename(self, line: WorkLine, typed: str) -> None:
        name = " ".join(typed.split())[:LONGEST_NAME]
        if name and name != line.item.name:
            with self._attempt():
                line.kind.rename(line.item, name)

    def _ask_to_remove(self) -> None:
        self._to_remove = self.selected
        self._show_state()
        self.spare.setFocus()

    def _remove(self) -> None:
        self.removing = self._to_remove[::-1]
        self._show_selection()
        self.table.setFocus()
        self._remove_some()

    def _remove_some(self) -> None:
        """A few at a time, so that the window answers while thousands go, and Escape stops it."""
        left, self.removing, gone = self.removing, [], set()
        with self._attempt():
            began = time.monotonic()
            while left and time.monotonic() < began + SECONDS_AT_A_TIME:
                line = left.pop()
                line.kind.remove(line.item)
                gone.add(line.id)
            self.removing = left
        self.lines = [line for line in self.lines or [] if line.id not in gone]
        if self.removing:
            soon(self, self._remove_some)
            self._show_state()
        else:
            self._show_lines()


def _total(lines: list[WorkLine]) -> str:
    count = f"{len(lines):,} piece{'s' * (len(lines) != 1)} of work"
    return f"{count} ({size_text(sum(line.item.size for line in lines))})" if lines else count
