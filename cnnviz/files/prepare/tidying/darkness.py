"""How much ink there is at each pixel, once the paper, its lines and its grain are taken off."""

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.files.prepare.tidying.measures import border_of, masked, quantile, spans_of
from cnnviz.files.prepare.tidying.morphology import (
    closing,
    connected_components,
    dilate,
    erode,
    fill_holes,
    padded,
)
from cnnviz.files.prepare.tidying.paper import TINY
from cnnviz.files.prepare.tidying.ruling import without_ruling

# Out of 255. Anything fainter is the paper's own texture.
FAINTEST = 9
# Anything darker is not.
ROUGHEST = 60
# The widths of the closings that are tried, as shares of the picture's longer side.
WINDOWS = (1 / 16, 1 / 11, 1 / 8, 1 / 6, 1 / 4, 1 / 3)


def darkness_of(grey: Array) -> tuple[Array, float]:
    """For dark ink, in bytes. Also the least darkness that is more than the paper's grain."""
    darkness = _with_edge_strokes(grey, _below_ground(grey))
    usual, faint = _grain(darkness)
    return darkness - np.minimum(darkness, usual), faint


def unruled(grey: Array) -> Array:
    """Only thin lines are looked at, so a bold stroke is neither taken for one nor cut by one."""
    if min(grey.shape) <= TINY:
        return grey
    # With white around the picture, a line that only grazes its edge is found too.
    framed = padded(grey, 1, 255)
    ground = closing(framed, 4 + max(grey.shape) // 32)[1:-1, 1:-1]
    # In shade, a line takes away the same share of less light.
    gain = np.clip(quantile(ground, 0.9) / np.maximum(ground, 1, dtype=np.float32), 1, 2)
    thin = np.asarray((ground - grey) * gain, np.uint8)
    usual, faint = _grain(thin)
    thin -= np.minimum(thin, usual)
    bold = closing(ground, max(grey.shape) // 5) - ground
    # A line is lost under a bold stroke, and along the rim of a hard shadow.
    cover = np.maximum(bold, dilate(ground, 2) - erode(ground, 2))
    lines = thin - without_ruling(thin, cover, 0.6 * faint)
    return np.asarray(grey + (lines / gain).astype(np.uint8))


def _grain(darkness: Array) -> tuple[int, float]:
    """The darkness of bare paper, and how much more a mark must have."""
    paper = darkness[darkness < ROUGHEST]
    usual = quantile(paper, 0.45)
    spread = usual - quantile(paper, 0.15)
    return usual, max(FAINTEST, (5 if max(darkness.shape) > TINY else 3) * spread)


def _below_ground(grey: Array) -> Array:
    """The ground is a closing just wide enough for the pen. A wider one takes shadows for ink."""
    side = max(grey.shape)
    if side <= TINY:
        return np.asarray(closing(grey, max(int(0.6 * side), 3)) - grey)
    step = side // TINY
    small = erode(grey, step // 2)[::step, ::step]
    wanted = _sure_ink(small)
    core = wanted > max(0.5 * wanted.max(), 3 * FAINTEST)
    for share in WINDOWS:
        found = closing(small, round(share * side / step) + 1) - small
        if (found < 0.7 * wanted)[core].sum() <= 0.05 * core.sum():
            break
    return np.asarray(closing(grey, int(share * side)) - grey)


def _sure_ink(grey: Array) -> Array:
    """Darkness that is no shadow's. A shadow comes in from an edge, and lets some light through."""
    ground = closing(grey, int(0.6 * max(grey.shape)))
    darkness = ground - grey
    dark = darkness >= 0.5 * darkness.max()
    is_black = np.median(grey[dark] / np.maximum(ground[dark], 1)) < 0.4
    if _fills_picture(dark) or (is_black and 0 < border_of(dark).mean() < 0.08):
        return np.asarray(darkness)
    return np.asarray(np.minimum(darkness, fill_holes(grey) - grey))


def _fills_picture(mask: Array) -> bool:
    return bool(spans_of(mask).min() > 0.85)


def _with_edge_strokes(grey: Array, darkness: Array) -> Array:
    """In a tight crop, strokes lie along the edge, where a closing takes them for the ground."""
    ground = quantile(grey, 0.9)
    # The darkness, if the paper is the same all over.
    simple = np.asarray(ground - np.minimum(grey, ground))
    strong = 0.5 * simple.max()
    dark = simple > strong
    if not border_of(dark).any() or not _fills_picture(dark):
        return darkness
    shade = (simple > strong / 2) & ~dilate(dark, 1 + max(dark.shape) // 20)
    if shade.mean() > 0.01:
        return darkness
    missed = dark & (darkness <= strong)
    if quantile(simple[missed], 0.5) < 0.8 * quantile(simple[dark & ~missed], 0.5):
        return darkness  # Paler than the ink: a deep shadow.
    # On even paper, what is dark and joined to strokes that were found is a stroke too.
    components = connected_components(dark)
    joined = components.only(components.sums(darkness > strong) > 0.08 * components.sums(dark))
    return np.asarray(np.maximum(darkness, masked(simple, dilate(joined, 1))))
