"""Finding all the writing in a picture, and bringing it to the height that a detector knows."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array, Pair
from cnnviz.files.prepare.regions import Region, middle, region_of, spanning, within
from cnnviz.files.prepare.strokes import Strokes, draw_segments, segments_of
from cnnviz.files.prepare.tidying.darkness import unruled
from cnnviz.files.prepare.tidying.ink import SMALL, WORKING_SIDE, search
from cnnviz.files.prepare.tidying.measures import box_of, masked, stroke_width
from cnnviz.files.prepare.tidying.morphology import (
    Components,
    connected_components,
    dilate,
    thicken,
)
from cnnviz.files.prepare.tidying.paper import card_in, sheet_of

# The pen's width as a share of the line's height. Thinner strokes are brought up to it.
PEN = 0.08
# Clear pixels round the writing in a network's input.
MARGIN = 6
# A drawing counts as at least this share of the pad high, or its first dot would fill the input.
LOWEST_DRAWING = 0.12
# Writing with crowded 1s is stretched to so many times its width.
WIDER = 1.6


@dataclass(frozen=True, eq=False)
class Lines:
    # From 0 to 1, cropped to the writing, and where that lies in the picture.
    ink: Array
    region: Region
    # That of its tall marks, in the ink's pixels.
    height: float

    def room(self, line_height: int) -> Pair:
        """The size of an input that holds it with its marks so high."""
        height, width = (side * line_height / self.height + 2 * MARGIN for side in self.ink.shape)
        return math.ceil(height), math.ceil(width)

    def fitted(self, size: Pair, line_height: int) -> tuple[Array, Region]:
        """In the middle of an input of this size, and the part of the picture that that shows."""
        scale = _scale(self.ink.shape, self.height, size, line_height)
        ink = np.rint(self.ink * 255).astype(np.uint8)
        radius = round((PEN * line_height / scale - stroke_width(self.ink)) / 2)
        if radius > 0:
            ink = thicken(ink, radius)
        height, width = (max(round(side * scale), 1) for side in ink.shape)
        small = Image.fromarray(ink).resize((width, height), Image.Resampling.HAMMING)
        page = Image.new("L", size[::-1])
        page.paste(small, ((size[1] - width) // 2, (size[0] - height) // 2))
        levels = np.asarray(page, np.float32)
        down, across = np.divide(size, self.ink.shape) / scale
        return levels / max(levels.max(), 1), within(self.region, middle(across, down))


def draw_lines(strokes: Strokes, size: Pair, line_height: int) -> tuple[Array, Region] | None:
    """As `Lines.fitted`, from the pen. The region is in the strokes' units: the pad's height."""
    strokes = tuple(np.reshape(stroke, (-1, 2)) for stroke in strokes if len(stroke))
    if not strokes:
        return None
    lows, highs = (np.array([pick(stroke, 0) for stroke in strokes]) for pick in (np.min, np.max))
    # Strokes that meet make one mark, as the two rings of an 8 do.
    meet = np.asarray(((lows[:, None] <= highs) & (highs[:, None] >= lows)).all(axis=2))
    heights = np.array([highs[row, 1].max() - lows[row, 1].min() for row in meet])
    low, high, pen = lows.min(axis=0), highs.max(axis=0), PEN * line_height
    tall = max(_usual_height(heights), LOWEST_DRAWING)
    stretch = np.array([_widening(lows, highs, tall), 1])
    scale = stretch * _scale(((high - low) * stretch)[::-1], tall, size, line_height - pen)
    extent = np.array(size[::-1]) / scale
    corner = (low + high - extent) / 2
    ink = draw_segments((segments_of(strokes) - corner) * scale, size, pen)
    return ink, spanning(corner, extent)


def _widening(lows: Array, highs: Array, tall: float) -> float:
    """Three bare 1s close together would share the detector's cells. The corners are x and y."""
    widths, heights = (highs - lows).T
    middles = ((lows + highs) / 2 / tall)[(widths < 0.35 * heights) & (heights > 0.6 * tall)]
    across, down = (middles[:, None] - middles).T
    follows = (across > 0.1) & (across < 0.55) & (abs(down) < 0.3)
    return WIDER if (follows.any(axis=0) & follows.any(axis=1)).any() else 1


def _scale(extent: Array | tuple[int, ...], tall: float, size: Pair, line_height: float) -> float:
    """Writing that would not fit at the wanted height is made smaller."""
    room = np.maximum(np.subtract(size, 2 * MARGIN), 1)
    return float(min(line_height / tall, *(room / np.maximum(extent, 1e-9))))


