"""The card that asks a step's question or sets its task."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QWidget

from cnnviz.course.readings import written
from cnnviz.course.state import State
from cnnviz.course.visit import Verdict, Visit
from cnnviz.gui.learn.fields import Fields
from cnnviz.gui.learn.prose import Prose
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, holder, label, row, set_kind


class OptionButton(QPushButton):
    """A button whose text wraps."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.words = label(text, wrap=True)
        self.words.setParent(self)
        self.words.setStyleSheet("font-size: 14px")
        self.setAccessibleName(text)
        self.setToolTip("Choose this answer")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def resizeEvent(self, event: object) -> None:
        width = self.width() - 18
        self.words.setGeometry(9, 6, width, self.words.heightForWidth(width))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(100, self.words.height() + 12)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


class ExerciseCard(QFrame):
    # True if the learner did it, False if they were shown.
    finished = Signal(bool)
    show_me_wanted = Signal()
    # It has grown, and its foot should be seen.
    spoke = Signal()

    def __init__(
        self, session: Session, visit: Visit, editor: QWidget | None, solved_before: bool
    ) -> None:
        super().__init__()
        assert visit.step.exercise is not None
        self.session, self.visit = session, visit
        self.is_done = self.is_shown = False
        self._hints, self._hints_given = visit.step.exercise.hints, 0
        self.setProperty("kind", "notice")
        self.heading = label("Question" if visit.question else "Your turn", "title")
        self.ask, self.status, self.feedback, self.hints = (
            Prose(session, name) for name in ("Question", "So far", "Feedback", "Hints")
        )
        self.fields: Fields | None = None
        if visit.answer is not None:
            between = "×" if visit.answer_is_shape else ""
            self.fields = Fields(session, "Answer", visit.answer.shape, between)
            self.fields.entered.connect(self.mark_fields)
        choices = visit.question.choices if visit.question else ()
        self.options = [OptionButton(visit.plain(choice.text)) for choice in choices]
        for place, option in enumerate(self.options):
            option.clicked.connect(partial(self._choose, place))
        self.check = button("Check", "Mark my answer (Enter)", self.mark_fields, "primary")
        self.hint = button("Hint", "A nudge in the right direction", self._give_hint)
        self.show_me = button(
            "Show me", "See it done. It then does not count as solved.", self._show
        )
        self.buttons = holder(row(self.check, self.hint, self.show_me, None, spacing=4))
        before = label("solved before ✓" * solved_before, "muted")
        inputs = [part for part in (editor, self.fields, *self.options) if part]
        self.setLayout(
            column(
                row(self.heading, None, before),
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
        self.check.setVisible(self.fields is not None)
        self.hint.setVisible(bool(self._hints))
        self.ask.show_text(visit.ask, visit.lesson)

    def mark_fields(self) -> None:
        if self.fields and not self.is_done:
            verdict = self.visit.mark_typed(self.fields.texts)
            self.fields.mark(verdict.wrong_cells)
            self._tell(verdict)

    def watch(self, state: State) -> None:
        """Mark a task against the app as it now stands."""
        visit = self.visit
        if visit.task:
            self.status.show_text(visit.loosely(visit.task.status, state))
            if not self.is_done:
                self._tell(visit.mark_state(state))
        elif visit.question and visit.question.status and self.is_done:
            self.status.show_text(visit.loosely(visit.question.status, state))

    def _choose(self, place: int) -> None:
        if self.is_done:
            return
        verdict = self.visit.mark_choice(place)
        for option in self.options:
            is_chosen = option is self.options[place]
            option.setVisible(is_chosen or not verdict.right)
            if is_chosen:
                set_kind(option.words, "" if verdict.right else "error")
        self._tell(verdict)

    def _tell(self, verdict: Verdict) -> None:
        is_news = verdict.say != self.feedback.markdown
        self.feedback.show_text(verdict.say, self.visit.lesson)
        if verdict.right:
            self.is_done = True
            done = "✓ Right" if self.visit.question else "✓ Done"
            self.heading.setText("The answer" if self.is_shown else done)
            set_kind(self, "message")
            self.buttons.hide()
            self.hints.hide()
            for box in self.fields.boxes if self.fields else ():
                box.setReadOnly(True)
            self.finished.emit(not self.is_shown)
        elif is_news:
            self.spoke.emit()

    def _give_hint(self) -> None:
        self._hints_given += 1
        given = (f"*Hint:* {hint}" for hint in self._hints[: self._hints_given])
        visit = self.visit
        self.hints.show_text(visit.loosely("\n\n".join(given), visit.start), visit.lesson)
        self.hint.setEnabled(self._hints_given < len(self._hints))
        self.spoke.emit()

    def _show(self) -> None:
        self.is_shown = True
        question, answer = self.visit.question, self.visit.answer
        if self.fields and answer is not None:
            for box, value in zip(self.fields.boxes, answer.flat, strict=True):
                box.setText(written(value))
            self.fields.mark(None)
            self._tell(Verdict(True))
        elif question:
            self._choose([choice.right for choice in question.choices].index(True))
        else:
            self.show_me_wanted.emit()
