"""Which pictures of a folder or a zip belong to which class, and which are for testing."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath

from cnnviz.errors import UserError
from cnnviz.files.pictures import is_picture

# train, Training, training_set, seg_train, test_images, valid
PART = re.compile(
    r"(?:.*[-_ ])?(train|test|val)(?:ing|id|idation)?[-_ ]?(?:set|data|images)?", re.I
)

# Pictures by the name of the folder that they are in, at any depth.
Folders = dict[str, list[PurePosixPath]]


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    class_name: str
    for_test: bool


def entries_of(files: Iterable[PurePosixPath]) -> list[Entry]:
    """Stray files are left out. The order does not depend on how the files were listed."""
    pictures = sorted(filter(is_picture, files))
    folders, depth = _unwrapped(pictures, 0)
    if not folders:
        found = "its pictures are in no subfolder" if pictures else "it has no pictures"
        raise UserError(f"{found}. Put them in a subfolder for each class.")
    parts: dict[str, list[Folders]] = {}
    for name, inside in folders.items():
        # A folder called train with no classes in it holds pictures of trains.
        if (named := PART.fullmatch(name)) and (classes := _unwrapped(inside, depth + 1)[0]):
            parts.setdefault(named[1].lower(), []).append(classes)
    if "train" not in parts:
        return _entries([*chain(*parts.values())] or [folders], False)
    test = parts.pop("test", None) or parts.pop("val", [])
    entries = _entries(parts["train"] + parts.get("val", []), False)
    known = {entry.class_name for entry in entries}
    return entries + [entry for entry in _entries(test, True) if entry.class_name in known]


def natural_order(name: str) -> tuple[list[str], str]:
    """A sorting key that puts 2 before 10."""
    return [part.zfill(20) for part in re.split("([0-9]+)", name.casefold())], name


def _folders(pictures: list[PurePosixPath], depth: int) -> Folders:
    folders: Folders = {}
    for path in pictures:
        if len(path.parts) > depth + 1:
            # macOS spells é as two characters.
            folders.setdefault(unicodedata.normalize("NFC", path.parts[depth]), []).append(path)
    return folders


def _unwrapped(pictures: list[PurePosixPath], depth: int) -> tuple[Folders, int]:
    """Go down through folders that only hold the rest."""
    folders = _folders(pictures, depth)
    while len(folders) == 1 and (inner := _folders(next(iter(folders.values())), depth + 1)):
        folders, depth = inner, depth + 1
    return folders, depth


def _entries(groups: list[Folders], for_test: bool) -> list[Entry]:
    return [
        Entry(path, name, for_test)
        for classes in groups
        for name, paths in classes.items()
        for path in paths
    ]
