"""All the lessons as pictures, by chapter, with how far each has got. None is locked."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QMenu, QSizePolicy, QWidget

from cnnviz.course.classroom.lesson_sets import LessonSet
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.progress import CourseProgress, counted_steps
from cnnviz.gui.learn.card_picture import card_picture
from cnnviz.gui.learn.prose import scrolling
from cnnviz.gui.session import Session
from cnnviz.gui.view import Command, View
from cnnviz.gui.widgets import (
    ShortLabel,
    button,
    card,
    column,
    describe,
    holder,
    label,
    menu_button,
    row,
)
from cnnviz.paint.canvas import Canvas, fitted

if TYPE_CHECKING:
    from cnnviz.gui.workspace import Workspace

ACROSS, CHAPTER_WIDTH = 5, 104
# A card's height, and the part of it under the picture.
HEIGHT, FOOT = 120, 42


class LessonCard(QAbstractButton):
    """A lesson's picture, number and title, over a bar that fills as its exercises are done."""

    def __init__(
        self, session: Session, number: int, lesson: Lesson, progress: CourseProgress
    ) -> None:
        super().__init__()
        self.session, self.number, self.lesson, self.progress = session, number, lesson, progress
        self.is_due = False
        describe(self, f"Lesson {number}: {lesson.title}", lesson.summary)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(HEIGHT)
        self.setMaximumHeight(2 * HEIGHT)

    def refresh(self, is_due: bool) -> None:
        self.is_due = is_due
        self.setAccessibleDescription("{} of {} solved".format(*self.progress.score(self.lesson)))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, whole = self.session.theme, QRectF(self.rect()).adjusted(1, 1, -1, -1)
        with QPainter(self) as painter:
            canvas = Canvas(painter, theme)
            ground = theme.tint(theme.forward, 0.12) if self.is_due else theme.panel
            canvas.fill(whole, theme.soft if self.underMouse() else ground, 8)
            self._draw_picture(canvas, whole.adjusted(5, 5, -5, -FOOT))
            words = whole.adjusted(8, whole.height() - FOOT, -4, -5)
            canvas.paragraph(words, f"{self.number}. {self.lesson.title}", 13)
            self._draw_score(canvas, whole)
            edge = theme.amber if self.hasFocus() else theme.forward if self.is_due else ""
            canvas.outline(whole, edge or theme.border, 2 if edge else 1, 8)

    def _draw_picture(self, canvas: Canvas, room: QRectF) -> None:
        if (picture := card_picture(self.lesson, canvas.theme)) is None:
            canvas.text(room, str(self.number), 30, canvas.theme.muted, True)
            return
        canvas.fill(room, canvas.theme.panel, 5)
        canvas.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        place = fitted(room.adjusted(2, 2, -2, -2), picture.width(), picture.height())
        canvas.painter.drawImage(place, picture)

    def _draw_score(self, canvas: Canvas, whole: QRectF) -> None:
        theme, lesson, progress = canvas.theme, self.lesson, self.progress
        done = sum(progress.is_done(lesson, step) for step in counted_steps(lesson))
        if not done:
            return
        solved, count = progress.score(lesson)
        bar = QRectF(whole.left() + 8, whole.bottom() - 6, (whole.width() - 16) * done / count, 3)
        canvas.fill(bar, theme.update, 1.5)
        words = "✓" if solved == count else f"{'✓ ' * (done == count)}{solved} of {count}"
        badge = QRectF(0, whole.top() + 4, 14 + 7 * len(words), 20)
        badge.moveRight(whole.right() - 4)
        canvas.fill(badge, theme.update if done == count else theme.muted, 10)
        canvas.text(badge, words, 12, theme.panel, True)


class CourseMap(View):
    """The whole course at a glance: a row of cards for each chapter."""

    picked = Signal(object)

    def __init__(
        self, workspace: "Workspace", lessons: Sequence[Lesson], progress: CourseProgress
    ) -> None:
        super().__init__(workspace)
        self.progress = progress
        # Teachers' lessons, above the course.
        self.added_cards: list[LessonCard] = []
        self._added = column(margins=(0, 0, 4, 0))
        self.cards = [self._card(number, lesson) for number, lesson in enumerate(lessons, 1)]
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 4, 0)
        grid.setSpacing(8)
        for chapter, cards in groupby(self.cards, lambda each: each.lesson.header.chapter):
            first_row, title = grid.rowCount(), label(chapter, "title", wrap=True)
            title.setFixedWidth(CHAPTER_WIDTH)
            grid.addWidget(title, first_row, 0)
            for place, each in enumerate(cards):
                grid.addWidget(each, first_row + place // ACROSS, 1 + place % ACROSS)
        for place in range(ACROSS):
            grid.setColumnStretch(1 + place, 1)
        self.area = scrolling("Lessons")
        self.area.setWidget(holder(column(self._added, grid, spacing=0)))
        self.setLayout(column(card(column(self.area, margins=(14, 10, 6, 10))), margins=8))

    def commands(self) -> dict[str, Command]:
        return {}

    def show_sets(
        self,
        sets: Sequence[LessonSet],
        hand_in: Callable[[list[Lesson]], None],
        fill_menu: Callable[[LessonSet, QMenu], None],
    ) -> None:
        while (item := self._added.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        self.added_cards = []
        for added in sets:
            self._added.addWidget(
                self._rows_of(added, partial(hand_in, added.lessons), partial(fill_menu, added))
            )
        if sets:
            self.area.verticalScrollBar().setValue(0)

    def _card(self, number: int, lesson: Lesson) -> LessonCard:
        made = LessonCard(self.session, number, lesson, self.progress)
        made.clicked.connect(lambda: self.picked.emit(lesson))
        return made

    def _rows_of(
        self, added: LessonSet, hand_in: Callable[[], None], fill_menu: Callable[[QMenu], None]
    ) -> QWidget:
        title = ShortLabel("title")
        title.setText(added.title)
        give = button("Hand in…", "Save your answers as a file for your teacher", hand_in)
        give.setEnabled(bool(added.lessons))
        more = menu_button("More", "Hand these lessons out, mark them or remove them", fill_menu)
        head = row(title, give, more)
        head.setStretchFactor(title, 1)
        grid = QGridLayout()
        grid.setSpacing(8)
        # Empty columns would lose their spacing, and the cards their line with those below.
        for place in range(1 + ACROSS):
            grid.addWidget(QWidget(), 0, place)
        grid.setColumnMinimumWidth(0, CHAPTER_WIDTH)
        for place, lesson in enumerate(added.lessons):
            each = self._card(place + 1, lesson)
            each.refresh(False)
            grid.addWidget(each, place // ACROSS, 1 + place % ACROSS)
            self.added_cards.append(each)
        for place in range(ACROSS):
            grid.setColumnStretch(1 + place, 1)
        problems = [label(problem, "error", wrap=True) for problem in added.problems[:3]]
        for each_problem in problems:
            each_problem.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        return holder(column(head, *problems, grid, margins=(0, 0, 0, 22)))

    def refresh(self, due: Lesson) -> None:
        for each in self.cards:
            each.refresh(each.lesson is due)
            if each.is_due and not self.added_cards:
                self.area.ensureWidgetVisible(each)
