"""Finding the hand-ins in a folder or a zip, as a learning platform's download has them.

They are known by their contents, whatever they are called, and nothing is unpacked beside them.
"""

import io
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

from cnnviz import limits
from cnnviz.core.arrays import Progress
from cnnviz.course.classroom import archives, hand_ins, lesson_sets, task_work
from cnnviz.course.classroom.hand_ins import HandedLesson, HandIn
from cnnviz.errors import UserError
from cnnviz.files.ordering import natural_order
from cnnviz.files.storage.reading import as_text, reading

Opener = Callable[[], IO[bytes]]
# The platform's zip, and in it a student's own.
DEEPEST_ZIP = 2
# What systems and spreadsheets leave in a folder.
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
OTHER_ARCHIVES = (".7z", ".rar", ".tar", ".gz", ".tgz")


class Remark(NamedTuple):
    """Something that the teacher should know about a file."""

    file: str
    kind: Literal["damaged", "double", "other"]
    text: str

    def __str__(self) -> str:
        lead = {"damaged": "Not marked", "double": "Double", "other": "Note"}[self.kind]
        return f"{lead}: {self.file}: {self.text}"


class Received(NamedTuple):
    """A hand-in, and where it lies."""

    file: str
    hand_in: HandIn
    open: Opener


@dataclass(eq=False)
class Student:
    """One person's hand-ins, the newest first. Of each lesson, the newest counts."""

    received: list[Received] = field(default_factory=list)
    lessons: list[tuple[HandedLesson, Received]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.received[0].hand_in.name


@contextmanager
def collected(path: Path, progress: Progress) -> Iterator[tuple[list[Student], list[Remark]]]:
    with reading(path):
        path.stat()
        found = list(islice(path.rglob("*"), limits.HAND_INS + 1)) if path.is_dir() else [path]
        _check_count(len(found))
    with ExitStack() as open_zips:
        root = path if path.is_dir() else path.parent
        files = {
            as_text(file.relative_to(root).as_posix()): partial(_open_file, file)
            for file in found
            if file.is_file()
        }
        finds: list[Received | Remark] = []
        for number, (name, open_it) in enumerate(_submitted(files)):
            progress(number / len(files))
            finds += _look_into(name, open_it, open_zips, 0)
        finds.sort(key=lambda find: natural_order(find.file))
        remarks = [find for find in finds if isinstance(find, Remark)]
        yield _by_student([each for each in finds if isinstance(each, Received)], remarks), remarks


def _submitted(files: Mapping[str, Opener]) -> Iterator[tuple[str, Opener]]:
    """The files of a folder or a zip, less its clutter. An unpacked hand-in is one file again."""
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in files}
    unpacked: dict[PurePosixPath, dict[str, Opener]] = {
        path.parent: {} for path in paths.values() if path.name == hand_ins.MANIFEST
    }
    for name, path in paths.items():
        if _is_clutter(path):
            continue
        is_part = path.name == hand_ins.MANIFEST or path.suffix in task_work.SUFFIXES
        if is_part and path.parent in unpacked:
            unpacked[path.parent][path.name] = files[name]
        else:
            yield name, files[name]
    for folder, parts in unpacked.items():
        if parts:
            yield str(folder / hand_ins.MANIFEST), partial(_repacked, parts)


def _look_into(
    name: str, open_it: Opener, open_zips: ExitStack, depth: int
) -> list[Received | Remark]:
    name = archives.one_line(name)
    if name.lower().endswith(OTHER_ARCHIVES):
        return [Remark(name, "damaged", "only zips are looked into. Unpack it first.")]
    is_hand_in = hand_ins.SUFFIX in name.lower().rpartition("/")[2]
    try:
        with archives.expecting_damage(), ExitStack() as opened:
            file = opened.enter_context(open_it())
            is_hand_in |= archives.begins_with(file, hand_ins.MANIFEST)
            if archives.begins_with(file, lesson_sets.MANIFEST):
                return [Remark(name, "other", "it is a file of lessons, and holds no answers.")]
            if is_hand_in or name.lower().endswith(".zip") or zipfile.is_zipfile(file):
                archive = opened.enter_context(zipfile.ZipFile(file))
                if hand_ins.MANIFEST in archive.namelist():
                    return [Received(name, hand_ins.read_hand_in(archive), open_it)]
                finds = _look_through(name, archive, open_zips, depth + 1)
                if any(isinstance(find, Received) or find.kind == "damaged" for find in finds):
                    open_zips.push(opened.pop_all())
                    return finds
    except OSError as error:
        return [Remark(name, "damaged", f"cannot read it: {error.strerror or error}.")]
    except UserError as error:
        return [Remark(name, "damaged", str(error))]
    return [Remark(name, "damaged" if is_hand_in else "other", "it is not a hand-in.")]


