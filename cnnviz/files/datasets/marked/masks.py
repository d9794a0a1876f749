"""A data set from pictures and their masks.

Pictures of a few large things are shrunk whole. Where the masks are too fine for that, as with
roads or vessels, the pictures keep a fixed scale and are cut into tiles.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array, Pair, Progress, Shape
from cnnviz.core.data import DataSet, Split, digest
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Segmentation
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown, skipping
from cnnviz.files.datasets.marked.legend import Census, Legend, legend_for
from cnnviz.files.datasets.marked.mask_files import MaskFiles
from cnnviz.files.datasets.marked.mask_values import read_mask
from cnnviz.files.datasets.marked.names import listed_names, named_colours
from cnnviz.files.datasets.marked.paths import own_test_split, roles_for
from cnnviz.files.datasets.marked.reading import has_colour, opened, sides_of, spread_over
from cnnviz.files.datasets.splitting import check_size
from cnnviz.files.prepare.resizing import fit_picture, in_steps

SURVEYED, EXAMINED = 20, 100
# Pictures are shrunk until what is marked is about so many pixels thick.
THICKNESS = 2.5
# The longer side of a whole picture is the first of these, or up to the second if need be.
USUAL_SIDE, LARGEST_SIDE = 96, 112
# A tile's longest side, and the side of the parts of it that are learned from.
TILE, CROP = 160, 64
# Masks are kept at their own size, to measure by, while that takes no more than this.
MASK_BYTES = 256 * 1024**2


def from_masks(
    name: str,
    files: Files,
    found: MaskFiles,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
) -> DataSet:
    """With a preparation that has a scale, the tiles' size is the data's to choose."""
    pairs = found.pairs
    legend, sizes = _survey(files, pairs, shape, progress)
    usual = np.median(list(sizes.values()), axis=0)
    some = spread_over(list(sizes), SURVEYED)
    if preparation is None or shape is None:
        own_shape, scale = _shape_and_scale(
            files, {path: pairs[path] for path in some}, legend, usual
        )
        shape = shape or own_shape
        preparation = preparation or Preparation(resize="stretch", scale=scale)
    scale = preparation.scale
    if scale:
        shape = shape[0], *(in_steps(side / math.ceil(side / TILE)) for side in usual * scale)
    grids = {path: _grid(size, shape, scale) for path, size in sizes.items()}
    count = sum(map(math.prod, grids.values()))
    check_size(count * math.prod(shape))
    tile = np.median([np.divide(sizes[path], grids[path]) for path in sizes], axis=0)
    tile *= min(1, math.sqrt(MASK_BYTES / count / tile.prod()))
    height, width = np.maximum(tile.round(), 1).astype(int).tolist()
    whole = Split(np.empty((count, *shape), np.uint8), np.empty((count, height, width), np.uint8))

    plainly = msgspec.structs.replace(preparation, resize="stretch", scale=None, tidy=False)
    kept, owners, digests = list[Parts](), list[int](), []
    unreadable, misfits = [mask for path, mask in pairs.items() if path not in sizes], []
    for number, (path, size) in enumerate(sizes.items()):
        progress(0.3 + 0.7 * number / len(sizes))
        enough = 2 * max(np.multiply(grids[path], shape[1:]))
        picture, mask = opened(files, path, enough, size[::-1]), read_mask(files, pairs[path])
        if not (picture and mask):
            unreadable.append(path)
        elif abs(math.log(picture.size[0] * size[0] / (picture.size[1] * size[1]))) > 0.05:
            misfits.append(pairs[path])
        else:
            classes = Image.fromarray(legend.classes_in(mask.colours))
            tiles = zip(
                _tiles(picture.image, grids[path]), _tiles(classes, grids[path]), strict=True
            )
            for part, its_mask in tiles:
                whole.pictures[len(owners)] = fit_picture(part, shape, plainly).as_bytes()
                whole.labels[len(owners)] = its_mask.resize(
                    (width, height), Image.Resampling.NEAREST
                )
                owners.append(len(kept))
            kept.append(path)
            digests.append(digest(np.asarray(picture.image)))
    if misfits and not kept:
        raise UserError(f"its masks are not of their pictures' shape: {shown(misfits[0])!r}.")

    tested, notes = own_test_split(roles_for(files, kept, "Segmentation"))
    sides = sides_of([path in tested for path in kept], digests)
    train, test = (whole.take(np.flatnonzero(side[owners])) for side in sides[:2])
    if scale:
        cut = f", and {len(kept):,} are cut into {len(owners):,} tiles" * (len(owners) > len(kept))
        notes.append(f"Pictures of any size are read at {scale:.0%} of it{cut}.")
    left_out = [
        *found.left_out,
        *skipping("pictures or masks that cannot be read", unreadable),
        *skipping("masks of another shape than their picture", misfits),
        *sides.left_out,
    ]
    data = DataSet(
        name, legend.classes, train, test, preparation, tuple(left_out), sides.is_set_aside
    )
    task = Segmentation.weighing(train.labels, len(legend.classes))
    return replace(data, notes=(*legend.notes, *notes), task=task, crop=CROP if scale else None)


def _survey(
    files: Files, pairs: dict[Parts, Parts], shape: Shape | None, progress: Progress
) -> tuple[Legend, dict[Parts, Pair]]:
    """What the masks' values mean, and by picture, the size of each that can be read."""
    check_size(len(pairs) * (math.prod(shape) if shape else CROP**2))
    census, sizes = Census(), dict[Parts, Pair]()
    for number, (picture, path) in enumerate(pairs.items()):
        progress(0.3 * number / len(pairs))
        if mask := read_mask(files, path):
            census.add(mask)
            sizes[picture] = len(mask.colours), mask.colours.shape[1]
        # What is too large at any scale is refused before all of it is decoded.
        if len(sizes) == 3 and not shape:
            check_size(len(pairs) * min(min(map(math.prod, sizes.values())), USUAL_SIDE**2))
    if not sizes:
        raise UserError("it has no masks that can be read.")
    some = (read_mask(files, pairs[path]) for path in spread_over(list(sizes), EXAMINED))
    colour_names = named_colours(files)
    names = () if colour_names else listed_names(files)
    return legend_for(census, filter(None, some), names, colour_names), sizes


