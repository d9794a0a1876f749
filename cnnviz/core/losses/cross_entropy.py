"""Cross-entropy: for an output that scores classes, once or at each pixel."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from cnnviz.core.arrays import Array, Index, by_channel, frozen, ravel
from cnnviz.core.jit import kernel
from cnnviz.core.layers.topic import Scene, Topic
from cnnviz.core.losses.base import Loss, minus_target, outputs_at, targets_at, times
from cnnviz.core.terms import TARGET, Explanation, Terms
from cnnviz.core.trace import Recording
from cnnviz.errors import UserError


@kernel
def cross_entropy(log_probabilities: Array, target: Array) -> float:
    """loss = −Σ target × log(probability)"""
    total = 0.0
    for unit in range(len(target)):
        if target[unit] > 0:
            total -= target[unit] * log_probabilities[unit]
    return total


@kernel
def cross_entropy_backward(log_probabilities: Array, target: Array, score_grad: Array) -> None:
    """Softmax and cross-entropy together: gradient = probability − target"""
    for unit in range(len(target)):
        if target[unit] == 1:
            # exp(x) − 1 in one step, so that 0.999999999 − 1 is not rounded to 0.
            score_grad[unit] = math.expm1(log_probabilities[unit])
        else:
            score_grad[unit] = math.exp(log_probabilities[unit]) - target[unit]


class CrossEntropy(Loss):
    """For probabilities. On maps, each cell has its own, and the loss is their mean.

    A cell's targets add up to its weight in that mean: usually 1, and 0 if it is ignored.
    """

    title = "Cross-entropy"
    topics: ClassVar[Mapping[str, Topic]] = {
        "value": Topic(
            "Loss",
            Scene.LOSS,
            "output",
            "Only the right answer's probability counts. The loss is near 0 when that is near 1, "
            "and grows without limit as it falls.",
            r"L = -\sum_u t_u \ln \V{p_u}",
            cross_entropy,
            ("unit",),
        ),
        "gradient": Topic(
            "Its gradient",
            Scene.LOSS,
            "output",
            "Softmax and cross-entropy go backward in one step: probability − target. "
            "A positive gradient means that raising this score would raise the loss.",
            r"\G{\frac{\partial L}{\partial x_u}} = \V{p_u} - t_u",
            cross_entropy_backward,
            ("unit",),
        ),
    }

    def check(self, target: Array) -> None:
        if len(target) == 1:
            raise UserError(
                "Cross-entropy needs a score for each of two or more classes, but this network "
                "gives one. If that is a sigmoid's or a logit, see cnnviz.as_two_classes."
            )
        if target.min() < 0 or abs(target.sum(axis=0) - 1).max() > 1e-5:
            raise UserError(
                "Cross-entropy needs a target of probabilities that add up to 1. "
                'For any other target, use loss="squared_error".'
            )

    def value(self, trace: Recording, target: Array) -> float:
        total = cross_entropy(trace.log_probabilities.ravel(), target.ravel())
        return total / _total_weight(target)

    def score_grad(self, trace: Recording) -> Array:
        target, grad = trace.array(TARGET), np.empty_like(trace.output)
        weights = _cell_weights(target).astype(target.dtype)
        shares = frozen(by_channel(target) / np.where(weights > 0, weights, 1))
        cross_entropy_backward(trace.log_probabilities.ravel(), shares.ravel(), grad.ravel())
        by_channel(grad)[...] *= weights / _total_weight(target)
        return grad

    def output_grad(self, trace: Recording) -> Array:
        if trace.last.layer.gives is None:
            return self.score_grad(trace)
        grad: Array = trace.array(TARGET) * self._slopes(trace) / _total_weight(trace.array(TARGET))
        return grad.astype(trace.output.dtype)

    def terms(self, trace: Recording) -> Explanation:
        cells = np.indices(trace.output.shape)
        surprise = -trace.log_probabilities.reshape(trace.output.shape)
        outputs = outputs_at(trace, *cells).worked_into("−ln p", surprise)
        return _mean(trace, Terms(targets_at(trace, *cells), outputs))

    def score_grad_terms(self, trace: Recording, at: Index) -> Explanation:
        exact = np.exp(trace.log_probabilities.ravel()[[ravel(at, trace.output.shape)]])
        probability = outputs_at(trace, *at).worked_into("probability", exact)
        groups = [Terms(probability)]
        if len(at) == 3 and (weight := float(trace.array(TARGET)[:, at[1], at[2]].sum())) != 1:
            groups = times("weight", weight, *groups)
        return _mean(trace, *groups, minus_target(trace, at))

    def output_grad_terms(self, trace: Recording, at: Index) -> Explanation:
        if trace.last.layer.gives is None:
            return self.score_grad_terms(trace, at)
        slope = outputs_at(trace, *at).worked_into("slope", np.array([self._slopes(trace)[at]]))
        return _mean(trace, Terms(targets_at(trace, *at), slope))

    def _slopes(self, trace: Recording) -> Array:
        """Of −ln p against the softmax's output. It is recorded, but backward does not use it."""
        if trace.last.layer.gives == "log probabilities":
            return np.full(trace.output.shape, -1.0)
        largest = np.log(float(np.finfo(np.float32).max)) - 1e-3
        slopes: Array = -np.exp(np.minimum(-trace.log_probabilities, largest))
        return slopes.reshape(trace.output.shape)


