"""Softmax turns scores into probabilities; log-softmax into their logarithms.

On maps, each cell has its own softmax across the channels. A row of scores is a single cell.
"""

import math
from collections.abc import Sequence

import numpy as np

from cnnviz.core.arrays import Array, Index, Params, by_channel, frozen
from cnnviz.core.jit import kernel
from cnnviz.core.layers.base import Family, Gradients, Layer, LayerTrace, Random, Shapes, register
from cnnviz.core.layers.spelling import Spelling
from cnnviz.core.layers.topic import Scene, Topic
from cnnviz.core.operations import ToProbabilities
from cnnviz.core.terms import Explanation, Factor, Rule, Terms


@kernel
def softmax_forward(scores: Array, output: Array) -> None:
    """output = exp(score) ÷ the sum of all exp(score)"""
    units, cells = scores.shape
    for cell in range(cells):
        # Taking the largest score off every score changes no ratio, and exp cannot overflow.
        largest = -math.inf
        for other in range(units):
            largest = max(largest, scores[other, cell])
        total = 0.0
        for other in range(units):
            total += math.exp(scores[other, cell] - largest)
        for unit in range(units):
            output[unit, cell] = math.exp(scores[unit, cell] - largest) / total


@kernel
def softmax_backward(output: Array, output_grad: Array, input_grad: Array) -> None:
    """Raising one score takes probability from each of the others, and gives it to its own."""
    units, cells = output.shape
    for unit in range(units):
        for cell in range(cells):
            total = 0.0
            for other in range(units):
                if other != unit:
                    moved = 1.0 * output[unit, cell] * output[other, cell]
                    total += moved * output_grad[unit, cell] - moved * output_grad[other, cell]
            input_grad[unit, cell] = total


@kernel
def log_softmax_forward(scores: Array, output: Array) -> None:
    """output = score − log(the sum of all exp(score))"""
    units, cells = scores.shape
    for cell in range(cells):
        best = 0
        for other in range(units):
            if scores[other, cell] > scores[best, cell]:
                best = other
        # The best score's own exp(0) = 1 is added inside log1p, where tiny others still count.
        others = 0.0
        for other in range(units):
            if other != best:
                others += math.exp(1.0 * scores[other, cell] - scores[best, cell])
        for unit in range(units):
            output[unit, cell] = 1.0 * scores[unit, cell] - scores[best, cell] - math.log1p(others)


@kernel
def log_softmax_backward(output: Array, output_grad: Array, input_grad: Array) -> None:
    """Raising one score raises its own output, and lowers every output by its probability."""
    units, cells = output.shape
    for unit in range(units):
        for cell in range(cells):
            total = 0.0
            for other in range(units):
                own = 1.0 if other == unit else 0.0
                slope = own - math.exp(1.0 * output[unit, cell])
                total += output_grad[other, cell] * slope
            input_grad[unit, cell] = total


def log_softmax(scores: Array) -> Array:
    """In float64, across the first axis."""
    logarithms = np.empty(scores.shape)
    log_softmax_forward(by_channel(frozen(scores)), by_channel(logarithms))
    return frozen(logarithms)


class Normalising(Layer, frozen=True, kw_only=True):
    """What the two share: every output depends on every score."""

    stem = "softmax"
    family = Family.ACTIVATION
    keeps_places = True
    keeps_scale = False

    def input_channels(self, filter: int, shapes: Shapes) -> range:
        return range(shapes[0][0])

    def letters(self) -> str:
        return (
            "p is a probability and m the largest score. u is this unit, and j counts them all; "
            "[j = u] is 1 for this unit and 0 for the others."
        )

    def reach(self, wanted: Array, shapes: Shapes) -> list[Array]:
        return [np.broadcast_to(wanted.any(axis=0), shapes[0])]

    def forward(
        self, inputs: Sequence[Array], params: Params, random: Random
    ) -> tuple[Array, None]:
        output = np.empty_like(inputs[0])
        self.topics["output"].kernel(by_channel(inputs[0]), by_channel(output))
        return output, None

    def backward(self, record: LayerTrace, grad: Array) -> Gradients:
        input_grad = np.empty_like(grad)
        self.topics["input"].kernel(*map(by_channel, (record.output, grad, input_grad)))
        return [input_grad], {}

    def scores(self, record: LayerTrace, at: Index) -> Factor:
        return record.pick_input(np.arange(len(record.input)), *at[1:])

    def exponentials(self, record: LayerTrace, at: Index) -> Factor:
        scores = self.scores(record, at)
        return scores.worked_into(
            "exp(score − largest)", np.exp(scores.values - scores.values.max())
        )


