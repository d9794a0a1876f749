"""The sandbox's pass with all its numbers written out, to type into."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QSizePolicy

from cnnviz.core.optimizers import Optimizer
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.errors import UserError
from cnnviz.gui.cells import BenchCells, CellEditor
from cnnviz.gui.explore.tour_panels import STEPS
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, button, column, describe, holder, label, row
from cnnviz.paint.canvas import Canvas, Hit, snapped
from cnnviz.paint.chain.row import ChainRow
from cnnviz.paint.chain.whole import bands_of, draw_chain, mark_with_sources
from cnnviz.story.numbers import parse_number, rate_text
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.setup import Setup

# It is laid out for this size, and enlarged to fill more.
SIZE = (940, 560)
HINT = "Type or paste over an input, weight or target. Click any other number for its sum."


def is_written_out(setup: Setup) -> bool:
    return bool(setup.sandbox and setup.sandbox.is_written_out)


class ChainWidget(Painted):
    # Of a number that is worked out, and so cannot be typed.
    asked = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The sandbox's numbers")
        # Beside the close-up there is room only for the band that the playhead is in.
        self.follows_playhead = False
        # As it was last drawn.
        self._row: ChainRow | None = None
        self.editor = CellEditor(self, BenchCells(self.bench))
        self.setMinimumHeight(130)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(self._activate)
        session.place_changed.connect(self.update)
        session.pointed_changed.connect(self.update)

    def zoom(self) -> float:
        height = SIZE[1] / 2 if self.follows_playhead else SIZE[1]
        return snapped(max(1, min(self.width() / SIZE[0], self.height() / height)))

    def start_typing(self) -> bool:
        """In the selected number, or else at the start of the input."""
        selected = self.bench.focus.cell
        is_open = selected is not None and self.editor.open(selected)
        return is_open or self.editor.open(Cell(PICTURE, (0, 0, 0)))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        frame, scales, outcome = self.bench.frame, self.session.scales, self.bench.outcome
        if frame is None or scales is None or not is_written_out(self.bench.setup):
            problem = outcome.problem if outcome else ""
            canvas.paragraph(rect, problem, 16, canvas.theme.muted, "centre")
            return
        bands, marked = bands_of(frame.story), self.session.pointed_cell
        if self.follows_playhead:
            phase = frame.segment.phase
            bands, marked = [phase if phase in bands else "forward"], marked or frame.cell

        def draw_numbers(layer: Canvas) -> None:
            self._row = draw_chain(layer, rect, frame.story, scales, bands)

        if canvas.painter.device() is not self:  # A slide.
            draw_chain(canvas, rect, frame.story, scales, bands)
            return
        self.draw_kept(canvas, (frame.story, scales, *bands), draw_numbers)
        assert self._row is not None
        canvas.spots, canvas.landmarks = self._row.canvas.spots, self._row.canvas.landmarks
        if marked:
            mark_with_sources(canvas, self._row, marked)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            self.start_typing()
        else:
            event.ignore()

    def _activate(self, hit: Hit) -> None:
        if hit.action:
            self.bench.go(Place(hit.action[1]))
        elif hit.cell and not self.editor.open(hit.cell, hit.rect):
            self.asked.emit(hit)


class ChainPanel(QFrame):
    """The chain, with the update's controls below it."""

    def __init__(self, session: Session, open_steps: Callable[[], None]) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.setProperty("kind", "card")
        self.chain = ChainWidget(session)
        self.rate = QLineEdit(maxLength=20, placeholderText="auto")
        self.rate.setFixedWidth(70)
        describe(self.rate, "Learning rate", "The size of the update's step. Press Enter.")
        self.rate.editingFinished.connect(self._set_rate)
        self.keep = button(
            "Keep weights", "Take the new ones, and show the next update", self._keep
        )
        self.update_controls = holder(row(label("Rate", "muted"), self.rate, self.keep))
        hint = ShortLabel("muted")
        hint.setText(HINT)
        self.steps = button(*STEPS, open_steps)
        foot = row(hint, self.update_controls, self.steps, spacing=10)
        foot.setStretch(0, 1)
        self.foot = holder(foot)
        self.setLayout(column(self.chain, self.foot, margins=6))
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def show_one_band(self, is_one: bool) -> None:
        self.chain.follows_playhead = is_one
        self.foot.setVisible(not is_one)
        self.chain.update()

    def _refresh(self) -> None:
        story, rate = self.bench.story, self.bench.setup.optimizer.rate
        if story and is_written_out(self.bench.setup):
            self.update_controls.setVisible("update" in bands_of(story))
            self.rate.setText(rate_text(rate) if rate else "")

    def _set_rate(self) -> None:
        if not self.rate.isModified():
            return
        with self.session.attempt():
            rate = parse_number(self.rate.text()) if self.rate.text().strip() else None
            if rate is not None and rate <= 0:
                raise UserError("The rate must be more than 0.")
            self.bench.change("Rate", optimizer=Optimizer(self.bench.setup.optimizer.name, rate))
        self._refresh()
        self.rate.selectAll()

    def _keep(self) -> None:
        self._set_rate()
        with self.session.attempt():
            commands.keep_update(self.bench)
