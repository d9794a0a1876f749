"""The record of one pass. Everything that the learner sees is read from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, is_finite
from cnnviz.core.layers import LayerTrace
from cnnviz.core.layers.softmax import log_softmax
from cnnviz.core.terms import INPUT, ArrayRef, Cell
from cnnviz.errors import UserError

LossName = Literal["cross_entropy", "squared_error", "detection"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recording:
    """Every number of a pass. A `Trace` is one that also knows its network."""

    architecture: Architecture
    input: Array
    layers: Mapping[str, LayerTrace]
    dropout_seed: int | None = None
    label: int | None = None
    target: Array | None = None
    loss_name: LossName | None = None
    loss: float | None = None
    # The layer at which backward began, and the gradient that it was given there.
    start: tuple[str, Array] | None = None
    input_grad: Array | None = None

    def __getitem__(self, name: str) -> LayerTrace:
        if name not in self.layers:
            raise KeyError(f"There is no layer {name!r}. There are: {', '.join(self.layers)}.")
        return self.layers[name]

    def __contains__(self, name: object) -> bool:
        return name in self.layers

    def __iter__(self) -> Iterator[LayerTrace]:
        return iter(self.layers.values())

    @property
    def last(self) -> LayerTrace:
        return self.layers[self.architecture.layers[-1].name]

    @property
    def output(self) -> Array:
        return self.last.output

    @property
    def scores(self) -> ArrayRef:
        """What the softmax reads, or the last output where there is no softmax."""
        return ArrayRef(self.architecture.scores_layer)

    @cached_property
    def log_probabilities(self) -> Array:
        """In float64 and from the scores, so that neither end of the range is rounded away.

        Maps have a softmax at each cell. A single cell's comes as a row.
        """
        scores = self.array(self.scores)
        return log_softmax(scores if scores.size > len(scores) else scores.ravel())

    @property
    def joins_softmax_and_loss(self) -> bool:
        """Whether the last layer goes backward together with the loss: probability − target."""
        return self.loss_name == "cross_entropy" and self.last.layer.gives is not None

    @cached_property
    def overflowed(self) -> str | None:
        """The first layer with numbers too large for float32. What follows it means nothing."""
        for record in self:
            if not is_finite(record.output):
                return record.name
        for record in reversed(list(self)):
            grads = (*record.input_grads, *record.param_grads.values())
            if not all(map(is_finite, grads)):
                return record.name
        return None

    def find(self, tensor: ArrayRef) -> Array | None:
        """The array with this name, if the pass got that far."""
        if tensor.role == "loss":
            return None if self.loss is None else np.array(self.loss)
        if tensor.role == "target":
            return self.target
        if tensor.layer == INPUT:
            return {"output": self.input, "output_grad": self.input_grad}.get(tensor.role)
        record = self.layers.get(tensor.layer)
        if record is None:
            return None
        match tensor.role:
            case "output":
                return record.output
            case "output_grad":
                return record.output_grad
            case "param":
                return record.params.get(tensor.key)
            case "param_grad":
                return record.param_grads.get(tensor.key)
            case _:
                return {str(n): grad for n, grad in enumerate(record.input_grads)}.get(tensor.key)

    def array(self, tensor: ArrayRef) -> Array:
        array = self.find(tensor)
        if array is None:
            raise UserError(f"This pass has no {tensor}.")
        return array

    def has(self, cell: Cell) -> bool:
        array = self.find(cell.tensor)
        if array is None or array.ndim != len(cell.at):
            return False
        return all(0 <= axis < side for axis, side in zip(cell.at, array.shape, strict=True))

    def value(self, cell: Cell) -> float:
        return float(self.array(cell.tensor)[cell.at])