def _shape_and_scale(
    files: Files, some: dict[Parts, Parts], legend: Legend, usual: Array
) -> tuple[Shape, float | None]:
    area = outline = 0
    for mask in filter(None, (read_mask(files, path) for path in some.values())):
        classes = legend.classes_in(mask.colours)
        classes[classes == IGNORED] = 0
        area += int(np.count_nonzero(classes))
        outline += sum(int(np.count_nonzero(np.diff(classes, axis=axis))) for axis in (0, 1))
    # A band's area is its thickness times half its outline.
    scale = 1 / max(1, int(2 * area / outline / THICKNESS)) if outline else 0
    images = [picture.image for path in some if (picture := opened(files, path, 32))]
    longer = min(max(usual.max() * scale, USUAL_SIDE), usual.max())
    size = (in_steps(side * longer / usual.max()) for side in usual)
    return (3 if has_colour(images) else 1, *size), scale if longer > LARGEST_SIDE else None


def _grid(size: Pair, shape: Shape, scale: float | None) -> Pair:
    """How many tiles a picture has, down and across."""
    down, across = (
        max(1, round(side * (scale or 0) / tile))
        for side, tile in zip(size, shape[1:], strict=True)
    )
    return down, across


def _tiles(image: Image.Image, grid: Pair) -> Iterator[Image.Image]:
    tops, lefts = (
        np.linspace(0, side, count + 1).round().astype(int).tolist()
        for side, count in zip(image.size[::-1], grid, strict=True)
    )
    for top, bottom in pairwise(tops):
        for left, right in pairwise(lefts):
            yield image.crop((left, top, right, bottom))
