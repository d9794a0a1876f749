"""A detector's loss: cross-entropy for what is in each cell, and squared error for its box.

The output's first map scores "nothing", the next score the classes, and the last four hold a box.
"""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from cnnviz.core.arrays import Array, Index, by_channel
from cnnviz.core.jit import kernel
from cnnviz.core.layers.softmax import log_softmax
from cnnviz.core.layers.topic import Scene, Topic
from cnnviz.core.losses.base import Loss, minus_target, outputs_at, targets_at, times
from cnnviz.core.terms import TARGET, Explanation, Terms
from cnnviz.core.trace import Recording
from cnnviz.errors import UserError

# The centre's distance from the cell's, across and down, and the logarithms of width and height.
BOX_MAPS = 4
# How much a box's squared misses count beside its class's cross-entropy.
BOX_WEIGHT = 2.0


@kernel
def detection_loss(
    output: Array, target: Array, settings: Array, grad: Array, measures: Array
) -> float:
    """loss = the mean over the cells of −ln p, plus the box's squared misses where one belongs"""
    maps, cells = output.shape
    wanted, scores = target.reshape(maps, cells), maps - BOX_MAPS
    loss = 0.0
    for cell in range(cells):
        largest, total = 1.0 * output[:scores, cell].max(), 0.0
        for unit in range(scores):
            total += math.exp(output[unit, cell] - largest)
        log_total = largest + math.log(total)
        for unit in range(scores):
            log_probability = output[unit, cell] - log_total
            loss -= wanted[unit, cell] * log_probability
            grad[unit, cell] = (math.exp(log_probability) - wanted[unit, cell]) / cells
        has_box = 1 - wanted[0, cell]
        for unit in range(scores, maps):
            miss = 1.0 * output[unit, cell] - wanted[unit, cell]
            loss += has_box * BOX_WEIGHT * miss * miss
            grad[unit, cell] = has_box * 2 * BOX_WEIGHT * miss / cells
    return float(loss / cells)


def log_probabilities(output: Array) -> Array:
    """Of "nothing" and of each class, at each cell, in float64."""
    return log_softmax(output[:-BOX_MAPS])


class DetectionLoss(Loss):
    title = "Class and box"
    topics: ClassVar[Mapping[str, Topic]] = {
        "value": Topic(
            "Loss",
            Scene.LOSS,
            "output",
            "Each cell is a classifier that may also answer “nothing”. Where it should see a "
            "thing, the misses of its four box numbers count too. The loss is the cells' mean.",
            r"L = \frac{1}{n} \sum \left( -\ln \V{p} + 2 b \sum_k (\V{y_k} - t_k)^2 \right)",
            detection_loss,
        ),
        "gradient": Topic(
            "Its gradient",
            Scene.LOSS,
            "output",
            "A score's gradient is probability − target. A box number's grows with its miss, and "
            "is 0 in a cell that should see nothing.",
            r"\G{\frac{\partial L}{\partial y_u}} = \frac{\V{p_u} - t_u}{n}, \quad "
            r"\G{\frac{\partial L}{\partial y_k}} = \frac{4 b (\V{y_k} - t_k)}{n}",
            detection_loss,
        ),
    }

    def check(self, target: Array) -> None:
        classes = target[:-BOX_MAPS]
        if len(classes) < 2 or classes.min() < 0 or abs(classes.sum(axis=0) - 1).max() > 1e-5:
            raise UserError(
                "The detection loss needs maps of probabilities that add up to 1, and then four "
                "for the box. It is easier to give the boxes as the label."
            )

    def value(self, trace: Recording, target: Array) -> float:
        return self._run(trace, target)[0]

    def output_grad(self, trace: Recording) -> Array:
        return self._run(trace, trace.array(TARGET))[1]

    def terms(self, trace: Recording) -> Explanation:
        output, target = trace.output, trace.array(TARGET)
        scores = np.indices(output[:-BOX_MAPS].shape)
        surprise = outputs_at(trace, *scores).worked_into("−ln p", -log_probabilities(output))
        groups = [Terms(targets_at(trace, *scores), surprise)]
        rows, columns = np.nonzero(target[0] < 1)
        if len(rows):
            at = np.arange(len(output))[-BOX_MAPS:, None], rows, columns
            misses = output[at].astype(np.float64) - target[at]
            miss = outputs_at(trace, *at).worked_into("miss", misses)
            nothing = targets_at(trace, 0 * at[0], rows, columns)
            has_box = nothing.worked_into("has a box", 1 - nothing.values)
            groups += times("box weight", BOX_WEIGHT, Terms(has_box, miss, miss))
        return Explanation(*times("1 ÷ cells", 1 / output[0].size, *groups))

    def output_grad_terms(self, trace: Recording, at: Index) -> Explanation:
        output, (unit, row, column) = outputs_at(trace, *at), at
        if unit < len(trace.output) - BOX_MAPS:
            exact = np.exp(log_probabilities(trace.output[:, row, column, None])[unit])
            groups = [Terms(output.worked_into("probability", exact)), minus_target(trace, at)]
        else:
            miss = output.worked_into("miss", output.values - targets_at(trace, *at).values)
            nothing = targets_at(trace, 0, row, column)
            has_box = nothing.worked_into("has a box", 1 - nothing.values)
            groups = times("2 × box weight", 2 * BOX_WEIGHT, Terms(has_box, miss))
        return Explanation(*times("1 ÷ cells", 1 / trace.output[0].size, *groups))

    def _run(self, trace: Recording, target: Array) -> tuple[float, Array]:
        grad, unused = np.empty_like(trace.output), np.empty(0, np.float32)
        output = by_channel(trace.output)
        return detection_loss(output, target.ravel(), unused, by_channel(grad), unused), grad
