"""The file that a student hands in: a name, every attempt, and what was made for the tasks."""

import zipfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from cnnviz import limits
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.course.classroom import archives, task_work
from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.progress import (
    MOST_SUBMISSIONS,
    CourseProgress,
    Effort,
    counted_steps,
    earning_attempt,
    marks_of,
)
from cnnviz.course.lessons.schema import LONGEST_ANSWER, LessonTask
from cnnviz.errors import UserError
from cnnviz.files.storage.reading import reading
from cnnviz.files.storage.saving import saving

VERSION = 1
SUFFIX, MANIFEST = ".handin", "hand-in.json"
LONGEST_NAME = 100


class HandedLesson(msgspec.Struct, kw_only=True):
    id: str
    title: str
    is_bundled: bool
    efforts: Annotated[list[Effort], msgspec.Meta(max_length=1000)]


class HandIn(msgspec.Struct, kw_only=True):
    """The manifest. What it says of right and wrong is never believed."""

    version: int = VERSION
    name: Annotated[str, msgspec.Meta(max_length=LONGEST_NAME)]
    # Random, and kept with the progress. It tells a second hand-in from a namesake's.
    learner: str
    made: Annotated[datetime, msgspec.Meta(tz=True)]
    lessons: Annotated[list[HandedLesson], msgspec.Meta(max_length=1000)]


def hand_in_of(name: str, lessons: Sequence[Lesson], progress: CourseProgress) -> HandIn:
    if not (name := archives.one_line(name)) or len(name) > LONGEST_NAME:
        raise UserError(f"Type your name, in up to {LONGEST_NAME} letters.")
    handed = [
        HandedLesson(
            id=lesson.id,
            title=lesson.title,
            is_bundled=lesson.is_bundled,
            efforts=[_to_hand_in(lesson, step, progress) for step in counted_steps(lesson)],
        )
        for lesson in lessons
    ]
    now = datetime.now().astimezone()
    return HandIn(name=name, learner=progress.learner(), made=now, lessons=handed)


def unproven(lesson: Lesson, progress: CourseProgress) -> list[Step]:
    """Steps that have their tick, but no answer to hand in: the first release kept none."""

    def has_answer(step: Step) -> bool:
        attempts = progress.effort(lesson, step).submissions
        is_task = isinstance(step.exercise, LessonTask)
        return any(each.right and (not is_task or _files_of(each.work)) for each in attempts)

    solved = (step for step in counted_steps(lesson) if progress.is_solved(lesson, step))
    return [step for step in solved if not has_answer(step)]


def save_hand_in(hand_in: HandIn, path: Path, progress: Progress = no_progress) -> None:
    efforts = (effort for lesson in hand_in.lessons for effort in lesson.efforts)
    works = (attempt.work for effort in efforts for attempt in effort.submissions)
    files = {file.name: file for work in works for file in _files_of(work)}
    with reading(path):
        archives.check_sizes([file.stat().st_size for file in files.values()], limits.HAND_IN_BYTES)
    with saving(path) as temporary:
        archives.write_archive(temporary, MANIFEST, hand_in, files, progress)


def read_hand_in(archive: zipfile.ZipFile) -> HandIn:
    hand_in = archives.read_manifest(archive, MANIFEST, HandIn, VERSION, limits.HAND_IN_BYTES)
    if archive.testzip():
        raise zipfile.BadZipFile
    for effort in (effort for lesson in hand_in.lessons for effort in lesson.efforts):
        lengths = [sum(map(len, attempt.answer)) for attempt in effort.submissions]
        if len(lengths) > MOST_SUBMISSIONS or max(lengths, default=0) > LONGEST_ANSWER:
            raise UserError(
                f"it is past the limit of {MOST_SUBMISSIONS} attempts at a step, each of "
                f"{LONGEST_ANSWER:,} letters."
            )
    hand_in.name = archives.one_line(hand_in.name)
    return hand_in


def _to_hand_in(lesson: Lesson, step: Step, progress: CourseProgress) -> Effort:
    """Of a task's attempts, only the one that earned the mark, and the last, bring their files."""
    effort = progress.effort(lesson, step)
    attempts = effort.submissions
    kept = [earning_attempt(step, attempts), *attempts[-1:]]
    lighter = [e if e in kept else msgspec.structs.replace(e, work="") for e in attempts]
    return msgspec.structs.replace(effort, marks=marks_of(lesson, step), submissions=lighter)


def _files_of(work: str) -> list[Path]:
    files = (task_work.work_folder() / f"{work}{suffix}" for suffix in task_work.SUFFIXES)
    return [file for file in files if work.isalnum() and file.is_file()]
