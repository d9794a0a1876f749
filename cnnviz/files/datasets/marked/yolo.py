"""YOLO: a text file for each picture, with a line for each box.

A line is a class's number, the centre, the width and the height, as shares of the picture's sides.
"""

import re

from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown
from cnnviz.files.datasets.marked.annotations import Annotations, number_in
from cnnviz.files.datasets.marked.names import listed_names
from cnnviz.files.datasets.marked.paths import SPLIT_LIST, PictureIndex, with_ending
from cnnviz.files.datasets.marked.reading import text_in

# Past this, a number is no share of a side.
LARGEST_SHARE = 1.5


def read_yolo(files: Files, pictures: PictureIndex, progress: Progress) -> Annotations:
    found = Annotations("YOLO", in_shares=True)
    texts = [path for path in with_ending(files.paths, ".txt") if not SPLIT_LIST.match(path[-1])]
    owners = {path: pictures.find(path[-1], path) for path in texts}
    folders = {path[:-1] for path, picture in owners.items() if picture}
    lines: dict[Parts, list[list[str]]] = {}
    for path in texts:
        progress(0)
        if owners[path] or path[:-1] in folders or "labels" in path:
            try:
                lines[path] = [_fields(line) for line in text_in(files, path).splitlines()]
            except UserError:
                found.faults["label files that are not UTF-8 text, or too large"].append(
                    shown(path)
                )
    # Pictures may also come with captions.
    if not any(_is_box(fields) for each in lines.values() for fields in each):
        if owners and all(map(owners.get, texts)) and not lines:
            text_in(files, texts[0])
        return Annotations("YOLO")
    found.classes = list(listed_names(files))
    for path, rows in lines.items():
        if picture := owners[path]:
            found.boxes.setdefault(picture, [])
            for number, fields in enumerate(rows, 1):
                if fields:
                    _add(found, picture, fields, f"{shown(path)}, line {number}")
        elif any(map(_is_box, rows)):
            found.orphans.append(shown(path))
    _add_backgrounds(found, pictures, {owners[path] for path in texts})
    return found


def _fields(line: str) -> list[str]:
    """Commas part the numbers only where nothing else does."""
    line = line.partition("#")[0].strip().strip(",;")
    fields = re.split(r"\s*;\s*|,?\s+", line)
    return [field.strip('"') for field in (fields if len(fields) > 1 else line.split(",")) if line]


def _is_box(fields: list[str]) -> bool:
    return len(fields) >= 5 and all(re.fullmatch(r"[-+0-9.,eE]+", field) for field in fields[1:])


def _add(found: Annotations, picture: Parts, fields: list[str], source: str) -> None:
    try:
        numbers = [number_in(field) for field in fields[1:]]
    except ValueError:
        numbers = []
    corners: tuple[float, ...] = ()
    if len(numbers) in (4, 5):  # A detector's own output adds its score.
        x, y, width, height = numbers = numbers[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(numbers) > 5 and len(numbers) % 2 == 0:  # An outline, point by point.
        corners = min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    name = fields[0]
    if whole := re.fullmatch(r"([0-9]{1,9})([.,]0*(e\+0+)?)?", name):
        name = str(label := int(whole[1]))
        if found.classes and label >= len(found.classes):
            found.faults["boxes of a class past the list of names"].append(source)
            return
        name = found.classes[label] if found.classes else name
    elif not name[:1].isalpha():
        name = ""
    if corners and max(numbers) > LARGEST_SHARE:
        found.faults["boxes that are not in shares of the sides, from 0 to 1"].append(source)
    else:
        found.add(picture, name, corners, source)


def _add_backgrounds(found: Annotations, pictures: PictureIndex, owned: set[Parts | None]) -> None:
    """In YOLO, a picture with no file has nothing in it. Many such are just unmarked."""
    folders = {picture[:-1] for picture in found.boxes}
    bare = [path for path in pictures.paths if path[:-1] in folders and path not in owned]
    if bare and len(bare) <= len(found.boxes):
        found.boxes |= {path: [] for path in bare}
        found.notes.append(
            f"Pictures with no label file are taken to show nothing: {len(bare):,}, such as "
            f"{shown(bare[0])!r}."
        )
