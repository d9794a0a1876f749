"""Taking the lines off ruled and squared paper."""

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.files.tidying.morphology import box_of, running
from cnnviz.files.tidying.paper import TINY

# A line is looked for at points this far apart, which makes the search that much quicker.
STEP = 4
# Up to about 15 degrees, the gentlest first.
SLOPES = np.linspace(-0.27, 0.27, 37)
# No digit has this many long straight strokes side by side.
MANY = 4


def without_ruling(darkness: Array, faint: float) -> Array:
    """Darkness above `faint` is a mark of some kind."""
    if min(darkness.shape) <= TINY:
        return darkness
    lines = np.maximum(_ruling(darkness, faint), _ruling(darkness.T, faint).T)
    return np.asarray(darkness - np.minimum(lines, darkness))


def _ruling(darkness: Array, faint: float) -> Array:
    """How much to take off for the lines that run from left to right."""
    nothing = np.zeros_like(darkness)
    marks = darkness > faint
    if marks.any(axis=0).mean() < 0.45:
        return nothing
    lines = _straight(darkness, 0.3)
    crossings = (np.diff((lines > faint).astype(np.int8), axis=0, prepend=0) > 0).sum(axis=0)
    if np.percentile(crossings, 65) < MANY:
        lines = _straight(darkness, 0.9)
        rest = marks & (lines <= faint)
        if not (lines > faint).any() or not _is_other_writing(darkness, lines, rest):
            return nothing
    # Where the pen runs along a line, only the line's own darkness comes off.
    usual = np.percentile(np.minimum(lines, darkness)[marks & (lines > faint)], 75)
    return np.asarray(np.minimum(1.4 * lines, min(1.4 * usual, 255)), np.uint8)


def _is_other_writing(darkness: Array, lines: Array, rest: Array) -> bool:
    """A line from edge to edge may be a stroke of a digit that fills the picture."""
    if not rest.any():
        return False
    line, ink = np.percentile(lines[lines > 0.3 * lines.max()], 90), darkness[rest].max()
    if ink > 1.6 * line:
        return True
    strong = rest & (darkness > 0.6 * line)
    if strong.sum() < 0.05 * (darkness > 0.6 * line).sum():
        return False
    return bool((np.array(strong[box_of(strong)].shape) < 0.7 * np.array(strong.shape)).all())


def _straight(darkness: Array, share: float) -> Array:
    """What lies on straight lines at least this share of the width long (an opening)."""
    height, width = darkness.shape
    # A little taller, so that a line between two of the slopes, or a bent one, is still followed.
    tall = running(np.maximum, np.pad(darkness, ((1, 1), (0, 0))), 3, 0)
    columns = np.ascontiguousarray(tall[:, ::STEP].T)
    count = len(columns)
    length = max(int(share * count), 2)
    found = np.zeros_like(columns)
    for slope in SLOPES:
        shifts = np.rint(slope * STEP * np.arange(count)).astype(int)
        shifts -= shifts.min()
        level = np.zeros((count + 2 * (length - 1), height + shifts.max()), np.uint8)
        windows = np.lib.stride_tricks.sliding_window_view(level, height, 1, writeable=True)
        windows[np.arange(count) + length - 1, shifts] = columns
        level[length - 1 : length - 1 + count] = running(
            np.maximum, running(np.minimum, level, length, 0), length, 0
        )
        np.maximum(found, windows[np.arange(count) + length - 1, shifts], out=found)
    # Between two points, a line is where it is at either.
    found[:-1] = np.maximum(found[:-1], found[1:])
    return np.repeat(found.T, STEP, axis=1)[:, :width]
