"""The three optimizers, with PyTorch's formulas. Each step changes a row of weights in place."""

import math
from typing import Literal

import msgspec

from cnnviz.core.arrays import Array
from cnnviz.core.jit import kernel
from cnnviz.errors import UserError

OptimizerName = Literal["sgd", "momentum", "adam"]

TITLES: dict[OptimizerName, str] = {"sgd": "SGD", "momentum": "Momentum", "adam": "Adam"}
MOMENTUM = 0.9
BETAS = (0.9, 0.999)
EPSILON = 1e-8


class Optimizer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: OptimizerName = "sgd"
    # None: one that suits. In training that depends on the optimizer, in Explore on the picture.
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate <= 1e10:
            raise UserError("The rate must be above 0, and no more than 1e10.")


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
    # Both start at 0, so early on they are too small by known factors.
    mean_factor, square_factor = 1 - betas[0] ** step, 1 - betas[1] ** step
    for cell in range(len(weight)):
        mean[cell] = betas[0] * mean[cell] + (1 - betas[0]) * gradient[cell]
        square[cell] = betas[1] * square[cell] + (1 - betas[1]) * gradient[cell] * gradient[cell]
        fair_mean = mean[cell] / mean_factor
        fair_square = square[cell] / square_factor
        weight[cell] -= rate * fair_mean / (math.sqrt(fair_square) + epsilon)
