"""Rescaling by fixed numbers, as Keras networks often do to their pixels."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from cnnviz.core.arrays import Array, Index, Params, Shape
from cnnviz.core.jit import kernel
from cnnviz.core.layers.base import Gradients, Layer, LayerTrace, Random, Shapes, register
from cnnviz.core.layers.spelling import Spelling
from cnnviz.core.layers.topic import Scene, Topic
from cnnviz.core.operations import Affine
from cnnviz.core.terms import Explanation, Terms, constant


@kernel
def rescale(values: Array, scale: float, offset: float, result: Array) -> None:
    """result = values × scale + offset. Backward, the offset is 0."""
    for cell in range(len(values)):
        result[cell] = values[cell] * scale + offset


@register
class Rescale(Layer, frozen=True, kw_only=True, tag="rescale"):
    scale: Annotated[
        float | tuple[float, ...],
        Meta(
            description="Every number is multiplied by this. For one a channel, type a list: "
            "0.5, 0.25, 2."
        ),
    ] = 1.0
    offset: Annotated[
        float | tuple[float, ...],
        Meta(description="This is then added to every number. It too can be a list."),
    ] = 0.0

    title = "Rescaling"
    gist = "rescale"
    stem = "rescale"
    keeps_places = True
    keeps_scale = False
    spellings = {"keras": Spelling("Rescaling", scale="scale", offset="offset")}
    topics = {
        "output": Topic(
            "Arithmetic",
            Scene.CELLWISE,
            "output",
            "Every number is scaled and shifted by fixed amounts. Nothing here is learned.",
            r"\V{y} = \V{x} \cdot \text{scale} + \text{offset}",
            rescale,
            ("cell",),
        ),
        "input": Topic(
            "Arithmetic",
            Scene.CELLWISE,
            "input",
            "The gradient is scaled just as the value was.",
            r"\G{\frac{\partial L}{\partial x}} = \G{\frac{\partial L}{\partial y}}"
            r" \cdot \text{scale}",
            rescale,
            ("cell",),
        ),
    }

    @property
    def by_channel(self) -> bool:
        return isinstance(self.scale, tuple) or isinstance(self.offset, tuple)

    def output_shape(self, shapes: Shapes) -> Shape:
        channels = shapes[0][0]
        for key, numbers in (("scale", self.scale), ("offset", self.offset)):
            self.require(
                np.shape(numbers) in ((), (channels,)),
                f"Its {key} is a list of {np.size(numbers)}, but it gets {channels} channels.",
                "Give one number, or one for each channel.",
            )
            finite = bool(np.isfinite(numbers).all())
            self.require(finite, "Its scale or offset is not a finite number.", "Try 1 and 0.")
        return shapes[0]

    def multiplications(self, shapes: Shapes) -> int:
        return math.prod(shapes[0])

    def code_note(self, record: LayerTrace) -> str:
        if not self.by_channel:
            return ""
        return "This code runs once for each channel, with that channel's scale and offset."

    def operation(self, shapes: Shapes) -> Affine:
        return Affine(self._pairs())

    def forward(
        self, inputs: Sequence[Array], params: Params, random: Random
    ) -> tuple[Array, None]:
        return _rescaled(inputs[0], self._pairs()), None

    def backward(self, record: LayerTrace, grad: Array) -> Gradients:
        return [_rescaled(grad, [(scale, 0.0) for scale, _ in self._pairs()])], {}

    def output_terms(self, record: LayerTrace, at: Index) -> Explanation:
        cell = record.pick_input(*at)
        return Explanation(
            Terms(cell, constant("scale", _of_channel(self.scale, at[0]), cell)),
            Terms(constant("offset", _of_channel(self.offset, at[0]), cell)),
        )

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Explanation:
        gradient = record.pick_grad(*at)
        return Explanation(
            Terms(gradient, constant("scale", _of_channel(self.scale, at[0]), gradient))
        )

    def _pairs(self) -> tuple[tuple[float, float], ...]:
        """The scale and the offset of each channel, or one pair for them all."""
        pairs = np.broadcast(self.scale, self.offset)
        return tuple((float(scale), float(offset)) for scale, offset in pairs)


def _rescaled(values: Array, pairs: Sequence[tuple[float, float]]) -> Array:
    rows = values.reshape(len(pairs), -1)
    result = np.empty(rows.shape, rows.dtype)
    for row, (scale, offset) in enumerate(pairs):
        rescale(rows[row], scale, offset, result[row])
    return result.reshape(values.shape)


def _of_channel(setting: float | tuple[float, ...], channel: int) -> float:
    return setting[channel] if isinstance(setting, tuple) else setting
