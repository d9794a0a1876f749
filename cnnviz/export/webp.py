"""A lossless WebP written a frame at a time, and on two cores, neither of which Pillow's does."""

import io
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from cnnviz.errors import UserError
from cnnviz.export.figure import xmp_packet
from cnnviz.export.frames import Frames, Patch

# The file's flags, and a frame's.
ANIMATED, HAS_XMP, HAS_ALPHA = 0x02, 0x04, 0x10
REPLACES = 0x02
# The bytes before the first chunk: "RIFF", the size of the rest, and "WEBP".
HEAD = 12
MOST_BYTES = 4 * 10**9
FEW_CHANGES = 80_000


def write_webp(frames: Frames, path: Path) -> None:
    is_clear = frames.look.ground == "transparent"
    flags = ANIMATED | HAS_XMP | HAS_ALPHA * is_clear
    size = _numbers(frames.width - 1, frames.height - 1)
    with path.open("wb") as file:
        file.seek(HEAD)
        file.write(_chunk(b"VP8X", flags.to_bytes(4, "little") + size))
        file.write(_chunk(b"ANIM", bytes(6)))  # It has no ground of its own, and loops for ever.
        for chunk in frames.encoded(partial(_encode, is_clear), frames.patches(), threads=2):
            file.write(chunk)
            if file.tell() > MOST_BYTES:
                raise UserError("A WebP holds at most 4 GB. Make it smaller or shorter.")
        file.write(_chunk(b"XMP ", xmp_packet(frames.animation.title, frames.animation.record())))
        rest = file.tell() - 8
        file.seek(0)
        file.write(b"RIFF" + rest.to_bytes(4, "little") + b"WEBP")


def _encode(is_clear: bool, patch: Patch) -> bytes:
    """Where few pixels change, the others are left clear, so that the frame before shows."""
    is_few = int(np.count_nonzero(patch.changed)) < FEW_CHANGES
    replaces = is_clear or not is_few
    pixels = np.ascontiguousarray(patch.pixels) if replaces else patch.pixels * patch.changed
    height, width = pixels.shape
    image = Image.frombytes("RGBA", (width, height), pixels.data, "raw", "BGRa")
    still = io.BytesIO()
    # Method 0 is twice as quick on a busy picture, but cannot pack a nearly empty one.
    image.save(still, "WEBP", lossless=True, exact=True, method=int(is_few), quality=0)
    place = _numbers(patch.left // 2, patch.top // 2, width - 1, height - 1, patch.ticks(1000))
    return _chunk(b"ANMF", place + bytes([REPLACES * replaces]) + still.getvalue()[HEAD:])


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def _numbers(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)
