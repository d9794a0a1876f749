"""The Learn view: a panel beside the live view, with the course map or one lesson."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu, QPushButton, QStackedWidget, QWidget

from cnnviz.course.classroom import hand_ins
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.parsing import bundled_lessons, read_lesson
from cnnviz.course.lessons.progress import CourseProgress
from cnnviz.gui.garbage import freeze_what_is_loaded
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.learn import OFFER, OFFER_TO_GO_ON
from cnnviz.gui.learn.classroom import Classroom
from cnnviz.gui.learn.course_map import CourseMap
from cnnviz.gui.learn.course_panel import CoursePanel
from cnnviz.gui.learn.director import Director
from cnnviz.gui.learn.lectern import Lectern
from cnnviz.gui.learn.player import LessonPlayer
from cnnviz.gui.learn.watching import FileWatcher
from cnnviz.gui.widgets import add_item, card, column

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

# In place of what the widest view would ask for, which beside the panel could outgrow a screen.
NARROWEST_STAGE = 700
BESIDE_MAP = ("overview", "closeup", "timeline")


class LearnView(QWidget):
    """The course map is a view of the user's workspace. A step stands beside the lessons' own."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self.main, self.session = window, window.own.session
        self.lessons = bundled_lessons()
        self.progress = CourseProgress()
        self.director = Director(window.make_lessons_workspace())
        self.director.workspace.setMinimumWidth(NARROWEST_STAGE)
        self.director.staged.connect(self._show_stage)
        self.map = CourseMap(window.own, self.lessons, self.progress)
        window.own.add_view("course", self.map)
        self.home = CoursePanel(self.session, self.lessons, self.progress, self._fill_more)
        self.player = LessonPlayer(self.director, self.progress)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.home)
        self.pages.addWidget(self.player)
        panel = card(column(self.pages, margins=(12, 8, 8, 8)))
        self.setLayout(column(panel, margins=(8, 8, 0, 8)))
        self.lectern = Lectern(self)
        self.classroom = Classroom(self)
        window.installEventFilter(self)
        self.map.picked.connect(self._open_picked)
        self.player.hand_in_wanted.connect(lambda: self._hand_in(self.player.lesson))
        self.home.picked.connect(self._open_picked)
        self.home.map_wanted.connect(self.show_map)
        self.home.practice_wanted.connect(self.practise)
        self.player.map_wanted.connect(self.show_map)
        self.player.ended.connect(self._finish_lesson)
        self.player.explore_wanted.connect(self.take_to_explore)
        self.player.practice_wanted.connect(self.practise)
        self.player.lesson_wanted.connect(self._open_by_id)
        self._watcher = FileWatcher(self)
        self._watcher.saved.connect(self.open_file)
        self._reading = NewestJob(self.session.jobs)
        # What was said at the end of the last lesson.
        self._score = ""
        freeze_what_is_loaded()
        self.hide()
        if self.progress.damage:
            self.session.complain(self.progress.damage)

    def enter(self) -> None:
        """Back to the course map, or to the step just as it was left."""
        if not self.isHidden():
            return
        self.main.own.setMinimumWidth(NARROWEST_STAGE)
        self.show()
        for offer in (OFFER, OFFER_TO_GO_ON):
            self.main.banner.withdraw(offer)
        if self.pages.currentWidget() is self.home:
            self.show_map()
            return
        self._show_stage()
        self._watcher.resume()
        if page := self.player.page:
            page.begin()

    def leave(self) -> None:
        """The step waits, and its run goes on."""
        self._watcher.pause()
        self.hide()
        self.main.own.setMinimumWidth(0)
        self.main.show_workspace(self.main.own)
        self.main.explore.show_panels()

    def closing(self) -> None:
        """The lesson ends: for the course map, or as the window closes."""
        self._watcher.pause()
        self._reading.cancel()
        self.player.stop()
        self.director.end_lesson()

    def lends(self, name: str) -> bool:
        """A step that has a design to train goes to and fro between Build and Train."""
        if self.player.page is None or name not in ("build", "train"):
            return False
        stage = self.player.page.visit.start
        return stage.view == "build" and stage.training is not None

    def show_map(self) -> None:
        self.closing()
        self._watcher.path = None
        self.main.show_workspace(self.main.own)
        self.main.explore.show_panels(BESIDE_MAP)
        self.main.show_live_view("course")
        self._refresh_map()
        self.classroom.reload()
        self.pages.setCurrentWidget(self.home)
        self.lectern.arrange()

    def practise(self, topic: str = "") -> None:
        self.show_map()
        self.main.show_live_view("practice")
        if topic:
            self.main.view("practice").go_to(topic=topic)

    def open_lesson(self, lesson: Lesson, number: int | None = None) -> None:
        """Open a lesson where it was left, unless a step is given."""
        self.home.following = None if lesson.is_bundled else lesson
        self.main.banner.withdraw(self._score)
        if lesson.path != self._watcher.path:
            self._watcher.path = None
        if number is None:
            number = self.progress.where_to_resume(lesson)
        title = lesson.title
        if lesson in self.lessons:
            title = f"{self.lessons.index(lesson) + 1}. {title}"
        self.pages.setCurrentWidget(self.player)
        self.player.open(lesson, number, title)

    def open_path(self, path: Path) -> None:
        """A lesson, a bundle or folder of them, or a hand-in."""
        if path.suffix.lower() == hand_ins.SUFFIX:
            self.classroom.mark(path)
        elif path.suffix.lower() == ".md" and not path.is_dir():
            self.open_file(path)
        else:
            self.classroom.add(path)

    def open_file(self, path: Path) -> None:
        """Open a lesson file, and again whenever it is saved, even if it has a mistake now."""
        is_reload = path == self._watcher.path
        self._watcher.watch(path)

        def use(lesson: Lesson) -> None:
            if self._watcher.path == path:
                self.open_lesson(lesson, self.player.same_step_in(lesson) if is_reload else None)
                self.classroom.remember(path)

        def refuse(problem: str) -> None:
            if not is_reload:
                self.player.close_lesson(path.name)
            self.pages.setCurrentWidget(self.player)
            self.player.fail(problem)

        self._reading.start(f"Opening {path.name}", lambda _: read_lesson(path), use, refuse)

    def take_to_explore(self) -> None:
        """Leave with the lesson's network and input. The user's own are one Undo away."""
        self.director.put_on_bench(self._leave_with_the_bench)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter presses the button that has the focus, so answering and going on are one key.

        It never goes on to Explore, where it would work out the step that is being asked about.
        """
        focused = self.focusWidget()
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.ignore()
        elif isinstance(focused, QPushButton) and not event.isAutoRepeat():
            focused.click()

    def present(self, is_presenting: bool) -> None:
        """The lesson itself fills the screen, as a presenter has no question and no covers."""
        self.main.set_full_screen(is_presenting)
        self.lectern.arrange()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.lectern.arrange()
        return False

    def sizeHint(self) -> QSize:
        return QSize(self.maximumWidth(), super().sizeHint().height())

    def _open_picked(self, lesson: Lesson) -> None:
        """A teacher's lesson is read afresh, and watched for edits."""
        if lesson.is_bundled:
            self.open_lesson(lesson)
        else:
            self.open_file(lesson.path)

    def _refresh_map(self) -> None:
        self.home.refresh()
        self.map.refresh(self.home.due)

    def _show_stage(self) -> None:
        if self.director.state and not self.isHidden():
            self.main.show_workspace(self.director.workspace)
            self.main.banner.drop_if_outdated()
            self.director.live_view.setFocus()

    def _leave_with_the_bench(self) -> None:
        bench, place = self.session.bench, self.director.bench.place
        setup = replace(self.director.bench.setup, last_phase="update")
        self.main.show_view("explore")
        bench.put("Take from the lesson", setup, at=place.address)
        bench.look(focus=place.focus, mode=place.mode)
        self.session.say("This is the lesson's network and input. Undo brings back your own.")

    def _finish_lesson(self) -> None:
        lesson = self.player.lesson
        if lesson:
            series = self.lessons if lesson in self.lessons else self.classroom.set_of(lesson)
            paths = [each.path.resolve() for each in series]
            later = series[paths.index(lesson.path.resolve()) + 1 :]
            unfinished = (each for each in later if not self.progress.is_finished(each))
            self.home.following = next(unfinished, None)
        self.show_map()
        self.home.resume.setFocus()
        if lesson and lesson.exercises:
            solved, count = self.progress.score(lesson)
            self._score = f"You solved {solved} of {count} in that lesson."
            offers = [("Hand in…", partial(self._hand_in, lesson))] * (not lesson.is_bundled)
            self.session.say(self._score, offers)

    def _hand_in(self, lesson: Lesson | None) -> None:
        self.classroom.hand_in([lesson] if lesson else [])

    def _open_by_id(self, wanted: str) -> None:
        if lesson := next((lesson for lesson in self.lessons if lesson.id == wanted), None):
            self.open_lesson(lesson, 0)
        else:
            self.session.complain(f"The course has no lesson {wanted!r}.")

    def _fill_more(self, menu: QMenu) -> None:
        self.classroom.fill_menu(menu)
        menu.addSeparator()
        add_item(menu, "Forget my progress", self._forget)

    def _forget(self) -> None:
        with self.session.attempt():
            old = self.progress.forget()
            self.home.following = None

            def undo() -> None:
                with self.session.attempt():
                    self.progress.restore(old)
                self._refresh_map()

            self.session.say("The course starts afresh.", [("Undo", undo)])
        self._refresh_map()
