"""What the learner has done. It is kept by names, not by numbers, so lessons can be edited."""

import hashlib
from pathlib import Path

import msgspec

from cnnviz.course.lesson import Lesson, Step
from cnnviz.errors import UserError
from cnnviz.files import pretrained
from cnnviz.files.keeping import read_kept, write_kept
from cnnviz.files.places import user_folder

VERSION = 1


class Record(msgspec.Struct, kw_only=True):
    # The marks of each step whose question or task was solved.
    solved: set[str] = set()
    # The marks of the step that was open last.
    place: list[str] = []


class Stored(msgspec.Struct, kw_only=True):
    version: int = VERSION
    lessons: dict[str, Record] = {}
    latest: str = ""


def progress_path() -> Path:
    return user_folder() / "progress.json"


def marks_of(lesson: Lesson, step: Step) -> list[str]:
    """A step is known by its title and by its wording, and so outlives a change to either.

    Wording that two steps share tells neither of them apart.
    """
    words = _wording(step)
    if sum(_wording(other) == words for other in lesson.steps) > 1:
        return [step.title]
    return [step.title, hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]]


def _wording(step: Step) -> list[str]:
    return (step.exercise.ask if step.exercise else step.text).split()


def key_of(lesson: Lesson) -> str:
    return lesson.id if lesson.is_bundled else str(lesson.path.resolve())


def counted_steps(lesson: Lesson) -> list[Step]:
    """The exercises that finish a lesson: all but those that need a download."""
    counted, network = [], None
    for step in lesson.steps:
        network = step.stage.network or network
        if step.exercise and network != pretrained.NAME:
            counted.append(step)
    return counted


class Progress:
    def __init__(self) -> None:
        self._stored, self.damage = read_kept(progress_path(), Stored)
        # Off while the checker plays, as its answers are not the learner's.
        self.recording = True

    def is_solved(self, lesson: Lesson, step: Step) -> bool:
        return not self._record(lesson).solved.isdisjoint(marks_of(lesson, step))

    def score(self, lesson: Lesson) -> tuple[int, int]:
        """How many of its exercises are solved, and of how many."""
        steps = counted_steps(lesson)
        return sum(self.is_solved(lesson, step) for step in steps), len(steps)

    def is_latest(self, lesson: Lesson) -> bool:
        return self._stored.latest == key_of(lesson)

    def place(self, lesson: Lesson) -> int:
        marks = set(self._record(lesson).place)
        each = (marks_of(lesson, step) for step in lesson.steps)
        return next((n for n, own in enumerate(each) if marks.intersection(own)), 0)

    def note(self, lesson: Lesson, step: Step, solved: bool = False) -> None:
        """Raises UserError if it cannot be saved; it then lasts as long as the window."""
        if not self.recording:
            return
        # Another window may have saved since.
        for key, theirs in read_kept(progress_path(), Stored)[0].lessons.items():
            self._stored.lessons.setdefault(key, theirs).solved |= theirs.solved
        record = self._stored.lessons.setdefault(key_of(lesson), Record())
        record.place, self._stored.latest = marks_of(lesson, step), key_of(lesson)
        if solved or self.is_solved(lesson, step):
            record.solved.update(record.place)
        self._save()

    def forget(self) -> Stored:
        """Gives what was forgotten, for `restore`."""
        old = self._stored
        self.restore(Stored(version=old.version))
        return old

    def restore(self, stored: Stored) -> None:
        self._stored = stored
        self._save()

    def _record(self, lesson: Lesson) -> Record:
        return self._stored.lessons.get(key_of(lesson)) or Record()

    def _save(self) -> None:
        if self._stored.version > VERSION:
            raise UserError(f"{progress_path()}: a newer cnnviz wrote it, so it is left unchanged.")
        write_kept(progress_path(), self._stored)
