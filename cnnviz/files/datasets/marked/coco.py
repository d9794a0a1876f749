"""COCO: a JSON file for each split, with each box's left, top, width and height in pixels."""

import re
from typing import Any

import msgspec

from cnnviz import limits
from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown
from cnnviz.files.datasets.marked.annotations import Annotations, number_in
from cnnviz.files.datasets.marked.paths import PictureIndex, role_of, with_ending
from cnnviz.files.datasets.marked.reading import text_in
from cnnviz.files.storage.reading import as_text

# These lie beside COCO's own boxes, and describe the same pictures.
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
# Python writes these, though JSON has none.
NOT_NUMBERS = re.compile(r"-?\b(?:NaN|Infinity)(?=\s*[,\]}])")
Id = int | float | str


class CocoPicture(msgspec.Struct):
    id: Id
    file_name: str
    width: Any = None
    height: Any = None


class CocoBox(msgspec.Struct):
    image_id: Id | None = None
    category_id: Id | None = None
    bbox: Any = None
    iscrowd: Any = 0


class CocoClass(msgspec.Struct):
    id: Id
    name: Id


class CocoFile(msgspec.Struct):
    images: list[CocoPicture]
    annotations: list[CocoBox]
    categories: list[CocoClass] = []


def read_coco(files: Files, pictures: PictureIndex, progress: Progress) -> Annotations:
    found = Annotations("COCO")
    for path in with_ending(files.paths, ".json"):
        progress(0)
        # One that is named after a picture is about that picture, in some other format.
        if path[-1].startswith(OTHER_TASKS) or pictures.find(path[-1], path):
            continue
        with files.open(path) as file:
            start = file.read(limits.TEXT_FILE_BYTES).replace(b"\0", b"")
        if not (b'"images"' in start or b'"annotations"' in start):
            continue
        text = text_in(files, path, is_large=True)
        if not ('"images"' in text and '"annotations"' in text):
            continue
        if "NaN" in text or "Infinity" in text:
            text = NOT_NUMBERS.sub("null", text)
        try:
            content = msgspec.json.decode(text, type=CocoFile)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise UserError(f"{shown(path)} is not COCO's JSON: {error}.") from error
        # The test split of a contest lists its pictures, and keeps their boxes secret.
        if content.annotations:
            _add(found, content, path, pictures)
    return found


def _add(found: Annotations, content: CocoFile, path: Parts, pictures: PictureIndex) -> None:
    names = {_id(each.id): str(each.name) for each in content.categories}
    found.classes += names.values()
    # Split files in one folder tell their pictures apart by their own names.
    near, role = (*path, ""), role_of(path)
    by_id: dict[str, Parts | None] = {}
    for each in content.images:
        picture = pictures.find(each.file_name, near, any_split=True)
        if picture and role:
            found.roles[picture] = role
        if picture is None:
            found.orphans.append(as_text(each.file_name))
        elif picture in found.boxes:
            picture = None  # A file of all pictures may lie beside those of the splits.
        else:
            found.boxes[picture] = []
            found.add_size(picture, each.width, each.height)
        by_id[_id(each.id)] = picture
    for number, box in enumerate(content.annotations, 1):
        source, category = f"{shown(path)}, annotation {number}", _id(box.category_id)
        if _id(box.image_id) not in by_id:
            found.faults["boxes of no listed picture"].append(source)
        elif box.iscrowd in (1, "1"):
            found.faults["boxes round a crowd"].append(source)
        elif picture := by_id[_id(box.image_id)]:
            name = names.get(category, "") if names else category
            found.add(picture, name, _corners(box.bbox), source)


def _id(value: Id | None) -> str:
    """1, 1.0 and "1" are one."""
    return "" if value is None else str(value).removesuffix(".0")


def _corners(bbox: Any) -> tuple[float, ...]:
    try:
        left, top, width, height = map(number_in, bbox if isinstance(bbox, list) else ())
    except (TypeError, ValueError, OverflowError):
        return ()
    return left, top, left + width, top + height
