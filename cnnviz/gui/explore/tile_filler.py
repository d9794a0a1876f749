"""Fills the overview's "looks for" tiles in the background, whenever the window is at rest."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage

from cnnviz.core.arrays import Array, Progress
from cnnviz.core.network import Network
from cnnviz.gui.jobs import Jobs, NewestJob
from cnnviz.gui.session import Session
from cnnviz.paint.overview import Channel
from cnnviz.paint.scales import image_of, rgb_colours
from cnnviz.workbench.explore.feature_pictures import kept_picture, looks_for

# Seconds between two sights of a growing picture.
GLIMPSE = 0.25


class TileFiller(QObject):
    changed = Signal()
    _grew = Signal(object, object, object)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        # The last of them may still be growing.
        self.pictures: dict[Channel, QImage] = {}
        self._network: Network | None = None
        self._wanted: set[Channel] = set()
        # Jobs of its own, as nobody waits for these.
        self._job = NewestJob(Jobs(session.jobs), one_at_a_time=True)
        self._grew.connect(self._show, Qt.ConnectionType.QueuedConnection)

    def fill(self, network: Network, tiles: Mapping[Channel, QRectF]) -> None:
        """These and no others: the first stage's, which are quick, and then a row at a time."""
        if network is not self._network:
            self._network, self._wanted = network, set()
            self.pictures.clear()
            self._job.cancel()
        if tiles.keys() != self._wanted:
            self._wanted = set(tiles)
            self._job.cancel()
            first = min((tile.left() for tile in tiles.values()), default=0)
            turns = {c: (t.left() > first, t.top(), t.left()) for c, t in tiles.items()}
            if channels := sorted(tiles, key=lambda channel: turns[channel]):
                self._job.start("", partial(self._work, network, channels), lambda _: None)

    def _work(self, network: Network, channels: Sequence[Channel], progress: Progress) -> None:
        last = 0.0

        def give_way(done: float) -> None:
            """To the pen, the pointer, the tour, and any work that the user has asked for."""
            progress(done)
            while self.session.jobs.running or not self.session.is_at_rest:
                time.sleep(0.05)
                progress(done)

        def show(channel: Channel, levels: Array, is_whole: bool = False) -> None:
            nonlocal last
            if is_whole or time.monotonic() > last + GLIMPSE:
                last = time.monotonic()
                self._grew.emit(network, channel, tile_image(levels))

        missing = []
        for channel in channels:
            progress(0)
            if (kept := kept_picture(network, *channel)) is None:
                missing.append(channel)
            else:
                show(channel, kept, is_whole=True)
        for channel in missing:
            give_way(0)
            levels = looks_for(network, *channel, give_way, partial(show, channel), threads=1)
            show(channel, levels, is_whole=True)

    def _show(self, network: Network, channel: Channel, picture: QImage) -> None:
        if network is self._network:
            self.pictures[channel] = picture
            self.changed.emit()


def tile_image(levels: Array) -> QImage:
    """A tile is small: of a large picture it shows the middle, and of a filter hard edges."""
    _, height, width = levels.shape
    if max(height, width) > 80:
        levels = levels[:, height // 6 : height - height // 6, width // 6 : width - width // 6]
    times = 16 if max(height, width) <= 11 else 1
    return image_of(rgb_colours(levels).repeat(times, 0).repeat(times, 1))


def has_tiles(network: Network) -> bool:
    """A drawing's filters are plain to see in their maps, and random weights look for nothing."""
    preparation = network.preparation
    reads_photos = network.input_shape[0] == 3 and preparation and not preparation.tidy
    return bool(network.training and reads_photos)
