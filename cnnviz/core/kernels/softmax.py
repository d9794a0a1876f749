"""Softmax and its logarithm, forward and backward."""

import math

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


@kernel
def softmax_forward(scores: Array, output: Array) -> None:
    """output = exp(score) ÷ the sum of all exp(score)"""
    # Taking the largest score off every score changes no ratio, and exp cannot overflow.
    largest = -math.inf
    for other in range(len(scores)):
        largest = max(largest, scores[other])
    total = 0.0
    for other in range(len(scores)):
        total += math.exp(scores[other] - largest)
    for unit in range(len(scores)):
        output[unit] = math.exp(scores[unit] - largest) / total


@kernel
def softmax_backward(output: Array, output_grad: Array, input_grad: Array) -> None:
    """Raising one score takes probability from each of the others, and gives it to its own."""
    for unit in range(len(output)):
        total = 0.0
        for other in range(len(output)):
            if other != unit:
                moved = 1.0 * output[unit] * output[other]
                total += moved * output_grad[unit] - moved * output_grad[other]
        input_grad[unit] = total


@kernel
def log_softmax_forward(scores: Array, output: Array) -> None:
    """output = score − log(the sum of all exp(score))"""
    best = 0
    for other in range(len(scores)):
        if scores[other] > scores[best]:
            best = other
    # The best score's own exp(0) = 1 is added inside log1p, where tiny others still count.
    others = 0.0
    for other in range(len(scores)):
        if other != best:
            others += math.exp(1.0 * scores[other] - scores[best])
    for unit in range(len(scores)):
        output[unit] = 1.0 * scores[unit] - scores[best] - math.log1p(others)


@kernel
def log_softmax_backward(output: Array, output_grad: Array, input_grad: Array) -> None:
    """Raising one score raises its own output, and lowers every output by its probability."""
    for unit in range(len(output)):
        total = 0.0
        for other in range(len(output)):
            own = 1.0 if other == unit else 0.0
            slope = own - math.exp(1.0 * output[unit])
            total += output_grad[other] * slope
        input_grad[unit] = total
