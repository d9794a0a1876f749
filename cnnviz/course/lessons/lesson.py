"""A lesson and its steps, once they are read."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cnnviz.course.lessons.errors import Source
from cnnviz.course.lessons.schema import Change, LessonHeader, LessonQuestion, LessonTask
from cnnviz.errors import UserError
from cnnviz.files.storage.places import bundled
from cnnviz.files.storage.reading import reading


def course_folder() -> Path:
    return bundled("lessons")


@dataclass(frozen=True, eq=False)
class Step:
    """One screen of a lesson: its words, its stage, and any exercise."""

    title: str
    source: Source
    text: str
    # What follows the question or task, and is held back until that is done.
    after: str
    stage: Change
    # Like a change, with a list to draw from in place of each value.
    fresh: dict[str, Any]
    links: dict[str, Change]
    exercise: LessonQuestion | LessonTask | None
    # Where each kind of block is written.
    blocks: dict[str, Source]

    def source_of(self, kind: str) -> Source:
        return self.blocks.get(kind, self.source)

    @property
    def exercise_source(self) -> Source:
        return self.blocks.get("question") or self.source_of("task")

    @property
    def is_free_text(self) -> bool:
        return isinstance(self.exercise, LessonQuestion) and self.exercise.free_text

    @cached_property
    def wording(self) -> str:
        """What it asks, or else says, however the lines are broken."""
        return " ".join((self.exercise.ask if self.exercise else self.text).split())

    @cached_property
    def digest(self) -> str:
        """A short stand-in for its wording, for progress to store."""
        return hashlib.sha256(self.wording.encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Lesson:
    """A lesson file as it was read, with the things that it has loaded since."""

    path: Path
    title: str
    summary: str
    header: LessonHeader
    header_source: Source
    steps: tuple[Step, ...]
    # Of text that looks like a block but is none, each with its file and line.
    warnings: list[str]
    # The networks and pictures that its stages have loaded, by kind and name.
    loaded: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """The file's name without its number, so that the course can be put in another order."""
        return re.sub(r"^\d+-", "", self.path.stem)

    @cached_property
    def is_bundled(self) -> bool:
        folder = course_folder()
        # Resolving is slow, and the course's own need none.
        return self.path.parent == folder or self.path.resolve().parent == folder.resolve()

    @property
    def is_strict(self) -> bool:
        """Whether an exercise that can be passed lazily is a mistake, and not just a warning."""
        return self.header.version > 1

    @cached_property
    def wording_counts(self) -> Counter[str]:
        return Counter(step.wording for step in self.steps)

    @property
    def exercises(self) -> list[Step]:
        return [step for step in self.steps if step.exercise]

    def file(self, name: str, or_folder: bool = False) -> Path:
        """A file that the lesson names. It must lie in the lesson's own folder, or below."""
        folder = self.path.resolve().parent
        # Refused before the disk is asked: on Windows, //host/share is a network address.
        outside = re.search(r"^[/\\]|:|\x00", name)
        with reading(Path(name), RuntimeError):  # A loop of links is a RuntimeError.
            if outside or not (folder / name).resolve().is_relative_to(folder):
                raise UserError("a lesson can only use files in its own folder.")
            is_below = (folder / name).resolve() != folder
            if not (
                (folder / name).is_file() or (or_folder and is_below and (folder / name).is_dir())
            ):
                raise UserError("there is no such file beside the lesson.")
        return folder / name
