"""Sets the lessons' own workspace up as a step asks, and reads how it stands."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cnnviz.core.terms import INPUT
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.staging import at_slide
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.visit import Visit
from cnnviz.files.networks.architectures import Design
from cnnviz.gui.jobs import soon
from cnnviz.gui.learn.figures import FIGURES
from cnnviz.gui.learn.figures.figure import FigureView, LessonFigure
from cnnviz.gui.learn.figures.sheet.answering import AnswerCells
from cnnviz.gui.learn.lesson_run import LessonRun
from cnnviz.gui.learn.narrowing import Narrowing
from cnnviz.gui.learn.overlays import Overlays
from cnnviz.gui.learn.playback import Playback
from cnnviz.gui.workspace import Workspace
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.draft import Draft

if TYPE_CHECKING:
    from cnnviz.gui.explore.view import ExploreView

LIVE_VIEWS = ("explore", "build", "train")


def import_views(state: State) -> None:
    """For a worker to do, as they are slow to import."""
    if state.view == "build":
        import_module("cnnviz.gui.build.view")
    if state.training:
        import_module("cnnviz.gui.train.desk")


class Director(QObject):
    """Stages lessons in a workspace of their own, so the user's work is never touched."""

    # Something that a task may depend on.
    changed = Signal()
    # A step has been put on the stage.
    staged = Signal()
    # That of the step on the stage.
    lesson: Lesson

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace, self.session = workspace, workspace.session
        self.bench = self.session.bench
        self.overlays = Overlays(self.session, workspace)
        self.playback = Playback(workspace)
        # As last presented. None between lessons.
        self.state: State | None = None
        # The open question's answer, if that is typed into the figure.
        self.answer: AnswerCells | None = None
        # While a question would be given away, or changed, by moving in the figure.
        self.is_held = False
        self._narrowing = Narrowing()
        self._fills = False
        # Once a step has needed them.
        self.board: Board | None = None
        self.training: LessonRun | None = None
        # False while lessons are only being checked.
        self.saves_runs = True
        self.session.place_changed.connect(self._note_place)
        self.changed.connect(lambda: soon(self, self._narrowing.enforce))
        workspace.view_made.connect(self._take_in)
        workspace.currentChanged.connect(self._narrow)

    @property
    def explore(self) -> "ExploreView":
        return self.workspace.explore

    @property
    def live_view(self) -> QWidget:
        view = self.workspace.currentWidget()
        assert view is not None
        return view

    @property
    def figure(self) -> LessonFigure | None:
        view = self.workspace.currentWidget()
        return view.figure if isinstance(view, FigureView) else None

    def observe(self) -> State | None:
        """The workspace as it now stands. None while a pass is still being worked out."""
        if self.state is None or self.bench.outcome is None:
            return None
        bench, place = self.bench, self.bench.place
        if bench.story:
            # The bench remembers an address even while the pass is too small to have it.
            place = replace(place, address=bench.story.timeline.address(bench.playhead.position))
        now: dict[str, Any] = {"setup": bench.setup, "place": place, "known": bench.outcome}
        if board := self.board:
            now |= {"draft": board.draft, "layer": board.selected}
        for name in LIVE_VIEWS:
            if self.workspace.views.get(name) is self.live_view:
                now["view"] = name
        now["run"] = run = self.training.run if self.training else None
        if run and self.training:
            now["snapshot"] = (self.training.trainer.viewed or run).step
        return replace(self.state, **now)

    def make_a_missing_view(self, state: State) -> bool:
        """Make just one view that the state needs, as each takes a while. False if it has all."""
        needs = {"explore": True, "build": state.view == "build", "train": bool(state.training)}
        for name, is_needed in needs.items():
            if is_needed and name not in self.workspace.views:
                self.workspace.view(name)
                return True
        return self._make_figure(state.view)

    def _make_figure(self, name: str) -> bool:
        if is_missing := name in FIGURES and name not in self.workspace.views:
            self.workspace.add_view(name, FigureView(self.workspace, FIGURES[name](self)))
        return is_missing

    def start_step(self, visit: Visit) -> None:
        """Put a step on the stage. Undo does not lead back out of it."""
        state, stage = visit.start, visit.step.stage
        self._begin_change(state)
        self.lesson, self._fills, self.is_held = visit.lesson, stage.fill, stage.hold
        # Before the bench changes, as the board follows the bench.
        self._start_board(state, stage.keep)
        if state.view == "explore":
            # The panels take their sizes first, or a long network is laid out for each in turn.
            self.explore.show_panels(state.show)
            self.workspace.show_view("explore")
        self.bench.start_afresh(state.outcome, state.place)
        if self.training:
            self.training.enter(visit.lesson.path, visit.lesson.title)
            if state.training:
                self.training.set_up(state.training, stage.start, is_new_step=True)
            else:
                self.training.driver.pause()
        self._show(state, stage, stage.cover, visit)

    def make_change(self, state: State, change: Change) -> None:
        """Within a step. `state` is what the change has led to."""
        self._begin_change(state)
        if state.setup is self.bench.setup:
            self.bench.go(state.place)
        else:
            # The bench finds the nearest place, if the new pass is too small to have this one.
            self.bench.put_outcome("The lesson's change", state.outcome, state.place)
        if (board := self.board) and state.draft:
            board.open(state.draft)
            board.select(state.layer or board.selected)
        if self.training and state.training and (change.train is not None or change.start):
            self.training.set_up(state.training, change.start, is_new_step=False)
        self._show(state, change, change.cover or tuple(self.overlays.covers.targets))

    def uncover(self) -> None:
        """The exercise is done, so nothing needs hiding any more."""
        self.overlays.clear()
        self.is_held = False
        if self.state:
            self.state = replace(self.state, blank=())
        self.live_view.update()

    def point_at(self, target: str) -> None:
        self.overlays.show([target], self.overlays.covers.targets)

    def slide(self, place: int) -> None:
        if self.state and self.state.scan:
            self.state = at_slide(self.state, min(max(place, 0), self.state.scan.places - 1))
            self.bench.start_afresh(self.state.outcome, self.bench.place)

    def put_on_bench(self, then: Callable[[], None]) -> None:
        """The design, or the weights that the lesson's run has learned, if they are on show."""
        views, board, training = self.workspace.views, self.board, self.training
        if board and board.survey.architecture and self.live_view is views["build"]:
            self.workspace.view("build").put_on_bench(then)
            return
        if training and training.run and self.live_view is views["train"]:
            training.trainer.open_on_bench()
        then()

    def end_lesson(self) -> None:
        if self.state:
            self._narrowing.undo()
            self.playback.stop()
            self.overlays.clear()
            self.state = None
        if self.training:
            self.training.driver.pause()

    def _narrow(self) -> None:
        """Hide what the step does not use, also when it goes between Build and Train."""
        self._narrowing.undo()
        if self.state:
            self._narrowing.keep_only(self.live_view, self.state.only)

    def _note_place(self) -> None:
        if self._fills and self.state and (cell := self.bench.focus.cell):
            self.state = replace(self.state, visited=self.state.visited | {cell})
        self.changed.emit()

    def _take_in(self, name: str, view: Any) -> None:
        if name == "explore":
            view.sure.wanted = False
        elif name == "build":
            self.board = view.board
            view.board.listeners.append(self.changed.emit)
        elif name == "train":
            self.training = LessonRun(view.desk.driver)
            self.training.trainer.keep = self.saves_runs
            view.desk.driver.changed.connect(self.changed)

    def _begin_change(self, state: State) -> None:
        while self.make_a_missing_view(state):
            pass
        if self.figure:
            self.figure.stop_typing()
        self._narrowing.undo()
        self.playback.stop()
        self.state = state

    def _start_board(self, state: State, keep_design: bool) -> None:
        if not (board := self.board):
            return
        network = state.setup.network
        draft = state.draft or Draft.of(Design(network.name, network.architecture))
        if keep_design and board.draft.edited:
            draft = board.draft
        first_layer = draft.layers[0].name if draft.layers else INPUT
        layer = state.layer if state.layer in draft.names else first_layer
        board.start_afresh(draft, layer, network.architecture)

    def _show(
        self, state: State, change: Change, covers: tuple[str, ...], new_step: Visit | None = None
    ) -> None:
        workspace, name = self.workspace, state.view
        self._make_figure(name)
        if name == "explore":
            self.explore.show_panels(state.show)
            self.explore.sidebar.show_page(state.page)
        if new_step:
            workspace.setCurrentWidget(workspace.view(name))
            self.staged.emit()
        workspace.show_view(name)
        if figure := self.figure:
            if new_step:
                figure.enter(new_step)
            figure.follow()
            self.playback.beat()
        self._narrow()
        self.live_view.update()
        self.playback.start(change)
        self.overlays.show(change.point, covers)
