"""A GIF written a frame at a time. Pillow's own writer keeps them all in memory."""

import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image

from cnnviz.core.arrays import Array
from cnnviz.export.figure import record_text
from cnnviz.export.frames import Frames, Patch

# The palette's last entry, which lets the frame before show through.
UNCHANGED = 255
# So many of the commonest colours are kept exactly: grounds, text and borders.
EXACT = 40
# The palette is made from a twelfth of the frames, but within these bounds.
FEWEST_SAMPLES, MOST_SAMPLES = 8, 24
# The bytes before the pixels of a plain GIF: its header, 256 colours, and the picture's place.
PLAIN_HEAD = 13 + 3 * 256 + 10
RGB = 0xFFFFFF


class Palette:
    """One for the whole animation, so that nothing flickers."""

    def __init__(self, samples: Iterable[Array]) -> None:
        found = [np.unique(sample & RGB, return_counts=True) for sample in samples]
        met, counts = map(np.concatenate, zip(*found, strict=True))
        colours, which = np.unique(met, return_inverse=True)
        amounts = np.bincount(which, counts)
        commonest = np.argsort(-amounts, kind="stable")
        colours, amounts = colours[commonest], amounts[commonest]
        self.colours = _split(colours)
        if len(colours) > UNCHANGED:
            # Common colours count for more, but not so much that rare ones are lost.
            pixels = _split(np.repeat(colours[EXACT:], (amounts[EXACT:] ** 0.3).astype(int)))
            pixels = pixels[:: 1 + len(pixels) // 20_000]
            reduced = Image.fromarray(pixels[None]).quantize(UNCHANGED - EXACT, kmeans=4)
            means = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
            self.colours = np.concatenate([self.colours[:EXACT], means[: UNCHANGED - EXACT]])
        # For red, green and blue: the squared distance from each level to each entry's.
        self._squares = (np.arange(256, dtype=np.int32)[:, None] - self.colours.T[:, None]) ** 2
        self._entries = np.full(RGB + 1, UNCHANGED, np.uint8)

    def entries(self, pixels: Array) -> Array:
        """The nearest entry to each pixel's colour, worked out the first time that it is met."""
        colours = pixels & RGB
        entries = self._entries.take(colours)
        is_new = entries == UNCHANGED
        new, (red, green, blue) = np.unique(colours[is_new]), self._squares
        for part in np.array_split(new, 1 + len(new) // 1000):
            distances = red[part >> 16] + green[part >> 8 & 255] + blue[part & 255]
            self._entries[part] = distances.argmin(axis=1)
        entries[is_new] = self._entries[colours[is_new]]
        return np.asarray(entries)

    def image(self, entries: Array) -> Image.Image:
        image = Image.fromarray(entries)
        image.putpalette(self.colours.tobytes().ljust(3 * 256, b"\0"))
        return image


def write_gif(frames: Frames, path: Path) -> None:
    palette = Palette(_samples(frames))
    # The record comes first in the file, but is whole only once every frame has been painted.
    with tempfile.TemporaryFile(dir=path.parent) as body, path.open("wb") as file:
        body.writelines(frames.encoded(partial(_encode, palette), frames.patches(), threads=1))
        notes = {"loop": 0, "comment": record_text(frames.animation.record()), "optimize": False}
        screen = palette.image(np.zeros((frames.height, frames.width), np.uint8))
        file.writelines(GifImagePlugin.getheader(screen, info=notes)[0])
        body.seek(0)
        shutil.copyfileobj(body, file)
        file.write(b";")


def _samples(frames: Frames) -> Iterator[Array]:
    count = min(max(frames.count // 12, FEWEST_SAMPLES), MOST_SAMPLES, frames.count)
    for number in np.linspace(0, frames.count - 1, count).astype(int).tolist():
        frames.progress(0)  # So that Cancel is heard.
        yield frames.at(number)[::2, ::2]


def _encode(palette: Palette, patch: Patch) -> bytes:
    image = palette.image(np.where(patch.changed, palette.entries(patch.pixels), UNCHANGED))
    # Only when it writes to a real file does Pillow let other threads run.
    with tempfile.TemporaryFile() as file:
        image.save(file, "GIF", optimize=False, interlace=False)
        file.seek(PLAIN_HEAD)
        compressed = file.read()[:-1]
    # The flags 0b101 say that the patch stays on the screen, and that one entry is see-through.
    hundredths = min(0xFFFF, patch.ticks(100))
    control = struct.pack("<3sBHBx", b"!\xf9\x04", 0b101, hundredths, UNCHANGED)
    return control + struct.pack("<c4Hx", b",", patch.left, patch.top, *image.size) + compressed


def _split(colours: Array) -> Array:
    """Into red, green and blue, along a new last axis."""
    return np.stack([colours >> 16, colours >> 8, colours], axis=-1).astype(np.uint8)
