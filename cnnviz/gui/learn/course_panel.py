"""Beside the course map: the lesson that is due, Practice and the glossary."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from cnnviz.course.lessons.claims import escape_markdown
from cnnviz.course.lessons.glossary import glossary
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.progress import CourseProgress
from cnnviz.gui.learn.prose import Prose, scrolling
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, holder, label, menu_button, row


class CoursePanel(QWidget):
    """Says what comes next, and has the button that goes on with it."""

    picked = Signal(object)
    map_wanted = Signal()
    practice_wanted = Signal()

    def __init__(
        self,
        session: Session,
        lessons: Sequence[Lesson],
        progress: CourseProgress,
        fill_more: Callable[[QMenu], None],
    ) -> None:
        super().__init__()
        self.lessons, self.progress = lessons, progress
        # Due before any other: the next after Finish, or a teacher's that is under way.
        self.following: Lesson | None = None
        self.total = label(kind="muted")
        self.resume = button(
            "Start", "Go on from where you were", lambda: self.picked.emit(self.due), "primary"
        )
        self.words, area = Prose(session, "Next"), scrolling("Next")
        area.setWidget(holder(column(self.words, None)))
        self.to_map = button("Map", "All the lessons", self.map_wanted.emit)
        self.practice = button(
            "Practice", "Endless exercises with whole numbers", self.practice_wanted.emit
        )
        self.glossary = button("Glossary", "Every term of the course", self.refresh)
        self.glossary.setCheckable(True)
        more = menu_button("More", "A teacher's lessons, handing in, or starting again", fill_more)
        head = row(label("The course", "brand"), None, self.total)
        foot = row(self.to_map, self.practice, self.glossary, more, spacing=4)
        self.setLayout(column(head, self.resume, 6, area, foot))

    @property
    def due(self) -> Lesson:
        return self.following or self.progress.due(self.lessons)

    def refresh(self) -> None:
        due = self.due
        finished = sum(self.progress.is_finished(lesson) for lesson in self.lessons)
        self.total.setText(f"{finished} of {len(self.lessons)} finished")
        verb = "Go on with" if self.progress.place(due) else "Start"
        if due in self.lessons:
            self.resume.setText(f"{verb} lesson {self.lessons.index(due) + 1}")
        else:
            self.resume.setText(f"{verb} your teacher's lesson")
        self.words.show_text(_terms() if self.glossary.isChecked() else self._outline(due))

    def _outline(self, lesson: Lesson) -> str:
        steps = (
            f"{number}. {escape_markdown(step.title)}{' ✓' * self.progress.is_done(lesson, step)}"
            for number, step in enumerate(lesson.steps, 1)
        )
        title, summary = escape_markdown(lesson.title), escape_markdown(lesson.summary)
        return f"**{title}**\n\n{summary}\n\n" + "\n".join(steps)


def _terms() -> str:
    terms = sorted(set(glossary().values()), key=lambda term: term.name.lower())
    return "\n\n".join(f"**{name}**: {meaning}" for name, meaning in terms)
