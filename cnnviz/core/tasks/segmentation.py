"""Segmentation: a class for each pixel. The output has a map of scores for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Shape, frozen, shape_text
from cnnviz.core.losses.cross_entropy import cross_entropy_objective
from cnnviz.core.movements import STILL, warped_mask, winners
from cnnviz.core.operations import Objective
from cnnviz.core.tasks.base import Habits, Task
from cnnviz.core.tasks.marks import Marks, Measure, confusion_of, mean_of_known, tallied
from cnnviz.core.trace import LossName, Recording
from cnnviz.errors import UserError

# In a mask: a pixel that counts in neither the loss nor the measure.
IGNORED = 255
# The name of class 0.
BACKGROUND = "background"


class Segmentation(Task, frozen=True, tag="segmentation"):
    # How much a pixel of each class counts in the loss. Empty where all count alike.
    weights: tuple[float, ...] = ()

    title = "Segmentation"
    losses = ("cross_entropy",)
    wanted = "a map of scores for each class"
    advice = "End it with a 1 × 1 convolution that has a filter for each class, as unet does."
    measure = Measure("iou", "IoU", "IoU")
    counted = "pixels"
    habits = Habits(
        batch_size=16, rate_factor=5, augments=True, pixels=350_000_000, architecture="unet"
    )

    def __post_init__(self) -> None:
        if not all(0 < weight < 1e6 for weight in self.weights):
            raise UserError("A class's weight must be above 0, and below 1,000,000.")

    @classmethod
    def weighing(cls, masks: Array, class_count: int) -> "Segmentation":
        """Rare classes count more, by the cube root of how much rarer than the commonest they
        are. Counted alike, a thin class is cheapest left out."""
        sizes = np.maximum(cls().class_sizes(masks, class_count), 1)
        return cls(tuple(np.cbrt(sizes.max() / sizes).clip(1, 10).round(1).tolist()))

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if len(self.weights) not in (0, shape[0]):
            raise UserError(f"There are {len(self.weights)} weights for {shape[0]} classes.")

    def suits(self, shape: Shape) -> bool:
        return len(shape) == 3 and shape[0] > 1 and shape[1:] != (1, 1)

    def encode(self, label: Any, shape: Shape) -> Array:
        """From a mask of class numbers: a map for each class, with its weight at its pixels."""
        mask = np.asarray(label)
        is_mask = mask.shape == shape[1:] and mask.dtype.kind in "biu"
        if not (is_mask and ((mask >= 0) & (mask < shape[0]) | (mask == IGNORED)).all()):
            raise UserError(
                f"The label should be a mask of {shape_text(shape[1:])} whole numbers, each from "
                f"0 to {shape[0] - 1}, or {IGNORED} to be ignored."
            )
        one_hot = np.arange(shape[0])[:, None, None] == mask
        return np.asarray(one_hot * np.reshape(self.weights or 1, (-1, 1, 1)))

    def probabilities(self, recording: Recording) -> Array:
        if recording.last.layer.gives == "probabilities":
            return recording.output
        return frozen(np.exp(recording.log_probabilities).astype(recording.output.dtype))

    def decode(self, recording: Recording) -> Array:
        return frozen(recording.array(recording.scores).argmax(axis=0))

    def objective(self, loss: LossName, architecture: Architecture) -> Objective:
        size = architecture.last.shape[1:]
        return Objective(
            cross_entropy_objective, size, from_scores=True, settings=(0, *self.weights)
        )

    def targets(self, labels: Sequence[Array] | Array, shape: Shape) -> Array:
        """A data set's masks may be finer than its pictures, to be measured at their own size."""
        masks = (m if m.shape == shape[1:] else self.moved(m, STILL, shape) for m in labels)
        return np.array(list(masks))

    def moved(self, label: Array, movement: Array, shape: Shape) -> Array:
        return warped_mask(label, movement, shape[1:], IGNORED)

    def answers(self, evidence: Array, labels: Array) -> list[Array]:
        return [winners(scores, labels.shape[1:]) for scores in evidence]

    def mark(self, answers: Sequence[Array], labels: Array, class_count: int) -> Marks:
        pairs = enumerate(zip(labels, answers, strict=True))
        tallies = np.concatenate(
            [tallied(n, mask.ravel(), found.ravel(), class_count) for n, (mask, found) in pairs]
        )
        tallies = tallies[tallies[:, 1] < class_count]
        confusion = confusion_of(tallies, class_count)
        shared = confusion.diagonal()
        either = confusion.sum(axis=0) + confusion.sum(axis=1) - shared
        ious = np.where(either > 0, shared / np.maximum(either, 1), np.nan)
        return Marks(mean_of_known(ious[1:]), tallies, ious)

    def class_sizes(self, labels: Array, class_count: int) -> Array:
        sizes = np.zeros(IGNORED + 1, np.int64)
        for mask in labels:
            sizes += np.bincount(mask.ravel(), minlength=len(sizes))
        return sizes[:class_count]

    def renumbered(self, labels: Array, numbers: Array) -> Array:
        table = np.full(IGNORED + 1, IGNORED, np.uint8)
        table[: len(numbers)] = numbers
        return np.asarray(table[labels])
