"""An open lesson: its title, its steps, and the way from one to the next."""

import secrets
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.arrays import Progress
from cnnviz.course.classroom import task_work
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import NeedsDownload
from cnnviz.course.lessons.progress import CourseProgress
from cnnviz.course.lessons.visit import Visit
from cnnviz.course.practice import topic_title
from cnnviz.errors import UserError
from cnnviz.files.networks.pretrained import PRETRAINED, Pretrained
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.learn.director import Director, import_views
from cnnviz.gui.learn.markup import markup
from cnnviz.gui.learn.page import StepPage
from cnnviz.gui.learn.prose import scrolling
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, holder, label, lay_out_now, plain_tip, row, set_kind
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.theme import Theme

LONGEST_TITLE = 60
DOWNLOAD = (
    "This step uses {0.title} as it was trained on ImageNet. That is a download of "
    "{0.megabytes} MB from huggingface.co, made once. The lesson is complete without it."
)


class StepMarks(Painted):
    """A mark for each step: a ring for an exercise, ticked once done, and filled if unaided."""

    def __init__(self, session: Session, player: "LessonPlayer") -> None:
        super().__init__(session, "Steps")
        self.player = player
        self.setFixedHeight(22)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        lesson, theme = self.player.lesson, canvas.theme
        if lesson is None:
            return
        width = min(26, rect.width() / len(lesson.steps))
        for number, step in enumerate(lesson.steps):
            slot = QRectF(number * width, 0, width, rect.height())
            solved = self.player.progress.is_solved(lesson, step)
            if number == self.player.number:
                canvas.fill(slot, theme.tint(theme.forward, 0.18), 6)
            if solved:
                canvas.dot(slot.center(), theme.update, 7)
                canvas.text(slot, "✓", 11, theme.panel, True)
            elif step.exercise:
                canvas.outline(QRectF(slot.center().x() - 6, 5, 12, 12), theme.muted, 1.5, 6)
                canvas.text(slot, "✓" * self.player.progress.is_done(lesson, step), 10, theme.muted)
            else:
                canvas.dot(slot.center(), theme.muted, 3)
            canvas.spots.add(slot, Hit(f"{number + 1}. {step.title}", step=(number,)))


