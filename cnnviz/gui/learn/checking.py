"""Plays lessons in the real window, as a learner would, and finds their mistakes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QPoint
from PySide6.QtWidgets import QLabel

from cnnviz.core.arrays import Array, shape_text
from cnnviz.course.lessons import proofreading
from cnnviz.course.lessons.claims import Claim
from cnnviz.course.lessons.errors import LessonError, Source, WordsError, caused_by, did_you_mean
from cnnviz.course.lessons.laziness import lazy_way, may_need_only_start
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import NeedsDownload
from cnnviz.course.lessons.schema import Change, LessonQuestion, LessonTask
from cnnviz.course.lessons.staging import apply_change
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.visit import Visit
from cnnviz.errors import UserError
from cnnviz.files.pictures import open_picture
from cnnviz.gui.learn.director import Director
from cnnviz.gui.learn.exercise_card import ExerciseCard
from cnnviz.gui.learn.markup import markup, unknown_commands
from cnnviz.gui.learn.page import StepPage
from cnnviz.gui.learn.player import LessonPlayer
from cnnviz.gui.learn.targets import (
    SHORT_NAMES,
    is_wholly_in_view,
    locate,
    targets_in,
    widget_named,
)
from cnnviz.gui.learn.view import LearnView
from cnnviz.gui.window import MainWindow

SMALLEST_WINDOW = (1280, 720)
LONGEST_WAIT = 300


@dataclass
class Report:
    """What checking one lesson found."""

    mistakes: list[str] = field(default_factory=list)
    # The titles of steps that need the download, which a check never makes.
    skipped: list[str] = field(default_factory=list)
    # What works, but probably not as it was meant to.
    warnings: list[str] = field(default_factory=list)


@contextmanager
def open_checker() -> Iterator["Checker"]:
    """A checker in a window of its own, which saves nothing."""
    window = MainWindow()
    try:
        window.resize(*SMALLEST_WINDOW)
        window.show()
        yield Checker(window)
    finally:
        window.view("learn").closing()
        window.session.jobs.close()
        window.hide()
        window.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


class Checker:
    """Plays each step of a lesson in a window, and tries its links, answers and solutions."""

    def __init__(self, window: MainWindow) -> None:
        self.window, self.session = window, window.own.session
        self._size = window.size()
        window.show_view("learn")
        self.view: LearnView = window.view("learn")
        self.view.progress.recording = False
        self.player: LessonPlayer = self.view.player
        self.director: Director = self.view.director
        self.director.saves_runs = False
        # Called when a step is on show ("start"), and when its exercise is solved ("end").
        self.on_show: Callable[[Lesson, int, str], object] = lambda *_: None
        self._complaints: list[str] = []
        # The LaTeX of the step that is being checked.
        self._formulas: set[str] = set()
        # The words that were on screen in the step before, and in this one.
        self._seen = "", ""
        self._report = Report()
        self.session.said.connect(self._hear)

    def check(self, lesson: Lesson) -> Report:
        """The first mistake of each step."""
        self._report, self._seen = (report := Report()), ("", "")
        try:
            with lesson.header_source.locating_errors(), caused_by("picture ="):
                if lesson.header.picture:
                    open_picture(lesson.file(lesson.header.picture))
        except LessonError as mistake:
            report.mistakes.append(str(mistake))
        for number, step in enumerate(lesson.steps):
            self._formulas.clear()
            try:
                with step.source.locating_errors():
                    self._check_step(lesson, number)
            except NeedsDownload:
                report.skipped.append(step.title)
            except LessonError as mistake:
                if str(mistake) not in report.mistakes:
                    report.mistakes.append(str(mistake))
            report.warnings += proofreading.loose_marking(step) + [
                f"“{step.title}” has a formula with the unknown command {name}."
                for name in unknown_commands(self._formulas)
            ]
        return report

    def _hear(self, text: str, is_error: bool) -> None:
        if is_error:
            self._complaints.append(text)

    def _check_step(self, lesson: Lesson, number: int) -> None:
        step, page = lesson.steps[number], self._open(lesson, number)
        start = page.visit.start
        self.on_show(lesson, number, "start")
        self._seen = self._seen[1], f"{page.visit.text} {page.visit.ask} {self._labels()}"
        self._check_change(step.stage, step.source_of("stage"))
        proofreading.check_quotes_are_shown(page.visit)
        self._check_panel(page)
        proofreading.check_other_draws(lesson, number)
        links = self._check_words(step.text, start)
        with step.exercise_source.locating_errors():
            for text in proofreading.texts_of(step):
                links += self._check_words(text, start)
        if links:
            self._check_links(links)
            page = self._open(lesson, number)
        if page.card:
            with step.exercise_source.locating_errors():
                if page.visit.question:
                    self._check_question(page.visit.question, page.card)
                elif page.visit.task:
                    self._check_task(page.visit.task, page.card)
                self._check_effort(page.visit)
            self._seen = "", f"{self._seen[1]} {page.after.markdown} {self._labels()}"
            links = self._check_words(step.after, self._state())
            self.on_show(lesson, number, "end")
            self._check_links(links)

    def _labels(self) -> str:
        """What the live view says in words, outside its covers."""
        view, covers = self.director.live_view, self.director.overlays.covers.rects
        return " ".join(
            each.text()
            for each in view.findChildren(QLabel)
            if each.isVisible()
            and not any(cover.contains(each.mapTo(view, QPoint(1, 1))) for cover in covers)
        )

    def _check_effort(self, visit: Visit) -> None:
        if way := lazy_way(visit, " ".join(self._seen)):
            self._object(visit, way)

    def _object(self, visit: Visit, lazy_way: str) -> None:
        cause = f"can be passed by {lazy_way}. If that is meant, add obvious = true."
        if visit.lesson.is_strict:
            raise WordsError("ask =", f"this {cause}")
        self._report.warnings.append(f"“{visit.step.title}” {cause}")

    def _check_panel(self, page: StepPage) -> None:
        if page.keeper and page.keeper.isVisible():
            raise UserError(f"this step opens with the notice: {page.keeper.words.text()}")
        if page.visit.lesson.is_strict and self.player.area.verticalScrollBar().maximum():
            title = page.visit.step.title
            self._report.warnings.append(f"“{title}” is too long to read without scrolling.")

    @property
    def _page(self) -> StepPage:
        assert self.player.page is not None
        return self.player.page

    def _state(self) -> State:
        state = self.director.observe()
        assert state is not None
        return state

    def _open(self, lesson: Lesson, number: int) -> StepPage:
        self._complaints.clear()
        self.window.resize(self._size)
        self.view.open_lesson(lesson, number)
        self._settle()
        if self.player.needs_download:
            raise NeedsDownload
        if self.player.page is None:
            raise LessonError(self.player.problem)
        return self.player.page

    def _settle(self) -> None:
        deadline = time.monotonic() + LONGEST_WAIT
        QCoreApplication.processEvents()
        while self.session.jobs.running:
            if time.monotonic() > deadline:
                raise UserError(f"it has not finished after {LONGEST_WAIT} seconds.")
            time.sleep(0.002)
            QCoreApplication.processEvents()
        self.director.playback.skip_to_end()
        # The layout first, and then the painting, which finds the landmarks.
        QCoreApplication.processEvents()
        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self.director.overlays.follow()
        if self._complaints:
            raise UserError(self._complaints.pop())

    def _apply(self, change: Change, start: State | None = None) -> None:
        page = self._page
        # Tried here first, where a fault still knows its words.
        apply_change(start or self._state(), change, page.visit.lesson)
        page.apply(change, start)
        self._settle()

    def _check_change(self, change: Change, source: Source) -> None:
        """The targets and claims of a change that has just been made."""
        with source.locating_errors():
            for target in (*change.point, *filter(self._is_here, change.only or ())):
                self._check_target(target)
            for target in change.cover:
                self._check_is_there(target)
            for claim in change.expect:
                with caused_by(claim):
                    Claim.parse(claim).require(self._state(), self._page.visit.lesson)

    def _is_here(self, part: str) -> bool:
        """False for a part of Train, in a step that starts in Build and goes on there."""
        views = self.director.workspace.views
        return not (self.view.lends("train") and widget_named(views["train"], part, True))

    def _check_is_there(self, target: str) -> None:
        if locate(self.director.live_view, target) is None:
            advice = did_you_mean(target, targets_in(self.director.live_view))
            if target.partition("/")[0] in SHORT_NAMES and not advice:
                advice = " Is its panel among those that the stage lists under show?"
            raise WordsError(target, f"nothing called {target!r} is on show at this step.{advice}")

    def _check_target(self, target: str) -> None:
        self._check_is_there(target)
        has_grown = self.window.size() != self._size
        if has_grown or not is_wholly_in_view(self.director.live_view, target):
            size = shape_text(SMALLEST_WINDOW)
            raise WordsError(target, f"{target!r} is not wholly in view in a window of {size}.")

    def _check_words(self, text: str, state: State) -> list[tuple[str, str]]:
        """Gives the links in them."""
        lesson = self._page.visit.lesson
        made = markup(proofreading.checked_text(text, state, lesson), lesson, self.session.theme)
        self._formulas.update(made.formulas)
        return made.links

    def _check_links(self, links: list[tuple[str, str]]) -> None:
        page = self._page
        for scheme, rest in links:
            if scheme == "point":
                self._check_target(rest)
            elif scheme == "lesson":
                if rest not in [lesson.id for lesson in self.view.lessons]:
                    raise WordsError(f"lesson:{rest}", f"the course has no lesson {rest!r}.")
            elif scheme == "go":
                with caused_by(f"go:{rest}"):
                    self._state().story.position(rest)
            else:
                change, source = page.link_change(scheme, rest), page.visit.step.source_of("links")
                with source.locating_errors():
                    self._apply(change)
                self._check_change(change, source)

    def _check_question(self, question: LessonQuestion, card: ExerciseCard) -> None:
        visit = card.visit
        if card.writing:
            card.writing.restore("Some words.")
            card.check.click()
        elif visit.answer is None:
            pairs = zip(card.options, question.choices, strict=True)
            for option, choice in sorted(pairs, key=lambda pair: pair[1].right):
                option.click()
                if card.is_done != choice.right:
                    raise WordsError(choice.text, "this choice is not marked as it says.")
        else:
            recorded = proofreading.recorded_answer(visit)
            too_high = recorded + 1 + 2 * question.within
            for wrong in (*visit.slips, too_high):
                if _type_answer(card, wrong):
                    raise WordsError(
                        "wrong =", f"the wrong answer {wrong.tolist()} is marked right."
                    )
            if not _type_answer(card, recorded):
                raise WordsError("answer =", "its own answer is marked wrong.")
        self._settle()
        self._check_words(question.status, self._state())
        self._check_change(question.then, visit.step.exercise_source)

    def _check_task(self, task: LessonTask, card: ExerciseCard) -> None:
        visit = card.visit
        if card.is_done:
            raise WordsError("goal =", "the goal is already met when the step opens.")
        if may_need_only_start(visit):
            self._apply(Change(start=True), visit.start)
            if card.is_done:
                self._object(visit, "just pressing Start")
                return
        for wrong_turn in task.wrong:
            if wrong_turn.example:
                self._apply(wrong_turn.example, visit.start)
                if card.is_done:
                    raise WordsError(wrong_turn.when[0], "this wrong example meets the goal.")
                if card.feedback.markdown != visit.fill(wrong_turn.say, self._state()):
                    raise WordsError(
                        wrong_turn.when[0], "its example does not bring up this advice."
                    )
        self._apply(task.solution, visit.start)
        for claim in task.goal:
            with caused_by(claim):
                Claim.parse(claim).require(self._state(), visit.lesson)
        if not card.is_done:
            raise WordsError("goal =", "the solution does not finish the task.")
        self._check_words(task.status, self._state())
        for wrong_turn in task.wrong:
            if not wrong_turn.example:
                proofreading.check_wrong_turn(wrong_turn, visit, self._state())
        self._check_change(task.solution, visit.step.exercise_source)


def _type_answer(card: ExerciseCard, values: Array) -> bool:
    assert card.fields is not None
    card.fields.fill([f"{value:.12g}" for value in np.ravel(values).tolist()])
    card.check.click()
    return card.is_done
