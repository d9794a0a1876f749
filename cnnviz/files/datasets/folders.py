"""A folder or a zip that holds a subfolder of pictures for each class, or IDX files."""

import functools
import itertools
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.data import DataSet, Split
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.layout import Entry, entries_of, natural_order
from cnnviz.files.datasets.splitting import check_classes, check_size, set_test_aside
from cnnviz.files.datasets.survey import survey
from cnnviz.files.fitting import fit_picture
from cnnviz.files.pictures import read_picture

# A way to open each file, by its path in the folder or the zip.
Files = Mapping[PurePosixPath, Callable[[], IO[bytes]]]

# What unpacking raises on damaged bytes.
UNPACKING_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, NotImplementedError, UnicodeError),
)
SURVEYED = 80
# Pictures hardly shrink in a zip. What shrinks by more than this is a bomb, if it is also large.
PACKING = 100


def opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def files_in_folder(folder: Path, progress: Progress) -> Files:
    files = {}
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        progress(0)
        # Links to folders are followed, but not round in a circle.
        if (real := Path(parent).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        for name in names:
            if (path := Path(parent, name)).is_file():
                files[inside / name] = opener(path)
    return files


def files_in_zip(archive: zipfile.ZipFile) -> Files:
    """Nothing is unpacked to the disk."""
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if any(member.flag_bits & 1 for member in members):
        raise UserError("it is locked with a password. Unpack it, and give the folder.")
    unpacked = [member.file_size for member in members]
    packed_tight = [m.file_size for m in members if m.file_size > PACKING * m.compress_size]
    check_size(max([sum(packed_tight), *unpacked]))
    # Older Windows tools separate folders with backslashes.
    return {
        PurePosixPath(member.filename.replace("\\", "/")): functools.partial(archive.open, member)
        for member in members
    }


def from_pictures(
    name: str,
    files: Files,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
) -> DataSet:
    entries = entries_of(files)
    if shape is None or preparation is None:
        some = _readable(files, _spread(entries), lambda _: progress(0))
        first = next(some, None)
        if first is None:
            raise UserError("it has no pictures that can be read.")
        looked_at = itertools.islice(itertools.chain([first], some), SURVEYED)
        chosen = survey((entry.class_name, image) for entry, image in looked_at)
        shape, preparation = shape or chosen[0], preparation or chosen[1]
    check_size(len(entries) * math.prod(shape))
    pictures = np.empty((len(entries), *shape), np.uint8)
    kept: list[Entry] = []
    # Writing may be a small part of a photo, so all of that is decoded.
    enough = None if preparation.tidy else 4 * max(shape)
    for entry, image in _readable(files, entries, progress, enough):
        pictures[len(kept)] = fit_picture(image, shape, preparation).as_bytes()
        kept.append(entry)
    classes = tuple(sorted({entry.class_name for entry in kept}, key=natural_order))
    check_classes(classes)
    numbers = {class_name: number for number, class_name in enumerate(classes)}
    labels = np.array([numbers[entry.class_name] for entry in kept], np.int64)
    whole = Split(pictures[: len(kept)], labels)
    # The test pictures come last.
    cut = sum(not entry.for_test for entry in kept)
    if 0 < cut < len(kept):
        train, test = whole.take(slice(cut)), whole.take(slice(cut, None))
    else:
        train, test = set_test_aside(whole)
    return DataSet(name, classes, train, test, preparation, len(files) - len(kept))


def _spread(entries: list[Entry]) -> list[Entry]:
    """Shuffled with the classes taking turns, so that any first few are a fair sample."""
    by_class: dict[str, list[Entry]] = {}
    for number in np.random.default_rng(0).permutation(len(entries)):
        by_class.setdefault(entries[number].class_name, []).append(entries[number])
    turns = [(turn, entry) for group in by_class.values() for turn, entry in enumerate(group)]
    return [entry for _, entry in sorted(turns, key=lambda pair: pair[0])]


def _readable(
    files: Files, entries: list[Entry], progress: Progress, enough: int | None = 512
) -> Iterator[tuple[Entry, Image.Image]]:
    for number, entry in enumerate(entries):
        progress(number / len(entries))
        try:
            with files[entry.path]() as file:
                image = read_picture(file, enough)
        except (UserError, OSError, *UNPACKING_FAULTS):
            continue
        yield entry, image