class LessonPlayer(QWidget):
    """The panel of an open lesson. It prepares each step on a worker, and shows its page."""

    map_wanted = Signal()
    explore_wanted = Signal()
    lesson_wanted = Signal(str)
    practice_wanted = Signal(str)
    hand_in_wanted = Signal()
    # Next was pressed on the last step.
    ended = Signal()
    # Another page is on show, or its exercise has said something.
    changed = Signal()

    def __init__(self, director: Director, progress: CourseProgress) -> None:
        super().__init__()
        self.director, self.session, self.progress = director, director.session, progress
        self.lesson: Lesson | None = None
        self.number = 0
        # None while a step is being staged, or if it cannot be. Then `problem` says why.
        self.page: StepPage | None = None
        self.problem = ""
        self.needs_download: Pretrained | None = None
        self._job = NewestJob(self.session.jobs)
        self._has_warned = False
        # Under this, what is made for the open step's task is stored.
        self._work_key = ""
        self.title, self.count = label(kind="title", wrap=True), label(kind="muted")
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.marks = StepMarks(self.session, self)
        self.marks.clicked.connect(lambda hit: self.go(hit.step[0]))
        self.area = scrolling("Step")
        self.to_map = button("‹ Course", "All the lessons", self.map_wanted.emit, "flat")
        self.back = button(
            "Back", "The step before (Ctrl+Page Up)", lambda: self.go(self.number - 1)
        )
        self.next = button("Next", "The next step (Ctrl+Page Down)", self._go_on, "primary")
        self.back.setShortcut("Ctrl+PgUp")
        self.restart = button(
            "Restart", "Set this step up again", lambda: self.go(self.number), "flat"
        )
        self.take = button(
            "Take to Explore",
            "Leave the lesson with this network and input. Undo brings back your own.",
            self.explore_wanted.emit,
            "flat",
        )
        self.way_back = button("Back", "Show this step's own view again", self._return_to_view)
        self.way_back.hide()
        director.workspace.currentChanged.connect(self._offer_way_back)
        head, marks = row(self.to_map, self.title), row(self.marks, self.count)
        head.setStretch(1, 1)
        marks.setStretch(0, 1)
        foot = row(self.back, None, self.restart, self.take, None, self.next, spacing=2)
        self.setLayout(column(head, marks, 2, self.area, self.way_back, foot))
        # A quick step replaces the last without a blank between them.
        self._slow_timer = QTimer(self, singleShot=True, interval=200)
        self._slow_timer.timeout.connect(lambda: self._say("Setting the stage…"))

    def open(self, lesson: Lesson, number: int, title: str) -> None:
        self.stop()
        self.lesson = lesson
        self._set_title(title)
        self.go(number)

    def close_lesson(self, title: str) -> None:
        self.stop()
        self.lesson = None
        self._set_title(title)
        self.count.clear()
        self.marks.update()
        self._enable_buttons()

    def same_step_in(self, edited: Lesson) -> int | None:
        """The number that the open step has in an edited copy of its lesson."""
        if self.lesson is None:
            return None
        titles = [step.title for step in edited.steps]
        title = self.lesson.steps[self.number].title
        return titles.index(title) if title in titles else min(self.number, len(titles) - 1)

    def go(self, number: int) -> None:
        lesson = self.lesson
        if lesson is None or not 0 <= number < len(lesson.steps):
            return
        self.stop()
        self.number = number
        self.count.setText(f"{number + 1} of {len(lesson.steps)}")
        self._enable_buttons()
        self.next.setText("Next" if number + 1 < len(lesson.steps) else "Finish")
        self.next.setShortcut("Ctrl+PgDown")  # A new text clears it.
        self._record(self.progress.note_visit)
        seed = self.progress.effort(lesson, lesson.steps[number]).seed
        self._start(partial(_prepare, lesson, number, seed, self.session.theme))
        self._slow_timer.start()

    def stop(self) -> None:
        self._slow_timer.stop()
        self._job.cancel()
        if self.page:
            self.keep_work()
            self.page.end()
        self.page = None
        self.problem = ""
        self.needs_download = None

    def keep_work(self) -> None:
        """Store what no answer has recorded yet: the last words, a task short of its goal, or a
        network that has gone on learning since it met it."""
        if not ((page := self.page) and (card := page.card)):
            return
        if card.writing:
            card.writing.flush()
        state = self.director.observe() if self.progress.recording else None
        if state and page.visit.task and not card.is_shown:
            if not card.is_done and task_work.has_made_something(state, page.visit.start):
                self._submit(page, [], False)
            elif card.is_done and state.run and page.visit.mark_state(state).right:
                self._submit(page, [], True)

    def fail(self, problem: str) -> None:
        self.stop()
        self.problem = problem
        advice = "Mend the file and save it, and it will open."
        is_own = self.lesson is None or not self.lesson.is_bundled
        self._say(problem, "error", label(advice if is_own else "", wrap=True))

    def _enable_buttons(self) -> None:
        self.back.setEnabled(self.lesson is not None and self.number > 0)
        self.restart.setEnabled(self.lesson is not None)
        self.next.setEnabled(self.lesson is not None)

    def _start(self, work: Callable[[Progress], Visit | Pretrained]) -> None:
        cancelled = partial(self._say, "Cancelled. Press Restart to try again.")
        self._job.start("Setting the stage", work, self._show, self.fail, cancelled, 0.4)

    def _set_title(self, title: str) -> None:
        self.title.setText(title if len(title) <= LONGEST_TITLE else f"{title[:LONGEST_TITLE]}…")
        self.title.setToolTip(plain_tip(title))

    def _show(self, visit: Visit | Pretrained) -> None:
        if isinstance(visit, Visit) and self.director.make_a_missing_view(visit.start):
            # That took a while, so the window gets a turn before the step is put on show.
            self._start(lambda _: visit)
            return
        self._slow_timer.stop()
        if isinstance(visit, Pretrained):
            self._offer_download(visit)
            return
        self.page = page = StepPage(self.director, visit, self._standing(visit), *self._more(visit))
        self._work_key = secrets.token_hex(8)
        if card := page.card:
            earlier = self.progress.effort(visit.lesson, visit.step).submissions
            if card.writing and earlier:
                card.writing.restore("".join(earlier[-1].answer))
            card.submitted.connect(partial(self._submit, page))
            card.hinted.connect(partial(self._record_on, page, self.progress.note_hints))
            card.shown.connect(partial(self._record_on, page, self.progress.note_shown))
        page.finished.connect(self._finish)
        page.look_here.connect(self.changed)
        page.lesson_wanted.connect(self.lesson_wanted)
        page.look_here.connect(self._scroll_to)
        self._replace_page(page)
        set_kind(self.next, "" if page.card else "primary")
        self.take.setEnabled(True)
        self._offer_way_back()
        page.begin()

    def _standing(self, visit: Visit) -> str:
        if self.progress.is_solved(visit.lesson, visit.step):
            return "solved before ✓"
        if self.progress.is_done(visit.lesson, visit.step):
            return "done before, with help"
        can_earn = self.progress.can_earn_mark(visit.lesson, visit.step)
        return "" if can_earn else "tried before, so it earns no mark"

    def _more(self, visit: Visit) -> list[QWidget]:
        """The buttons under a step: new numbers, Practice and handing in."""
        topic, buttons = visit.lesson.header.practice, []
        if visit.step.fresh:
            buttons.append(button("New numbers", "The same problem again", self._renew_numbers))
        if topic and visit.step is visit.lesson.steps[-1]:
            words, go = f"Practice: {topic_title(topic)}", partial(self.practice_wanted.emit, topic)
            buttons.append(button(words, "More of these, from easy to hard", go))
        if not visit.lesson.is_bundled and visit.step is visit.lesson.steps[-1]:
            tip = "Save your answers as a file for your teacher"
            buttons.append(button("Hand in…", tip, self.hand_in_wanted.emit))
        return [holder(row(*buttons, None))] if buttons else []

    def _renew_numbers(self) -> None:
        self._record(self.progress.renew_numbers)
        self.go(self.number)

    def _offer_way_back(self) -> None:
        """Build and Train can open Explore, and their tabs would leave the lesson."""
        state, workspace = self.director.state, self.director.workspace
        view = state.view if state else ""
        self.way_back.setText(f"‹ Back to {view.capitalize()}")
        self.way_back.setAccessibleName(f"Back to {view.capitalize()}")
        is_in_explore = workspace.currentWidget() is workspace.views.get("explore")
        self.way_back.setVisible(is_in_explore and view in ("build", "train"))

    def _return_to_view(self) -> None:
        if state := self.director.state:
            self.director.workspace.show_view(state.view)

    def _say(self, text: str, kind: str = "muted", *below: QWidget) -> None:
        self._slow_timer.stop()
        if self.director.state:
            self.director.overlays.clear()
        self.take.setEnabled(False)
        words = label(text, kind, wrap=True)
        words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._replace_page(holder(column(words, *below, None, spacing=10)))

    def _replace_page(self, widget: QWidget) -> None:
        """The old one may be in the middle of a signal, so it is deleted later."""
        if old := self.area.takeWidget():
            old.hide()
            old.setParent(self)
            old.deleteLater()
        self.area.setWidget(widget)
        lay_out_now()
        self.changed.emit()

    def _offer_download(self, wanted: Pretrained, problem: str = "") -> None:
        self.needs_download = wanted
        fetch = button("Download it", "Fetch the trained network", self._download, "primary")
        skip = button("Skip this step", "Go on without it", self._go_on)
        choices = holder(row(fetch, skip, None))
        self._say(DOWNLOAD.format(wanted), "", label(problem, "error", wrap=True), choices)

    def _download(self) -> None:
        wanted = self.needs_download
        if not wanted:  # The offer stays on screen until the next step is ready.
            return
        self._say("Downloading…")
        offer = partial(self._offer_download, wanted)
        self._job.start(
            f"Downloading {wanted.name}", wanted.load, lambda _: self.go(self.number), offer, offer
        )

    def _go_on(self) -> None:
        if self.lesson and self.number + 1 < len(self.lesson.steps):
            self.go(self.number + 1)
        else:
            self.ended.emit()

    def _finish(self) -> None:
        set_kind(self.next, "primary")
        if self.page and self.page.visit.question:
            self.next.setFocus()

    def _submit(self, page: StepPage, answer: list[str], right: bool) -> None:
        is_kept = page is self.page and page.visit.task and self.progress.recording
        state, key = self.director.observe() if is_kept else None, self._work_key
        if state:
            write = task_work.work_writer(state, page.visit.start, key)
            self.session.autosave.store(key, "your work on the task", write)
        self._record_on(page, self.progress.note_answer, answer, right, key if state else "")

    def _record_on(self, page: StepPage, note: Callable[..., None], *details: object) -> None:
        """A page stays on screen until the next is ready, but it no longer counts."""
        if page is self.page:
            self._record(note, *details)

    def _record(self, note: Callable[..., None], *details: object) -> None:
        """Call one of CourseProgress's methods on the open step."""
        assert self.lesson is not None
        try:
            note(self.lesson, self.lesson.steps[self.number], *details)
        except UserError as error:
            if not self._has_warned:
                self.session.complain(f"Your progress is not being saved. {error}")
            self._has_warned = True
        self.marks.update()

    def _scroll_to(self, widget: QWidget) -> None:
        """Once the layout has made room for it."""
        QTimer.singleShot(30, widget, lambda: self.area.ensureWidgetVisible(widget, 0, 6))


def _prepare(
    lesson: Lesson, number: int, seed: int, theme: Theme, progress: Progress
) -> Visit | Pretrained:
    """For a worker: the step, with its formulas typeset, or else the download that it needs."""
    try:
        visit = Visit(lesson, number, progress, seed)
    except NeedsDownload as needed:
        return PRETRAINED[str(needed)]
    import_views(visit.start)
    with visit.step.source.locating_errors():
        for text in (visit.text, visit.ask, visit.fill(visit.step.after, visit.end)):
            markup(text, lesson, theme)
    return visit
