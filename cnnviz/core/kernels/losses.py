"""The two losses and their gradients."""

import math

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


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


@kernel
def squared_error(output: Array, target: Array) -> float:
    """loss = Σ ½ (target − output)²"""
    total = 0.0
    for unit in range(len(target)):
        miss = 1.0 * target[unit] - output[unit]
        total += 0.5 * miss * miss
    return total


@kernel
def squared_error_backward(output: Array, target: Array, output_grad: Array) -> None:
    """gradient = output − target"""
    for unit in range(len(target)):
        output_grad[unit] = output[unit] - target[unit]
