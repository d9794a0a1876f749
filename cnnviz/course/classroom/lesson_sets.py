"""A teacher's lessons: a file or a folder, and the list of those that are on the course map."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from cnnviz.course.lessons.lesson import Lesson, course_folder
from cnnviz.course.lessons.parsing import lesson_files, read_lesson
from cnnviz.errors import UserError
from cnnviz.files.storage.keeping import alone_with, read_json, read_to_change, write_json
from cnnviz.files.storage.places import user_folder
from cnnviz.files.storage.reading import as_text, read_text

MANIFEST = "lessons.json"
LONGEST_TITLE = 100


class BundleManifest(msgspec.Struct, kw_only=True):
    """The first file of a bundle. It stays in the folder that the bundle is unpacked to."""

    version: int = 1
    title: Annotated[str, msgspec.Meta(max_length=LONGEST_TITLE)]


class Shelf(msgspec.Struct, kw_only=True):
    """The contents of added-lessons.json: files and folders, the newest first."""

    version: int = 1
    paths: list[str] = []


@dataclass(frozen=True, eq=False)
class LessonSet:
    """Lessons that are handed out, and handed in, together."""

    path: Path
    title: str
    lessons: list[Lesson]
    # Why some of its lessons, or all, could not be read.
    problems: list[str]

    @property
    def is_unpacked(self) -> bool:
        """It came as a bundle, and is no one's original."""
        return self.path.parent == unpacked_folder()

    def whole(self) -> "LessonSet":
        if self.problems:
            raise UserError(self.problems[0])
        return self


def unpacked_folder() -> Path:
    return user_folder().resolve() / "lessons"


def shelf_path() -> Path:
    return user_folder() / "added-lessons.json"


def holds_lessons(folder: Path) -> bool:
    """A folder of data may have notes in Markdown too, but they have no blocks."""
    for file in lesson_files(folder):
        with suppress(UserError, OSError):
            if re.search(r"```\s*(toml )?(lesson|stage|question|task)\b", read_text(file)):
                return True
    return False


def read_set(path: Path) -> LessonSet:
    path, is_folder = path.resolve(), path.is_dir()
    lessons, problems = [], []
    for file in lesson_files(path) if is_folder else [path]:
        try:
            lessons.append(read_lesson(file))
        except UserError as error:
            problems.append(str(error))
    if not (lessons or problems):
        problems.append(f"{path}: it holds no lessons, which are files that end in .md.")
    title = lessons[0].title if lessons and not is_folder else as_text(path.name)
    with suppress(UserError):
        if is_folder and (manifest := read_json(path / MANIFEST, BundleManifest)):
            title = manifest.title
    return LessonSet(path, title[:LONGEST_TITLE], lessons, problems)


def added_sets() -> list[LessonSet]:
    shelf = read_to_change(shelf_path(), Shelf) or Shelf()
    return [read_set(Path(path)) for path in shelf.paths]


def add_set(path: Path) -> None:
    """Put a file or folder on the map, unless it is there. A folder replaces its own files."""
    path = path.resolve()
    with alone_with(shelf_path()):
        paths = [Path(each) for each in (read_to_change(shelf_path(), Shelf) or Shelf()).paths]
        folder = path if path.is_dir() else path.parent
        if path not in paths and folder not in (*paths, course_folder().resolve()):
            others = (each for each in paths if each.parent != path or each.is_dir())
            write_json(shelf_path(), Shelf(paths=[as_text(str(each)) for each in (path, *others)]))


def remove_set(path: Path) -> None:
    """Take a set off the map. Its files and the learner's answers stay."""
    with alone_with(shelf_path()):
        shelf = read_to_change(shelf_path(), Shelf) or Shelf()
        paths = [each for each in shelf.paths if Path(each).resolve() != path]
        write_json(shelf_path(), Shelf(paths=paths))
