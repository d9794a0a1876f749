"""Finding the writing in a picture, and leaving specks, shadows and edges behind."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array
from cnnviz.files.tidying.darkness import darkness_of
from cnnviz.files.tidying.morphology import Pieces, box_of, grow, pieces_of, stroke_width
from cnnviz.files.tidying.paper import TINY, Sheet, edges_of, inside_margins, quantile, sheet_of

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
    image = inside_margins(image)
    small = _shrunk(image)
    sheet = sheet_of(small)
    if invert:
        sheet = Sheet(255 - sheet.grey, not sheet.light_ink)
    marks, chosen = _search(sheet)
    if chosen.any() and max(chosen[box_of(chosen)].shape) < SMALL and small.size != image.size:
        marks, chosen = _search(sheet_of(_shrunk(_around(image, chosen)), sheet.light_ink))
    if not chosen.any() or _is_blot(marks, chosen):
        return Writing(marks, None)
    # The faint rim of a stroke is part of it.
    ink = marks * grow(chosen, 1)
    return Writing(marks, ink[box_of(ink > 0.15)])


def _shrunk(image: Image.Image) -> Image.Image:
    factor = -(-max(image.size) // WORKING_SIDE)
    return image.reduce(factor) if factor > 1 else image


def _around(image: Image.Image, chosen: Array) -> Image.Image:
    rows, columns = box_of(chosen)
    margin = max(rows.stop - rows.start, columns.stop - columns.start) // 2 + 3
    box = np.array([columns.start, rows.start, columns.stop, rows.stop])
    box = (box + np.array([-margin, -margin, margin, margin])) * max(image.size) / max(chosen.shape)
    left, top, right, bottom = np.clip(box, 0, image.size * 2).astype(int).tolist()
    return image.crop((left, top, right, bottom))


def _search(sheet: Sheet) -> tuple[Array, Array]:
    """All the marks, from 0 to 1, and a mask of those that make up the writing."""
    darkness, faint = darkness_of(sheet.grey)
    floor = max(faint, 0.2 * float(darkness.max()))
    darkness = _without_frame(darkness, floor)
    chosen = _writing(darkness, floor)
    full = quantile(darkness[chosen], 0.85)
    if full < 1.7 * faint or _is_sliver(sheet.grey, darkness, chosen):
        return np.zeros(darkness.shape, np.float32), np.zeros_like(chosen)
    # Now that the writing is known, everything is measured against its own ink.
    level = darkness / np.float32(full)
    if not sheet.light_ink:
        # Shade dims the paper and the ink alike, so what counts is their ratio.
        ground = sheet.grey + darkness.astype(np.float32)
        gain = np.clip(np.percentile(ground[chosen], 85) / np.maximum(ground, 1), 1, 3)
        level = np.where(darkness > faint, level * gain, level)
    floor = max(0.3, 0.8 * faint / full)
    extent = max(chosen[box_of(chosen)].shape)
    writing = _writing(level * grow(chosen, extent // 3), floor)
    marks = np.clip((level - 0.6 * floor) / (0.85 - 0.6 * floor), 0, 1).astype(np.float32)
    # The largest of many specks is still a speck.
    if extent < 0.05 * max(chosen.shape) and writing.sum() < 0.4 * (level > 0.5).sum():
        writing[:] = False
    return marks, writing


def _writing(darkness: Array, floor: float) -> Array:
    """The mark that looks most like writing, with those that belong to it."""
    mask = darkness > floor
    if not mask.any():
        return mask
    # A pen that skips leaves small gaps.
    pieces = pieces_of(grow(mask, max(mask.shape) // 150))
    weights = pieces.sums(darkness * mask)
    off_centre = np.abs((pieces.starts + pieces.ends) / mask.shape - 1).max(axis=1)
    merits = np.sqrt(weights * pieces.extents) * (1 - 0.8 * off_centre**2)
    merits[pieces.at_edge] *= 0.4
    main = int(merits.argmax())
    tones = weights / np.maximum(pieces.sums(mask), 1)
    shares = weights / weights[main]
    chosen = _gather(pieces, main, shares, tones > np.where(shares > 0.3, 0.35, 0.55) * tones[main])
    return np.asarray(mask & pieces.only(chosen))


def _without_frame(darkness: Array, floor: float) -> Array:
    """A box on a form, or the edge of a screenshot: it is square, with something inside it."""
    pieces = pieces_of(darkness > floor)
    if len(pieces.starts) < 2:
        return darkness
    frame = int(pieces.extents.argmax())
    start, end = pieces.starts[frame], pieces.ends[frame]
    inside = ((pieces.starts > start) & (pieces.ends < end)).all(axis=1)
    if not (pieces.extents[inside] > 0.15 * pieces.extents[frame]).any():
        return darkness
    mask = pieces.only(np.arange(len(inside)) == frame)
    places = (np.argwhere(mask) - start + 0.5) / (end - start)
    square = (np.abs(places - 0.5).max(axis=1) > 0.41).mean() > 0.92
    return darkness * ~grow(mask, 1) if square else darkness


def _gather(pieces: Pieces, main: int, shares: Array, same_ink: Array) -> Array:
    """The bar of a 5 or the dot of an i: the larger a piece is, the farther off it may lie."""
    chosen = np.arange(len(shares)) == main
    extent = pieces.extents[main]
    reach = extent * np.minimum(2 * shares, 0.6)
    sized = (shares > 0.03) & (pieces.extents < 3 * extent)
    while True:
        start, end = pieces.starts[chosen].min(axis=0), pieces.ends[chosen].max(axis=0)
        down, across = np.maximum(pieces.starts - end, start - pieces.ends).T
        gaps = np.maximum(down, across)
        # What stands to one side and is cut by the edge is the next digit.
        neighbour = pieces.at_edge & ~pieces.at_edge[main] & (across > 0)
        more = chosen | (sized & (gaps <= reach) & (same_ink | (gaps <= 0)) & ~neighbour)
        if (more == chosen).all():
            return np.asarray(chosen)
        chosen = more


def _is_sliver(grey: Array, darkness: Array, chosen: Array) -> bool:
    """The corner of a sheet is narrow too, but only half of its outline is really there."""
    near = grow(chosen, 2)
    box = box_of(near)
    outline = edges_of((darkness * near)[box])
    return bool(np.minimum(outline, edges_of(grey[box])).sum() < 0.66 * outline.sum())


def _is_blot(marks: Array, chosen: Array) -> bool:
    """A speck or a smudge is about as wide as it is long. A stroke is not."""
    box = box_of(chosen)
    if max(chosen.shape) <= TINY:
        return bool(max(chosen[box].shape) < 5)
    longest = pieces_of(chosen[box]).extents.max()
    return bool(longest < max(6, 2.8 * stroke_width(marks[box] * chosen[box])))
