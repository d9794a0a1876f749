"""Checking backpropagation by measurement: move one number a little and watch the loss."""

from dataclasses import dataclass

import numpy as np

from cnnviz.core import passes
from cnnviz.core.arrays import Array, Progress, frozen, no_progress
from cnnviz.core.layers import Layer
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef, Cell

# Float64 leaves about ten good digits in a difference this small.
NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Nudge:
    cell: Cell
    value: float
    backprop: float
    # The loss with the number nudged down, as it is, and nudged up.
    losses: tuple[float, float, float]
    # The layer whose kink lies within the nudge, if the two answers differ.
    kink: Layer | None
    # The loss against the number, over a range wide enough to show the curve.
    values: Array
    curve: Array

    @property
    def measured(self) -> float:
        return (self.losses[2] - self.losses[0]) / (2 * NUDGE)

    @property
    def agrees(self) -> bool:
        return _agree(self.backprop, self.measured, self.losses[1])


def can_nudge(cell: Cell) -> bool:
    return cell.tensor == PICTURE or cell.tensor.role == "param"


def gradient_of(cell: Cell) -> Cell:
    layer, role, key = cell.tensor
    return Cell(ArrayRef(layer, "param_grad" if role == "param" else "output_grad", key), cell.at)


def nudge(
    trace: Trace, cell: Cell, step: float = 0.0, points: int = 25, progress: Progress = no_progress
) -> Nudge:
    """Check the gradient of a weight, bias or pixel. The curve is wide enough to hold `step`."""
    rerun = Rerun(trace, cell)
    value, backprop = trace.value(cell), trace.value(gradient_of(cell))
    down, here, up = (rerun.at(value + offset) for offset in (-NUDGE, 0, NUDGE))
    losses = rerun.loss(down), rerun.loss(here), rerun.loss(up)
    agrees = _agree(backprop, (losses[2] - losses[0]) / (2 * NUDGE), losses[1])
    kink = None if agrees else _first_kink(down, up) or _first_kink(trace, here)
    reach = max(1.5 * abs(step), 0.5 * float(np.abs(trace.array(cell.tensor)).max()), 0.05)
    values = np.linspace(value - reach, value + reach, points)
    curve = np.empty(points)
    if trace.architecture.is_large:  # Then float32 is many times as fast, and will do for a curve.
        rerun = Rerun(trace, cell, np.float32)
    for point in range(points):
        progress(point / points)
        curve[point] = rerun.loss(rerun.at(values[point]))
    return Nudge(cell, value, backprop, losses, kink, values, curve)


class Rerun:
    """The same pass again, usually in float64, with one number changed."""

    def __init__(self, trace: Trace, cell: Cell, precision: type = np.float64) -> None:
        self.trace, self.cell = trace, cell
        self.input = frozen(trace.input.astype(precision))
        self.params = {
            name: {
                key: frozen(values.astype(precision, copy=False)) for key, values in params.items()
            }
            for name, params in trace.network.params.items()
        }

    def at(self, value: float) -> Trace:
        changed = self.trace.array(self.cell.tensor).astype(self.input.dtype)
        changed[self.cell.at] = value
        layer, _, key = self.cell.tensor
        x, params = self.input, self.params
        if layer == INPUT:
            x = frozen(changed)
        else:
            owner = self.trace.network.architecture[layer].owner
            params = params | {owner: params[owner] | {key: frozen(changed)}}
        return self.trace.network.forward(x, self.trace.dropout_seed, params)

    def loss(self, forward: Trace) -> float:
        """Where backward began from a given gradient, the loss is Σ gradient × output."""
        if self.trace.loss_name:
            loss = passes.with_loss_of(forward, self.trace).loss
            assert loss is not None
            return loss
        assert self.trace.start is not None
        layer, gradient = self.trace.start
        return float(np.vdot(gradient, forward[layer].output))


def _agree(backprop: float, measured: float, loss: float) -> bool:
    rounding = 1e-8 * abs(loss)
    return abs(backprop - measured) <= 2e-3 * max(abs(backprop), abs(measured)) + rounding


def _first_kink(one: Trace, other: Trace) -> Layer | None:
    for record in one:
        sides = record.layer.branches(record)
        if sides is not None and (sides != record.layer.branches(other[record.name])).any():
            return record.layer
    return None
