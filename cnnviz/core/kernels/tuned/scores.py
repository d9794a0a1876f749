"""Softmax and the losses. There are few scores, so these take one picture at a time, in float64."""

import math

from cnnviz.core.kernels.tuned.native import Grid, Pointer, line, tuned
from cnnviz.core.kernels.tuned.vectors import LANES

# The columns of a picture's results. What is recorded of its layers comes after them.
LOSS, GUESS, CONFIDENCE, RECORDED = range(4)
# Smaller gradients move no weight, and lead to subnormal numbers, which are slow.
NEGLIGIBLE = 1e-15


@tuned
def _winner(scores: Grid, lane: int) -> int:
    best = 0
    for unit in range(scores.height):
        if line(scores, unit)[lane] > line(scores, best)[lane]:
            best = unit
    return best


@tuned
def _log_total(scores: Grid, lane: int) -> float:
    """ln Σ exp(score)"""
    largest: float = 1.0 * line(scores, _winner(scores, lane))[lane]
    summed = 0.0
    for unit in range(scores.height):
        summed += math.exp(line(scores, unit)[lane] - largest)
    return largest + math.log(summed)


@tuned
def softmax(out: Grid, scores: Grid, logarithm: int) -> None:
    for lane in range(LANES):
        log_total = _log_total(scores, lane)
        for unit in range(scores.height):
            result = line(scores, unit)[lane] - log_total
            line(out, unit)[lane] = result if logarithm else math.exp(result)


@tuned
def softmax_back(out: Grid, grads: Grid, outputs: Grid, logarithm: int, add: int) -> None:
    for lane in range(LANES):
        shared = 0.0
        for unit in range(out.height):
            shared += line(grads, unit)[lane] * (1.0 if logarithm else line(outputs, unit)[lane])
        for unit in range(out.height):
            grad, output = line(grads, unit)[lane], line(outputs, unit)[lane]
            result = grad - math.exp(output) * shared if logarithm else output * (grad - shared)
            if abs(result) < NEGLIGIBLE:
                result = 0.0
            line(out, unit)[lane] = result + line(out, unit)[lane] if add else result


@tuned
def judge(
    grads: Grid,
    outputs: Grid,
    scores: Grid,
    squared: int,
    lane: int,
    label: int,
    share: float,
    results: Pointer,
) -> None:
    """One picture's loss and guess, and its share of the gradient of the batch's mean loss."""
    log_total = _log_total(scores, lane)
    loss = 0.0 if squared else log_total - line(scores, label)[lane]
    for unit in range(scores.height):
        if squared:
            miss = line(outputs, unit)[lane] - 1.0 * (unit == label)
            loss += 0.5 * miss * miss
        else:
            miss = math.exp(line(scores, unit)[lane] - log_total) - (unit == label)
        line(grads, unit)[lane] = 0.0 if abs(miss) < NEGLIGIBLE else miss * share
    guess = _winner(scores, lane)
    results[LOSS] = loss
    results[GUESS] = guess
    results[CONFIDENCE] = math.exp(line(scores, guess)[lane] - log_total)
