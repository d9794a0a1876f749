"""A data set from pictures and their boxes."""

import math
from collections import defaultdict

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Array, Pair, Progress, Shape
from cnnviz.core.data import DataSet, Split, digest
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Detection
from cnnviz.core.tasks.detection import stacked_boxes
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown, skipping
from cnnviz.files.datasets.marked.annotations import Annotations, NamedBox, plain_name
from cnnviz.files.datasets.marked.paths import is_mask_path, own_test_split, roles_for
from cnnviz.files.datasets.marked.reading import has_colour, opened, sides_of, spread_over
from cnnviz.files.datasets.splitting import check_size, look_alike_notes
from cnnviz.files.ordering import natural_order
from cnnviz.files.pictures import is_picture
from cnnviz.files.prepare.regions import boxes_in_region
from cnnviz.files.prepare.resizing import SIZE_STEP, fit_picture, in_steps

SURVEYED = 40
# Pictures are shrunk until the smallest class's boxes are about so many pixels across, but their
# longer side stays between these.
SMALL_BOX = 14
SHORTEST, LONGEST = 128, 320


def from_boxes(
    name: str,
    files: Files,
    found: Annotations,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
) -> DataSet:
    paths = sorted(found.boxes)
    if not paths:
        raise UserError(f"its {found.format} files name no picture in it: {found.orphans[0]!r}.")
    preparation = preparation or Preparation(resize="pad")
    shape = shape or _shape(files, found, paths, progress)
    check_size(len(paths) * math.prod(shape))
    pictures = np.empty((len(paths), *shape), np.uint8)
    kept: dict[Parts, list[NamedBox]] = {}
    regions, digests = [], []
    for number, path in enumerate(paths):
        progress(number / len(paths))
        enough = None if preparation.tidy else 2 * max(shape)
        if picture := opened(files, path, enough, found.sizes.get(path)):
            fitted = fit_picture(picture.image, shape, preparation)
            pictures[len(kept)] = fitted.as_bytes()
            kept[path] = _sound_boxes(found, path, picture.size, found.faults)
            regions.append(fitted.region)
            digests.append(digest(np.asarray(picture.image)))
        else:
            found.faults["pictures that cannot be read"].append(shown(path))

    classes = _classes(found, {box.name for boxes in kept.values() for box in boxes})
    numbers = {class_name: number for number, class_name in enumerate(classes)}
    rows = (
        np.reshape([(numbers[b.name], *b.corners) for b in own], (-1, 5)) for own in kept.values()
    )
    labels = stacked_boxes([boxes_in_region(*pair) for pair in zip(rows, regions, strict=True)])
    stated = {path: role for path, role in found.roles.items() if path in kept}
    tested, notes = own_test_split(roles_for(files, kept, "Main") | stated)
    sides = sides_of([path in tested for path in kept], digests)
    whole = Split(pictures[: len(kept)], labels)
    unmarked = [p for p in files.paths if is_picture(p) and p not in found.boxes]
    left_out = skipping("pictures with no annotation", [p for p in unmarked if not is_mask_path(p)])
    notes += look_alike_notes(classes)
    return DataSet(
        name,
        classes,
        whole.take(sides.for_training),
        whole.take(sides.for_test),
        preparation,
        (*found.left_out(), *left_out, *sides.left_out),
        sides.is_set_aside,
        notes=(f"The boxes are in {found.format}'s format.", *notes, *found.notes),
        task=Detection(),
    )


def _classes(found: Annotations, used: set[str]) -> tuple[str, ...]:
    """Those that have a box, in the files' own order, or else by name."""
    if not used:
        why = [f"{number:,} {reason}, such as {one!r}" for reason, number, one in found.left_out()]
        raise UserError(f"it has no box that can be used{': ' * bool(why)}{'; '.join(why)}.")
    if len(used) > limits.BOX_CLASSES:
        raise UserError(
            f"its boxes have {len(used):,} classes; the limit is {limits.BOX_CLASSES:,}."
        )
    in_order = dict.fromkeys([*map(plain_name, found.classes), *sorted(used, key=natural_order)])
    return tuple(name for name in in_order if name in used)


def _sound_boxes(
    found: Annotations, path: Parts, size: Pair, faults: dict[str, list[str]]
) -> list[NamedBox]:
    """In shares of the picture's sides, and cut off at its edges."""
    # A picture may have been resized since it was marked. Some tools swap its width and height.
    marked = found.sizes.get(path, size)
    sides = (1, 1) if found.in_shares else size if marked == size[::-1] else marked
    sound: dict[tuple[str, tuple[float, ...]], NamedBox] = {}
    for box in found.boxes[path]:
        corners: Array = np.divide(box.corners, sides * 2)
        inside = corners.clip(0, 1)
        if not np.isfinite(corners).all():
            faults["boxes that lack a class or four numbers"].append(box.source)
        elif (corners[:2] >= corners[2:]).any():
            faults["boxes with no size, or with their corners swapped"].append(box.source)
        elif (inside[:2] >= inside[2:]).any():
            faults["boxes outside their picture"].append(box.source)
        elif (key := (box.name, tuple(inside.tolist()))) in sound:
            faults["boxes that are given twice"].append(box.source)
        else:
            sound[key] = box._replace(corners=key[1])
    return list(sound.values())


def _shape(files: Files, found: Annotations, paths: list[Parts], progress: Progress) -> Shape:
    """Of the pictures' usual aspect, and as small as their boxes allow."""
    check_size(len(paths) * 32 * 32)
    images, sizes = [], []
    box_sides: dict[str, list[float]] = defaultdict(list)
    for path in spread_over(paths, SURVEYED):
        progress(0)
        if picture := opened(files, path, 32, found.sizes.get(path)):
            images.append(picture.image.resize((32, 32)))
            sizes.append(picture.size)
            for name, corners, _ in _sound_boxes(found, path, picture.size, defaultdict(list)):
                area = np.prod(np.subtract(corners[2:], corners[:2]) * picture.size)
                box_sides[name].append(math.sqrt(area) / max(picture.size))
    if not sizes:
        raise UserError("it has no pictures that can be read.")
    smallest = min((float(np.median(sides)) for sides in box_sides.values()), default=1)
    usual = np.median(sizes, axis=0)
    longer = in_steps(min(np.clip(SMALL_BOX / smallest, SHORTEST, LONGEST), usual.max()))
    width, height = (
        SIZE_STEP * math.ceil(longer * share / SIZE_STEP) for share in usual / usual.max()
    )
    return 3 if has_colour(images) else 1, height, width
