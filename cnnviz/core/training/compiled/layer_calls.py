"""Each operation as kernel calls. A function writes the forward calls, and returns the function
that will write the backward ones."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cnnviz.core import operations
from cnnviz.core.architecture import Node
from cnnviz.core.operations import Activate
from cnnviz.core.training.compiled import pooling, winograd
from cnnviz.core.training.compiled.convolving import convolution
from cnnviz.core.training.compiled.instructions import Instruction
from cnnviz.core.training.compiled.kernels import batches, cellwise, normalise
from cnnviz.core.training.compiled.kernels.calls import Kernel
from cnnviz.core.training.compiled.kernels.plug_ins import ActivationCode, activation_code
from cnnviz.core.training.compiled.kernels.scores import softmax, softmax_back
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.kernels.words import add_table_grad, look_up
from cnnviz.core.training.compiled.layout import (
    ALL,
    ONE_OFFSET,
    BatchMaps,
    Matrix,
    combined,
    spaced,
)
from cnnviz.core.training.compiled.multiplying import dense
from cnnviz.core.training.compiled.plain_layers import plain_layer
from cnnviz.core.training.compiled.plan import UNCHANGED, Backward, BatchPlan

NO_ACTIVATION = Activate(lambda x: x, lambda x: 1.0)


def write_forward(plan: BatchPlan, node: Node) -> Backward:
    operation = plan.operations[node.name]
    if operation is None:
        return plain_layer(plan, node)
    return WRITERS[type(operation)](plan, node, operation)


def _correlate(plan: BatchPlan, node: Node, operation: operations.Correlate) -> Backward:
    if winograd.saves_time(plan, node, operation):
        return winograd.convolution(plan, node, operation)
    return convolution(plan, node, operation) if operation.window else dense(plan, node)


def _code(operation: object) -> ActivationCode:
    code = activation_code(operation)
    assert code is not None
    return code


def _activate(plan: BatchPlan, node: Node, operation: Activate) -> Backward:
    (source,) = node.sources
    if plan.fused_activation(source):
        return lambda: plan.grads.update({source: plan.grads.pop(node.name)})
    values = plan.values[source]
    if plan.is_folded(node.name):
        plan.values[node.name] = values
        return lambda: None
    code, out = _code(operation), plan.output(node.name)
    operands = out.matrix, values.matrix, values.matrix
    plan.program.for_cells(cellwise.activate, *operands, plug_in=code.forward)

    def backward() -> None:
        grad = plan.release_grad(node.name)
        input_grad, add = plan.grad_to_write(source)
        operands = (grad if add else input_grad).matrix, values.matrix, grad.matrix
        plan.program.for_cells(cellwise.activate, *operands, plug_in=code.backward)
        if add:
            operands = input_grad.matrix, grad.matrix, plan.channel_pairs(UNCHANGED, node.shape[0])
            plan.program.for_cells(cellwise.affine, *operands, add=True)

    return backward


def _affine(plan: BatchPlan, node: Node, operation: operations.Affine) -> Backward:
    (source,), channels = node.sources, node.shape[0]
    operands = plan.output(node.name).matrix, plan.values[source].matrix
    plan.program.for_cells(
        cellwise.affine, *operands, plan.channel_pairs(operation.pairs, channels)
    )

    def backward() -> None:
        grad = plan.release_grad(node.name)
        input_grad, add = plan.grad_to_write(source)
        scales = plan.channel_pairs([(scale, 0) for scale, _ in operation.pairs], channels)
        plan.program.for_cells(cellwise.affine, input_grad.matrix, grad.matrix, scales, add=add)

    return backward


def _spread(maps: BatchMaps, over: BatchMaps) -> Matrix:
    """Where it has one number a channel, that number for each of the other's cells."""
    return replace(maps.matrix, columns=np.resize(maps.cells, len(over.cells)))


def _drop(plan: BatchPlan, node: Node, operation: operations.Drop) -> Backward:
    if not plan.training:
        return _affine(plan, node, operations.Affine(UNCHANGED))
    program, (source,), out = plan.program, node.sources, plan.output(node.name)
    shape = (out.shape[0], 1, 1) if operation.whole_channels else out.shape
    mask = plan.masks[node.name] = program.place(BatchMaps(shape))
    program.for_each_block(
        batches.draw_mask, mask.matrix, size=mask.block_size, constants=(operation.rate, 0)
    )
    factors = _spread(mask, out)
    program.for_cells(cellwise.multiply, out.matrix, plan.values[source].matrix, factors)

    def backward() -> None:
        grad = plan.release_grad(node.name)
        input_grad, add = plan.grad_to_write(source)
        program.for_cells(cellwise.multiply, input_grad.matrix, grad.matrix, factors, add=add)

    return backward


def _gate(plan: BatchPlan, node: Node, operation: operations.Gate) -> Backward:
    out = plan.output(node.name)
    factors = [_spread(plan.values[source], out) for source in node.sources]
    plan.program.for_cells(cellwise.multiply, out.matrix, *factors)

    def backward() -> None:
        for source, other in zip(node.sources, reversed(factors), strict=True):
            if source in plan.needs_grad:
                input_grad, add = plan.grad_to_write(source)
                operands = input_grad.matrix, plan.grads[node.name].matrix, other
                plan.program.for_cells(cellwise.multiply, *operands, add=add)

    return backward