def _total_weight(target: Array) -> float:
    """1 for a classifier. For maps whose cells all weigh 1, their number."""
    if target.size == len(target):
        return 1
    return float(target.sum(dtype=np.float64)) or 1


def _mean(trace: Recording, *groups: Terms) -> Explanation:
    """On maps, every term has its cell's share of the mean as one more factor."""
    target = trace.array(TARGET)
    if target.size == len(target):
        return Explanation(*groups)
    total = _total_weight(target)
    name = "1 ÷ cells" if total == target[0].size else "1 ÷ all weights"
    return Explanation(*times(name, 1 / total, *groups))


def _cell_weights(target: Array) -> Array:
    return np.ones(1) if target.size == len(target) else by_channel(target).sum(axis=0)


def cross_entropy_objective(
    scores: Array, labels: Array, settings: Array, grad: Array, measures: Array
) -> float:
    """The mean over the cells, each of which has a label. A classifier has one cell.

    A label that is no class is ignored. The first setting says whether the scores are
    probabilities themselves, for the measures: the guess and its probability. Any others are the
    classes' weights.
    """
    classes, cells = scores.shape
    all_weights = 0.0
    for cell in range(cells):
        if 0 <= labels[cell] < classes:
            all_weights += settings[1 + int(labels[cell])] if len(settings) > 1 else 1.0
    loss = 0.0
    for cell in range(cells):
        guess, label = 0, int(labels[cell])
        if not 0 <= labels[cell] < classes:
            continue
        weight = settings[1 + label] if len(settings) > 1 else 1.0
        for unit in range(classes):
            if scores[unit, cell] > scores[guess, cell]:
                guess = unit
        # Multiplying by 1.0 widens it to float64.
        largest, others = 1.0 * scores[guess, cell], 0.0
        for unit in range(classes):
            grad[unit, cell] = 1.0 if unit == guess else math.exp(scores[unit, cell] - largest)
            others += 0.0 if unit == label else grad[unit, cell]
        total = others + grad[label, cell]
        loss += weight * (math.log(total) + largest - scores[label, cell])
        # Probability − target. For the right class, that is minus the others' probability.
        grad[label, cell] = -others
        for unit in range(classes):
            grad[unit, cell] *= weight / (total * all_weights)
        if len(measures):
            measures[0], measures[1] = guess, largest if settings[0] else 1 / total
    return float(loss / all_weights) if all_weights else 0.0