def _usual_height(heights: Array) -> float:
    """That of the taller marks, but not of one flourish."""
    return float(np.percentile(heights[heights >= 0.4 * heights.max()], 80))


def find_lines(image: Image.Image, invert: bool = False) -> Lines | None:
    """The picture is L or RGB. `invert` takes the opposite of the guess at the ink's polarity."""
    card = card_in(image)
    small = _working_copy(image, card)
    light_ink = sheet_of(small).light_ink != invert
    lines = _lines_in(small, card, image.size, light_ink)
    if lines and lines.height < SMALL and small.width < card[2] - card[0]:
        margin = 1.5 * lines.height * (card[2] - card[0]) / small.width
        around = np.multiply(lines.region, image.size * 2) + margin * np.array([-1, -1, 1, 1])
        left, top, right, bottom = around.clip(card[:2] * 2, card[2:] * 2).astype(int).tolist()
        box = left, top, right, bottom
        return _lines_in(_working_copy(image, box), box, image.size, light_ink) or lines
    return lines


def _working_copy(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """A long strip keeps more of its length than a square would."""
    width, height = box[2] - box[0], box[3] - box[1]
    side = max(math.sqrt(width * height), max(width, height) / 3)
    return image.reduce(math.ceil(side / WORKING_SIDE), box)


def _lines_in(
    small: Image.Image, box: tuple[int, int, int, int], whole: Pair, light_ink: bool
) -> Lines | None:
    """`small` shows that box of a picture of the size `whole`."""
    marks, sure = search(_without_ruled_lines(sheet_of(small, light_ink).grey), light_ink)
    inked = marks > 0.3
    if not inked.any():
        return None
    # A pen that skips leaves small gaps.
    components = connected_components(dilate(inked, 1))
    kept = _writing_among(components, marks, sure)
    if not kept.any():
        return None
    ink = masked(marks, components.only(kept))
    crop = box_of(ink > 0.15)
    searched = region_of(slice(box[1], box[3]), slice(box[0], box[2]), whole[::-1])
    heights = (components.ends - components.starts)[kept, 0] - 2
    height = max(_usual_height(heights), _usual_height(components.extents[kept]) / 6, 3)
    region, ink = within(searched, region_of(*crop, ink.shape)), ink[crop]
    stretch = _widening(components.starts[kept, ::-1], components.ends[kept, ::-1], height)
    size = round(stretch * ink.shape[1]), len(ink)
    wider = Image.fromarray(ink).resize(size, Image.Resampling.BILINEAR)
    return Lines(np.asarray(wider), region, height)


def _without_ruled_lines(grey: Array) -> Array:
    """A row of 1s looks like ruling too, but its strokes neither cross the page nor join up."""
    clean = unruled(grey)
    lines = connected_components(dilate(clean - grey > 12, 2))
    if not len(lines):
        return grey
    spans = (lines.ends - lines.starts) / grey.shape
    return clean if (spans.max(axis=0) > (0.97, 0.5)).any() else grey


def _writing_among(components: Components, marks: Array, sure: Array) -> Array:
    """The marks that are like the one that is surely writing, and the small ones beside them."""
    inked, extents = marks > 0.3, components.extents
    amounts = components.sums(masked(marks, inked))
    tones = amounts / np.maximum(components.sums(inked), 1)
    outlines = components.sums(np.hypot(*np.gradient(np.pad(marks, 1)))[1:-1, 1:-1])
    # A speck or a smudge is about as wide as it is long. A stroke is not.
    are_strokes = extents - 2 >= np.maximum(6, 2.8 * 2 * amounts / np.maximum(outlines, 1e-6))
    trusted = are_strokes & (components.sums(sure) > 0)
    if not trusted.any():
        trusted = are_strokes & ~components.at_edge & (tones > 0.7) & (extents > 12)
    if not trusted.any():
        return np.asarray(trusted)
    main = int(np.argmax(amounts * trusted))
    heights = (components.ends - components.starts)[:, 0]
    height = max(heights[main], extents[main] / 4)
    same_ink = (tones > 0.55 * tones[main]) & (heights < 4 * height)
    # The rim of the page, or a thing beside it, runs out of the picture.
    is_level = np.abs((components.starts - components.starts[main])[:, 0]) < 0.4 * height
    in_place = ~components.at_edge | (is_level & (heights < 1.6 * height) & (tones > 0.7))
    kept = trusted | (same_ink & in_place & are_strokes & (heights > 0.25 * height))
    # The bar of a 5 lies close to its body.
    near = components.sums(dilate(components.only(kept), max(round(0.25 * height), 1))) > 0
    return np.asarray(kept | (near & same_ink & (extents > 0.12 * height) & (extents < 2 * height)))
