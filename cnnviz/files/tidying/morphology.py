"""Growing, shrinking and counting the bright parts of a picture."""

import math
from dataclasses import dataclass

import numpy as np

from cnnviz.core.arrays import Array


def running(pick: np.ufunc, values: Array, length: int, axis: int) -> Array:
    """The maximum or minimum of each run of this length, so the axis gets length − 1 shorter."""
    values = values.swapaxes(0, axis)
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = pick(values[:-step], values[step:])
        covered += step
    return values.swapaxes(0, axis)


def over_squares(pick: np.ufunc, values: Array, side: int) -> Array:
    return running(pick, running(pick, values, side, 0), side, 1)


def closing(values: Array, side: int) -> Array:
    """Fill in whatever is dark and narrower than this. The edges are taken to go on for ever."""
    padded = np.pad(values, side - 1, "edge")
    return over_squares(np.minimum, over_squares(np.maximum, padded, side), side)


def grow(values: Array, reach: int) -> Array:
    """Spread what is bright over a square. The size stays the same."""
    return over_squares(np.maximum, np.pad(values, reach), 2 * reach + 1)


def thicken(values: Array, radius: int) -> Array:
    """Spread what is bright over a disc. The picture grows by the radius on every side."""
    height, width = values.shape
    thick = np.zeros((height + 2 * radius, width + 2 * radius), values.dtype)
    wide, reached = np.pad(values, ((0, 0), (radius, radius))), 0
    for rise in range(radius, -1, -1):
        while reached < int(math.sqrt((radius + 0.5) ** 2 - rise**2)):
            wide[:, 1:] = np.maximum(wide[:, 1:], wide[:, :-1])
            wide[:, :-1] = np.maximum(wide[:, 1:], wide[:, :-1])
            reached += 1
        for top in (radius - rise, radius + rise):
            np.maximum(thick[top : top + height], wide, out=thick[top : top + height])
    return thick


def box_of(mask: Array) -> tuple[slice, slice]:
    """The rows and columns that hold all of a mask that is not empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def stroke_width(ink: Array) -> float:
    """A long stroke's area is its width times half its outline. Ink goes from 0 to 1."""
    down, across = np.gradient(np.pad(ink.astype(np.float32), 2))
    return float(2 * ink.sum() / max(np.hypot(down, across).sum(), 1e-6))


@dataclass(frozen=True, eq=False)
class Pieces:
    """The connected parts of a mask. Pixels that meet at a corner are connected."""

    mask: Array
    # The piece of each pixel that is set, in reading order.
    numbers: Array
    # (pieces, 2) each: the first row and column, and those just past the last.
    starts: Array
    ends: Array

    @property
    def extents(self) -> Array:
        """The longer side of each piece."""
        return np.asarray((self.ends - self.starts).max(axis=1))

    @property
    def at_edge(self) -> Array:
        return np.asarray(((self.starts == 0) | (self.ends == self.mask.shape)).any(axis=1))

    def sums(self, values: Array) -> Array:
        return np.bincount(self.numbers, values[self.mask], len(self.starts))

    def only(self, chosen: Array) -> Array:
        """A mask of the pieces for which `chosen` is true."""
        mask = np.zeros_like(self.mask)
        mask[self.mask] = chosen[self.numbers]
        return mask


def pieces_of(mask: Array) -> Pieces:
    # Work on runs of pixels along the rows: there are far fewer of them.
    stride = mask.shape[1] + 2
    changes = np.flatnonzero(np.diff(np.pad(mask, ((0, 0), (1, 1))).ravel()))
    first, past = changes[::2], changes[1::2]
    # Each run touches a range of the runs in the next row.
    low = np.searchsorted(past, first + stride)
    counts = np.searchsorted(first, past + stride, "right") - low
    upper = np.repeat(np.arange(len(first)), counts)
    lower = np.arange(len(upper)) - np.repeat(np.cumsum(counts) - counts - low, counts)
    roots = np.arange(len(first))
    while (roots[upper] != roots[lower]).any():
        one, other = roots[upper], roots[lower]
        np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    kinds, numbers = np.unique(roots, return_inverse=True)
    starts = np.full((len(kinds), 2), max(mask.shape))
    ends = np.zeros((len(kinds), 2), np.int64)
    np.minimum.at(starts, numbers, np.column_stack([first // stride, first % stride]))
    np.maximum.at(ends, numbers, np.column_stack([first // stride + 1, past % stride]))
    return Pieces(mask, np.repeat(numbers, past - first), starts, ends)
