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
GLANCE = 200
# Tiny pictures have strokes one pixel wide, which no smoothing must touch.
TINY = 64


@dataclass(frozen=True, eq=False)
class Sheet:
    # Bytes, turned so that the ink is dark.
    grey: Array
    # Whether the ink was the lighter in the picture.
    light_ink: bool

    def darkness(self, window: int) -> Array:
        """How much darker than its ground each pixel is, for strokes narrower than the window."""
        return np.asarray(closing(self.grey, window) - self.grey)


def sheet_of(image: Image.Image, light_ink: bool | None = None) -> Sheet:
    """The picture is L or RGB. The ink's polarity is guessed unless it is given."""
    grey = _clearest_grey(image)
    if light_ink is None:
        light_ink = _is_light_ink(_glance(grey))
    levels = np.asarray(grey)
    if max(grey.size) > TINY and np.abs(np.diff(levels.ravel().astype(np.int16))).mean() > 2:
        levels = np.asarray(grey.filter(ImageFilter.GaussianBlur(0.8)))
    return Sheet(255 - levels if light_ink else levels, light_ink)


def border_of(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def grain_of(darkness: Array) -> tuple[float, float]:
    """The darkness that bare paper usually has, and its spread. Most of a picture is bare."""
    low, middle = np.percentile(darkness[::2, ::2], [15, 45])
    return float(middle), float(middle - low)


def _glance(image: Image.Image) -> Array:
    return np.asarray(image.reduce(-(-max(image.size) // GLANCE)))


def _clearest_grey(image: Image.Image) -> Image.Image:
    """Brightness, unless one colour shows far more: yellow on white, or red on green."""
    grey = image.convert("L")
    if image.mode == "L":
        return grey

    def contrast(band: Image.Image) -> float:
        levels = _glance(band)
        return max(_narrow_marks(levels, [9]), _narrow_marks(255 - levels, [9]))

    bands = image.split()
    contrasts = [contrast(band) for band in bands]
    return bands[np.argmax(contrasts)] if max(contrasts) > 3 * contrast(grey) else grey


def _is_light_ink(levels: Array) -> bool:
    # The gaps in a digit are narrow too, but shorter than its strokes.
    windows = [
        side for side in (3, 5, 9, 17, 33, 65, 129) if side <= max(3, 0.7 * max(levels.shape))
    ]
    dark, light = _narrow_marks(levels, windows), _narrow_marks(255 - levels, windows)
    # The ground usually reaches the border.
    lightest, darkest = float(levels.max()), float(levels.min())
    lean = 2 * (float(np.median(border_of(levels))) - darkest) / max(lightest - darkest, 1) - 1
    return light * 2**-lean > dark * 2**lean


def _narrow_marks(levels: Array, windows: list[int]) -> float:
    """About the length of the dark strokes times their contrast, at the width that suits them."""
    best = 0.0
    for window in windows:
        darkness = closing(levels, window) - levels
        usual, spread = grain_of(darkness)
        marks = np.maximum(darkness - np.float32(usual + 4 * spread + 3), 0)
        best = max(best, float((marks**1.5).sum()) / window**1.3)
    return best