def _look_through(
    name: str, archive: zipfile.ZipFile, open_zips: ExitStack, depth: int
) -> list[Received | Remark]:
    members = [each for each in archive.infolist() if not each.is_dir()]
    _check_count(len(members))
    if depth > 1:  # It is one student's.
        archives.check_sizes([each.file_size for each in members], limits.HAND_IN_BYTES)
    if depth > DEEPEST_ZIP:
        return []
    files = {each.filename: partial(_open_member, archive, each) for each in members}
    return [
        find
        for inside, open_it in _submitted(files)
        for find in _look_into(f"{name}/{inside}", open_it, open_zips, depth)
    ]


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    archives.check_sizes([member.file_size], limits.HAND_IN_BYTES)
    archives.check_packing(member)
    with archive.open(member) as file:
        return io.BytesIO(file.read(member.file_size + 1))


def _repacked(parts: Mapping[str, Opener]) -> IO[bytes]:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, open_it in parts.items():
            with open_it() as file:
                archive.writestr(name, file.read(limits.HAND_IN_BYTES + 1))
            archives.check_sizes([packed.tell()], limits.HAND_IN_BYTES)
    return packed


def _check_count(count: int) -> None:
    if count > limits.HAND_INS:
        raise UserError(f"it holds more than the limit of {limits.HAND_INS:,} files.")


def _is_clutter(path: PurePosixPath) -> bool:
    is_hidden = any(part[0] == "." or part.lower() in CLUTTER for part in path.parts)
    return is_hidden or path.suffix.lower() == ".csv"


def _by_student(received: list[Received], remarks: list[Remark]) -> list[Student]:
    """Group the hand-ins. Where it is in doubt whether two are one person's, both are marked."""
    students: dict[tuple[str, str], Student] = {}
    for each in sorted(received, key=lambda e: (e.hand_in.made, -len(e.file)), reverse=True):
        name = unicodedata.normalize("NFKC", each.hand_in.name).casefold()
        student = students.setdefault((name, each.hand_in.learner), Student())
        newer = {(lesson.id, lesson.title): where for lesson, where in student.lessons}
        others = [e for e in each.hand_in.lessons if (e.id, e.title) not in newer]
        if len(others) < len(each.hand_in.lessons):
            later = next(filter(None, (newer.get((e.id, e.title)) for e in each.hand_in.lessons)))
            how = "a copy of" if later.hand_in == each.hand_in else "handed in again as"
            remarks.append(Remark(each.file, "double", f"{how} {later.file}, which is marked."))
            student.notes.append(f"Also handed in {each.file}.")
        if others or not student.received:
            student.received.append(each)
            student.lessons += [(lesson, each) for lesson in others]
    _note_namesakes(students, remarks)
    return [students[key] for key in sorted(students, key=lambda key: natural_order(key[0]))]


def _note_namesakes(students: dict[tuple[str, str], Student], remarks: list[Remark]) -> None:
    """Remark on those who share one part of their key: the name, or the random number."""
    for part, words in enumerate(("the same name as", "from the same saved progress as")):
        alike: dict[str, list[Student]] = {}
        for key, student in students.items():
            alike.setdefault(key[part], []).append(student)
        for group in (group for group in alike.values() if len(group) > 1):
            for student in group:
                other = group[student is group[0]].received[0].file
                text = f"{words} {other}. Both are marked."
                remarks.append(Remark(student.received[0].file, "double", text))
                student.notes.append(f"{words.capitalize()} {other}.")
