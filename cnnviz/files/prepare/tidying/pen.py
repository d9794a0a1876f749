"""Giving writing the size, the stroke width and the place that MNIST's digits have."""

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array, Pair
from cnnviz.files.prepare.centring import BOX, centre_by_mass
from cnnviz.files.prepare.tidying.measures import border_of, box_of, median, stroke_width
from cnnviz.files.prepare.tidying.morphology import thicken

# Thinner strokes are brought up to this share of the writing's longer side.
PEN = 0.115
# The longer side at which that is done, so that the width can be set finely.
FINE_SIDE = 140
# In a tidy picture, the most that the median pixel holds, and the border on average. More than
# the last is a mark.
GROUND, BORDER, MARK = 0.03, 0.06, 0.2


def thickened(ink: Array) -> Array:
    """Shrinking a thin line would leave only a grey trace of it."""
    extent = max(ink.shape)
    width = stroke_width(ink)
    if width >= PEN * extent:
        return ink
    if extent < FINE_SIDE:
        ink = _resized(ink, FINE_SIDE / extent, Image.Resampling.BICUBIC)
    # Thickening also makes the writing larger: (width + extra) = PEN × (extent + extra).
    extra = (PEN * extent - width) / (1 - PEN)
    radius = extra / 2 * max(ink.shape) / extent
    return thicken(np.rint(ink * 255).astype(np.uint8), round(radius)) / np.float32(255)


def centred(ink: Array, size: Pair) -> Array:
    """As large as fits MNIST's box, and centred by mass."""
    scale = (np.maximum(np.round(BOX * np.array(size)), 1) / ink.shape).min()
    small = _resized(ink, scale, Image.Resampling.LANCZOS)
    if not small.any():
        return np.zeros(size, np.float32)
    return centre_by_mass(small / small.max(), size)


def is_tidy(ink: Array) -> bool:
    """Whether a picture from 0 to 1 keeps MNIST's rule already, give or take JPEG's noise."""
    if ink.max() < 0.7 or border_of(ink).mean() > BORDER or median(ink) > GROUND:
        return False
    marks, spans = ink * (ink > MARK), []
    for weights in (marks.sum(axis=1).tolist(), marks.sum(axis=0).tolist()):
        marked = [place for place, weight in enumerate(weights) if weight]
        middle = sum(place * weights[place] for place in marked) / sum(weights)
        if abs(middle / len(weights) - 0.5) >= 0.045:
            return False
        spans.append((marked[-1] + 1 - marked[0]) / len(weights))
    return 0.7 * BOX <= max(spans) <= 1.06 * BOX


def kept_tidy(ink: Array, before: Array, worth: Array) -> Array:
    """Ink was added to a tidy picture. Takes back what would have it cropped and centred anew.

    Both are from 0 to 255. `worth` says which pixels' new ink matters most.
    """

    def capped(ink: Array, where: Array, share: float) -> Array:
        return np.where(where, np.minimum(ink, np.maximum(before, int(255 * share - 0.01))), ink)

    ink = capped(
        ink, np.pad(np.zeros(ink[1:-1, 1:-1].shape, bool), 1, constant_values=True), BORDER
    )
    # Over half of the page must stay bare: what is bare already, then what matters least.
    cost = np.where(ink <= 255 * GROUND, -np.inf, np.where(before <= 255 * GROUND, worth, np.inf))
    bare = cost.ravel().argsort().argsort().reshape(ink.shape) <= ink.size // 2
    ink = capped(ink, bare, GROUND)
    # New marks are allowed anywhere, then only within the old ones' box, and then nowhere.
    outside = np.ones(ink.shape, bool)
    outside[box_of(before > 255 * MARK)] = False
    for unmarked in (outside, before <= 255 * MARK):
        if not is_tidy(ink / 255):
            ink = capped(ink, unmarked, MARK)
    return ink


def _resized(ink: Array, scale: float, resample: Image.Resampling) -> Array:
    height, width = (max(round(side * scale), 1) for side in ink.shape)
    image = Image.fromarray(np.asarray(ink, np.float32)).resize((width, height), resample)
    return np.asarray(np.clip(np.asarray(image), 0, 1))
