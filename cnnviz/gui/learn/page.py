"""One step of a lesson: its words, its exercise, and what the live view does meanwhile."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from cnnviz.core.arrays import Progress
from cnnviz.course.lesson import about
from cnnviz.course.schema import Change
from cnnviz.course.staging import changed, editable
from cnnviz.course.state import State
from cnnviz.course.visit import Visit
from cnnviz.errors import UserError
from cnnviz.gui.jobs import Job
from cnnviz.gui.learn.director import Director
from cnnviz.gui.learn.editor import Editor
from cnnviz.gui.learn.exercise import ExerciseCard
from cnnviz.gui.learn.prose import Prose
from cnnviz.gui.widgets import column, label


class StepPage(QWidget):
    # True if the learner did the exercise, False if they were shown.
    finished = Signal(bool)
    lesson_wanted = Signal(str)
    # A widget that has just appeared or grown.
    look_here = Signal(object)

    def __init__(self, director: Director, visit: Visit, solved_before: bool) -> None:
        super().__init__()
        self.director, self.session, self.visit = director, director.session, visit
        session, step = self.session, visit.step
        self._job: Job | None = None
        self._is_open = True
        director.present(visit.start, step.stage, afresh=True)
        title = label(step.title, wrap=True)
        title.setStyleSheet("font-size: 17px; font-weight: 600")
        self.text, self.after = Prose(session, "Lesson"), Prose(session, "Explanation")
        self.editor = self._editor(step.stage.edit) if step.stage.edit else None
        self.card = None
        if step.exercise:
            self.card = card = ExerciseCard(session, visit, self.editor, solved_before)
            card.finished.connect(self._finish)
            card.show_me_wanted.connect(self._solve)
            card.spoke.connect(lambda: self.look_here.emit(card))
            director.moved.connect(self._watch)
        middle = [part] if (part := self.card or self.editor) else []
        self.setLayout(column(title, self.text, *middle, 2, self.after, None, margins=(0, 0, 4, 0)))
        self.text.show_text(visit.text, visit.lesson)
        for prose in self.findChildren(Prose):
            prose.followed.connect(self.follow)

    def begin(self) -> None:
        """Once it is on screen."""
        if fields := (self.card and self.card.fields) or self.editor:
            fields.start_at(0)
        self._watch()

    def end(self) -> None:
        """What the bench does from now on is no answer to this step."""
        self._is_open = False
        if self._job:
            self._job.cancel()

    def follow(self, scheme: str, rest: str) -> None:
        if scheme == "lesson":
            self.lesson_wanted.emit(rest)
        elif scheme == "point":
            self.director.point_at(rest)
        else:
            with self.session.attempt():
                self.apply(self.link_change(scheme, rest))

    def link_change(self, scheme: str, rest: str) -> Change:
        step = self.visit.step
        if scheme == "go":
            return Change(at=rest)
        with step.source.blamed(), about(f"do:{rest}"):
            if rest not in step.links:
                raise UserError(f"this step's links block has no [{rest}].")
        return step.links[rest]

    def apply(self, change: Change, start: State | None = None) -> None:
        """To the app as it stands, unless another start is given."""
        state = start or self.director.observe() or self.visit.start
        self._present(lambda progress: changed(state, change, self.visit.lesson, progress), change)

    def _present(self, work: Callable[[Progress], State], change: Change) -> None:
        def present(state: State) -> None:
            self.director.present(state, change)
            self._watch()

        if self._job:
            self._job.cancel()
        self._job = self.session.jobs.start("Setting the stage", work, present)

    def _editor(self, name: str) -> Editor:
        block = editable(self.visit.start, name)
        return Editor(
            self.session, block, self.visit.start.story.trace.array(block.tensor)[block.at]
        )

    def _watch(self) -> None:
        if self._is_open and self.card and (state := self.director.observe()):
            self.card.watch(state)

    def _solve(self) -> None:
        assert self.visit.task
        self.apply(self.visit.task.solution, self.visit.start)

    def _finish(self, by_learner: bool) -> None:
        visit, director = self.visit, self.director
        director.covers = director.rings = ()
        if visit.question:
            director.present(visit.end, visit.question.then)
        state = visit.end if visit.question else director.observe() or visit.start
        self.after.show_text(visit.loosely(visit.step.after, state), visit.lesson)
        self.look_here.emit(self.after if visit.step.after else self.card)
        self._watch()
        self.finished.emit(by_learner)
