"""Each operation as kernel calls for one picture. A class writes them, forward or backward."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from cnnviz.core import operations
from cnnviz.core.architecture import Node
from cnnviz.core.terms import ArrayRef
from cnnviz.core.training.compiled.instructions import Instruction, Task
from cnnviz.core.training.compiled.kernels import pool, rows
from cnnviz.core.training.compiled.kernels.plug_ins import activation_code
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.layout import (
    MEMORY,
    ONE_OFFSET,
    Matrix,
    combined,
    spaced,
    whole_cache_lines,
)
from cnnviz.core.training.compiled.picture.arrays import LayerArrays, scaled, summed
from cnnviz.core.training.compiled.picture.convolving import Convolution
from cnnviz.core.training.compiled.picture.planes import sliding
from cnnviz.core.training.compiled.picture.program import PARTS, Maps, PictureProgram, Portion
from cnnviz.core.window import Window

# Each plane of a stride takes instructions, and each tap of a pooling a table.
MOST_PLANES = MOST_POOLED = 64


class LayerCalls(Protocol):
    def forward(self) -> None: ...
    def backward(self) -> None: ...


def writer_for(node: Node) -> Callable[[LayerArrays, Any], LayerCalls] | None:
    """None for a layer that is left to its own forward and backward."""
    match operation := node.layer.operation(node.input_shapes):
        case operations.Correlate(window=None):
            return DenseCalls
        case operations.Correlate(window=Window() as window):
            if _covers_all(window) and operation.groups == 1 and not operation.transposed:
                return DenseCalls
            return Convolution if math.prod(window.stride) <= MOST_PLANES else None
        case operations.Pool(window=window, join="max"):
            is_small = max(math.prod(window.size), math.prod(window.stride)) <= MOST_POOLED
            return MaxPoolCalls if is_small else None
        case operations.Pool(window=window):
            return GlobalPoolCalls if _covers_all(window) else None
        case operations.Activate():
            return ActivateCalls if activation_code(operation) else None
        case operations.Gate() if any(math.prod(each[1:]) == 1 for each in node.input_shapes):
            return GateCalls
        case operations.Copy(add=True):
            return AddCalls
        case operations.Copy():
            return ConcatenateCalls if len(node.sources) > 1 else ReshapeCalls
        case operations.Normalise():
            return NormaliseCalls
        case operations.Affine():
            return AffineCalls
    return None


def _covers_all(window: Window) -> bool:
    return all(axis.size == axis.length == axis.padded for axis in (window.rows, window.columns))


def add_up(program: PictureProgram, out: Maps, terms: Sequence[Maps], channels: int) -> None:
    program.for_channels(
        channels,
        lambda part: [
            scaled(
                out.in_one_row(part), term.in_one_row(part), part.channels * out.cells, add=n > 0
            )
            for n, term in enumerate(terms)
        ],
    )


@dataclass
class _Calls:
    layer: LayerArrays
    operation: Any

    def for_channels(self, task_for: Callable[[Portion], Task]) -> None:
        self.layer.program.for_channels(self.layer.channels, task_for)


class DenseCalls(_Calls):
    """Also a convolution whose window has just one position."""

    def forward(self) -> None:
        layer = self.layer
        out, weights, bias = layer.new_output(), layer.param("weight"), layer.bias()
        values = layer.input()._replace(cells=0)
        layer.program.begin_phase(layer.channels)
        self.for_channels(lambda part: [summed(part, out, weights, values, shift=bias)])

    def backward(self) -> None:
        """Tasks share out the inputs, and each goes through every unit."""
        layer, units = self.layer, Portion(self.layer.channels, 0)
        layer.write_bias_grad()
        grad, channels = layer.output_grad().rows(units), layer.node.input_shapes[0][0]
        values, input_grad = layer.input(), layer.new_input_grad()
        weight_grad = layer.new_param_grad("weight") if layer.wants_param_grads else None

        def task_for(part: Portion) -> Task:
            size, shift = part.channels * values.cells, part.usual * values.cells

            def for_units(maps: Maps, apart: int) -> Matrix:
                return Matrix(0, spaced(units.channels, apart), ONE_OFFSET, maps.space, 0, shift)

            weights, total = layer.param("weight"), for_units(input_grad, 0)
            shares = scaled(total, for_units(weights, weights.cells), size, scale=grad, add=True)
            task = [replace(shares.for_rows(slice(1)), add=False), shares.for_rows(slice(1, None))]
            if weight_grad:
                out = for_units(weight_grad, weights.cells)
                task.append(scaled(out, for_units(values, 0), size, scale=grad))
            return task

        layer.program.begin_phase(channels, whole_cache_lines(math.ceil(channels / PARTS)))
        layer.program.for_channels(channels, task_for)


class ActivateCalls(_Calls):
    def forward(self) -> None:
        self._write(self.layer.new_output(), self.layer.input(), backward=False)

    def backward(self) -> None:
        self._write(self.layer.new_input_grad(), self.layer.output_grad(), backward=True)

    def _write(self, out: Maps, grad: Maps, backward: bool) -> None:
        code, values = activation_code(self.operation), self.layer.input()
        assert code is not None
        address = code.backward if backward else code.forward

        def task_for(part: Portion) -> Task:
            size = part.channels * out.cells
            operands = (
                out.in_one_row(part, spaced(size // LANES, LANES)),
                *(values.in_one_row(part), grad.in_one_row(part)),
                self.layer.program.scratch(2, LANES).in_one_row(part),
            )
            return [Instruction(rows.activate_row, operands, size=size, plug_in=address)]

        self.for_channels(task_for)


class NormaliseCalls(_Calls):
    def forward(self) -> None:
        layer = self.layer
        out, values = layer.new_output(), layer.input()

        def task_for(part: Portion) -> Task:
            finding, pairs = self._scales(part)
            mean, bias = (layer.param(key).rows(part) for key in ("running_mean", "bias"))
            operands = out.rows(part), values.rows(part), layer.cells
            return [finding, scaled(*operands, centre=mean, scale=pairs.rows(part), shift=bias)]

        self.for_channels(task_for)

    def backward(self) -> None:
        layer = self.layer
        out, grad = layer.new_input_grad(), layer.output_grad()
        weight_grad = layer.new_param_grad("weight") if layer.wants_param_grads else None

        def task_for(part: Portion) -> Task:
            finding, pairs = self._scales(part)
            scale = pairs.rows(part)
            task = [finding, scaled(out.rows(part), grad.rows(part), layer.cells, scale=scale)]
            if weight_grad:
                mean, inverse = layer.param("running_mean"), pairs._replace(start=pairs.start + 1)
                task.append(
                    summed(part, weight_grad, grad, layer.input(), centre=mean, scale=inverse)
                )
            return task

        self.for_channels(task_for)
        layer.write_bias_grad()

    def _scales(self, part: Portion) -> tuple[Instruction, Maps]:
        pairs = self.layer.program.scratch(part.channels, 2)
        operands = (
            pairs.rows(part),
            *(self.layer.param(key).rows(part) for key in ("weight", "running_var")),
        )
        constants = self.operation.epsilon, 0
        return Instruction(rows.over_spread, operands, constants=constants), pairs


class AffineCalls(_Calls):
    def forward(self) -> None:
        self._write(self.layer.new_output(), self.layer.input(), self.operation.pairs)

    def backward(self) -> None:
        pairs = [(scale, 0.0) for scale, _ in self.operation.pairs]
        self._write(self.layer.new_input_grad(), self.layer.output_grad(), pairs)

    def _write(self, out: Maps, values: Maps, pairs: Sequence[tuple[float, float]]) -> None:
        numbers = Maps(MEMORY, 2 * (len(pairs) > 1), self.layer.program.constant(np.ravel(pairs)))

        def task_for(part: Portion) -> Task:
            line = {"scale": numbers.rows(part), "shift": numbers.rows(part).moved(1)}
            return [scaled(out.rows(part), values.rows(part), out.cells, add=False, **line)]

        self.for_channels(task_for)


class GateCalls(_Calls):
    """One of its inputs has a single number for each channel."""

    @property
    def _slots(self) -> tuple[int, int]:
        """Those of the maps, and of the gate."""
        return (0, 1) if self.layer.input(1).cells == 1 else (1, 0)

    def forward(self) -> None:
        self._scale(self.layer.new_output(), self.layer.input(self._slots[0]))

    def backward(self) -> None:
        layer, (of_maps, of_gate) = self.layer, self._slots
        self._scale(layer.new_input_grad(of_maps), layer.output_grad())
        arrays = layer.new_input_grad(of_gate), layer.output_grad(), layer.input(of_maps)
        self.for_channels(lambda part: [summed(part, *arrays)])

    def _scale(self, out: Maps, values: Maps) -> None:
        gate = self.layer.input(self._slots[1])
        self.for_channels(
            lambda part: [
                scaled(out.rows(part), values.rows(part), out.cells, scale=gate.rows(part))
            ]
        )


class AddCalls(_Calls):
    def forward(self) -> None:
        layer = self.layer
        terms = [layer.input(slot) for slot in range(len(layer.node.sources))]
        add_up(layer.program, layer.new_output(), terms, layer.channels)

    def backward(self) -> None:
        name = self.layer.node.name
        for slot in range(len(self.layer.node.sources)):
            share = ArrayRef(name, "input_grad", str(slot))
            self.layer.program.reuse(share, ArrayRef(name, "output_grad"))


class ConcatenateCalls(_Calls):
    def forward(self) -> None:
        for slot, (share, channels) in enumerate(self._shares(self.layer.new_output())):
            add_up(self.layer.program, share, [self.layer.input(slot)], channels)

    def backward(self) -> None:
        for slot, (share, channels) in enumerate(self._shares(self.layer.output_grad())):
            add_up(self.layer.program, self.layer.new_input_grad(slot), [share], channels)

    def _shares(self, joined: Maps) -> Iterator[tuple[Maps, int]]:
        for channels, *_ in self.layer.node.input_shapes:
            yield joined, channels
            joined = joined._replace(start=joined.start + channels * joined.cells)


class ReshapeCalls(_Calls):
    def forward(self) -> None:
        self._copy(self.layer.new_output(), self.layer.input())

    def backward(self) -> None:
        self._copy(self.layer.new_input_grad(), self.layer.output_grad())

    def _copy(self, out: Maps, values: Maps) -> None:
        """All as one channel, since the two have different ones."""
        size = math.prod(self.layer.node.shape)
        add_up(self.layer.program, out._replace(cells=size), [values._replace(cells=size)], 1)


class GlobalPoolCalls(_Calls):
    def forward(self) -> None:
        values = self.layer.input()
        arrays = self.layer.new_output(), values, self._shares()
        self.for_channels(lambda part: [summed(part, *arrays)])

    def backward(self) -> None:
        out, shares, grad = self.layer.new_input_grad(), self._shares(), self.layer.output_grad()
        self.for_channels(
            lambda part: [
                scaled(out.rows(part), shares.rows(part), out.cells, scale=grad.rows(part))
            ]
        )

    def _shares(self) -> Maps:
        cells = self.layer.input().cells
        return self.layer.program.filled(
            1 / cells if self.operation.join == "average" else 1, cells
        )


def winners_of(name: str) -> ArrayRef:
    """Which tap won in each window of a max pooling, as a float32."""
    return ArrayRef(name, "output", "winners")


class MaxPoolCalls(_Calls):
    def forward(self) -> None:
        layer, window = self.layer, sliding(self.operation.window)
        winners = layer.program.write(winners_of(layer.node.name), layer.node.shape)

        def task_for(part: Portion) -> Task:
            (values, largest, won), operands = self._laid_out(part)
            return [
                *window.covered.spread(values, layer.input(), part, window.planes_read, -math.inf),
                Instruction(pool.max_pool, operands, constants=(-math.inf, 0)),
                *window.positions.gather(out, largest, part),
                *window.positions.gather(winners, won, part),
            ]

        out = layer.new_output()
        self.for_channels(task_for)

    def backward(self) -> None:
        layer, window = self.layer, sliding(self.operation.window)
        winners = layer.program.read(winners_of(layer.node.name), layer.node.shape)

        def task_for(part: Portion) -> Task:
            (shares, grads, won), (for_positions, for_taps, for_winners) = self._laid_out(part)
            return [
                *window.covered.spread(shares, out, part, planes=()),
                *window.positions.spread(grads, layer.output_grad(), part),
                *window.positions.spread(won, winners, part),
                Instruction(pool.max_pool_back, (for_taps, for_positions, for_winners), add=True),
                *window.covered.gather(out, shares, part),
            ]

        out = layer.new_input_grad()
        self.for_channels(task_for)

    def _laid_out(self, part: Portion) -> tuple[tuple[Maps, Maps, Maps], tuple[Matrix, ...]]:
        """Room for the input, the output and the winners; and as max_pool's operands."""
        window, scratch = sliding(self.operation.window), self.layer.program.scratch
        covered, vectors = scratch(part.channels, window.covered.size), window.positions.vectors()
        out, won = (scratch(part.channels, window.positions.size) for _ in range(2))
        under = covered.rows(part, combined(vectors, window.taps))
        return (covered, out, won), (out.rows(part, vectors), under, won.rows(part, vectors))
