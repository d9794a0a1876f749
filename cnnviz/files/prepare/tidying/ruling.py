"""Taking the lines off ruled and squared paper."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cnnviz.core.arrays import Array
from cnnviz.files.prepare.tidying.measures import masked, quantile, spans_of
from cnnviz.files.prepare.tidying.morphology import connected_components, dilate, running

# A line is looked for at points this far apart, which makes the search that much quicker.
STEP = 4
# Up to about 15 degrees.
SLOPES = np.linspace(-0.27, 0.27, 37)
# No digit has this many long straight strokes side by side.
MANY = 4


def without_ruling(darkness: Array, cover: Array, faint: float) -> Array:
    """The darkness is that of thin marks, and `cover` is where a line may be hidden.
    Darkness above `faint` is a mark of some kind."""
    cover = masked(cover, cover > 4 * faint)
    lines = np.maximum(_ruling(darkness, cover, faint), _ruling(darkness.T, cover.T, faint).T)
    if not lines.any():
        return darkness
    darkness = darkness - np.minimum(lines, darkness)
    return masked(darkness, ~_scraps(darkness, lines, 2 * faint))


def _scraps(darkness: Array, lines: Array, faint: float) -> Array:
    """What remains beside the lines, and where one only cuts a corner and was too short to find."""
    marks = darkness > faint
    components = connected_components(dilate(marks, 1))
    heights, widths = (components.ends - components.starts).T
    straight = components.breadths < 3 + max(darkness.shape) / 80
    areas = components.sums(marks)
    # 1 is as dark as the darkest line.
    tones = components.sums(masked(darkness, marks)) / areas / lines.max()
    beside = components.sums(marks & dilate(lines > faint / 2, 3)) > 0.9 * areas
    outer = (components.off_centre > 0.85) | (components.at_edge & (widths > heights))
    # A pale upright stroke may be a 1, of which the search for lines has taken most.
    is_fringe = beside & (tones < np.where(widths > heights, 1, 0.25))
    return dilate(components.only(straight & (is_fringe | (outer & (tones < 1.3)))), 1)


def _ruling(darkness: Array, cover: Array, faint: float) -> Array:
    """How much to take off for the lines that run from left to right."""
    nothing = np.zeros_like(darkness)
    if (darkness > faint).any(axis=0).mean() < 0.45:
        return nothing
    lines = _straight(darkness, 0.3)
    if not (lines > faint).any():
        return nothing
    if np.percentile(_crossings(lines, faint), 55) < MANY:
        # A few lines count only if they run nearly from edge to edge.
        lines = _straight(np.maximum(darkness, dilate(cover, STEP)), 0.9)
        if not (lines > faint).any() or _may_be_strokes(darkness, lines, faint):
            return nothing
        lines = dilate(lines, 1)  # So long a line strays farther from the slope that was tried.
    # Where the pen runs along a line, only the line's own darkness comes off. Each line counts
    # once, by the top of its ridge, however wide it is.
    rising = np.diff(lines.astype(np.int16), axis=0, prepend=0, append=0)
    ridges = (rising[:-1] > 0) & (rising[1:] <= 0) & (lines > faint)
    usual = quantile(np.minimum(lines, dilate(darkness, 3))[ridges], 0.6)
    return np.asarray(np.minimum(1.5 * lines, min(1.5 * usual, 255)), np.uint8)


def _crossings(lines: Array, faint: float) -> Array:
    """How many thin lines each column meets."""
    marks = np.pad(lines > faint, ((1, 0), (0, 0)))
    broad = running(np.minimum, marks, 8 + max(lines.shape) // 50, 0)
    return np.asarray(_runs_down(marks) - _runs_down(broad))


def _runs_down(mask: Array) -> Array:
    """How often each column goes from clear to set."""
    return np.asarray((mask[1:] & ~mask[:-1]).sum(axis=0))


def _may_be_strokes(darkness: Array, lines: Array, faint: float) -> bool:
    """What runs from edge to edge may be part of a digit that fills the picture."""
    count = np.median(_crossings(lines, faint))
    if count < 1:
        return True
    line = quantile(darkness[lines > faint], 0.85)
    if count > 2 or darkness.max() > 1.8 * line:
        return False
    strong = darkness > 0.6 * line
    rest = strong & ~dilate(lines > faint, max(lines.shape) // 25)
    if rest.sum() < 0.03 * strong.sum():
        # A lone line may be a 1. Several hairlines are an empty page.
        return bool(count < 2)
    return bool(spans_of(rest).max() > 0.7)


def _straight(darkness: Array, share: float) -> Array:
    """What lies on straight lines at least this share of the width long (an opening)."""
    height, width = darkness.shape
    # A little taller, so that a line between two of the slopes, or a bent one, is still followed.
    tall = running(np.maximum, np.pad(darkness, ((1, 1), (0, 0))), 3, 0)
    columns = np.ascontiguousarray(tall[:, ::STEP].T)
    count = len(columns)
    length = max(int(share * count), 2)
    found = np.zeros_like(columns)
    # The columns have length − 1 empty ones on each side, so that no line runs on past an edge.
    places = np.arange(count) + length - 1
    # Each column slides up or down, so that lines of a slope become level.
    slides = np.rint(SLOPES[:, None] * STEP * np.arange(count)).astype(int)
    slides -= slides.min(axis=1, keepdims=True)
    room = np.zeros((count + 2 * (length - 1), height + slides.max()), np.uint8)
    slid = sliding_window_view(room, height, axis=1, writeable=True)
    for shifts in slides:
        sheared = room[:, : height + shifts.max()]
        sheared[places] = 0
        slid[places, shifts] = columns
        sheared[places] = running(np.maximum, running(np.minimum, sheared, length, 0), length, 0)
        np.maximum(found, slid[places, shifts], out=found)
    # Between two points, a line is where it is at either.
    found[:-1] = np.maximum(found[:-1], found[1:])
    return np.repeat(found.T, STEP, axis=1)[:, :width]
