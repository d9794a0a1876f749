"""Morphology: dilating, eroding and closing a picture, and finding its connected components."""

import math
from dataclasses import dataclass

import numpy as np

from cnnviz.core.arrays import Array


def padded(values: Array, reach: int, fill: int | None = 0) -> Array:
    """As np.pad, which took a fifth of the time for a small picture. None repeats the edges."""
    height, width = values.shape
    wider = np.full((height + 2 * reach, width + 2 * reach), fill or 0, values.dtype)
    bottom, right = reach + height, reach + width
    wider[reach:bottom, reach:right] = values
    if fill is None:
        wider[:reach, reach:right], wider[bottom:, reach:right] = values[0], values[-1]
        wider[:, :reach], wider[:, right:] = wider[:, reach, None], wider[:, right - 1, None]
    return wider


def running(pick: np.ufunc, values: Array, length: int, axis: int) -> Array:
    """The maximum or minimum of each run of this length, so the axis gets length − 1 shorter."""
    values = values.swapaxes(0, axis)
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = pick(values[:-step], values[step:])
        covered += step
    return values.swapaxes(0, axis)


def _over_squares(pick: np.ufunc, values: Array, side: int) -> Array:
    return running(pick, running(pick, values, side, 0), side, 1)


def closing(values: Array, side: int) -> Array:
    """Fill in whatever is dark and narrower than this. The edges are taken to go on for ever."""
    wider = padded(values, side - 1, None)
    return _over_squares(np.minimum, _over_squares(np.maximum, wider, side), side)


def dilate(values: Array, reach: int) -> Array:
    """Spread what is bright over a square. The size stays the same."""
    return _over_squares(np.maximum, padded(values, reach), 2 * reach + 1)


def erode(values: Array, reach: int) -> Array:
    """Spread what is dark over a square. The size stays the same."""
    return _over_squares(np.minimum, padded(values, reach, None), 2 * reach + 1)


def fill_holes(values: Array) -> Array:
    """Raise each dark patch to the level at which it would spill over the picture's edge."""
    filled = values.copy()
    filled[1:-1, 1:-1] = values.max()
    while ((lower := np.maximum(erode(filled, 1), values)) != filled).any():
        filled = lower
    return filled


def thicken(values: Array, radius: int) -> Array:
    """Spread what is bright over a disc. The picture grows by the radius on every side."""
    height, width = values.shape
    thick = np.zeros((height + 2 * radius, width + 2 * radius), values.dtype)
    # From the disc's top and bottom rows to its middle one, each is wider than the last.
    wide, reached = np.pad(values, ((0, 0), (radius, radius))), 0
    for rise in range(radius, -1, -1):
        half_width = int(math.sqrt((radius + 0.5) ** 2 - rise**2))
        while reached < half_width:
            wide[:, 1:] = np.maximum(wide[:, 1:], wide[:, :-1])
            wide[:, :-1] = np.maximum(wide[:, 1:], wide[:, :-1])
            reached += 1
        for top in (radius - rise, radius + rise):
            np.maximum(thick[top : top + height], wide, out=thick[top : top + height])
    return thick


@dataclass(frozen=True, eq=False)
class Components:
    """The connected components of a mask. Pixels that meet at a corner are connected."""

    mask: Array
    # The component of each pixel that is set, in reading order.
    numbers: Array
    # (components, 2) each: the first row and column, and those just past the last.
    starts: Array
    ends: Array

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def extents(self) -> Array:
        """The longer side of each component."""
        return np.asarray((self.ends - self.starts).max(axis=1))

    @property
    def breadths(self) -> Array:
        """How wide each is across its own direction, if it is taken for a straight band."""
        rows, columns = np.nonzero(self.mask)
        areas = np.bincount(self.numbers, minlength=len(self))

        def means(values: Array) -> Array:
            return np.asarray(np.bincount(self.numbers, values, len(self)) / areas)

        down, across = rows - means(rows)[self.numbers], columns - means(columns)[self.numbers]
        tall, wide, slanted = means(down**2), means(across**2), means(down * across)
        # The smaller eigenvalue of the covariance. For a band, it is its width squared over 12.
        least = (tall + wide) / 2 - np.hypot((tall - wide) / 2, slanted)
        return np.asarray(np.sqrt(12 * least.clip(0) + 1))

    @property
    def off_centre(self) -> Array:
        """For each component, from 0 in the picture's middle to 1 at an edge."""
        return np.asarray(np.abs((self.starts + self.ends) / self.mask.shape - 1).max(axis=1))

    @property
    def at_edge(self) -> Array:
        return np.asarray(((self.starts == 0) | (self.ends == self.mask.shape)).any(axis=1))

    def sums(self, values: Array) -> Array:
        return np.bincount(self.numbers, values[self.mask], len(self))

    def only(self, chosen: Array) -> Array:
        """A mask of the components for which `chosen` is true."""
        mask = np.zeros_like(self.mask)
        mask[self.mask] = chosen[self.numbers]
        return mask


def connected_components(mask: Array) -> Components:
    """Works on runs of set pixels along the rows, as there are far fewer of them."""
    # A clear column on each side keeps a run from going on into the next row.
    width = mask.shape[1] + 2
    changes = np.flatnonzero(np.diff(padded(mask, 1)[1:-1].ravel()))
    first, past = changes[::2], changes[1::2]
    upper, lower = _touching_runs(first, past, width)
    groups, numbers = np.unique(_lowest_linked(len(first), upper, lower), return_inverse=True)
    starts = np.full((len(groups), 2), max(mask.shape))
    ends = np.zeros((len(groups), 2), np.int64)
    np.minimum.at(starts, numbers, np.column_stack([first // width, first % width]))
    np.maximum.at(ends, numbers, np.column_stack([first // width + 1, past % width]))
    return Components(mask, np.repeat(numbers, past - first), starts, ends)


def _touching_runs(first: Array, past: Array, width: int) -> tuple[Array, Array]:
    """The numbers of the upper and of the lower run, for each pair that touches."""
    # Each run touches a range of the runs in the next row.
    leftmost = np.searchsorted(past, first + width)
    counts = np.searchsorted(first, past + width, "right") - leftmost
    upper = np.repeat(np.arange(len(first)), counts)
    pairs_before = np.cumsum(counts) - counts
    return upper, leftmost[upper] + np.arange(len(upper)) - pairs_before[upper]


def _lowest_linked(count: int, upper: Array, lower: Array) -> Array:
    """For each run, the lowest one that a chain of pairs links it to (union-find)."""
    roots = np.arange(count)
    while (roots[upper] != roots[lower]).any():
        one, other = roots[upper], roots[lower]
        np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
