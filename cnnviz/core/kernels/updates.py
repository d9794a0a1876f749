"""One step of each optimizer. The weights arrive as one long row, and are changed in place."""

import math

from cnnviz.core.arrays import Array
from cnnviz.core.kernels.jit import kernel


@kernel
def sgd_step(weight: Array, gradient: Array, rate: float) -> None:
    """new weight = old weight − rate × gradient"""
    for cell in range(len(weight)):
        weight[cell] -= rate * gradient[cell]


@kernel
def momentum_step(
    weight: Array, gradient: Array, rate: float, momentum: float, velocity: Array
) -> None:
    """The step follows a velocity, which remembers earlier gradients."""
    for cell in range(len(weight)):
        velocity[cell] = momentum * velocity[cell] + gradient[cell]
        weight[cell] -= rate * velocity[cell]


@kernel
def adam_step(
    weight: Array,
    gradient: Array,
    rate: float,
    betas: tuple[float, float],
    epsilon: float,
    step: int,
    mean: Array,
    square: Array,
) -> None:
    """The step is the gradient's running mean ÷ its running size."""
    for cell in range(len(weight)):
        mean[cell] = betas[0] * mean[cell] + (1 - betas[0]) * gradient[cell]
        square[cell] = betas[1] * square[cell] + (1 - betas[1]) * gradient[cell] * gradient[cell]
        # Both started at 0, so early on they are too small by a known factor.
        fair_mean = mean[cell] / (1 - betas[0] ** step)
        fair_square = square[cell] / (1 - betas[1] ** step)
        weight[cell] -= rate * fair_mean / (math.sqrt(fair_square) + epsilon)
