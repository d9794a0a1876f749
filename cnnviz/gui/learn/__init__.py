"""The Learn view. This module is imported at every start, so it stays light."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from cnnviz.core.arrays import Progress
from cnnviz.files.storage.keeping import read_json
from cnnviz.files.storage.places import user_folder

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow
    from cnnviz.paint.theme import Theme

OFFER, OFFER_TO_GO_ON = "New to convolutional networks?", "Welcome back."
# Under this, the settings hold where the learner was when they said no.
DECLINED = "course declined at"
# Milliseconds after the start, when the window is up and nobody has reached Learn yet.
READ_AHEAD_AFTER = 1000


def greet(window: "MainWindow") -> None:
    """Get the course ready, and offer lesson 1, or to go on. A refusal holds for that lesson."""
    session = window.session

    def read_ahead() -> None:
        if not session.is_at_rest:  # Reading holds the GIL, and the pen would stutter.
            QTimer.singleShot(READ_AHEAD_AFTER, window, read_ahead)
        elif window.isVisible() and "course" not in window.own.views:
            session.jobs.start("", partial(_read_course, session.theme))

    def offer(due: tuple[int, bool] | None) -> None:
        if due is None or window.is_learning or session.settings.choices.get(DECLINED) == list(due):
            return
        number, is_begun = due
        text = OFFER_TO_GO_ON if is_begun or number else OFFER

        def take() -> None:
            session.settings.choices.pop(DECLINED, None)
            window.show_view("learn")
            learn = window.view("learn")
            learn.open_lesson(learn.lessons[number])

        def decline(closed: str) -> None:
            if closed == text:
                session.settings.choices[DECLINED] = list(due)

        window.banner.dismissed.connect(decline)
        title = f"{'Go on with' if is_begun else 'Start'} lesson {number + 1}"
        window.banner.stand(text, [(title, take)])

    QTimer.singleShot(READ_AHEAD_AFTER, window, read_ahead)
    if (user_folder() / "progress.json").exists():
        session.jobs.start("", _due_lesson, offer, on_error=lambda _: None)
    else:
        offer((0, False))


def _read_course(theme: "Theme", progress: Progress) -> None:
    """On a worker, or the first click on Learn would wait for it."""
    from cnnviz.gui.learn.card_picture import card_picture

    for lesson in import_module("cnnviz.gui.learn.view").bundled_lessons():
        progress(0)
        card_picture(lesson, theme)


def _due_lesson(_: object) -> tuple[int, bool] | None:
    """Its place in the course, and whether it is begun. None once all are finished."""
    from cnnviz.course.lessons.parsing import bundled_lessons
    from cnnviz.course.lessons.progress import CourseProgress, StoredProgress, progress_path

    # A damaged file raises here, and so is left for Learn to set aside and report.
    read_json(progress_path(), StoredProgress)
    lessons, progress = bundled_lessons(), CourseProgress()
    due = progress.due(lessons)
    return None if progress.is_finished(due) else (lessons.index(due), progress.place(due) > 0)
