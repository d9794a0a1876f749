"""What the learner has done. It is kept by names, not by numbers, so lessons can be edited."""

import random
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.schema import LessonQuestion
from cnnviz.errors import UserError
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.files.storage.keeping import read_kept, write_kept
from cnnviz.files.storage.places import user_folder

VERSION = 2
LAST_SEED = 999_999
# For each step. Beyond it, the newest takes the place of the one before.
MOST_SUBMISSIONS = 50


class Submission(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One attempt at an exercise, with all that is needed to mark it again."""

    # What was typed in each box, or the choice, or the free text. Empty for a task.
    answer: list[str]
    right: bool
    seed: int = 0
    # The help that had been taken by then.
    hints: int = 0
    shown: bool = False
    # For a task, the key under which what was made is stored.
    work: str = ""


class Effort(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The learner's work on one step. Restart clears none of it."""

    marks: list[str]
    submissions: list[Submission] = []
    # The seed of its fresh numbers, and the help that has been taken with those.
    seed: int = 0
    hints: int = 0
    shown: bool = False


class LessonRecord(msgspec.Struct, kw_only=True):
    """How far the learner has got in one lesson."""

    # The marks of each step whose question or task was solved.
    solved: set[str] = set()
    # Those that were solved only after a wrong choice or Show me. They are done, and score nothing.
    helped: set[str] = set()
    # The marks of the step that was open last.
    place: list[str] = []
    efforts: list[Effort] = []


class StoredProgress(msgspec.Struct, kw_only=True):
    """The contents of the progress file. Version 1 had no `helped` and no `efforts`."""

    version: int = VERSION
    lessons: dict[str, LessonRecord] = {}
    # The lesson of the course that was open last.
    latest: str = ""
    # Random, from the first hand-in on.
    learner: str = ""


def progress_path() -> Path:
    return user_folder() / "progress.json"


def marks_of(lesson: Lesson, step: Step) -> list[str]:
    """A step is known by its title and by its wording, and so outlives a change to either.

    Wording that two steps share tells neither of them apart.
    """
    if lesson.wording_counts[step.wording] > 1:
        return [step.title]
    return [step.title, step.digest]


def key_of(lesson: Lesson) -> str:
    return lesson.id if lesson.is_bundled else str(lesson.path.resolve())


def counted_steps(lesson: Lesson) -> list[Step]:
    """The exercises that finish a lesson: all but those that need a download."""
    counted, network = [], None
    for step in lesson.steps:
        if step.stage.network or step.stage.design:
            network = step.stage.network
        if step.exercise and network not in PRETRAINED:
            counted.append(step)
    return counted


def is_unaided(step: Step, submissions: Sequence[Submission]) -> bool:
    """Whether the last of them earns the mark. Choices that are tried in turn earn none."""
    last = submissions[-1]
    is_choice = isinstance(step.exercise, LessonQuestion) and step.exercise.choices
    has_missed = any(not each.right for each in submissions if each.seed == last.seed)
    return last.right and not last.shown and not (is_choice and has_missed)


def earning_attempt(step: Step, submissions: Sequence[Submission]) -> Submission | None:
    """The first that earns the mark."""
    earning = (s for n, s in enumerate(submissions, 1) if is_unaided(step, submissions[:n]))
    return next(earning, None)


def effort_among(efforts: Sequence[Effort], marks: Sequence[str]) -> Effort | None:
    return next((each for each in efforts if not set(marks).isdisjoint(each.marks)), None)


class CourseProgress:
    """Which exercises are solved and how, and where the learner stopped.

    Each change is saved. If it cannot be, it raises UserError, and lasts as long as the window.
    """

    def __init__(self) -> None:
        self._stored, self.damage = read_kept(progress_path(), StoredProgress)
        self._is_saved = True
        # Off while the checker plays, as its answers are not the learner's.
        self.recording = True

    def is_solved(self, lesson: Lesson, step: Step) -> bool:
        return not self._record(lesson).solved.isdisjoint(marks_of(lesson, step))

    def is_done(self, lesson: Lesson, step: Step) -> bool:
        is_helped = not self._record(lesson).helped.isdisjoint(marks_of(lesson, step))
        return is_helped or self.is_solved(lesson, step)

    def can_earn_mark(self, lesson: Lesson, step: Step) -> bool:
        """Whether a right answer would still earn the mark."""
        effort = self.effort(lesson, step)
        right = Submission(answer=[], right=True, seed=effort.seed, shown=effort.shown)
        return is_unaided(step, [*effort.submissions, right])

    def effort(self, lesson: Lesson, step: Step) -> Effort:
        marks = marks_of(lesson, step)
        return effort_among(self._record(lesson).efforts, marks) or Effort(marks=marks)

    def learner(self) -> str:
        """What tells this learner's hand-ins from those of another with the same name."""
        self._take_in_saved()
        if not self._stored.learner:
            self._stored.learner = secrets.token_hex(8)
            with suppress(UserError):  # A hand-in may be the only way left to keep the work.
                self._save()
        return self._stored.learner

    def score(self, lesson: Lesson) -> tuple[int, int]:
        """How many of its exercises are solved, and of how many."""
        steps = counted_steps(lesson)
        return sum(self.is_solved(lesson, step) for step in steps), len(steps)

    def is_latest(self, lesson: Lesson) -> bool:
        return self._stored.latest == key_of(lesson)

    def place(self, lesson: Lesson) -> int:
        """The number of the step that was open last."""
        marks = set(self._record(lesson).place)
        for number, step in enumerate(lesson.steps):
            if marks.intersection(marks_of(lesson, step)):
                return number
        return 0

    def is_finished(self, lesson: Lesson) -> bool:
        return all(self.is_done(lesson, step) for step in counted_steps(lesson))

    def due(self, lessons: Sequence[Lesson]) -> Lesson:
        """The lesson that was open last, or if that is finished, the next that is not."""
        latest = next((n for n, lesson in enumerate(lessons) if self.is_latest(lesson)), 0)
        onward = [*lessons[latest:], *lessons[:latest]]
        return next((each for each in onward if not self.is_finished(each)), onward[0])

    def where_to_resume(self, lesson: Lesson) -> int:
        """The step at which it was left. If that is its last, the first that is not done."""
        number = self.place(lesson)
        if number < len(lesson.steps) - 1:
            return number
        left = [step for step in lesson.exercises if not self.is_done(lesson, step)]
        return lesson.steps.index(left[0]) if left else 0

    def note_visit(self, lesson: Lesson, step: Step) -> None:
        """A step with fresh numbers gets its seed at the first visit, and keeps it."""
        with self._changing(lesson, step) as effort:
            if step.fresh and not effort.seed and self.recording:
                effort.seed = random.randint(1, LAST_SEED)

    def note_hints(self, lesson: Lesson, step: Step, count: int) -> None:
        with self._changing(lesson, step) as effort:
            effort.hints = max(effort.hints, count)

    def note_shown(self, lesson: Lesson, step: Step) -> None:
        with self._changing(lesson, step) as effort:
            effort.shown = True

    def note_answer(
        self, lesson: Lesson, step: Step, answer: Sequence[str], right: bool, work: str = ""
    ) -> None:
        """More of the same work, or another draft of free text, is not a new attempt."""
        with self._changing(lesson, step) as effort:
            submission = Submission(
                answer=list(answer),
                right=right,
                seed=effort.seed,
                hints=effort.hints,
                shown=effort.shown,
                work=work,
            )
            for last in effort.submissions[-1:]:
                is_redraft = step.is_free_text and last.shown == effort.shown
                if is_redraft or (work and work == last.work):
                    effort.submissions.pop()
            effort.submissions[MOST_SUBMISSIONS - 1 :] = [submission]
            if right:
                record = self._record(lesson)
                earned = record.solved if is_unaided(step, effort.submissions) else record.helped
                earned.update(effort.marks)

    def renew_numbers(self, lesson: Lesson, step: Step) -> None:
        """No help has been taken with the new ones, so they can earn the mark."""
        with self._changing(lesson, step) as effort:
            effort.seed, effort.hints, effort.shown = effort.seed % LAST_SEED + 1, 0, False

    def forget(self) -> StoredProgress:
        """Start the course afresh. Gives what was forgotten, for `restore`."""
        old = self._stored
        self.restore(StoredProgress())
        return old

    def restore(self, stored: StoredProgress) -> None:
        write_kept(progress_path(), stored)
        self._stored = stored

    @contextmanager
    def _changing(self, lesson: Lesson, step: Step) -> Iterator[Effort]:
        marks = marks_of(lesson, step)
        if not self.recording:
            yield Effort(marks=marks)
            return
        self._take_in_saved()
        record = self._stored.lessons.setdefault(key_of(lesson), LessonRecord())
        effort = self.effort(lesson, step)
        # Under its present title and wording, so that it outlives the next edit too.
        effort.marks = record.place = marks
        for earned in (record.solved, record.helped):
            earned.update(() if earned.isdisjoint(marks) else marks)
        yield effort
        if effort not in record.efforts and effort != Effort(marks=marks):
            record.efforts.append(effort)
        if lesson.is_bundled:
            self._stored.latest = key_of(lesson)
        self._save()

    def _take_in_saved(self) -> None:
        """Another window may have saved since."""
        on_disk, problem = read_kept(progress_path(), StoredProgress)
        if self._is_saved and not problem:
            self._stored = on_disk
        else:
            for key, theirs in on_disk.lessons.items():
                self._stored.lessons.setdefault(key, theirs).solved |= theirs.solved

    def _save(self) -> None:
        self._stored.version, self._is_saved = VERSION, False
        write_kept(progress_path(), self._stored)
        self._is_saved = True

    def _record(self, lesson: Lesson) -> LessonRecord:
        return self._stored.lessons.get(key_of(lesson)) or LessonRecord()
