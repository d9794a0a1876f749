"""Rescaling by fixed numbers, as Keras networks often do to their pixels."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from cnnviz.core.arrays import Array, Index, Params, Shape
from cnnviz.core.kernels import cellwise as kernels
from cnnviz.core.layers.base import Gradients, Layer, LayerTrace, Random, Shapes, Topic, TopicName
from cnnviz.core.operations import Map
from cnnviz.core.terms import Terms, Working, constant


class Rescale(Layer, frozen=True, kw_only=True, tag="rescale"):
    scale: float = 1.0
    offset: float = 0.0

    title: ClassVar[str] = "Rescaling"
    stem: ClassVar[str] = "rescale"
    keeps_scale: ClassVar[bool] = False
    topics: ClassVar[Mapping[TopicName, Topic]] = {
        "output": Topic(
            "Arithmetic",
            "cellwise",
            "output",
            "Every number is scaled and shifted by fixed amounts. Nothing here is learned.",
            r"\V{y} = \V{x} \cdot \text{scale} + \text{offset}",
            kernels.rescale,
            ("cell",),
        ),
        "input": Topic(
            "Arithmetic",
            "cellwise",
            "input",
            "The gradient is scaled just as the value was.",
            r"\G{\frac{\partial L}{\partial x}} = \G{\frac{\partial L}{\partial y}}"
            r" \cdot \text{scale}",
            kernels.rescale,
            ("cell",),
        ),
    }

    def output_shape(self, shapes: Shapes) -> Shape:
        finite = math.isfinite(self.scale) and math.isfinite(self.offset)
        self.require(finite, "Its scale or offset is not a finite number.", "Try 1 and 0.")
        return shapes[0]

    def multiplications(self, shapes: Shapes) -> int:
        return math.prod(shapes[0])

    def operation(self, shapes: Shapes) -> Map:
        return Map("rescale", (self.scale, self.offset))

    def forward(
        self, inputs: Sequence[Array], params: Params, random: Random
    ) -> tuple[Array, None]:
        output = np.empty_like(inputs[0])
        kernels.rescale(inputs[0].ravel(), float(self.scale), float(self.offset), output.ravel())
        return output, None

    def backward(self, record: LayerTrace, grad: Array) -> Gradients:
        input_grad = np.empty_like(grad)
        kernels.rescale(grad.ravel(), float(self.scale), 0.0, input_grad.ravel())
        return [input_grad], {}

    def output_terms(self, record: LayerTrace, at: Index) -> Working:
        cell = record.pick_input(*at)
        return Working(
            Terms(cell, constant("scale", self.scale, cell)),
            Terms(constant("offset", self.offset, cell)),
        )

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Working:
        gradient = record.pick_grad(*at)
        return Working(Terms(gradient, constant("scale", self.scale, gradient)))
