"""Finding the writing in a picture, and leaving specks, shadows and edges behind."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array
from cnnviz.files.tidying.morphology import Pieces, box_of, grow, pieces_of, stroke_width
from cnnviz.files.tidying.paper import TINY, Sheet, border_of, grain_of, sheet_of
from cnnviz.files.tidying.ruling import without_ruling

# The longer side at which a picture is searched.
WORKING_SIDE = 512
# Writing that is smaller than this there is looked at again, from nearer.
SMALL = 48
# Out of 255. Anything fainter is the paper's own texture.
FAINTEST = 9


@dataclass(frozen=True, eq=False)
class Writing:
    # From 0 to 1, before specks are dropped: the part of the picture that was searched.
    marks: Array
    # From 0 to 1, cropped to the writing. None if there is none.
    ink: Array | None
    light_ink: bool


def find_writing(image: Image.Image, invert: bool = False) -> Writing:
    """The picture is L or RGB. `invert` takes the opposite of the guess at the ink's polarity."""
    small = _shrunk(image)
    sheet = sheet_of(small)
    if invert:
        sheet = Sheet(255 - sheet.grey, not sheet.light_ink)
    marks, chosen = _search(sheet)
    if chosen.any() and max(chosen[box_of(chosen)].shape) < SMALL and small.size != image.size:
        nearer = _around(image, chosen)
        marks, chosen = _search(sheet_of(_shrunk(nearer), sheet.light_ink))
    if not chosen.any():
        return Writing(marks, None, sheet.light_ink)
    # The faint rim of a stroke is part of it.
    ink = marks * grow(chosen, 1)
    ink = ink[box_of(ink > 0.15)]
    return Writing(marks, None if _is_blot(ink, marks.shape) else ink, sheet.light_ink)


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
    darkness, faint = _darkness(sheet)
    chosen = _writing(darkness, max(faint, 0.2 * float(darkness.max())))
    if not chosen.any():
        return np.zeros(darkness.shape, np.float32), chosen
    # Now that the writing is known, everything is measured against its own ink.
    full = float(np.percentile(darkness[chosen], 85))
    if full < 1.4 * faint:
        return np.zeros(darkness.shape, np.float32), np.zeros_like(chosen)
    floor = max(0.3 * full, 0.8 * faint)
    near = grow(chosen, max(chosen[box_of(chosen)].shape) // 3)
    chosen = _writing(darkness * near, floor)
    marks = np.clip((darkness - 0.6 * floor) / (0.85 * full - 0.6 * floor), 0, 1)
    return marks.astype(np.float32), chosen


def _darkness(sheet: Sheet) -> tuple[Array, float]:
    """How dark the ink is at each pixel, and the least that is more than the paper's grain."""
    side = max(sheet.grey.shape)
    darkness = sheet.darkness(_window(sheet))
    darkness = np.maximum(darkness, _cut_by_the_edge(sheet, darkness))
    usual, spread = grain_of(darkness)
    darkness -= np.minimum(darkness, int(usual))
    faint = max(FAINTEST, (5 if side > TINY else 3) * spread)
    return without_ruling(darkness, 0.6 * faint), faint


def _window(sheet: Sheet) -> int:
    """Wide enough for the pen, and no wider, or a hand's shadow would count as a stroke."""
    side = max(sheet.grey.shape)
    window = max(side // 16, 5)
    if side <= TINY:
        return side // 2 + 1
    wide = sheet.darkness(int(0.6 * side))
    # A broad pen has a sharp edge: that is how it differs from a shadow.
    while window < 0.6 * side:
        missed = wide - sheet.darkness(window)
        solid = missed > 0.5 * wide.max()
        if not solid.any() or not _has_sharp_edge(sheet, wide, solid):
            break
        window *= 2
    return window


def _has_sharp_edge(sheet: Sheet, wide: Array, solid: Array) -> bool:
    dark = wide > 0.5 * wide.max()
    halo = wide > 0.25 * wide.max()
    core = wide > 0.75 * wide.max()
    return bool(core.sum() > 0.4 * halo.sum() and border_of(dark).mean() < 0.02) or bool(
        core.sum() > 0.4 * halo.sum() and _fills(dark)
    )


def _fills(mask: Array) -> bool:
    return bool((np.array(mask[box_of(mask)].shape) > 0.85 * np.array(mask.shape)).all())


def _cut_by_the_edge(sheet: Sheet, darkness: Array) -> Array:
    """In a tight crop, strokes lie along the edge, where they would pass for the ground."""
    ground = np.uint8(np.percentile(sheet.grey, 90))
    plain = np.asarray(ground - np.minimum(sheet.grey, ground))
    dark = plain > 0.5 * plain.max()
    if not border_of(dark).any() or not _fills(dark):
        return darkness
    # It is writing if it is one piece, as dark as the strokes that were found, and on even paper.
    pieces = pieces_of(dark)
    strokes = darkness > 0.5 * plain.max()
    joined = pieces.only(pieces.sums(strokes) > 0.15 * pieces.sums(dark))
    even = (plain[~grow(dark, 1 + max(dark.shape) // 50)] < 0.25 * plain.max()).all()
    return plain * grow(joined, 1) if even else darkness


def _writing(darkness: Array, floor: float) -> Array:
    """The mark that looks most like writing, with those that belong to it."""
    mask = darkness > floor
    if not mask.any():
        return mask
    # A pen that skips leaves small gaps.
    pieces = pieces_of(grow(mask, max(mask.shape) // 150))
    weights = pieces.sums(darkness * mask)
    extents = (pieces.ends - pieces.starts).max(axis=1)
    at_edge = (pieces.starts == 0).any(axis=1) | (pieces.ends == mask.shape).any(axis=1)
    off_centre = np.abs((pieces.starts + pieces.ends) / mask.shape - 1).max(axis=1)
    merits = np.sqrt(weights * extents) * (1 - 0.8 * off_centre**2) * np.where(at_edge, 0.4, 1)
    main = int(merits.argmax())
    tones = weights / np.maximum(pieces.sums(mask), 1)
    like = (tones > 0.55 * tones[main]) & (at_edge <= at_edge[main])
    return np.asarray(mask & pieces.only(_gather(pieces, main, weights / weights[main], like)))


def _gather(pieces: Pieces, main: int, shares: Array, like: Array) -> Array:
    """The bar of a 5 or the dot of an i: the larger a piece is, the farther off it may lie."""
    chosen = np.arange(len(shares)) == main
    extents = (pieces.ends - pieces.starts).max(axis=1)
    while True:
        start, end = pieces.starts[chosen].min(axis=0), pieces.ends[chosen].max(axis=0)
        gaps = np.maximum(pieces.starts - end, start - pieces.ends).max(axis=1)
        reach = extents[main] * np.minimum(1.5 * shares, 0.6)
        sized = (shares > 0.03) & (extents < 2 * extents[main])
        more = chosen | (sized & (gaps <= reach) & (like | (gaps <= 0)))
        if (more == chosen).all():
            return chosen
        chosen = more


def _is_blot(ink: Array, searched: tuple[int, ...]) -> bool:
    """A speck or a smudge is about as wide as it is long. A stroke is not."""
    extent = max(ink.shape)
    return extent < 5 or (stroke_width(ink) > 0.36 * extent and max(searched) > TINY)
