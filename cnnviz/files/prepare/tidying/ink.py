"""Finding the writing in a picture, and leaving specks, shadows and edges behind."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array
from cnnviz.files.pictures import shrunk
from cnnviz.files.prepare.tidying.darkness import ROUGHEST, darkness_of, unruled
from cnnviz.files.prepare.tidying.measures import (
    border_of,
    box_of,
    edges_of,
    extent_of,
    masked,
    quantile,
    stroke_width,
)
from cnnviz.files.prepare.tidying.morphology import Components, connected_components, dilate
from cnnviz.files.prepare.tidying.paper import TINY, Paper, card_in, sheet_of

# The longer side at which a picture is searched.
WORKING_SIDE = 512
# Writing that is smaller than this there is looked at again, from nearer.
SMALL = 48


@dataclass(frozen=True, eq=False)
class Writing:
    # From 0 to 1, before specks are dropped: the part of the picture that was searched.
    marks: Array
    # From 0 to 1, cropped to the writing. None if there is none.
    ink: Array | None


def find_writing(image: Image.Image, invert: bool = False) -> Writing:
    """The picture is L or RGB. `invert` takes the opposite of the guess at the ink's polarity."""
    card = card_in(image)
    image = image if card[2:] == image.size else image.crop(card)
    small = shrunk(image, WORKING_SIDE)
    sheet = sheet_of(small)
    if invert:
        sheet = Paper(255 - sheet.grey, not sheet.light_ink)
    marks, chosen = search(unruled(sheet.grey), sheet.light_ink)
    if chosen.any() and extent_of(chosen) < SMALL and small.size != image.size:
        nearer = shrunk(_cropped_around(image, chosen), WORKING_SIDE)
        marks, chosen = search(unruled(sheet_of(nearer, sheet.light_ink).grey), sheet.light_ink)
    if not chosen.any() or _is_blot(marks, chosen):
        return Writing(marks, None)
    # The faint rim of a stroke is part of it.
    ink = masked(marks, dilate(chosen, 1))
    return Writing(marks, ink[box_of(ink > 0.15)])


