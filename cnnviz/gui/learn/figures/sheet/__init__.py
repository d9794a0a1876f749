"""The sheet: just the grids and pictures that a step names, large, to type into and to drag."""

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, LOSS, TARGET, ArrayRef, Cell, Factor
from cnnviz.course.lessons.readings import grid_of, selected_window
from cnnviz.course.lessons.schema import Headings
from cnnviz.course.lessons.sheets import SIGNS, cells_of, follows_the_selection, grids_on, stacked
from cnnviz.course.lessons.state import Exhibit, State
from cnnviz.course.lessons.visit import Visit
from cnnviz.course.lessons.wires import nudged_for
from cnnviz.errors import UserError
from cnnviz.gui.learn.figures.figure import LessonFigure
from cnnviz.gui.learn.figures.sheet.answering import AnswerCells, OfferedCells, SheetEditor
from cnnviz.gui.learn.figures.sheet.dials import Dials
from cnnviz.gui.learn.figures.sheet.grids import GridPiece, Markings
from cnnviz.gui.learn.figures.sheet.media import medium_piece
from cnnviz.gui.learn.figures.sheet.pieces import (
    Photo,
    Piece,
    ProbabilityBars,
    Sign,
    arrange,
    draw_pieces,
)
from cnnviz.gui.learn.figures.sheet.plots import DRAG, PlotPiece, Surveyor, round_step
from cnnviz.gui.learn.figures.sheet.sources import Sources
from cnnviz.gui.learn.figures.sheet.wires import REPLAY, WiresPiece
from cnnviz.paint.canvas import Canvas, Hit, text_width
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes.stage import nearest_step
from cnnviz.story.frame import Focus
from cnnviz.workbench.explore import commands

if TYPE_CHECKING:
    from cnnviz.gui.learn.director import Director

EQUATION = 30
# A dragged number moves in about so many notches from one end of its axis to the other.
NOTCHES = 300


