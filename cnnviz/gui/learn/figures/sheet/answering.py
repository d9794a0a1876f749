"""Typing on the sheet: into the cells of an answer, or into the numbers that a step offers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from cnnviz.core.arrays import Array
from cnnviz.core.terms import Cell
from cnnviz.errors import UserError
from cnnviz.gui.cells import BenchCells, CellEditor, TypeableGrid
from cnnviz.gui.painted import Painted
from cnnviz.gui.widgets import set_kind
from cnnviz.story.numbers import full, parse_number
from cnnviz.workbench.explore.bench import Workbench


class OfferedCells(BenchCells):
    """Those of the bench's weights and pixels that the step lets the learner change."""

    def __init__(self, bench: Workbench, cells: Sequence[Cell]) -> None:
        super().__init__(bench)
        self.cells = list(cells)

    def text_of(self, cell: Cell) -> str | None:
        return super().text_of(cell) if cell in self.cells else None


class AnswerCells(QObject):
    """What has been typed for an answer that lies on the sheet. To its card it is like `Fields`."""

    entered = Signal()

    def __init__(self, editor: "SheetEditor", cells: Sequence[Cell]) -> None:
        super().__init__()
        self.editor, self.cells = editor, list(cells)
        self.typed = dict.fromkeys(cells, "")
        self.wrong: set[Cell] = set()

    @property
    def texts(self) -> list[str]:
        return [self.typed.get(cell, "") for cell in self.cells]

    def text_of(self, cell: Cell) -> str | None:
        return self.typed.get(cell)

    def write(self, values: Mapping[Cell, float]) -> None:
        for cell, value in values.items():
            self.type(cell, full(value))

    def type(self, cell: Cell, text: str) -> None:
        """It has not been marked, so it is no longer red."""
        self.typed[cell] = text
        self.wrong.discard(cell)
        self.editor.painted.update()

    def fill(self, texts: Sequence[str]) -> None:
        for cell, text in zip(self.cells, texts, strict=True):
            self.type(cell, text)

    def mark(self, wrong: Array | None) -> None:
        places = [] if wrong is None else np.flatnonzero(wrong).tolist()
        self.wrong = {self.cells[place] for place in places}
        self.editor.painted.update()
        if places:
            self.start_at(places[0])

    def after(self, cell: Cell) -> Cell | None:
        """The next cell that is empty or red."""
        place = self.cells.index(cell)
        others = self.cells[place + 1 :] + self.cells[:place]
        return next((c for c in others if not self.typed[c].strip() or c in self.wrong), None)

    def start_at(self, number: int) -> None:
        self.editor.open(self.cells[number])

    def lock(self) -> None:
        self.editor.finish()
        self.typed.clear()


class SheetEditor(CellEditor):
    """The box that lies on a sheet's cell. Each key counts at once, and Enter goes on."""

    store: AnswerCells | OfferedCells

    def __init__(self, figure: Painted) -> None:
        super().__init__(figure, OfferedCells(figure.bench, []))
        # A drag must be able to begin on the cell that it lies on.
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.textEdited.connect(self._take)
        self.moved.connect(self._show_mark)

    def _show_mark(self) -> None:
        """The box hides its cell, so it is red in its place."""
        is_wrong = isinstance(self.store, AnswerCells) and self.cell in self.store.wrong
        set_kind(self, "wrong" if is_wrong else "")

    def _take(self, text: str) -> None:
        if self.cell and isinstance(self.store, AnswerCells):
            self.store.type(self.cell, text)
            self._show_mark()
        elif self.cell:
            with suppress(UserError):  # Half-typed text, such as a lone minus, changes nothing.
                self.store.write({self.cell: parse_number(text)})

    def _commit(self) -> bool:
        """An answer is kept as it was typed. Marking says if it cannot be read."""
        if isinstance(self.store, AnswerCells):
            self.setModified(False)
        return super()._commit()

    def _below(self, grid: TypeableGrid, cell: Cell, by: int) -> Cell:
        store = self.store
        if isinstance(store, OfferedCells) or by < 0:
            return store.cells[(store.cells.index(cell) + by) % len(store.cells)]
        if following := store.after(cell):
            return following
        store.entered.emit()
        return self.cell or cell
