"""A set of lessons as one file, with the pictures, networks and data that they name."""

import itertools
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cnnviz import limits
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.course.classroom import archives
from cnnviz.course.classroom.lesson_sets import (
    LONGEST_TITLE,
    MANIFEST,
    BundleManifest,
    LessonSet,
    read_set,
    unpacked_folder,
)
from cnnviz.course.classroom.named_files import named_files
from cnnviz.course.lessons.loading import NeedsDownload
from cnnviz.course.lessons.visit import Visit
from cnnviz.errors import UserError
from cnnviz.files.storage.reading import reading
from cnnviz.files.storage.saving import move, saving
from cnnviz.files.storage.staging import staging_in

VERSION = 1
SUFFIX = ".lessons"


def is_bundle(path: Path) -> bool:
    """Whether it is a file of lessons, even if a platform or a mail program made it a .zip."""
    if path.suffix.lower() == ".zip":
        with suppress(OSError), path.open("rb") as file:
            return archives.begins_with(file, MANIFEST)
    return path.suffix.lower() == SUFFIX and not path.is_dir()


def save_bundle(
    source: Path,
    path: Path,
    title: str = "",
    replace: bool = True,
    progress: Progress = no_progress,
) -> list[str]:
    """Gives the names of what is in it. Each step is first set up from the bundle alone."""
    own, files = read_set(source).whole(), dict[str, Path]()
    for lesson in own.lessons:
        files |= {lesson.path.name: lesson.path} | named_files(lesson)
    files.pop(MANIFEST, None)
    with reading(source):
        archives.check_sizes([file.stat().st_size for file in files.values()], limits.BUNDLE_BYTES)
        for name in files:
            archives.check_name(name)
    manifest = BundleManifest(title=archives.one_line(title or own.title)[:LONGEST_TITLE])
    with saving(path, replace) as temporary:
        archives.write_archive(
            temporary, MANIFEST, manifest, files, lambda done: progress(done / 2)
        )
        with opened_bundle(temporary) as copy:
            try:
                _try_each_step(copy, lambda done: progress(0.5 + done / 2))
            except UserError as error:
                folder = own.lessons[0].path.parent
                raise UserError(str(error).replace(str(copy.path), str(folder))) from error
    return list(files)


@contextmanager
def opened_bundle(path: Path, progress: Progress = no_progress) -> Iterator[LessonSet]:
    """A bundle's lessons, unpacked into a temporary folder."""
    with TemporaryDirectory() as folder:
        yield _unpack(path, Path(folder), progress)


def install_bundle(path: Path, progress: Progress = no_progress) -> Path:
    """Unpacks it among the user's files. A later edition takes the earlier one's place, and so
    its answers."""
    with reading(unpacked_folder()):
        unpacked_folder().mkdir(parents=True, exist_ok=True)
    with staging_in(unpacked_folder()) as staging, TemporaryDirectory(dir=staging) as room:
        new = _unpack(path, Path(room, "new"), progress)
        home = _home_for(new)
        with reading(home):
            if home.exists():
                move(home, Path(room, "old"))
            move(new.path, home)
    return home


def _home_for(new: LessonSet) -> Path:
    """The folder to unpack it to. Two teachers' "Week 1"s share no lesson, so get one each."""
    stem = re.sub(r"[^a-z0-9]+", "-", new.title.lower()).strip("-")[:40]
    lessons = {(lesson.id, lesson.title) for lesson in new.lessons}
    for number in itertools.count(1):
        if not (home := unpacked_folder() / f"{stem or 'lessons'}-{number}").exists():
            break
        old = read_set(home)
        if old.title == new.title and any((e.id, e.title) in lessons for e in old.lessons):
            break
    return home


def _unpack(path: Path, folder: Path, progress: Progress) -> LessonSet:
    """Only plain files are made, so no link can lead a later one out of the folder."""
    with reading(path), archives.expecting_damage(), zipfile.ZipFile(path) as archive:
        if MANIFEST not in archive.namelist():
            raise UserError("it is not a file of lessons.")
        archives.read_manifest(archive, MANIFEST, BundleManifest, VERSION, limits.BUNDLE_BYTES)
        members = [member for member in archive.infolist() if not member.is_dir()]
        for member in members:
            archives.check_name(member.filename)
        for number, member in enumerate(members):
            progress(number / len(members))
            (file := folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, file.open("xb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        lessons = read_set(folder)
        if lessons.problems:
            problem = lessons.problems[0].removeprefix(str(lessons.path))
            raise UserError(problem.lstrip(f"{os.sep}: "))
    return lessons


def _try_each_step(lessons: LessonSet, progress: Progress) -> None:
    steps = [(each, number) for each in lessons.lessons for number in range(len(each.steps))]
    for place, (lesson, number) in enumerate(steps):
        progress(place / len(steps))
        with suppress(NeedsDownload):
            Visit(lesson, number, seed=1)
