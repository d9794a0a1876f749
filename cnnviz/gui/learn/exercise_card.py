"""The card that asks a step's question or sets its task."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QWidget

from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.visit import Verdict, Visit
from cnnviz.gui.learn.fields import Fields
from cnnviz.gui.learn.figures.sheet.answering import AnswerCells
from cnnviz.gui.learn.prose import Prose
from cnnviz.gui.learn.text_answer import TextAnswer
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, holder, label, row, set_kind

FIRST_CHOICE = "Only your first choice can earn the mark."


class OptionButton(QPushButton):
    """A button whose text wraps."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.words = label(text, wrap=True)
        self.setLayout(column(self.words, margins=(9, 6, 9, 6)))
        self.setAccessibleName(text)
        self.setToolTip("Choose this answer")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)


class ExerciseCard(QFrame):
    """Asks a step's question or task, and marks it."""

    finished = Signal()
    # An answer as progress stores it, and whether it is right.
    submitted = Signal(list, bool)
    # How many hints have now been given.
    hinted = Signal(int)
    shown = Signal()
    show_me_wanted = Signal()
    # An answer is about to be marked.
    answered = Signal()
    # It has grown, and its foot should be seen.
    spoke = Signal()

    def __init__(
        self,
        session: Session,
        visit: Visit,
        extras: list[QWidget],
        standing: str,
        on_sheet: AnswerCells | None,
    ) -> None:
        """The extras stand under what is asked. `standing` says how it went before."""
        super().__init__()
        assert visit.step.exercise is not None
        self.session, self.visit = session, visit
        self.is_done = self.is_shown = False
        self.exercise = visit.step.exercise
        self._hints_given = 0
        self.setProperty("kind", "notice")
        self.heading = label("Question" if visit.question else "Your turn", "title")
        self.ask, self.status, self.feedback, self.hints = (
            Prose(session, name) for name in ("Question", "So far", "Feedback", "Hints")
        )
        boxes = None
        if visit.answer is not None and not on_sheet:
            between = "×" if visit.answer_is_shape else ""
            boxes = Fields(session, "Answer", visit.answer.shape, between)
        self.fields = on_sheet or boxes
        if self.fields:
            self.fields.entered.connect(self.mark_fields)
        self.writing = TextAnswer() if visit.step.is_free_text else None
        if self.writing:
            self.writing.written.connect(
                lambda text: self.submitted.emit([text], bool(text.strip()))
            )
        self.options = [OptionButton(text) for text in visit.choices]
        for place, option in enumerate(self.options):
            option.clicked.connect(partial(self._choose, place))
        if self.writing:
            self.check = button("Done", "You can still change it", self._end_writing, "primary")
        else:
            self.check = button("Check", "Mark my answer (Enter)", self.mark_fields, "primary")
        self.hint = button("Hint", "A nudge in the right direction", self._give_hint)
        self.show_me = button("Show me", "See it done. It then earns no mark.", self._show_answer)
        self.buttons = holder(row(self.check, self.hint, self.show_me, None, spacing=4))
        self.standing = label(standing or FIRST_CHOICE * bool(self.options), "muted")
        inputs = [part for part in (*extras, boxes, self.writing, *self.options) if part]
        self.setLayout(
            column(
                row(self.heading, None, self.standing),
                self.ask,
                *inputs,
                self.status,
                self.feedback,
                self.hints,
                self.buttons,
                margins=(10, 8, 10, 9),
                spacing=5,
            )
        )
        self.check.setVisible(bool(self.fields or self.writing))
        self.show_me.setVisible(not self.writing)
        self.hint.setVisible(bool(self.exercise.hints))
        self.ask.show_text(visit.ask, visit.lesson)

    def mark_fields(self) -> None:
        if self.fields and not self.is_done:
            self.answered.emit()
            verdict = self.visit.mark_typed(self.fields.texts)
            if verdict.is_attempt:
                self.submitted.emit(self.fields.texts, verdict.right)
            self.fields.mark(verdict.wrong_cells)
            if "" in (texts := [text.strip() for text in self.fields.texts]):
                self.fields.start_at(texts.index(""))
            self._tell(verdict)

    def watch(self, state: State) -> None:
        """Mark a task against the app as it now stands."""
        visit = self.visit
        if visit.task or self.is_done:
            self.status.show_text(visit.fill(self.exercise.status, state))
        if visit.task and not self.is_done:
            verdict = visit.mark_state(state)
            if verdict.right and not self.is_shown:
                self.submitted.emit([], True)
            self._tell(verdict)

    def _end_writing(self) -> None:
        """What follows the question may give a model answer, so later changes count as helped."""
        assert self.writing
        self.writing.flush()
        verdict = self.visit.mark([self.writing.text])
        if verdict.right and self.visit.step.after:
            self.shown.emit()
        self._tell(verdict)

    def _choose(self, place: int) -> None:
        if self.is_done:
            return
        self.answered.emit()
        verdict = self.visit.mark_choice(place)
        if not self.is_shown:
            self.submitted.emit([self.visit.choices[place]], verdict.right)
        if verdict.right:
            for other, option in enumerate(self.options):
                option.setVisible(other == place)
        else:
            set_kind(self.options[place].words, "error")
            self.standing.setText("Go on until you have it.")
        self._tell(verdict)

    def _tell(self, verdict: Verdict) -> None:
        is_news = verdict.say != self.feedback.markdown
        self.feedback.show_text(verdict.say, self.visit.lesson)
        if verdict.right:
            self.is_done = True
            done = "✓ Right" if self.visit.question and not self.writing else "✓ Done"
            self.heading.setText("The answer" if self.is_shown else done)
            set_kind(self, "message")
            self.buttons.hide()
            self.standing.clear()
            self.hints.hide()
            if self.fields:
                self.fields.lock()
            self.finished.emit()
        elif is_news:
            self.spoke.emit()

    def _give_hint(self) -> None:
        self._hints_given += 1
        self.hinted.emit(self._hints_given)
        hints = self.exercise.hints
        given = "\n\n".join(f"*Hint:* {hint}" for hint in hints[: self._hints_given])
        self.hints.show_text(self.visit.fill(given), self.visit.lesson)
        if self._hints_given == len(hints):
            # Qt would hand the focus on to Show me, and one Enter too many would give up.
            if self.hint.hasFocus():
                self.hint.focusPreviousChild()
            self.hint.setEnabled(False)
        self.spoke.emit()

    def _show_answer(self) -> None:
        self.is_shown = True
        self.shown.emit()
        if self.fields:
            self.fields.fill(self.visit.answer_texts())
            self.fields.mark(None)
            self._tell(Verdict(True))
        elif question := self.visit.question:
            self._choose([choice.right for choice in question.choices].index(True))
        else:
            self.show_me_wanted.emit()
