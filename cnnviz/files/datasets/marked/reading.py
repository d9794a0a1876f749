"""Opening the texts and the pictures of a marked data set, and choosing its test pictures."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from cnnviz import limits
from cnnviz.core.arrays import Pair
from cnnviz.core.data import first_copies
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import UNPACKING_FAULTS, Files, Parts, shown
from cnnviz.files.datasets.splitting import Sides, choose_sides
from cnnviz.files.pictures import read_picture, stored_size

# What sets right a picture that EXIF turns by a quarter, by the turn that it undoes.
UNTURNS = {
    Image.Transpose.ROTATE_90: Image.Transpose.ROTATE_270,
    Image.Transpose.ROTATE_270: Image.Transpose.ROTATE_90,
    Image.Transpose.TRANSPOSE: Image.Transpose.TRANSPOSE,
    Image.Transpose.TRANSVERSE: Image.Transpose.TRANSVERSE,
}


def bytes_in(files: Files, path: Parts, is_large: bool = False) -> bytes:
    """A large file is about a whole data set, and not about one picture."""
    most = limits.ANNOTATIONS_BYTES if is_large else limits.TEXT_FILE_BYTES
    with files.open(path) as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise UserError(f"{shown(path)} is larger than the limit of {most // 1024**2} MiB.")
    return content


def text_in(files: Files, path: Parts, is_large: bool = False) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(bytes_in(files, path, is_large)), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{shown(path)} is not UTF-8 text. Save it again with that encoding.")
    return text


class Opened(NamedTuple):
    # Perhaps decoded smaller than it is.
    image: Image.Image
    # Its own width and height.
    size: Pair


def opened(
    files: Files, path: Parts, enough: int | None = None, marked_size: Pair | None = None
) -> Opened | None:
    """None if it cannot be read. Some tools ignore a photo's orientation: if it was marked at a
    size that shows so, it is left lying on its side."""
    try:
        with files.open(path) as file:
            content = file.read()
        image = read_picture(io.BytesIO(content), enough)
        (width, height), turn = stored_size(io.BytesIO(content))
    except (UserError, OSError, *UNPACKING_FAULTS):
        return None
    if turn not in UNTURNS:
        return Opened(image, (width, height))
    if marked_size and (marked_size[0] - marked_size[1]) * (width - height) > 0:
        return Opened(image.transpose(UNTURNS[turn]), (width, height))
    return Opened(image, (height, width))


def has_colour(images: Sequence[Image.Image]) -> bool:
    small = (np.asarray(image.resize((32, 32)).convert("RGB")) for image in images)
    return any((np.ptp(pixels, axis=2) > 12).any() for pixels in small)


def spread_over(paths: Sequence[Parts], count: int) -> Sequence[Parts]:
    """Up to so many, from first to last."""
    return paths[:: -(-len(paths) // count) or 1]


def sides_of(own_test: Sequence[bool], digests: Sequence[bytes]) -> Sides:
    """Which pictures are for training and which for the test, with no picture on both sides."""
    if len(digests) < 3:
        raise UserError(f"it has {len(digests)} marked pictures that can be used, and needs three.")
    checksums = np.array([int.from_bytes(digest[:4]) for digest in digests])
    one_class = np.zeros(len(digests), np.int64)
    sides = choose_sides(
        np.array(own_test, bool), one_class, first_copies(digests), checksums, "picture"
    )
    if not sides.for_test.any():
        raise UserError("its pictures are all the same, so none can be kept for the test.")
    return sides
