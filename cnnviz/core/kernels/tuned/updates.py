"""One step of an optimizer on a stretch of weights."""

import math

from cnnviz.core.kernels.tuned.native import Grid, Pointer, line, tuned
from cnnviz.core.kernels.tuned.vectors import (
    LANES,
    Vector,
    if_above,
    load,
    root,
    size_of,
    splat,
    store,
    total,
)
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM

SGD, WITH_MOMENTUM, ADAM = range(3)
OPTIMIZERS = {"sgd": SGD, "momentum": WITH_MOMENTUM, "adam": ADAM}


@tuned
def _flushed(vector: Vector) -> Vector:
    """What belongs to a dead unit fades forever. Subnormal numbers are slow, so stop short."""
    return if_above(splat(1e-30), size_of(vector), splat(0), vector)


@tuned
def update(
    state: Grid,
    grads: Grid,
    count: int,
    squared_size: Pointer,
    optimizer: int,
    rate: float,
    decay: float,
    step: int,
) -> None:
    """The state's rows are the weights and the optimizer's two memories of them.

    The rows of the gradients are the parts of the batch. They are added in a fixed order, so it
    makes no difference which threads worked them out.
    """
    weights, means, squares = line(state, 0), line(state, 1), line(state, 2)
    fair_root = splat(1 / math.sqrt(1 - BETAS[1] ** float(step)))
    rates = splat(rate / (1 - BETAS[0] ** float(step)) if optimizer == ADAM else rate)
    first_part = line(grads, 0)
    size = splat(0)
    for cell in range(0, count, LANES):
        grad = load(first_part, cell)
        for part in range(1, grads.height):
            grad += load(line(grads, part), cell)
        size += grad * grad
        weight = load(weights, cell)
        move = grad = grad + weight * splat(decay)
        if optimizer == WITH_MOMENTUM:
            move = _flushed(load(means, cell) * splat(MOMENTUM) + grad)
            store(means, cell, move)
        elif optimizer == ADAM:
            mean = load(means, cell) * splat(BETAS[0]) + grad * splat(1 - BETAS[0])
            square = load(squares, cell) * splat(BETAS[1]) + grad * grad * splat(1 - BETAS[1])
            store(means, cell, _flushed(mean))
            store(squares, cell, _flushed(square))
            move = mean / (root(square) * fair_root + splat(EPSILON))
        weight = weight - rates * move
        store(weights, cell, _flushed(weight))
        # 0 × ∞ is NaN. This shows a broken weight, which ReLU or pooling might hide from the loss.
        size += weight * splat(0)
    squared_size[0] = total(size)
