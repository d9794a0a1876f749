"""What the lessons' figures share."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.terms import PICTURE, Cell
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.visit import Visit
from cnnviz.gui.explore.pad import ARROWS
from cnnviz.gui.painted import Painted
from cnnviz.gui.slides import MARGIN, Slide, slide_of
from cnnviz.gui.view import Command, NetworkLabel, View
from cnnviz.gui.widgets import card, column, label
from cnnviz.gui.workspace import Workspace
from cnnviz.paint.canvas import LINE, Canvas, Hit
from cnnviz.story.frame import Focus

if TYPE_CHECKING:
    from cnnviz.gui.learn.director import Director

# Figures are laid out for this size, and enlarged to fill more.
WIDTH, HEIGHT = 900, 590
LARGEST_ZOOM = 4
CAPTION = 44


class LessonFigure(Painted):
    """A picture that only lessons use, drawn from the state of their workspace."""

    picks_while_dragging = True
    compares_networks = False
    laid_out_for = WIDTH, HEIGHT

    def __init__(self, director: "Director") -> None:
        super().__init__(director.session, "Figure")
        self.director = director
        # Any that go under it.
        self.controls: QWidget | None = None
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(self.pick)
        director.changed.connect(self.update)

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        """Gives the sentence that goes under it."""
        raise NotImplementedError

    def enter(self, visit: Visit) -> None:
        """A step begins, which may have something to type into this figure."""

    def follow(self) -> None:
        """The lesson has changed the stage."""

    def start_typing(self) -> bool:
        """False if it has nothing to type into."""
        return False

    def stop_typing(self) -> bool:
        """Whether anyone was."""
        return False

    def part(self, name: str) -> QRectF | None:
        """What a lesson can point at, as it was last painted."""
        return self.landmarks.get(name)

    def press(self, event: QKeyEvent) -> bool:
        """False for a key that it has no use for."""
        if direction := ARROWS.get(Qt.Key(event.key())):
            self.move_by(*direction)
        return bool(direction)

    def pick(self, hit: Hit) -> None:
        if hit.cell:
            self.bench.look(focus=Focus(hit.cell))

    def move_by(self, across: int, down: int) -> None:
        """The arrow keys move the selection."""
        cell, story = self.bench.focus.cell, self.bench.story
        if cell is None or not cell.at:
            cell = Cell(PICTURE, (0, 0, 0))
        elif len(cell.at) == 1:
            cell = Cell(cell.tensor, (cell.at[0] + down,))
        else:
            *rest, row, column = cell.at
            cell = Cell(cell.tensor, (*rest, row + down, column + across))
        if story and story.trace.has(cell):
            self.bench.look(focus=Focus(cell))

    def zoom(self) -> float:
        width, height = self.laid_out_for
        return min(self.width() / width, self.height() / height, LARGEST_ZOOM) or 1.0

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        # An export may still ask for it when the lesson has gone on to a step with another view.
        is_staged = self.director.figure is self
        state = self.director.observe() if is_staged else None
        if state is None or state.outcome.story is None:
            waiting = "Running the network…" if is_staged else "The lesson has left this figure."
            problem = state.outcome.problem if state else waiting
            canvas.paragraph(rect, problem, 16, canvas.theme.muted, "centre")
            return
        sentence = self.draw_state(canvas, rect.adjusted(8, 8, -8, -CAPTION - 8), state)
        foot = QRectF(rect.left() + 8, rect.bottom() - CAPTION, rect.width() - 16, CAPTION)
        canvas.paragraph(foot, sentence, 16, align="centre")
        canvas.landmarks["caption"] = foot
        self.setAccessibleDescription(sentence)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        is_dragging = event.buttons() & Qt.MouseButton.LeftButton
        if self.hovered and is_dragging and self.picks_while_dragging:
            self.pick(self.hovered)


class FigureView(View):
    """A lesson's figure, as one of the views of the lessons' workspace."""

    def __init__(self, workspace: Workspace, figure: LessonFigure) -> None:
        super().__init__(workspace)
        self.figure = figure
        self.headline, self.keys = label(wrap=True), label(kind="muted")
        self.headline.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.keys.setAlignment(Qt.AlignmentFlag.AlignRight)
        parts = self.headline, figure, figure.controls or 0, self.keys
        self.setLayout(column(card(column(*parts, margins=8)), margins=8))
        self.show_headline("", "", 1)
        figure.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def show_headline(self, words: str, keys: str, zoom: float) -> None:
        """For when it is presented without the lesson's text."""
        if words:
            self.headline.setStyleSheet(f"font-size: {round(24 * zoom)}px; font-weight: 600")
        for part, text in ((self.headline, words), (self.keys, keys)):
            part.setText(text)
            part.setVisible(bool(words))

    def network_label(self) -> NetworkLabel:
        return NetworkLabel("several") if self.figure.compares_networks else super().network_label()

    def slides(self) -> dict[str, Slide]:
        size, name = (WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN), self.network_label().name
        return {"figure": slide_of("The lesson's figure", [self.figure], name, size)}

    def commands(self) -> dict[str, Command]:
        bench = self.session.bench
        return {
            **super().commands(),
            **self.network_commands(bench.setup.live_network),
            "undo": Command(bench.undo, bool(bench.history.past)),
            "redo": Command(bench.redo, bool(bench.history.future)),
        }

    def keyPressEvent(self, event: QKeyEvent) -> None:
        event.setAccepted(self.figure.press(event))


def draw_title(canvas: Canvas, over: QRectF, title: str, note: str = "") -> QRectF:
    """Above a grid, with a second line in grey if there is a note. Gives that line's place."""
    line = QRectF(over.center().x() - 150, over.top() - LINE - 7, 300, LINE)
    canvas.text(line.translated(0, -LINE) if note else line, title, 14, bold=True)
    return canvas.text(line, note, colour=canvas.theme.muted)