def _softmax(plan: BatchPlan, node: Node, operation: operations.ToProbabilities) -> Backward:
    program, (source,), out = plan.program, node.sources, plan.output(node.name).matrix
    choice = operation.logarithm
    program.for_each_block(softmax, out, plan.values[source].matrix, choice=choice)

    def backward() -> None:
        input_grad, add = plan.grad_to_write(source)
        operands = input_grad.matrix, plan.grads[node.name].matrix, out
        program.for_each_block(softmax_back, *operands, choice=choice, add=add)

    return backward


def _normalise(plan: BatchPlan, node: Node, operation: operations.Normalise) -> Backward:
    """Statistics are over the whole batch, so tasks share out the channels."""
    program, params, (source,) = plan.program, plan.params[node.name], node.sources
    channels, size = node.shape[0], params["weight"].size
    activation = plan.fused_activation(node.name)
    code = _code(plan.operations[activation.name] if activation else NO_ACTIVATION)
    values, out = plan.values[source], plan.output((activation or node).name)
    learns = plan.training and node.learns
    # In the order of the columns in kernels.normalise.
    columns = [params[key].start for key in ("weight", "bias", "running_mean", "running_var")]
    columns += [program.allocate(size), program.allocate(size)]
    columns += [
        plan.grad_share(node, key) if learns else program.allocate(size)
        for key in ("weight", "bias")
    ]
    numbers = Matrix(0, spaced(channels), np.array(columns))
    present = Matrix(plan.present, spaced(channels, 0), ONE_OFFSET, step=LANES)

    def write(kernel: Kernel, target: BatchMaps, *more: BatchMaps, **details: Any) -> None:
        operands = target.matrix, values.matrix, numbers, present, *(maps.matrix for maps in more)
        whole = Instruction(kernel, operands, choice=learns, size=len(program.blocks), **details)
        program.for_channels(values.matrix, lambda part: [whole.for_rows(part)])

    constants = operation.epsilon, operation.momentum
    write(normalise.normalise, out, plug_in=code.forward, constants=constants)

    def backward() -> None:
        grad = plan.release_grad(node.name)
        input_grad, add = plan.grad_to_write(source)
        between = grad if add else input_grad
        write(normalise.normalise_back, input_grad, grad, between, plug_in=code.backward, add=add)

    return backward


def _copy(plan: BatchPlan, node: Node, operation: operations.Copy) -> Backward:
    program, out = plan.program, plan.output(node.name)
    sources = [plan.values[source] for source in node.sources]
    pairs = plan.channel_pairs(UNCHANGED, out.shape[0])

    def copy(joined: BatchMaps, one: BatchMaps, slot: int, backward: bool, add: bool) -> None:
        """Between one input and its part of the output."""
        if len(sources) == 1:
            operands, write = [_in_one_row(joined), _in_one_row(one)], program.for_each_block
        else:
            first = 0 if operation.add else sum(source.shape[0] for source in sources[:slot])
            operands = [joined.matrix[first : first + one.shape[0], ALL], one.matrix]
            write = program.for_cells
        write(cellwise.affine, *(reversed(operands) if backward else operands), pairs, add=add)

    for slot, source in enumerate(sources):
        copy(out, source, slot, backward=False, add=operation.add and slot > 0)

    def backward() -> None:
        for slot, source in enumerate(node.sources):
            if source in plan.needs_grad:
                input_grad, add = plan.grad_to_write(source)
                copy(plan.grads[node.name], input_grad, slot, backward=True, add=add)

    return backward


def _in_one_row(maps: BatchMaps) -> Matrix:
    return replace(maps.matrix, rows=ONE_OFFSET, columns=combined(maps.channels, maps.cells))


def _look_up(plan: BatchPlan, node: Node, operation: operations.LookUp) -> Backward:
    program, table = plan.program, plan.params[node.name]["weight"].matrix
    words = plan.values[node.sources[0]].matrix
    program.for_each_block(look_up, plan.output(node.name).matrix, words, table)

    def backward() -> None:
        """A word has no slope. The table is large and is little used, so one task does all."""
        if node.learns:
            share = plan.grad_share(node, "weight")
            operands = replace(table, start=share), words, plan.grads[node.name].matrix
            call = Instruction(add_table_grad, operands, repeats=len(program.blocks))
            program.for_batch([[call]])

    return backward


WRITERS: dict[type, Callable[[BatchPlan, Node, Any], Backward]] = {
    operations.Correlate: _correlate,
    operations.Pool: pooling.pool,
    operations.Blend: pooling.resample,
    operations.Activate: _activate,
    operations.Affine: _affine,
    operations.Drop: _drop,
    operations.Gate: _gate,
    operations.ToProbabilities: _softmax,
    operations.Normalise: _normalise,
    operations.Copy: _copy,
    operations.LookUp: _look_up,
}