@register
class Softmax(Normalising, frozen=True, kw_only=True, tag="softmax"):
    title = "Softmax"
    gist = "to shares"
    spellings = {
        "torch": Spelling("Softmax", fixed={"dim": 1}),
        "keras": Spelling("Softmax"),
        "onnx": Spelling("Softmax", fixed={"axis": 1}),
    }
    gives = "probabilities"
    topics = {
        "output": Topic(
            "Arithmetic",
            Scene.SOFTMAX,
            "output",
            "exp makes every score positive, and dividing by the total makes them add up to 1. "
            "Taking off the largest score first keeps the numbers small and changes no ratio.",
            r"\V{p_u} = \frac{e^{\V{x_u} - m}}{\sum_j e^{\V{x_j} - m}}",
            softmax_forward,
            ("unit", "cell"),
            ("other",),
        ),
        "input": Topic(
            "Arithmetic",
            Scene.DENSE,
            "input",
            "Raising one score raises its own probability and lowers all the others, so it "
            "collects a share of every probability's gradient.",
            r"\G{\frac{\partial L}{\partial x_u}} = \sum_j \G{\frac{\partial L}{\partial p_j}}"
            r" \cdot \V{p_j} \, ([j = u] - \V{p_u})",
            softmax_backward,
            ("unit", "cell"),
            ("other",),
        ),
    }

    def operation(self, shapes: Shapes) -> ToProbabilities:
        return ToProbabilities()

    def output_terms(self, record: LayerTrace, at: Index) -> Explanation:
        rule = Rule(f"term {at[0]} ÷ sum", lambda values: float(values[at[0]] / values.sum()))
        return Explanation(Terms(self.exponentials(record, at)), rule=rule)

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Explanation:
        unit, units = at[0], np.arange(len(record.output))
        output = record.pick_output(units, *at[1:])
        slopes = -output.values * output.values[unit]
        # p × (1 − p), with 1 − p as the sum of the others: p itself may have rounded to 1.
        slopes[unit] = -np.delete(slopes, unit).sum()
        return Explanation(
            Terms(record.pick_grad(units, *at[1:]), output.worked_into("slope", slopes))
        )


@register
class LogSoftmax(Normalising, frozen=True, kw_only=True, tag="log_softmax"):
    title = "Log-softmax"
    gist = "to shares"
    spellings = {
        "torch": Spelling("LogSoftmax", fixed={"dim": 1}),
        "keras": Spelling("Activation", fixed={"activation": "log_softmax"}),
        "onnx": Spelling("LogSoftmax", fixed={"axis": 1}),
    }
    gives = "log probabilities"
    topics = {
        "output": Topic(
            "Arithmetic",
            Scene.SOFTMAX,
            "output",
            "Softmax, then the logarithm: 0 means certain, and very negative means unlikely.",
            r"\V{y_u} = \ln \frac{e^{\V{x_u} - m}}{\sum_j e^{\V{x_j} - m}}",
            log_softmax_forward,
            ("unit", "cell"),
            ("other",),
        ),
        "input": Topic(
            "Arithmetic",
            Scene.DENSE,
            "input",
            "Raising one score raises its own output, and lowers every output by its probability.",
            r"\G{\frac{\partial L}{\partial x_u}} = \sum_j \G{\frac{\partial L}{\partial y_j}}"
            r" \cdot ([j = u] - e^{\V{y_u}})",
            log_softmax_backward,
            ("unit", "cell"),
            ("other",),
        ),
    }

    def operation(self, shapes: Shapes) -> ToProbabilities:
        return ToProbabilities(logarithm=True)

    def output_terms(self, record: LayerTrace, at: Index) -> Explanation:
        # Not log(term): the term may have underflowed to 0.
        scores = self.scores(record, at).values
        exponent = float(scores[at[0]] - scores.max())
        rule = Rule(f"ln(term {at[0]} ÷ sum)", lambda values: exponent - math.log(values.sum()))
        return Explanation(Terms(self.exponentials(record, at)), rule=rule)

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Explanation:
        units = np.arange(len(record.output))
        output = record.pick_output(np.full_like(units, at[0]), *at[1:])
        slopes = (units == at[0]) - np.exp(output.values)
        return Explanation(
            Terms(record.pick_grad(units, *at[1:]), output.worked_into("slope", slopes))
        )
