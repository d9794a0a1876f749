"""Asks a student for their name and the lessons, and writes the hand-in."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QListWidgetItem, QWidget

from cnnviz.course.classroom import hand_ins
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.progress import CourseProgress, counted_steps
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, describe, label, row

CONTENTS = (
    "The file holds your name, each answer and attempt, whether you saw a hint or the solution "
    "first, and the drawings and networks that you made for tasks. Nothing is sent: give the file "
    "to your teacher yourself."
)
# Under this, the settings hold the name that was typed last.
NAME = "hand-in name"


class HandInDialog(QDialog):
    """Offers the lessons that are wanted, ticked, and any others that have been worked on."""

    def __init__(
        self,
        session: Session,
        progress: CourseProgress,
        lessons: Sequence[Lesson],
        wanted: Collection[Lesson],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Hand in")
        self.session, self.progress = session, progress
        self.lessons = [each for each in lessons if each in wanted or self._answered(each)]
        self.name = QLineEdit(maxLength=hand_ins.LONGEST_NAME)
        self.name.setText(str(session.settings.choices.get(NAME, "")))
        self.name.selectAll()
        describe(self.name, "Your name", "As your teacher knows you")
        self.list = QListWidget()
        describe(self.list, "Lessons", "Tick those to hand in")
        for lesson in self.lessons:
            counts = f"{self._answered(lesson)} of {len(counted_steps(lesson))} answered"
            item = QListWidgetItem(f"{lesson.title}  ·  {counts}", self.list)
            is_ticked = lesson in wanted or not wanted
            item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)
        self.list.setFixedHeight(min(220, 30 * len(self.lessons) + 12))
        self.warning = label(kind="error", wrap=True)
        self.save = button("Save…", "Choose where the file goes", self._ask, "primary")
        buttons = row(None, button("Cancel", "Close, and save nothing", self.reject), self.save)
        parts = row(label("Your name", "muted"), self.name), self.list, self.warning
        note = label(CONTENTS, "muted", wrap=True)
        self.setLayout(column(*parts, note, buttons, margins=14, spacing=10))
        self.setMinimumWidth(460)
        self.name.textChanged.connect(self._refresh)
        self.list.itemChanged.connect(self._refresh)
        self._refresh()

    @property
    def ticked(self) -> list[Lesson]:
        states = (self.list.item(place).checkState() for place in range(self.list.count()))
        pairs = zip(self.lessons, states, strict=True)
        return [lesson for lesson, state in pairs if state == Qt.CheckState.Checked]

    def save_as(self, path: Path) -> None:
        session = self.session
        with session.attempt():
            hand_in = hand_ins.hand_in_of(self.name.text(), self.ticked, self.progress)
            session.settings.choices[NAME] = hand_in.name
            session.jobs.start(
                f"Saving {path.name}",
                partial(hand_ins.save_hand_in, hand_in, path),
                lambda _: session.say(f"Saved {path}. Give that file to your teacher."),
            ).cancellable = False
        self.accept()

    def _answered(self, lesson: Lesson) -> int:
        efforts = (self.progress.effort(lesson, step) for step in counted_steps(lesson))
        return sum(bool(effort.submissions) for effort in efforts)

    def _refresh(self) -> None:
        self.save.setEnabled(bool(self.name.text().strip() and self.ticked))
        steps = [s for lesson in self.ticked for s in hand_ins.unproven(lesson, self.progress)]
        titles = ", ".join(f"“{step.title}”" for step in steps[:4]) + ", …" * (len(steps) > 4)
        words = f"No answer was kept for {titles}. Answer again, or it earns no mark."
        self.warning.setText(words if self.lessons else "You have not answered anything yet.")
        self.warning.setVisible(bool(steps or not self.lessons))

    def _ask(self) -> None:
        name = f"{self.name.text().strip()[:40]} - {self.ticked[0].title[:40]}"
        ask_to_save(self, "Save the hand-in", name, {hand_ins.SUFFIX: "Hand-ins"}, self.save_as)
