"""Which pictures each batch of a run holds, and how they reach the engine.

The engine itself fetches and augments pictures whose label is one class. Other batches are
assembled here: a mask or boxes have to move with their picture, and sounds and texts vary in ways
of their own.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.data import DataSet, Split
from cnnviz.core.movements import warped_picture
from cnnviz.core.tasks import Task
from cnnviz.core.training.compiled.engine import Engine
from cnnviz.core.training.settings import Augmentation, Settings

# Batches that are assembled before the engine takes them hold about so many numbers together.
ASSEMBLED_NUMBERS = 16_000_000


class Served(NamedTuple):
    """Some batches in a row, ready for the engine to run."""

    # As the engine knows its pictures, and the changes that it has still to make to them.
    numbers: Array
    augmentation: Augmentation | None
    # Each picture's class, where it has just one.
    labels: Array


class Feeder:
    """Shuffles a run's pictures anew for each epoch, and serves them to its engine."""

    def __init__(
        self, engine: Engine, data: DataSet, task: Task, numbers: Array, inputs: Split | None
    ) -> None:
        """An epoch has the pictures of these numbers. With no `inputs`, batches are assembled."""
        self._engine, self._data, self._task, self._numbers = engine, data, task, numbers
        self._assembles, self._size = inputs is None, engine.plan.program.batch_size
        self._epoch = -1
        if inputs is not None:
            engine.feed(inputs.pictures, inputs.labels)

    def most_batches(self, wanted: int) -> int:
        """So many can be served at once."""
        batch_numbers = self._size * math.prod(self._engine.architecture.input_shape)
        fitting = max(1, ASSEMBLED_NUMBERS // batch_numbers)
        return min(wanted, fitting) if self._assembles else wanted

    def serve(self, step: int, count: int, settings: Settings, threads: int) -> Served:
        """The batches that follow so many steps. They must lie within one epoch."""
        size, architecture = self._size, self._engine.architecture
        epoch, place = divmod(step, math.ceil(len(self._numbers) / size))
        if epoch != self._epoch:
            self._order = np.random.default_rng([settings.seed, epoch]).permutation(self._numbers)
            self._epoch, self._labels = epoch, self._data.train.groups[self._order]
        part = slice(place * size, (place + count) * size)
        numbers, labels = self._order[part], self._labels[part]
        if not self._assembles:
            return Served(numbers, settings.augmentation, labels)
        shapes = architecture.input_shape, architecture.last.shape

        def batch(number: int) -> tuple[Array, Array]:
            random = np.random.default_rng([settings.seed, step + number, size])
            own = numbers[number * size : (number + 1) * size]
            return assembled(self._data, self._task, own, shapes, settings.augmentation, random)

        with ThreadPoolExecutor(threads) as pool:
            inputs, targets = zip(*pool.map(batch, range(count)), strict=True)
        self._engine.feed(np.concatenate(inputs), np.concatenate(targets))
        return Served(np.arange(len(numbers)), None, labels)


def assembled(
    data: DataSet,
    task: Task,
    numbers: Array,
    shapes: tuple[Shape, Shape],
    changes: Augmentation | None,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """The inputs and targets of these training pictures, for an input and output of the shapes."""
    pictures, labels = varied(data, task, numbers, shapes, changes, random)
    return pictures, task.targets(task.labels_for(pictures, labels), shapes[1])


def varied(
    data: DataSet,
    task: Task,
    numbers: Array,
    shapes: tuple[Shape, Shape],
    changes: Augmentation | None,
    random: np.random.Generator,
) -> tuple[Array, Any]:
    """The same pictures, changed at random, with their labels moved along."""
    (_, *size), output_shape = shapes
    split = data.train
    if data.variation and changes:
        return data.variation(numbers, random), split.labels[numbers]
    if split.pictures.dtype != np.uint8 or not (changes or shapes[0] != data.input_shape):
        return split.pictures[numbers], split.labels[numbers]
    changes, (channels, *whole) = changes or Augmentation(), data.input_shape
    moves = [random_movement(changes, whole, size, random) for _ in numbers]
    gains = 1 + changes.contrast * random.uniform(-1, 1, (len(numbers), 1))
    if channels > 1:  # The light's colour varies too, but less.
        gains = gains + changes.contrast / 2 * random.uniform(-1, 1, (len(numbers), channels))
    pictures, labels = [], []
    for number, move, gain in zip(numbers.tolist(), moves, gains, strict=True):
        pictures.append(warped_picture(split.pictures[number], move, tuple(size), gain))
        labels.append(task.moved(split.labels[number], move, output_shape))
    return np.array(pictures), labels


def random_movement(
    changes: Augmentation, whole: Sequence[int], part: Sequence[int], random: np.random.Generator
) -> Array:
    """Shows a part of this size from anywhere in a whole picture. It has no waves."""
    turn, slant, wide, tall, across, down, side = random.uniform(-1, 1, 7).tolist()
    angle, slant = math.radians(changes.turn) * turn, changes.slant * slant
    cos, sin = math.cos(angle), math.sin(angle)
    wide, tall = 1 + changes.zoom * wide, 1 + changes.zoom * tall
    if changes.mirror and side > 0:
        wide = -wide
    rows = []
    turning = (cos, slant * cos - sin), (sin, slant * sin + cos)
    # In pixels, for x and then for y.
    for full, shown, shift, (by_x, by_y) in zip(
        whole[::-1], part[::-1], (across, down), turning, strict=True
    ):
        middle = int(random.integers(full - shown + 1)) + shown * (0.5 + changes.shift * shift)
        by_x, by_y = by_x * part[1] * wide, by_y * part[0] * tall
        rows.append([by_x / full, by_y / full, (middle - (by_x + by_y) / 2) / full])
    return np.array(rows)
