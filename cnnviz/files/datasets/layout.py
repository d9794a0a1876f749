"""Which pictures of a folder or a zip belong to which class, and which are for testing.

Sibling folders with the same subfolders make a table of picture counts, with splits along one side
and classes along the other. Splits are few, and one of them has most of every class.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cnnviz.core.data import LeftOut
from cnnviz.core.pairing import listed, pair_names
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Parts, skipping
from cnnviz.files.datasets.splitting import named_role, roles_of, spelled_as, spelling_notes
from cnnviz.files.pictures import is_hidden, is_picture
from cnnviz.files.storage.reading import as_text

MOST_SPLITS = 3
# The training split is at least so many times the size of any other.
UNEVEN = 1.4
# The name of the split whose classes lie at the top, beside the folder of another split.
TOP = "the top folder"

# Pictures by the name of the folder that they are in, at any depth.
Folders = dict[str, list[Parts]]
# The subfolders of several folders.
Table = dict[str, Folders]


class Listed(NamedTuple):
    """A file, with its class and its split."""

    path: Parts
    class_name: str
    for_test: bool


@dataclass
class FolderLayout:
    """What a tree of folders means, and the account of how it was read."""

    # The test pictures come last.
    files: list[Listed] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What its files hold. Sounds and texts lie in folders just as pictures do.
    noun: str = "picture"

    def skip(self, reason: str, paths: Iterable[Parts]) -> None:
        self.left_out += skipping(reason, list(paths))

    def add_classes(self, classes: Folders, for_test: bool = False) -> None:
        self.files += [Listed(path, name, for_test) for name in classes for path in classes[name]]

    def add_splits(self, splits: Table) -> None:
        sizes = {name: _count(classes) for name, classes in splits.items()}
        roles, sentence = roles_of(sizes, self.noun)
        self.notes.append(sentence)
        spare = [path for name in splits if name not in roles for path in _all(splits[name])]
        self.skip("in a folder beside the splits", spare)
        for role in ("train", "val", "test"):
            for name in (name for name in splits if roles.get(name) == role):
                known = list(dict.fromkeys(file.class_name for file in self.files))
                classes = splits[name]
                if role == "train":
                    pairs = {own: own for own in classes} | pair_names(list(classes), known)
                else:
                    pairs = spelled_as(known, list(classes), name, self.noun)
                self.notes += spelling_notes(pairs, name)
                self.add_classes({pairs[own]: classes[own] for own in pairs}, role == "test")
                unknown = {own: classes[own] for own in classes if own not in pairs}
                self.skip(f"of a class with no training {self.noun}s", _all(unknown))


def read_layout(
    paths: list[Parts], is_wanted: Callable[[Parts], bool] = is_picture, noun: str = "picture"
) -> FolderLayout:
    layout = FolderLayout(noun=noun)
    pictures = list(filter(is_wanted, paths))
    layout.skip("hidden", filter(is_hidden, paths))
    layout.skip(f"of no {noun} format", (p for p in paths if not (is_wanted(p) or is_hidden(p))))
    folders, depth = _unwrapped(pictures, 0)
    if not folders:
        found = f"its {noun}s are in no subfolder" if pictures else f"it has no {noun}s"
        raise UserError(f"{found}. Put them in a subfolder for each class.")
    copy = _copy_of_the_rest(folders, depth)
    layout.skip("in a second copy of the whole set", copy)
    if copy:
        pictures = sorted(set(pictures) - set(copy))
        folders, depth = _unwrapped(pictures, 0)
    table = {name: _unwrapped(inside, depth + 1)[0] for name, inside in folders.items()}
    if splits := _splits(folders, table, noun):
        layout.add_splits(splits)
        placed = {path for classes in splits.values() for path in _all(classes)}
    else:
        layout.add_classes(folders)
        placed = set(_all(folders))
        if any(table.values()):
            layout.notes.append("A class's subfolders are taken together.")
    layout.skip("in no class's folder", (path for path in pictures if path not in placed))
    return layout


def _splits(folders: Folders, table: Table, noun: str) -> Table:
    """The classes of each split. Empty if the folders are simply the classes."""
    alike = _alike(table)
    if len(alike) > 1:
        return _splits_of_table(alike, folders, noun)
    for name, classes in table.items():
        beside = {other: folders[other] for other in folders if other != name}
        if len(pair_names(list(classes), list(beside))) > max(1, len(classes) / 2):
            return {TOP: beside, name: classes}
    # No two folders are alike. Competitions give their test pictures with no classes.
    roles = {name: named_role(name) for name in folders}
    sorted_ones = {name: classes for name, classes in table.items() if len(classes) > 1}
    held_out = [name for name in folders if roles[name] in ("val", "test")]
    if held_out and "train" in roles.values():
        if any(roles[name] == "train" and table[name] for name in folders):
            return {name: table[name] for name in folders if roles[name] and _is_split(name, table)}
        if all(roles.values()):
            raise UserError(
                f"its {noun}s are sorted into {listed(folders)}, but not by class. "
                "Give each of those a subfolder for each class."
            )
    if len(sorted_ones) == 1:
        [(name, classes)] = sorted_ones.items()
        others = [other for other in folders if other != name]
        if others == held_out:
            return sorted_ones
        if len(others) == 1 and _count(classes) == len(folders[name]):
            raise UserError(
                f"its classes may be {listed(folders)}, or else {listed(classes)}. For the first, "
                f"move the {noun}s in {name!r} out of its subfolders; for the second, give only "
                f"the folder {name!r}."
            )
    return {}


def _is_split(name: str, table: Table) -> bool:
    """A test folder with one subfolder, such as test/images, has no classes."""
    return len(table[name]) > 1 or (named_role(name) == "train" and bool(table[name]))


def _alike(table: Table) -> Table:
    """The largest folder that has several subfolders, and those that mostly have the same ones."""
    model = max(table.values(), key=lambda inner: (len(inner) > 1, _count(inner)))
    if len(model) < 2:
        return {}
    return {
        name: inner
        for name, inner in table.items()
        if inner and 2 * len(pair_names(list(inner), list(model))) >= min(len(inner), len(model))
    }


def _splits_of_table(outer: Table, folders: Folders, noun: str) -> Table:
    """The splits may be the folders, or their subfolders, or neither."""
    inner = _turned(outer)
    # Folders without those subfolders are unlabelled pictures beside splits, or more classes.
    others = {name: paths for name, paths in folders.items() if name not in outer}
    outer_words, inner_words = _named_roles(outer), _named_roles(inner)
    if outer_words != inner_words:
        is_outer = outer_words > inner_words
    else:
        outer_lead = _lead(outer) if len(others) < 2 else 0
        inner_lead = _lead(inner)
        if outer_lead >= UNEVEN * max(inner_lead, 1):
            is_outer = True
        elif inner_lead >= UNEVEN and outer_lead < UNEVEN:
            is_outer = False
        elif len(folders) > MOST_SPLITS and not outer_words:
            return {}
        else:
            raise UserError(
                f"{listed(outer)} have the same subfolders, {listed(inner)}, and their sizes do "
                "not show which are the classes. Call the splits train and test; or if there are "
                f"none, put each class's {noun}s straight into one folder."
            )
    if is_outer:
        return outer
    training = max(inner, key=lambda name: (named_role(name) == "train", _count(inner[name])))
    for name, paths in folders.items():
        placed = set(_all(outer.get(name, {})))
        if loose := [path for path in paths if path not in placed]:
            inner[training][name] = inner[training].get(name, []) + loose
    return inner


def _turned(table: Table) -> Table:
    """From folder and subfolder to subfolder and folder."""
    turned: Table = defaultdict(dict)
    for name, inner in table.items():
        pairs = pair_names(list(inner), list(turned))
        for own, paths in inner.items():
            turned[pairs.get(own, own)][name] = paths
    return dict(turned)


def _named_roles(names: Iterable[str]) -> int:
    """How many kinds of split these are called. "train" alone may be a vehicle."""
    roles = set(map(named_role, names)) - {None}
    return 0 if roles == {"train"} else len(roles)


def _lead(splits: Table) -> float:
    """How many times the size of the second the largest is; 0 if these cannot be splits."""
    if len(splits) > MOST_SPLITS:
        return 0
    first, second, *_ = sorted(splits.values(), key=_count, reverse=True)
    pairs = pair_names(list(second), list(first))
    leads = Counter(len(first[known]) > len(second[name]) for name, known in pairs.items())
    return _count(first) / _count(second) if leads[True] > leads[False] else 1


def _copy_of_the_rest(folders: Folders, depth: int) -> list[Parts]:
    """Many of Kaggle's sets hold themselves again, in a folder beside the classes or splits."""
    total = _count(folders)
    for name, inside in folders.items():
        if 2 * len(inside) == total and len(folders) > 2 and not named_role(name):
            rest = {path[depth:] for other in folders if other != name for path in folders[other]}
            if {path[depth + 1 :] for path in inside} == rest:
                return inside
    return []


def _folders(pictures: list[Parts], depth: int) -> Folders:
    folders: Folders = defaultdict(list)
    for parts in pictures:
        if len(parts) > depth + 1:
            folders[parts[depth]].append(parts)
    named: Folders = {}
    for name, inside in folders.items():
        # macOS spells é as two characters.
        named.setdefault(as_text(unicodedata.normalize("NFC", name)), []).extend(inside)
    return named


def _unwrapped(pictures: list[Parts], depth: int) -> tuple[Folders, int]:
    """Go down through folders that only hold the rest."""
    folders = _folders(pictures, depth)
    while len(folders) == 1 and (inner := _folders(_all(folders), depth + 1)):
        folders, depth = inner, depth + 1
    return folders, depth


def _all(folders: Mapping[str, list[Parts]]) -> list[Parts]:
    return [path for paths in folders.values() for path in paths]


def _count(folders: Mapping[str, list[Parts]]) -> int:
    return sum(map(len, folders.values()))
