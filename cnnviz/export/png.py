"""A PNG in which each row is stored as its difference from the row above.

That suits maps, whose cells are many rows tall. Pillow's own writer tries four filters on every
row, which takes longer than all the rest of an export.
"""

import io
import struct
import zlib
from collections.abc import Mapping

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo, putchunk

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {"L": 0, "RGB": 2, "RGBA": 6}
# The number of that filter, which begins each row.
UP = 2


def encode_png(image: Image.Image, texts: Mapping[str, str], pixels_per_metre: int) -> bytes:
    levels = np.asarray(image).reshape(image.height, -1)
    rows = np.empty((image.height, 1 + levels.shape[1]), np.uint8)
    rows[:, 0], rows[0, 1:] = UP, levels[0]
    np.subtract(levels[1:], levels[:-1], out=rows[1:, 1:])
    notes, file = PngInfo(), io.BytesIO()
    for key, text in texts.items():
        notes.add_text(key, text)
    file.write(SIGNATURE)
    putchunk(file, b"IHDR", struct.pack(">IIBB3x", *image.size, 8, COLOUR_TYPES[image.mode]))
    putchunk(file, b"pHYs", struct.pack(">IIB", pixels_per_metre, pixels_per_metre, 1))
    for name, content, _ in notes.chunks:
        putchunk(file, name, content)
    putchunk(file, b"IDAT", zlib.compress(rows.data, level=2))
    putchunk(file, b"IEND")
    return file.getvalue()
