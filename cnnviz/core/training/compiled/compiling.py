"""Turning a network into a program: load, forward, loss, backward, update."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.network import Network
from cnnviz.core.operations import Objective
from cnnviz.core.preparation import Preparation
from cnnviz.core.terms import INPUT
from cnnviz.core.training.compiled.instructions import Instruction, Task
from cnnviz.core.training.compiled.kernels.pictures import find_peaks, load_block, record_block
from cnnviz.core.training.compiled.kernels.plug_ins import objective_address
from cnnviz.core.training.compiled.kernels.products import copy_numbers
from cnnviz.core.training.compiled.kernels.scores import block_loss
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.layer_calls import write_forward
from cnnviz.core.training.compiled.layout import (
    ALL,
    ONE_OFFSET,
    SCRATCH,
    BatchMaps,
    Matrix,
    combined,
    odd_cache_lines,
    spaced,
    starting_at,
)
from cnnviz.core.training.compiled.multiplying import dense_updates
from cnnviz.core.training.compiled.plan import BatchPlan
from cnnviz.core.training.compiled.program import BatchTooLarge
from cnnviz.errors import UserError


def plan_for(
    network: Network,
    batch_size: int,
    *,
    training: bool = False,
    loss: Objective | None = None,
    outputs: Sequence[str] = (),
    peaks: Sequence[str] = (),
) -> BatchPlan:
    """With a loss, each picture's results begin with its loss and the objective's measures.

    Then come the `outputs` of those layers, and each channel's largest value in the `peaks`.
    """
    plan = BatchPlan(network.architecture, batch_size, training, outputs)
    plan.result_width = 1 + loss.measure_count if loss else 0
    _write_load(plan, network.preparation or Preparation())
    if INPUT in outputs:
        _write_record(plan, INPUT, plan.values[INPUT])
    last = network.architecture.last
    judged = network.architecture.scores_layer if loss and loss.from_scores else last.name
    write_backward = {}
    for node in network.architecture:
        if node is last and node.name not in (judged, *outputs):
            break
        write_backward[node.name] = write_forward(plan, node)
        if node.name in outputs:
            _write_record(plan, node.name, plan.values[node.name])
        elif node.name in peaks:
            largest = plan.program.place(BatchMaps((node.shape[0], 1, 1)))
            plan.program.for_cells(find_peaks, largest.matrix, plan.values[node.name].matrix)
            _write_record(plan, node.name, largest)
    if loss:
        _write_loss(plan, loss, judged)
    if training:
        for name in reversed(write_backward):
            if name in plan.grads and name in plan.needs_grad:
                write_backward[name]()
            if name in plan.grads:
                plan.release_grad(name)
        plan.program.for_batch(plan.before_updates)
        plan.program.for_batch(dense_updates(plan) + plan.share_updates())
    return plan


def fitting_batch_size(network: Network, too_large: int, loss: Objective) -> int | None:
    """Halve a batch until it can be trained on. Fewer pictures than lanes save no memory."""
    size = too_large
    while size > LANES:
        size = max(LANES, size // 2)
        try:
            plan_for(network, size, training=True, loss=loss)
        except BatchTooLarge:
            continue
        return size
    return None


def _write_load(plan: BatchPlan, preparation: Preparation) -> None:
    maps = plan.output(INPUT)
    channels, height, width = maps.shape
    if not {len(preparation.mean), len(preparation.std)} <= {1, channels}:
        raise UserError(f"The network's mean and std do not suit its {channels} channels.")
    mean, std = np.resize(preparation.mean, channels), np.resize(preparation.std, channels)
    factor, offset = (-1 / 255, 1) if preparation.invert else (1 / 255, 0)
    # Bytes are red, green and blue, whatever order the network wants them in.
    order = slice(None, None, -1) if preparation.bgr else ALL
    pairs = np.stack([factor / std, (offset - mean) / std], axis=1)[order]
    # For augmentation.
    plan.program.need_scratch(2 * (height + width))
    scales = plan.channel_pairs(pairs.tolist(), channels)

    def load(block: int, rows: slice) -> Task:
        band = maps.matrix[ALL, rows.start * width : rows.stop * width].moved(
            block * maps.block_size
        )
        present = starting_at(plan.present + block * LANES)
        operands = band, present, scales, band[order, ALL], starting_at(0, SCRATCH)
        return [Instruction(load_block, operands, size=rows.start, block=block)]

    plan.program.for_shares(height, load)


def _write_record(plan: BatchPlan, name: str, maps: BatchMaps) -> None:
    first = plan.result_width
    plan.result_width += math.prod(maps.shape)
    plan.columns[name] = slice(first, plan.result_width)
    plan.program.for_each_block(record_block, maps.matrix, size=first)


def _write_loss(plan: BatchPlan, loss: Objective, judged: str) -> None:
    """The objective wants each picture's numbers side by side, so they leave their lanes for it."""
    program, values = plan.program, plan.values[judged]
    channels, cells = values.shape[0], len(values.cells)
    stride = odd_cache_lines(channels * cells)
    outputs, grads = (program.allocate(len(program.blocks) * LANES * stride) for _ in range(2))
    settings = Matrix(plan.constant(loss.settings), ONE_OFFSET, spaced(len(loss.settings)))
    program.need_scratch(math.prod(loss.target_shape))
    address = objective_address(loss.kernel)

    def by_picture(start: int, block: int, columns: Array) -> Matrix:
        return Matrix(start + block * LANES * stride, spaced(LANES, stride), columns, step=cells)

    def copy(maps: BatchMaps, start: int, into_lanes: bool, block: int, part: slice) -> Task:
        places = combined(maps.channels, maps.cells)[part]
        lanes = Matrix(maps.matrix.start + block * maps.block_size, places, spaced(LANES))
        pair = by_picture(start, block, spaced(channels * cells)[part]).transposed, lanes
        return [Instruction(copy_numbers, pair[::-1] if into_lanes else pair)]

    def judge(block: int, lanes: slice) -> Task:
        pair = (
            by_picture(each, block, spaced(channels, cells))[lanes, ALL]
            for each in (grads, outputs)
        )
        operands = *pair, settings, starting_at(0, SCRATCH)
        whole = Instruction(block_loss, operands, size=loss.measure_count, plug_in=address)
        return [replace(whole, choice=lanes.start, block=block)]

    program.for_shares(channels * cells, partial(copy, values, outputs, False))
    program.for_shares(LANES, judge)
    if plan.training:
        program.for_shares(
            channels * cells, partial(copy, plan.grad_to_write(judged)[0], grads, True)
        )
