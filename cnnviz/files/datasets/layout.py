"""Which pictures of a folder or a zip belong to which class, and which are for testing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Parts
from cnnviz.files.pictures import is_picture

# train, Training, training_set, seg_train, test_images, valid
SPLIT_NAME = re.compile(
    r"(?:.*[-_ ])?(train|test|val)(?:ing|id|idation)?[-_ ]?(?:set|data|images)?", re.I
)

# Pictures by the name of the folder that they are in, at any depth.
Folders = dict[str, list[Parts]]


class Group(NamedTuple):
    """One class's pictures in one split."""

    class_name: str
    paths: list[Parts]
    for_test: bool


def groups_of(paths: Iterable[Parts]) -> list[Group]:
    """Stray files are left out. The test pictures come last."""
    pictures = list(filter(is_picture, paths))
    folders, depth = _unwrapped(pictures, 0)
    if not folders:
        found = "its pictures are in no subfolder" if pictures else "it has no pictures"
        raise UserError(f"{found}. Put them in a subfolder for each class.")
    splits: dict[str, list[Folders]] = {}
    for name, inside in folders.items():
        if named := SPLIT_NAME.fullmatch(name):
            classes, _ = _unwrapped(inside, depth + 1)
            # A folder called train with no classes in it holds pictures of trains.
            if classes:
                splits.setdefault(named[1].lower(), []).append(classes)
    if "train" not in splits:
        everything = [classes for split in splits.values() for classes in split] or [folders]
        return _groups(everything, for_test=False)
    test = splits.pop("test", None) or splits.pop("val", [])
    groups = _groups(splits["train"] + splits.get("val", []), for_test=False)
    known = {group.class_name for group in groups}
    spelled = {name.casefold(): name for name in known}
    for group in _groups(test, for_test=True):
        name = group.class_name
        if name in known or (name := spelled.get(name.casefold(), "")):
            groups.append(group._replace(class_name=name))
    return groups


def _folders(pictures: list[Parts], depth: int) -> Folders:
    folders: Folders = defaultdict(list)
    for parts in pictures:
        if len(parts) > depth + 1:
            # macOS spells é as two characters.
            folders[unicodedata.normalize("NFC", parts[depth])].append(parts)
    return folders


def _unwrapped(pictures: list[Parts], depth: int) -> tuple[Folders, int]:
    """Go down through folders that only hold the rest."""
    folders = _folders(pictures, depth)
    while len(folders) == 1 and (inner := _folders(next(iter(folders.values())), depth + 1)):
        folders, depth = inner, depth + 1
    return folders, depth


def _groups(splits: list[Folders], for_test: bool) -> list[Group]:
    return [Group(name, paths, for_test) for split in splits for name, paths in split.items()]
