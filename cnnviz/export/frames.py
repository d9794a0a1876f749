"""An animation's frames as pixels, and what changes from each to the next."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from cnnviz.core.arrays import Array, Progress
from cnnviz.export.animations import Animation
from cnnviz.export.choices import Look, VideoOptions
from cnnviz.export.figure import painted_pixels
from cnnviz.export.painters import KeptBands

# Frames with more pixels than this take enough memory to be handled sparingly.
LARGE_FRAME = 2560 * 1600

Item = TypeVar("Item")
Made = TypeVar("Made")


class Patch(NamedTuple):
    """The part of a frame that differs from the one before. It stays until the next is due."""

    # Premultiplied 0xAARRGGBB, and which of them have changed.
    pixels: Array
    changed: Array
    left: int
    top: int
    # In seconds.
    start: float
    end: float

    def ticks(self, per_second: int) -> int:
        """Its length, rounded so that the errors of many do not add up."""
        return round(per_second * self.end) - round(per_second * self.start)


class Frames:
    """An animation at one size and frame rate. Frames are painted when needed, and not kept."""

    def __init__(
        self, animation: Animation, look: Look, video: VideoOptions, progress: Progress
    ) -> None:
        self.animation, self.look, self.video, self.progress = animation, look, video, progress
        self.count = animation.frame_count(video)
        self.width, self.height = animation.pixels(video)
        self.is_large = self.width * self.height > LARGE_FRAME
        self._bands: KeptBands = {}

    def at(self, number: int) -> Array:
        """Premultiplied 0xAARRGGBB by row and column."""
        figure, scale = self.animation.figure(number / (self.count - 1), self.video)
        return painted_pixels(figure, self.look, scale, self._bands)

    def __iter__(self) -> Iterator[Array]:
        for number in range(self.count):
            self.progress(number / self.count)
            yield self.at(number)

    def patches(self) -> Iterator[Patch]:
        """The first is the whole frame. Frames in which nothing changes have none."""
        frames, fps = iter(self), self.video.fps
        before, end = next(frames), self.count / fps
        patch = Patch(before, np.ones(before.shape, bool), 0, 0, 0, end)
        for number, frame in enumerate(frames, 1):
            changed = frame != before
            if len(rows := np.flatnonzero(changed.any(axis=1))):
                yield patch._replace(end=number / fps)
                columns = np.flatnonzero(changed.any(axis=0))
                # WebP can place a patch only at even rows and columns.
                top, left = int(rows[0]) // 2 * 2, int(columns[0]) // 2 * 2
                box = np.s_[top : rows[-1] + 1, left : columns[-1] + 1]
                patch, before = Patch(frame[box], changed[box], left, top, number / fps, end), frame
        yield patch

    def encoded(
        self, encode: Callable[[Item], Made], items: Iterable[Item], threads: int
    ) -> Iterator[Made]:
        """In order. Other threads encode a few items while this one paints the next."""
        waiting: deque[Future[Made]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for item in items:
                waiting.append(pool.submit(encode, item))
                if len(waiting) > (1 if self.is_large else 2 * threads):
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)
