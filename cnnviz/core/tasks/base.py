"""What every task provides."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, Shape, shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.operations import Objective
from cnnviz.core.tasks.marks import Marks, Measure
from cnnviz.core.trace import LossName, Recording
from cnnviz.errors import UserError

# The setting that says how many channels or numbers a layer gives, by what its bias counts.
WIDTHS = {"unit": "units", "filter": "filters"}


class Habits(NamedTuple):
    """How a task is trained where nobody says otherwise."""

    batch_size: int = 32
    # Times the optimizer's usual rate.
    rate_factor: float = 1
    augments: bool = False
    # If not 0, the epochs are as many as it takes to meet so many pixels.
    pixels: int = 0
    # A built-in one that is made for it.
    architecture: str = ""


class Task(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """Owns the meaning of the output: what it should be, how wrong it is, and what it answers.

    A label is the right answer for one picture: a class, a mask, boxes, or the picture itself. A
    target is a label in the form that the loss takes. `shape` is always the output's.
    """

    title: ClassVar[str]
    # The first is used where the network's own is not among them.
    losses: ClassVar[tuple[LossName, ...]]
    # What the output must be, and how to make it so, for the message where it is not.
    wanted: ClassVar[str]
    advice: ClassVar[str]
    measure: ClassVar[Measure]
    # What has a class: pictures, pixels or boxes.
    counted: ClassVar[str] = "pictures"
    habits: ClassVar[Habits] = Habits()

    # The network's shape.

    def suits(self, shape: Shape) -> bool:
        """Whether an output of this shape can mean what the task needs."""
        raise NotImplementedError

    def class_count(self, shape: Shape) -> int:
        """How many classes an output of this shape tells apart; 0 if it has none."""
        return shape[0]

    def head_width(self, input_shape: Shape, class_count: int) -> int:
        """How many units or filters the last layer with weights needs."""
        return class_count

    def first_head(self, drawn: Params) -> Params:
        """That layer's weights at the start of training, given the usual random ones."""
        return drawn

    def check(self, shape: Shape) -> None:
        if not self.suits(shape):
            raise UserError(
                f"This network ends in {shape_text(shape)} numbers, not in {self.wanted}. "
                f"{self.advice}"
            )

    def fit(self, architecture: Architecture, input_shape: Shape, class_count: int) -> Architecture:
        """The same layers on this input, with the last dense or convolution made to suit."""
        layers = list(architecture.layers)
        if (place := head_of(architecture)) is not None:
            width = {_width_setting(layers[place]): self.head_width(input_shape, class_count)}
            layers[place] = replace(layers[place], **width)
        try:
            fitted = Architecture(input_shape, layers)
        except UserError as error:
            raise UserError(
                f"This network cannot work on pictures of {shape_text(input_shape)} in "
                f"{class_count} classes. {error}"
            ) from error
        if not self.suits(fitted.last.shape):
            # In the shape that the user knows, if that is as wrong.
            self.check(architecture.last.shape)
            self.check(fitted.last.shape)
        if self.class_count(fitted.last.shape) not in (0, class_count):
            raise UserError(
                f"This network ends in {shape_text(fitted.last.shape)} numbers, not in one score "
                f"for each of the {class_count} classes. {self.advice}"
            )
        return fitted

    # One pass.

    def loss_for(self, wanted: LossName) -> LossName:
        return wanted if wanted in self.losses else self.losses[0]

    def encode(self, label: Any, shape: Shape) -> Array:
        """The right answer as a target for an output of this shape."""
        raise NotImplementedError

    def probabilities(self, recording: Recording) -> Array:
        """Each class's, along the first axis."""
        raise NotImplementedError

    def decode(self, recording: Recording) -> Any:
        """The network's answer, in the form that `encode` takes."""
        raise NotImplementedError

    def label_of(self, recording: Recording) -> Any:
        """A label to go backward from where none is known: usually the network's own answer."""
        return self.decode(recording)

    # Training. Labels come stacked, as a split holds them.

    def objective(self, loss: LossName, architecture: Architecture) -> Objective:
        raise NotImplementedError

    def labels_for(self, pictures: Array, labels: Array) -> Array:
        """What to learn from these pictures and their labels."""
        return labels

    def targets(self, labels: Sequence[Array] | Array, shape: Shape) -> Array:
        """As the objective takes them."""
        return np.asarray(labels)

    def moved(self, label: Array, movement: Array, shape: Shape) -> Array:
        """One picture's label, after the picture has been read through a movement."""
        return label

    def batch_scores(self, measures: Array, labels: Array) -> list[float] | None:
        """Each picture's measure, if the objective's measures give it at no cost."""
        return None

    # Testing.

    def answers(self, evidence: Array, labels: Array) -> Sequence[Any]:
        """For each picture, from the objective's measures or, if it has none, from the scores."""
        raise NotImplementedError

    def mark(self, answers: Sequence[Any], labels: Array, class_count: int) -> Marks:
        raise NotImplementedError

    def outcomes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """The names of a confusion matrix's rows and columns."""
        return classes

    def class_sizes(self, labels: Array, class_count: int) -> Array:
        """How many of what is `counted` each class has."""
        return np.bincount(labels, minlength=class_count)

    def renumbered(self, labels: Array, numbers: Array) -> Array:
        """With class n called numbers[n]."""
        return np.asarray(numbers[labels])


def head_of(architecture: Architecture) -> int | None:
    """The place of the last dense layer or convolution."""
    places = [n for n, layer in enumerate(architecture.layers) if _width_setting(layer)]
    return places[-1] if places else None


def _width_setting(layer: Layer) -> str:
    (counted, *_) = layer.param_axes.get("bias", ("",))
    return WIDTHS.get(counted, "")