def _cropped_around(image: Image.Image, chosen: Array) -> Image.Image:
    """The mask is of a smaller copy of the picture."""
    rows, columns = box_of(chosen)
    margin = extent_of(chosen) // 2 + 3

    def enlarged(place: int, most: int) -> int:
        return min(max(place * max(image.size) // int(max(chosen.shape)), 0), most)

    left = enlarged(columns.start - margin, image.width)
    right = enlarged(columns.stop + margin, image.width)
    top = enlarged(rows.start - margin, image.height)
    bottom = enlarged(rows.stop + margin, image.height)
    return image.crop((left, top, right, bottom))


def search(grey: Array, light_ink: bool) -> tuple[Array, Array]:
    """All the marks on a paper's grey, from 0 to 1, and a mask of those that make up a symbol."""
    darkness, faint = darkness_of(grey)
    floor = max(faint, 0.2 * float(darkness.max()))
    darkness = _without_frame(darkness, floor)
    rough = _choose_writing(darkness, floor)
    full_ink = quantile(darkness[rough], 0.85)
    if full_ink < 1.7 * faint or _is_sliver(grey, darkness, rough):
        return np.zeros(darkness.shape, np.float32), np.zeros_like(rough)

    # Now that the writing is roughly known, choose again, measuring against its own ink.
    level = darkness / np.float32(full_ink)
    if not light_ink:
        # Shade dims the paper and the ink alike, so what counts is their ratio.
        ground = grey + darkness.astype(np.float32)
        gain = np.clip(np.percentile(ground[rough], 85) / np.maximum(ground, 1), 1, 3)
        level = np.where(darkness > faint, level * gain, level)
    floor = max(0.3, 0.8 * faint / full_ink)
    extent = extent_of(rough)
    chosen = _choose_writing(masked(level, dilate(rough, extent // 3)), floor)
    # The largest of many specks is still a speck.
    is_speck = extent < 0.05 * max(rough.shape) and chosen.sum() < 0.4 * (level > 0.5).sum()
    if is_speck or _is_scrap(rough, is_pale=full_ink < ROUGHEST):
        chosen[:] = False
    paper, ink = 0.6 * floor, 0.85
    return np.clip((level - paper) / (ink - paper), 0, 1).astype(np.float32), chosen


def _choose_writing(darkness: Array, floor: float) -> Array:
    """A mask of the mark that looks most like writing, with those that belong to it."""
    mask = darkness > floor
    if not mask.any():
        return mask
    # A pen that skips leaves small gaps.
    components = connected_components(dilate(mask, max(mask.shape) // 150))
    amounts = components.sums(masked(darkness, mask))
    # Writing has much ink, is long, and lies near the middle.
    scores = np.sqrt(amounts * components.extents) * (1 - 0.8 * components.off_centre**2)
    scores[components.at_edge] *= 0.4
    main = int(scores.argmax())
    shares = amounts / amounts[main]
    tones = amounts / np.maximum(components.sums(mask), 1)
    # A large component may be paler than a small one and still be from the same pen.
    same_ink = tones > np.where(shares > 0.3, 0.35, 0.55) * tones[main]
    return np.asarray(mask & components.only(_with_nearby(components, main, shares, same_ink)))


def _with_nearby(components: Components, main: int, shares: Array, same_ink: Array) -> Array:
    """The bar of a 5 or the dot of an i: the larger a component is, the farther off it may lie."""
    chosen = np.arange(len(components)) == main
    extent = components.extents[main]
    reach = extent * np.minimum(2 * shares, 0.6)
    right_size = (shares > 0.03) & (components.extents < 3 * extent)
    while True:
        start, end = components.starts[chosen].min(axis=0), components.ends[chosen].max(axis=0)
        down, across = np.maximum(components.starts - end, start - components.ends).T
        gaps = np.maximum(down, across)
        near = (gaps <= 0) | (same_ink & (gaps <= reach))
        # What stands to one side and is cut by the edge is the next digit.
        next_digit = components.at_edge & ~components.at_edge[main] & (across > 0)
        more = right_size & near & ~next_digit & ~chosen
        if not more.any():
            return np.asarray(chosen)
        chosen |= more


def _without_frame(darkness: Array, floor: float) -> Array:
    """A box on a form, or the edge of a screenshot: it is square, with something inside it."""
    components = connected_components(darkness > floor)
    if len(components) < 2:
        return darkness
    largest = int(components.extents.argmax())
    start, end = components.starts[largest], components.ends[largest]
    inside = ((components.starts > start) & (components.ends < end)).all(axis=1)
    if not (components.extents[inside] > 0.15 * components.extents[largest]).any():
        return darkness
    frame = components.only(np.arange(len(components)) == largest)
    # From 0 to 1 within its box. Nearly all of a frame lies along the sides of that.
    places = (np.argwhere(frame) - start + 0.5) / (end - start)
    along_sides = np.abs(places - 0.5).max(axis=1) > 0.41
    return masked(darkness, ~dilate(frame, 1)) if along_sides.mean() > 0.92 else darkness


def _is_scrap(mark: Array, is_pale: bool) -> bool:
    """Something small that the picture's edge cuts: pale, the end of a ruled line, which lies flat,
    or the tip of a shadow, which lies along that edge."""
    height, width = mark[box_of(mark)].shape
    share, cut = max(height, width) / max(mark.shape), border_of(dilate(mark, 2)).sum()
    if not cut or share > 0.25:
        return False
    return bool((is_pale and share < 0.15) or width > 4 * height or cut > max(height, width))


def _is_sliver(grey: Array, darkness: Array, chosen: Array) -> bool:
    """The corner of a sheet is narrow too, but a long side of its outline is not really there."""
    box = box_of(dilate(chosen, 2))
    outline = edges_of(darkness[box])
    return bool(np.minimum(outline, edges_of(grey[box])).sum() < 0.8 * outline.sum())


def _is_blot(marks: Array, chosen: Array) -> bool:
    """A speck or a smudge is about as wide as it is long. A stroke is not."""
    if max(chosen.shape) <= TINY:
        return extent_of(chosen) < 5
    box = box_of(chosen)
    longest = connected_components(chosen[box]).extents.max()
    return bool(longest < max(6, 2.8 * stroke_width(masked(marks[box], chosen[box]))))
