"""Labelled pictures to train on."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.preparation import Preparation


def checksums(arrays: Iterable[Array]) -> Array:
    """To shuffle pictures by. Unlike a place in a list, it survives adding and removing others."""
    return np.array([zlib.crc32(array.tobytes()) for array in arrays], np.int64)


@dataclass(frozen=True, eq=False)
class Split:
    # uint8, (N, C, H, W).
    pictures: Array
    # int64, (N,).
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Array | slice) -> "Split":
        return Split(self.pictures[chosen], self.labels[chosen])

    def joined(self, other: "Split") -> "Split":
        pictures = np.concatenate([self.pictures, other.pictures])
        return Split(pictures, np.concatenate([self.labels, other.labels]))

    def input(self, number: int) -> Array:
        """One picture as a network trained on this data reads it: float32, from 0 to 1."""
        return np.asarray(self.pictures[number] / np.float32(255))


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    classes: tuple[str, ...]
    # Validation pictures are split off from these when a run starts.
    train: Split
    # Only for the final figure.
    test: Split
    # Makes a new picture look like these. Its mean and std are 0 and 1.
    preparation: Preparation
    # Stray and unreadable files that were left out.
    skipped: int = 0
    # It had no test pictures of its own, so some were set aside.
    test_is_set_aside: bool = False
    origin: Literal["bundled", "folders", "other"] = "other"

    @property
    def input_shape(self) -> Shape:
        return tuple(self.train.pictures.shape[1:])

    def numbered_as(self, classes: tuple[str, ...]) -> "DataSet":
        """For a network that knows these same classes in another order."""
        if classes == self.classes or sorted(classes) != sorted(self.classes):
            return self
        numbers = np.array([classes.index(name) for name in self.classes], np.int64)
        train, test = (Split(s.pictures, numbers[s.labels]) for s in (self.train, self.test))
        return replace(self, classes=classes, train=train, test=test)
