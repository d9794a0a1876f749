"""Simple measurements of pictures and masks, each an array of rows and columns."""

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array


def masked(values: Array, mask: Array) -> Array:
    """The values where the mask is set, and 0 elsewhere."""
    return np.where(mask, values, 0)


def border_of(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def border_colour(image: Image.Image) -> tuple[int, ...]:
    pixels = np.atleast_3d(np.asarray(image))
    return tuple(int(median(channel)) for channel in border_of(pixels).T)


def box_of(mask: Array) -> tuple[slice, slice]:
    """The rows and columns that hold all of a mask that is not empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def extent_of(mask: Array) -> int:
    """The longer side of its box."""
    return int(max(mask[box_of(mask)].shape))


def spans_of(mask: Array) -> Array:
    """The height and the width of its box, as shares of the picture's."""
    return np.asarray(np.divide(mask[box_of(mask)].shape, mask.shape))


def median(values: Array) -> float:
    """As NumPy's, in a fifth of the time for a small picture."""
    ordered = np.sort(values, axis=None, kind="stable" if values.itemsize == 1 else None)
    return (float(ordered[values.size // 2]) + float(ordered[(values.size - 1) // 2])) / 2


def quantile(levels: Array, share: float) -> int:
    """Of bytes, by counting, which is much quicker than sorting."""
    return int(np.searchsorted(np.bincount(levels.ravel()).cumsum(), share * levels.size))


def edges_of(levels: Array) -> Array:
    """The squared steps between neighbours, in which a clear edge outweighs much grain."""
    levels = levels.astype(np.float32)
    down, across = np.diff(levels, axis=0), np.diff(levels, axis=1)
    return np.asarray(np.concatenate([down.ravel(), across.ravel()]) ** 2)


def stroke_width(ink: Array) -> float:
    """A long stroke's area is its width times half its outline. Ink goes from 0 to 1."""
    down, across = np.gradient(np.pad(ink.astype(np.float32), 2))
    return float(2 * ink.sum() / max(np.hypot(down, across).sum(), 1e-6))
