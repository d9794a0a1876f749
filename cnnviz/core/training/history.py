"""What a run remembers of itself. However long it goes on, each list stays short."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import msgspec

from cnnviz.core.network import Network

POINTS = 1000
CHECKS = 300
SNAPSHOTS = 60
SNAPSHOT_BYTES = 128 * 1024**2


class Point(msgspec.Struct, frozen=True, array_like=True):
    """Training loss and accuracy over some batches, as they were met: augmented, with dropout."""

    # Batches done by the end of these.
    step: int
    pictures: int
    loss: float
    accuracy: float

    def joined(self, later: "Point") -> "Point":
        pictures = self.pictures + later.pictures
        share = later.pictures / pictures
        return Point(
            later.step,
            pictures,
            self.loss + share * (later.loss - self.loss),
            self.accuracy + share * (later.accuracy - self.accuracy),
        )


class Check(msgspec.Struct, frozen=True):
    """A pause to try the weights on the validation pictures."""

    step: int
    epoch: float
    rate: float
    loss: float
    accuracy: float
    # Over the batches since the check before. None before the first batch.
    training: Point | None
    # By layer: the length of the last batch's gradient.
    gradient_sizes: dict[str, float]
    # By ReLU layer: the channels that were 0 all over for every validation picture.
    dead_channels: dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    check: Check
    network: Network

    @property
    def step(self) -> int:
        return self.check.step


class Stepped(Protocol):
    @property
    def step(self) -> int: ...


Item = TypeVar("Item", bound=Stepped)


def thinned(items: Sequence[Item], most: int) -> tuple[Item, ...]:
    """Keeps both ends, and more of the early steps, in which most changes."""
    kept = list(items)
    while len(kept) > most:
        places = [math.sqrt(item.step) for item in kept]
        del kept[min(range(1, len(kept) - 1), key=lambda n: places[n + 1] - places[n - 1])]
    return tuple(kept)


def snapshot_room(network: Network) -> int:
    return max(3, min(SNAPSHOTS, SNAPSHOT_BYTES // (4 * network.architecture.parameters)))


def extended(curve: tuple[Point, ...], batches: Sequence[Point]) -> tuple[Point, ...]:
    """Add single batches to a curve. As it grows, each point comes to stand for more of them."""
    points = list(curve)
    for batch in batches:
        span = _span(batch.step)
        if batch.step > 1 and span != _span(batch.step - 1):
            earlier, points = points, []
            for point in earlier:
                _add(points, point, span)
        _add(points, batch, span)
    return tuple(points)


def _span(step: int) -> int:
    return 1 << ((step - 1) // POINTS).bit_length()


def _add(points: list[Point], point: Point, span: int) -> None:
    if points and (points[-1].step - 1) // span == (point.step - 1) // span:
        points[-1] = points[-1].joined(point)
    else:
        points.append(point)
