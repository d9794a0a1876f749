"""Reading a data set's picture files, of which there may be a great many small ones.

Pillow takes longer over a small file's header than over its pixels. But files that one program
wrote begin with the very same bytes, so each header is parsed once, and the pixels go straight to
Pillow's decoder. Anything unusual goes the usual way, by `read_picture`.
"""

import hashlib
import io
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

from PIL import Image

from cnnviz.core.arrays import Shape
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import UNPACKING_FAULTS, Files, Parts
from cnnviz.files.pictures import FAULTS, read_picture

SMALL_BYTES, SMALL_SIDE = 64 * 1024, 256
# Of a longer file, only so much counts for its checksum.
CHECKED_BYTES = 1024**2
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
# What a header may say that neither turns the pixels nor changes their meaning.
HARMLESS = {
    *("jfif", "jfif_version", "jfif_unit", "jfif_density", "comment"),
    *("dpi", "aspect", "gamma", "srgb", "chromaticity", "Software"),
}


class PictureFile(NamedTuple):
    image: Image.Image
    # Of the file, as the pixels depend on the size that they are decoded at.
    checksum: int


class Format(NamedTuple):
    mode: str
    size: tuple[int, int]
    decoder: str
    arguments: Any


def enough_for(shape: Shape, preparation: Preparation) -> int | None:
    """The side to decode at. Writing may be a small part of a photo, so all of that is decoded."""
    return None if preparation.tidy else 4 * max(shape)


def read_if_possible(files: Files, path: Parts, enough: int | None) -> PictureFile | None:
    """A JPEG may be decoded smaller, down to `enough` pixels a side."""
    try:
        content = files.read(path, SMALL_BYTES)
        image = _small_picture(content, enough)
        if image is None:
            with files.open(path) as file:
                content = file.read(CHECKED_BYTES)
                file.seek(0)
                image = read_picture(file, enough)
    except (UserError, OSError, *UNPACKING_FAULTS):
        return None
    return PictureFile(image, zlib.crc32(content))


def pixel_digest(image: Image.Image) -> bytes:
    """Equal for pictures of the same pixels, even if one is stored with more channels."""
    if image.mode.endswith("A"):
        is_opaque = image.getchannel("A").getextrema() == (255, 255)
        image = image.convert("RGB" if is_opaque else "RGBA")
    mode, levels = image.mode, image.tobytes()
    # Most colour shows in the first few pixels, which are quicker to compare.
    if mode == "RGB" and all(
        part[::3] == part[1::3] == part[2::3] for part in (levels[:48], levels)
    ):
        mode, levels = "L", levels[::3]
    return mode.encode() + hashlib.sha256(levels).digest()


def _small_picture(content: bytes, enough: int | None) -> Image.Image | None:
    """Just what `read_picture` would give, or None."""
    if len(content) == SMALL_BYTES:
        return None
    header, pixels = _png_parts(content) if content.endswith(PNG_END) else _jpeg_parts(content)
    format = _format_of(header, min(enough or SMALL_SIDE, SMALL_SIDE))
    if format is None:
        return None
    try:
        return Image.frombytes(format.mode, format.size, pixels, format.decoder, format.arguments)
    except FAULTS:
        return None


def _png_parts(content: bytes) -> tuple[bytes, bytes]:
    """Its header and its pixels. A chunk is a length, a name, the data and a checksum."""
    before, _, rest = content.partition(b"IDAT")
    pixels = rest[: -4 - len(PNG_END)]
    is_one_chunk = int.from_bytes(before[-4:]) == len(pixels)
    return before[:-4] + b"\0\0\0\0IDAT" if is_one_chunk else b"", pixels


def _jpeg_parts(content: bytes) -> tuple[bytes, bytes]:
    """The header ends with the segment that starts the scan. The decoder wants the whole file."""
    scan = content.find(b"\xff\xda") + 2
    return content[: scan + int.from_bytes(content[scan : scan + 2])] if scan > 1 else b"", content


@lru_cache(maxsize=256)
def _format_of(header: bytes, longest_side: int) -> Format | None:
    try:
        image = Image.open(io.BytesIO(header), formats=("PNG", "JPEG"))
        [(decoder, _, start, arguments)] = image.tile
    except (*FAULTS, Image.DecompressionBombError):
        return None
    is_plain = image.mode in ("L", "LA", "RGB", "RGBA") and image.info.keys() <= HARMLESS
    is_whole = start == (len(header) if header.endswith(b"IDAT") else 0)
    if not (is_plain and is_whole and max(image.size) <= longest_side):
        return None
    return Format(image.mode, image.size, decoder, arguments)
