"""One step of an optimizer on one picture: a pure function of a trace and a memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cnnviz.core import optimizers, passes
from cnnviz.core.arrays import Array, frozen
from cnnviz.core.network import Network, Trace
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM, Optimizer, OptimizerName
from cnnviz.errors import UserError

# Rates that read well: … 0.01, 0.02, 0.05, 0.1 …
RATES = tuple(float(f"{digit}e{power}") for power in range(-9, 31) for digit in (1, 2, 5))


@dataclass(frozen=True, eq=False)
class OptimizerState:
    """What an optimizer carries from step to step: a velocity, or a mean and a mean square."""

    optimizer: OptimizerName = "sgd"
    steps: int = 0
    arrays: Mapping[tuple[str, str], tuple[Array, ...]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """How many arrays it keeps for each parameter."""
        return {"sgd": 0, "momentum": 1, "adam": 2}[self.optimizer]

    def of(self, layer: str, key: str, like: Array) -> tuple[Array, ...]:
        kept = self.arrays.get((layer, key), ())
        if any(array.shape != like.shape for array in kept):
            raise UserError(f"The optimizer's memory of {layer} is that of another network.")
        return kept or tuple(np.zeros_like(like) for _ in range(self.count))


@dataclass(frozen=True, eq=False)
class Update:
    rate: float
    before: Trace
    # The same picture through the new weights, as far as the loss.
    after: Trace
    old_memory: OptimizerState
    memory: OptimizerState

    @property
    def network(self) -> Network:
        return self.after.network

    def direction(self, layer: str, key: str, index: tuple[Array, ...]) -> Array:
        """What the rate is multiplied by, for some of a parameter's cells."""
        grad = self.before[layer].param_grads[key]
        kept = tuple(array[index] for array in self.old_memory.of(layer, key, grad))
        memory = replace(self.old_memory, arrays={(layer, key): kept})
        return -_moved(np.zeros_like(grad[index]), frozen(grad[index]), 1.0, memory, layer, key)[0]

    @property
    def lowers_loss(self) -> bool:
        assert self.before.loss is not None and self.after.loss is not None
        return self.after.loss < self.before.loss


def update(
    trace: Trace,
    optimizer: Optimizer,
    memory: OptimizerState | None = None,
    most_rate: float = math.inf,
) -> Update:
    """With no rate given, picks one up to `most_rate` at which this picture's loss falls."""
    if memory is None or memory.optimizer != optimizer.name:
        memory = OptimizerState(optimizer.name)
    if optimizer.rate is not None:
        return _step(trace, optimizer.rate, memory)
    rates = _rates_to_try(trace, memory, most_rate)
    for rate in rates:
        if (tried := _step(trace, rate, memory)).lowers_loss:
            return tried
    return _step(trace, rates[0], memory)


def _rates_to_try(trace: Trace, memory: OptimizerState, most: float) -> list[float]:
    # How fast the loss falls as the rate rises from 0: the gradient along the step's direction.
    slope = 0.0
    for record in trace:
        if record.layer.shares or record.layer.frozen:
            continue
        for key, grad in record.param_grads.items():
            direction, _ = _moved(np.zeros_like(grad), grad, 1.0, memory, record.name, key)
            slope -= float(np.vdot(direction.astype(np.float64), grad))
    if not trace.loss or not 0 < slope < math.inf:
        return [0.01]
    # Along the tangent, this rate would use up the whole loss. The real curve flattens, so the
    # step is plain to see and leaves something for the next.
    ideal = max(min(trace.loss / slope, most), RATES[0])
    return [rate for rate in reversed(RATES) if rate <= ideal][:12]


@np.errstate(over="ignore", invalid="ignore")
def _step(trace: Trace, rate: float, memory: OptimizerState) -> Update:
    params: dict[str, dict[str, Array]] = {record.name: {} for record in trace}
    arrays = {}
    for record in trace:
        if trace.architecture[record.name].frozen:
            continue
        for key, grad in record.param_grads.items():
            params[record.name][key], arrays[record.name, key] = _moved(
                record.params[key], grad, rate, memory, record.name, key
            )
    forward = trace.network.with_params(params).forward(trace.input, trace.dropout_seed)
    after = passes.with_loss_of(forward, trace)
    return Update(
        rate, trace, after, memory, OptimizerState(memory.optimizer, memory.steps + 1, arrays)
    )


def _moved(
    old: Array, grad: Array, rate: float, memory: OptimizerState, layer: str, key: str
) -> tuple[Array, tuple[Array, ...]]:
    weight = old.copy()
    kept = tuple(array.copy() for array in memory.of(layer, key, old))
    row, gradient, rows = weight.ravel(), grad.ravel(), [array.ravel() for array in kept]
    if memory.optimizer == "sgd":
        optimizers.sgd_step(row, gradient, float(rate))
    elif memory.optimizer == "momentum":
        optimizers.momentum_step(row, gradient, float(rate), MOMENTUM, *rows)
    else:
        optimizers.adam_step(row, gradient, float(rate), BETAS, EPSILON, memory.steps + 1, *rows)
    return frozen(weight), tuple(frozen(array) for array in kept)