class SheetFigure(LessonFigure):
    """The picture as the answer sheet."""

    picks_while_dragging = False
    laid_out_for = 860, 560

    def __init__(self, director: "Director") -> None:
        super().__init__(director)
        self.editor, self.surveyor = SheetEditor(self), Surveyor(self)
        self.controls = self.dials = Dials(director)
        self.pieces: list[Piece] = []
        # What the pointer was pressed on, and where a number that it drags now is.
        self._pressed: Hit | None = None
        self._carried_to: QPointF | None = None
        self.editor.moved.connect(self._follow_cursor)
        director.changed.connect(self.follow)
        director.playback.pulse.valueChanged.connect(self._animate)

    def enter(self, visit: Visit) -> None:
        """A new step. If it is only being put back, what was typed stays."""
        editor, edit = self.editor, visit.step.stage.edit
        if visit.answer_cells:
            editor.store = self.director.answer or AnswerCells(editor, visit.answer_cells)
            self.director.answer = editor.store
        else:
            offered = cells_of(grid_of(edit, visit.start, visit.lesson)) if edit else []
            editor.store = OfferedCells(self.bench, offered)

    def stop_typing(self) -> bool:
        was_typing = self.editor.cell is not None
        self.editor.finish()
        return was_typing

    def start_typing(self) -> bool:
        store = self.editor.store
        empty = (cell for cell in store.cells if store.text_of(cell) == "")
        return bool(store.cells) and self.editor.open(next(empty, store.cells[0]))

    def part(self, name: str) -> QRectF | None:
        """A piece by its title, or any cells on the sheet by their reading."""
        state = self.director.observe()
        if name in self.landmarks or state is None:
            return self.landmarks.get(name)
        try:
            cells = cells_of(grid_of(name, state, self.director.lesson))
        except UserError:
            return None
        return self._box_around(cells[0], cells[-1]) if cells else None

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        store, cell = self.editor.store, state.place.focus.cell
        typed, wrong = (store.typed, store.wrong) if isinstance(store, AnswerCells) else ({}, set())
        offered = frozenset(store.cells if isinstance(store, OfferedCells) else ())
        try:
            sources = Sources.of(state, self.director.lesson, self.editor.cell)
            scales = self.session.scales or Scales(sources.trace)
            rows = self._pieces(state, Markings(scales, sources, typed, frozenset(wrong), offered))
        except UserError as error:  # The learner has opened a network that lacks these grids.
            return f"Press Restart to see this step's figure: {error}"
        self.pieces = [piece for row in rows for piece in row]
        arrange(rows, rect.adjusted(4, 0, -4, -EQUATION))
        draw_pieces(canvas, rows)
        if cell and self._box_around(cell, cell) and not self.director.overlays.covers.targets:
            words, line = sources.equation(cell), rect.adjusted(0, rect.height() - 22, 0, 4)
            canvas.text(line, words, min(19, int(19 * line.width() / (text_width(words, 19) + 9))))
        self._draw_carried(canvas)
        return self._invitation(state)

    def pick(self, hit: Hit) -> None:
        self._pressed = hit
        if hit.action == REPLAY:
            self.director.playback.beat()
        elif not (hit.cell and self.editor.open(hit.cell, hit.rect)):
            self._select(hit)

    def move_by(self, across: int, down: int) -> None:
        state = self.director.observe()
        if state is None or state.outcome.story is None or self.director.is_held:
            return
        if state.plot and self._piece(PlotPiece) and self._is_ball_free:
            ways = (across, -down)[: len(state.plot.axes)]
            steps = (round_step(high - low, NOTCHES) for low, high in state.plot.choices.ends)
            place = state.plot.place_in(state.story.trace)
            self._move_ball([x + w * s for x, w, s in zip(place, ways, steps, strict=True)])
        elif self.bench.focus.cell:
            super().move_by(across, down)

    def press(self, event: QKeyEvent) -> bool:
        """A digit starts an answer, wherever the focus is on the stage."""
        text = event.text()
        is_number = bool(text) and text in "0123456789-.,"
        if event.key() == Qt.Key.Key_Space:
            self.director.playback.beat()
        elif is_number or event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            if self.start_typing() and is_number:
                QApplication.sendEvent(self.editor, event)
        else:
            return super().press(event)
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = None
        super().mousePressEvent(event)
        if self._pressed and self._pressed.action == DRAG:
            self._drag_ball(self.from_pixels(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pressed, point = self._pressed, self.from_pixels(event.position())
        if not (pressed and event.buttons() & Qt.MouseButton.LeftButton):
            super().mouseMoveEvent(event)
        elif pressed.action == DRAG:
            self._drag_ball(point)
        elif self._is_offered(pressed):
            if self._carried_to or not (pressed.rect and pressed.rect.contains(point)):
                self.editor.finish()
                self._carried_to = point
                self.update()
        elif (hit := self.hit(point)) and (hit.step or not pressed.step):
            self._select(hit)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, carried_to, story = self._pressed, self._carried_to, self.bench.story
        self._pressed = self._carried_to = None
        self.bench.history.end_gesture()
        hit = self.hit(carried_to) if carried_to else None
        if pressed and pressed.cell and hit and hit.cell and self._is_offered(hit) and story:
            swapped = ((pressed.cell, hit.cell), (hit.cell, pressed.cell))
            self.editor.store.write({to: story.trace.value(cell) for cell, to in swapped})
        elif pressed and not self.editor.cell:
            # The window may have come to rest on a cell of the answer.
            cell = self.bench.focus.cell
            if not (cell and self.editor.open(cell)):
                self.setFocus()
        self.update()

    def _animate(self) -> None:
        if self._piece(WiresPiece) or (self._piece(PlotPiece) and self.surveyor.paths):
            self.update()

    @property
    def _is_ball_free(self) -> bool:
        """Moving it would change the numbers from under an answer that is being typed."""
        store = self.editor.store
        return not (self.director.is_held or (isinstance(store, AnswerCells) and store.typed))

    def _box_around(self, first: Cell, last: Cell) -> QRectF | None:
        for piece in (each for each in self.pieces if isinstance(each, GridPiece)):
            start, end = (piece.rect_of(cell, cell) for cell in (first, last))
            if start and end:
                return start | end
        return None

    def _piece(self, kind: type[Piece]) -> Piece | None:
        return next((piece for piece in self.pieces if isinstance(piece, kind)), None)

    def _is_offered(self, hit: Hit) -> bool:
        store = self.editor.store
        return isinstance(store, OfferedCells) and hit.cell in store.cells

    def _pieces(self, state: State, markings: Markings) -> list[list[Piece]]:
        grids, trace = grids_on(state, self.director.lesson), state.story.trace
        phase, sources = self.director.playback.phase, markings.sources

        def piece_for(exhibit: Exhibit, has_names: bool) -> Piece:
            if grid := grids.get(exhibit):
                names = trace.network.classes if has_names else ()
                headings = exhibit.headings or Headings(rows=names)
                return GridPiece(exhibit.title, grid, markings, headings)
            if exhibit.reading == "plot" and state.plot and state.plot.fits(trace):
                slope = gradient_of(state.plot.axes[0])
                is_shown = any(grid.tensor == slope.tensor for grid in grids.values())
                has_slope = is_shown and state.plot.heights == (Cell(LOSS),)
                has_slope = has_slope and not sources.is_empty(slope)
                return PlotPiece(state.plot, self.surveyor, sources, phase, has_slope)
            if exhibit.reading == "wires" and (cell := state.place.focus.cell):
                return WiresPiece(nudged_for(cell), sources, phase)
            if exhibit.reading == "photo":
                return Photo(exhibit.title, markings.scales)
            if piece := medium_piece(exhibit, state, markings.scales):
                return piece
            if exhibit.reading == "probability":
                return ProbabilityBars(exhibit.title, trace)
            return Sign(exhibit.reading if exhibit.reading in SIGNS else "")

        rows = []
        for row in state.sheet:
            named = next((e for e in row if e in grids and _is_by_class(grids[e], trace)), None)
            rows.append([piece_for(exhibit, exhibit is named) for exhibit in row])
        return rows

    def _invitation(self, state: State) -> str:
        store, is_free = self.editor.store, not self.director.is_held
        if isinstance(store, AnswerCells) and store.typed:
            if len(store.cells) == 1:
                return "Type in the empty cell. Enter checks it."
            return "Type in the empty cells. Enter goes on to the next, and then checks them."
        if isinstance(store, OfferedCells) and len(store.cells) > 1:
            return "Click a number and type over it, or drag it onto another to swap the two."
        if isinstance(store, OfferedCells) and store.cells:
            grids = (piece for piece in self.pieces if isinstance(piece, GridPiece))
            if grid := next((g for g in grids if g.rect_of(store.cells[0], store.cells[0])), None):
                return f"Type a new number in the marked cell of “{grid.title}”."
        if self._piece(PlotPiece) and is_free and state.plot:
            lightest = "darkest" if self.session.theme.name == "dark" else "palest"
            key = f"The loss is lowest where the ground is {lightest}. "
            return f"{key * (len(state.plot.axes) - 1)}Drag the amber ball, or use the arrow keys."
        if self._piece(WiresPiece):
            return "Click the wires, or press Space, to send the nudge again."
        if selected_window(state) and is_free:
            return "Drag the amber window, or move it with the arrow keys."
        return ""

    def follow(self) -> None:
        state = self.director.observe()
        if state and state.view == "sheet":
            with suppress(UserError):  # The bench is not this step's yet, or not any more.
                self.dials.follow(state)
                self.surveyor.follow(state)

    def _follow_cursor(self, cell: Cell | None) -> None:
        """The cell that is being answered is selected, so that its sources are marked."""
        state, store = self.director.observe(), self.editor.store
        self.update()
        if not (cell and state and isinstance(store, AnswerCells)) or self.director.is_held:
            return
        trace, selected = state.story.trace, state.place.focus.cell
        if not trace.has(cell) and selected and not follows_the_selection(cell.tensor.layer, state):
            # A made-up grid of the selected map's size has a cell for each place of the window.
            shape = grid_of(cell.tensor.layer, state, self.director.lesson).tensor_shape
            if selected_window(state) and shape[-2:] == trace.array(selected.tensor).shape[1:]:
                cell = Cell(selected.tensor, (selected.at[0], *cell.at[-2:]))
        if trace.has(cell) and cell != selected:
            self.bench.look(focus=Focus(cell))
            self.director.playback.beat()

    def _select(self, hit: Hit) -> None:
        """A press on the input moves the window there."""
        state = self.director.observe()
        if state is None or state.outcome.story is None or self.director.is_held:
            return
        cell = self._window_at(hit, state) or hit.cell
        is_worked_out = cell and cell.tensor.role not in ("param", "target", "loss")
        is_wanted = is_worked_out or (cell and cell.tensor.key and self._piece(WiresPiece))
        if cell and is_wanted and state.story.trace.has(cell) and cell != self.bench.focus.cell:
            self.bench.look(focus=Focus(cell))
            self.director.playback.beat()

    def _window_at(self, hit: Hit, state: State) -> Cell | None:
        """The cell of the first layer's map whose window lies around this pixel."""
        node, cell = next(iter(state.architecture)), state.place.focus.cell
        if not (hit.step and node.window) or node.layer.stamps or self._piece(WiresPiece):
            return None
        is_own = cell and cell.tensor.layer == node.name and selected_window(state)
        tensor, first = (cell.tensor, cell.at[0]) if cell and is_own else (ArrayRef(node.name), 0)
        if cell and cell.tensor.is_gradient and not is_own:
            return cell  # What lies on the input is no window.
        first = first if node.layer.has_filters else hit.step[0]
        return Cell(tensor, nearest_step(node.window, first)(hit.step))

    def _drag_ball(self, point: QPointF) -> None:
        piece = self._piece(PlotPiece)
        if isinstance(piece, PlotPiece) and piece.axes and self._is_ball_free:
            self._move_ball(list(piece.axes.numbers_at(point)))

    def _move_ball(self, place: list[float]) -> None:
        plot = self.director.state.plot if self.director.state else None
        assert plot is not None
        for cell, value, (low, high) in zip(plot.axes, place, plot.choices.ends, strict=False):
            step = round_step(high - low, NOTCHES)
            notched = min(max(round(value / step) * step, low), high)
            commands.set_number(self.bench, cell, notched, gesture=DRAG)

    def _draw_carried(self, canvas: Canvas) -> None:
        pressed, story = self._pressed, self.bench.story
        if self._carried_to and pressed and pressed.cell and pressed.rect and story:
            box = QRectF(pressed.rect)
            box.moveCenter(self._carried_to)
            canvas.fill(box, canvas.theme.panel, opacity=0.85)
            canvas.text(mark(canvas, box), self.editor.store.text_of(pressed.cell) or "", 26)


def _is_by_class(grid: Factor, trace: Trace) -> bool:
    """Whether its rows stand for the classes."""
    assert grid.tensor is not None
    layers = TARGET.layer, trace.last.name, trace.scores.layer
    count, maps = trace.network.class_count, stacked(grid.values)
    is_whole = grid.values.shape == grid.tensor_shape and maps.shape[:2] == (1, count)
    return is_whole and grid.tensor.layer in layers and grid.tensor.layer != INPUT
