"""Telling ink from the ground that it is on, whatever their colours and the light.

Ink is narrow and the ground is wide. So the ground is what remains when narrow things are filled
in (a closing), and that keeps shadows and the edge of a desk where they are.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from cnnviz.core.arrays import Array
from cnnviz.files.tidying.morphology import closing

# Guesses are made on a copy of about this size.
GLANCE = 180
# Tiny pictures have strokes one pixel wide, which no smoothing must touch.
TINY = 64


@dataclass(frozen=True, eq=False)
class Sheet:
    # Bytes, turned so that the ink is dark.
    grey: Array
    # Whether the ink was the lighter in the picture.
    light_ink: bool


def sheet_of(image: Image.Image, light_ink: bool | None = None) -> Sheet:
    """The picture is L or RGB. The ink's polarity is guessed unless it is given."""
    grey = _clearest_grey(image)
    levels = np.asarray(grey)
    grainy = (np.abs(np.diff(levels.astype(np.int16))) > 2).sum() > 0.3 * levels.size
    if grainy and max(grey.size) > TINY:
        grey = grey.filter(ImageFilter.GaussianBlur(0.8))
        levels = np.asarray(grey)
    if light_ink is None:
        light_ink = _is_light_ink(_glance(grey))
    return Sheet(255 - levels if light_ink else levels, light_ink)


def inside_margins(image: Image.Image) -> Image.Image:
    """A plotted figure or a screenshot has the real picture as a card on a plain ground."""
    if min(image.size) <= TINY:
        return image
    levels = _glance(image).astype(np.int16)
    apart = np.abs(levels - np.median(border_of(levels), axis=0))
    differs = np.atleast_3d(apart).max(axis=2) > 60
    box = []
    # Only whole rows and columns count, so that a figure's ticks and labels are left outside.
    for counts in (differs.sum(axis=1), differs.sum(axis=0)):
        whole = np.flatnonzero(counts >= 0.85 * counts.max())
        box.append((whole[0] + 1, whole[-1]))
    (top, bottom), (left, right) = box
    card = differs[top:bottom, left:right]
    if min(card.shape) < 0.4 * max(*card.shape, 0.6 * max(differs.shape)):
        return image
    alone = border_of(differs).mean() < 0.05 and differs.sum() < 1.12 * card.sum()
    if not alone or border_of(card).mean() < 0.95 or card.mean() < 0.6:
        return image
    scale = -(-max(image.size) // GLANCE)
    return image.crop((left * scale, top * scale, right * scale, bottom * scale))


def border_of(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def quantile(levels: Array, share: float) -> int:
    """Of bytes, by counting, which is much quicker than sorting."""
    return int(np.searchsorted(np.bincount(levels.ravel()).cumsum(), share * levels.size))


def _glance(image: Image.Image) -> Array:
    return np.asarray(image.reduce(-(-max(image.size) // GLANCE)))


def _clearest_grey(image: Image.Image) -> Image.Image:
    """Brightness, unless one colour shows far more: yellow on white, or red on green."""
    choices = [image.convert("L"), *image.split()]
    if image.mode == "L":
        return choices[0]
    edges = [edges_of(_glance(choice)).sum() for choice in choices]
    return choices[np.argmax(edges) if max(edges) > 4 * edges[0] else 0]


def _is_light_ink(levels: Array) -> bool:
    """Every edge of a stroke belongs to something narrow. Of the gaps' edges, only some do."""
    edges = edges_of(levels)
    dark = light = 0.0
    window = 3
    while window <= max(3, 0.7 * max(levels.shape)):
        dark += np.minimum(edges_of(closing(levels, window) - levels), edges).sum() / window
        light += np.minimum(edges_of(closing(~levels, window) - ~levels), edges).sum() / window
        window = 2 * window - 1
    # Where that is close, the ground is what the corners have, as even a tight crop leaves them.
    middle = (int(levels.min()) + int(levels.max())) / 2
    votes = [*levels[[0, 0, -1, -1], [0, -1, 0, -1]], quantile(levels, 0.5)]
    dark_ground = bool(np.median(votes) < middle)
    everywhere = ((border_of(levels) < middle) == dark_ground).mean() > 0.95
    close = 0.5 if everywhere and (votes[-1] < middle) == dark_ground else 0.7
    return dark_ground if close * light <= dark <= light / close else light > dark


def edges_of(levels: Array) -> Array:
    """The squared steps between neighbours, in which a clear edge outweighs much grain."""
    levels = levels.astype(np.float32)
    return np.asarray(np.concatenate([np.diff(levels, axis=n).ravel() for n in (0, 1)]) ** 2)
