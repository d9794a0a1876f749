"""Learn's part in a class: teachers' lessons on the map, handing out, handing in and marking."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from cnnviz.core.arrays import Progress
from cnnviz.course.classroom import bundles, lesson_sets
from cnnviz.course.classroom.lesson_sets import LessonSet
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.gui.dialogs import ask_to_open, ask_to_save, open_dialog
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.learn.hand_in_dialog import HandInDialog
from cnnviz.gui.widgets import add_item

if TYPE_CHECKING:
    from cnnviz.gui.learn.view import LearnView


class Classroom(QObject):
    """Keeps the map's added lessons as they are on disk, and acts on them."""

    def __init__(self, view: "LearnView") -> None:
        super().__init__(view)
        self.view, self.session = view, view.session
        self.sets: list[LessonSet] = []
        self._reading = NewestJob(self.session.jobs)

    def reload(self) -> None:
        """Read the added lessons again, as a teacher may have edited them."""
        if self.sets or lesson_sets.shelf_path().exists():
            self._reading.start("", lambda _: lesson_sets.added_sets(), self._show)

    def add(self, path: Path) -> None:
        """Put a bundle, or a folder of lessons, on the map."""

        def work(progress: Progress) -> LessonSet:
            place = bundles.install_bundle(path, progress) if bundles.is_bundle(path) else path
            added = lesson_sets.read_set(place)
            if not added.lessons:
                added.whole()
            lesson_sets.add_set(place)
            return added

        def tell(added: LessonSet) -> None:
            unfinished = (e for e in added.lessons if not self.view.progress.is_finished(e))
            self.view.home.following = next(unfinished, added.lessons[0])
            self.view.show_map()
            self.session.say(f"“{added.title}” is on the course map.")

        self.session.jobs.start(f"Opening {path.name}", work, tell)

    def remember(self, path: Path) -> None:
        """Put a lesson file that has been opened on the map."""
        with self.session.attempt():
            lesson_sets.add_set(path)
        self.reload()

    def set_of(self, lesson: Lesson) -> list[Lesson]:
        """The lessons that came with this one, itself among them."""
        path = lesson.path.resolve()
        holding = (s.lessons for s in self.sets if any(e.path.resolve() == path for e in s.lessons))
        return next(holding, [lesson])

    def hand_in(self, wanted: Sequence[Lesson] = ()) -> None:
        """Open the hand-in dialog. With one lesson, the others of its set are ticked too."""
        self.view.player.keep_work()
        self.session.autosave.flush()
        ticked = [mate for lesson in wanted for mate in self.set_of(lesson)]
        added = [lesson for each in self.sets for lesson in each.lessons]
        lessons = list(dict.fromkeys([*ticked, *added, *self.view.lessons]))
        open_dialog(HandInDialog(self.session, self.view.progress, lessons, ticked, self.view))

    def mark(self, folder: Path, copies: Sequence[Path] = ()) -> None:
        self.view.show_map()
        self.view.main.show_live_view("marks")
        self.view.main.view("marks").mark(folder, copies)

    def pack(self, added: LessonSet, path: Path) -> None:
        def tell(names: list[str]) -> None:
            listed = ", ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)
            self.session.say(f"Saved {path}, with {listed}.")

        work = partial(bundles.save_bundle, added.path, path, added.title, True)
        self.session.jobs.start(f"Saving {path.name}", work, tell)

    def remove(self, added: LessonSet) -> None:
        with self.session.attempt():
            lesson_sets.remove_set(added.path)
            self.view.home.following = None
            self.view.show_map()
            text = f"“{added.title}” is off the map. Its files and your answers are kept."
            self.session.say(text, [("Undo", partial(self.remember, added.path))])

    def fill_menu(self, menu: QMenu) -> None:
        """Fill More, beside the course map."""
        kinds = f"Lessons (*.md *{bundles.SUFFIX})"
        open_it = self.view.main.own.documents.open
        add_item(menu, "Open a lesson file…", self._asker("Open a lesson", open_it, kinds))
        add_item(menu, "Add a folder of lessons…", self._asker("Add lessons", self.add))
        add_item(menu, "Hand in…", self.hand_in)
        add_item(menu, "Mark hand-ins…", self._asker("The folder of hand-ins", self.mark))

    def _fill_set_menu(self, added: LessonSet, menu: QMenu) -> None:
        kinds, pack = {bundles.SUFFIX: "Lessons"}, partial(self.pack, added)
        ask = partial(ask_to_save, self.view, "Save as one file", added.title, kinds, pack)
        mark = self._asker("The folder of hand-ins", partial(self.mark, copies=[added.path]))
        add_item(menu, "Save as one file…", ask, bool(added.lessons))
        add_item(menu, "Mark hand-ins…", mark, bool(added.lessons))
        add_item(menu, "Remove from the map", partial(self.remove, added))

    def _asker(
        self, title: str, then: Callable[[Path], object], kinds: str = ""
    ) -> Callable[[], None]:
        """Without kinds of file, it asks for a folder."""
        return partial(ask_to_open, self.view, title, kinds, then, folder=not kinds)

    def _show(self, sets: list[LessonSet]) -> None:
        self.sets = sets
        self.view.map.show_sets(sets, self.hand_in, self._fill_set_menu)
