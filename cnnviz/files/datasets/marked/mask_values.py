"""Reading a mask as colours, packed as 0xRRGGBB. A number is a grey."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from cnnviz import limits
from cnnviz.core.arrays import Array
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import UNPACKING_FAULTS, Files, Parts, shown
from cnnviz.files.pictures import FAULTS, FORMATS

GREY, WHITE = 0x010101, 0xFFFFFF


class Mask(NamedTuple):
    colours: Array
    is_lossy: bool
    # If it has a palette: each colour's number in that.
    palette: Mapping[int, int]


def read_mask(files: Files, path: Parts) -> Mask | None:
    try:
        with files.open(path) as file:
            image = Image.open(io.BytesIO(file.read()), formats=FORMATS)
        if image.width * image.height <= limits.MASK_PIXELS:
            is_lossy = image.format in ("JPEG", "MPO", "AVIF")
            return _as_colours(ImageOps.exif_transpose(image), is_lossy)
    except Image.DecompressionBombError:
        pass
    except (*FAULTS, *UNPACKING_FAULTS):
        return None
    raise UserError(
        f"{shown(path)} is larger than a mask's limit of {limits.MASK_PIXELS // 10**6} megapixels."
    )


def _as_colours(image: Image.Image, is_lossy: bool) -> Mask:
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float64))
        if image.mode == "F" and values.max() <= 1 and (values % 1).any():
            values *= 255
        # 65535 is white, and −1 is ignored as 255 is.
        values = np.where(values < 0, 255, values / 257 if values.max() > 255 else values)
        return Mask(np.rint(values).clip(0, 255).astype(np.int32) * GREY, is_lossy, {})
    if image.mode == "P":
        numbers = np.asarray(image)
        table = np.resize(packed(np.reshape(image.getpalette() or [0] * 3, (-1, 3))), 256)
        used = np.flatnonzero(np.bincount(numbers.ravel()))
        if len(set(table[used])) < len(used):  # Nobody chose these colours.
            return Mask(numbers.astype(np.int32) * GREY, False, {})
        if "transparency" not in image.info:
            return Mask(table[numbers], False, {int(table[n]): int(n) for n in used})
    if not image.has_transparency_data:
        if image.mode in ("1", "L"):
            return Mask(np.asarray(image.convert("L"), np.int32) * GREY, is_lossy, {})
        return Mask(packed(np.asarray(image.convert("RGB"))), is_lossy, {})
    # A layer that was painted over the picture: what is clear is background.
    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = packed(pixels), pixels[..., 3]
    painted = alpha > alpha.max() // 2
    if not painted.all() and not colours[painted].any():
        colours[:] = WHITE
    return Mask(colours * painted, is_lossy, {})


def packed(pixels: Array) -> Array:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return np.asarray(red << 16 | green << 8 | blue)


def unpacked(colours: Array | Sequence[int]) -> Array:
    return np.asarray(np.asarray(colours, np.int32)[..., None] >> np.array([16, 8, 0]) & 255)


def thinned(colours: Array) -> Array:
    """Enough of a large mask to judge it by."""
    step = max(colours.shape) // 1024 + 1
    return colours[::step, ::step]


def are_flat(colours: Array, is_lossy: bool) -> Array:
    """Which pixels are like their four neighbours."""
    levels = np.pad(
        unpacked(colours) if is_lossy else colours[..., None], ((1, 1), (1, 1), (0, 0)), "edge"
    )
    own = levels[1:-1, 1:-1]
    others = levels[2:, 1:-1], levels[:-2, 1:-1], levels[1:-1, 2:], levels[1:-1, :-2]
    return np.asarray(np.max([abs(own - other) for other in others], axis=(0, 3)) <= 10 * is_lossy)


def counted(colours: Array) -> dict[int, int]:
    """By runs, of which a mask has few."""
    row = colours.ravel()
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    values, places = np.unique(row[starts], return_inverse=True)
    counts = np.bincount(places, np.diff(starts, append=len(row))).astype(np.int64)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
