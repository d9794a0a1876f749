"""A GIF written a frame at a time. Pillow's own writer keeps them all in memory."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from cnnviz.core.arrays import Array

# The palette's last entry, which lets the frame before show through.
UNCHANGED = 255
# So many of the commonest colours are kept exactly: grounds, text and borders.
EXACT = 40


class Palette:
    """One for the whole film, so that nothing flickers. Colours are 0xRRGGBB."""

    def __init__(self, samples: Iterable[Array]) -> None:
        found = [np.unique(sample, return_counts=True) for sample in samples]
        colours, places = np.unique(np.concatenate([f[0] for f in found]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([f[1] for f in found]))
        order = np.argsort(-counts, kind="stable")
        self.colours = _split(colours[order[:UNCHANGED]])
        if len(order) > UNCHANGED:
            # Common colours count for more, but not so much that rare ones are lost.
            rest = order[EXACT:]
            pixels = _split(np.repeat(colours[rest], (counts[rest] ** 0.3).astype(int)))
            reduced = Image.fromarray(pixels[None]).quantize(UNCHANGED - EXACT, kmeans=4)
            means = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
            self.colours = np.concatenate([self.colours[:EXACT], means[: UNCHANGED - EXACT]])
        self._entries = np.full(1 << 24, UNCHANGED, np.uint8)

    def entries(self, colours: Array) -> Array:
        """The nearest entry to each colour, worked out the first time that it is met."""
        new = np.unique(colours[self._entries[colours] == UNCHANGED])
        known = self.colours.astype(np.int32)
        for part in np.array_split(new, 1 + len(new) // 2000):
            distances = ((_split(part)[:, None] - known) ** 2).sum(axis=2)
            self._entries[part] = distances.argmin(axis=1)
        return np.asarray(self._entries[colours])


def write_gif(
    file: BinaryIO, frames: Iterable[Array], palette: Palette, fps: int, comment: str
) -> None:
    """Each frame holds only what differs from the one before; if nothing does, that one waits."""
    before: Array | None = None
    waiting: tuple[Image.Image, tuple[int, int], int] | None = None

    def flush(until: int) -> None:
        assert waiting is not None
        image, corner, since = waiting
        # A GIF counts in hundredths of a second, to at most 65,535.
        hundredths = min(65_535, round(100 * until / fps) - round(100 * since / fps))
        file.writelines(
            GifImagePlugin.getdata(
                image, corner, duration=10 * hundredths, transparency=UNCHANGED, disposal=1
            )
        )

    count = 0
    for count, frame in enumerate(frames, 1):
        changed = np.ones(frame.shape, bool) if before is None else frame != before
        rows, columns = (np.flatnonzero(changed.any(axis=axis)) for axis in (1, 0))
        if not rows.size:
            continue
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        entries = np.full(changed[box].shape, UNCHANGED, np.uint8)
        entries[changed[box]] = palette.entries(frame[box][changed[box]])
        image = Image.fromarray(entries)
        image.putpalette(palette.colours.tobytes().ljust(768, b"\0"))
        if before is None:
            notes = {"loop": 0, "comment": comment, "optimize": False}
            file.writelines(GifImagePlugin.getheader(image, info=notes)[0])
        else:
            flush(count - 1)
        before, waiting = frame, (image, (int(columns[0]), int(rows[0])), count - 1)
    flush(count)
    file.write(b";")


def _split(colours: Array) -> Array:
    return np.stack([colours >> 16, colours >> 8, colours], axis=-1).astype(np.uint8)
