"""What training's kernels know of the batch in hand, and the kernels that need only that."""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from cnnviz.core.training.compiled.kernels.calls import Kernel, KernelCall, operands
from cnnviz.core.training.compiled.kernels.native import (
    Pointer,
    advance,
    caller,
    native,
    pointer,
    tuned,
)
from cnnviz.core.training.compiled.kernels.randomness import hashed
from cnnviz.core.training.compiled.kernels.vectors import LANES

# It is given which of the plan's calls, a block, its lanes that hold a picture, and a random key.
_call_python = caller(types.void(*[types.int64] * 4))


class BatchJob(NamedTuple):
    """The pictures to run a program on, and in training, how to learn from them.

    Arrays and functions are given by their addresses.
    """

    pictures: int
    # The kernel that puts them into the lanes.
    loader: int
    height: int
    width: int
    targets: int
    targets_are_bytes: bool
    target_size: int
    order: int
    picture_count: int
    batch_size: int
    results: int
    result_width: int
    python: int
    rates: int
    steps_before: int
    # Of those, the ones in the optimizer's memories, for Adam's bias correction.
    steps_remembered: int
    seed: int
    optimizer: int
    decay: float
    # The most that augmentation may do. See training.settings.Augmentation.
    shift: float
    turn: float
    zoom: float
    slant: float
    warp: float
    contrast: float
    mirror: bool


# A job as it lies in memory.
JOB = np.dtype(list(BatchJob.__annotations__.items()), align=True)


@native
def job_at(typing: Any, address: Any) -> Any:
    record = from_dtype(JOB)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(record))

    return record(types.intp), emit


class LaneBlock(NamedTuple):
    """The pictures in the lanes of one block."""

    lanes: int
    # Their numbers, and where their results go.
    order: Pointer
    results: Pointer
    # Of the whole batch: how many pictures it has, and a key for random numbers.
    in_batch: int
    key: int


@tuned
def block_of(call: KernelCall) -> LaneBlock:
    job = job_at(call.job)
    in_batch = min(job.batch_size, job.picture_count - call.step * job.batch_size)
    first = call.step * job.batch_size + call.block * LANES
    return LaneBlock(
        max(0, min(LANES, in_batch - call.block * LANES)),
        advance(pointer(job.order, np.int64), first),
        advance(pointer(job.results, np.float32), first * job.result_width),
        in_batch,
        hashed(hashed(job.seed, 1), job.steps_before + call.step),
    )


@Kernel
def draw_mask(call: KernelCall) -> None:
    """Dropout's factors: 0 for a dropped cell, and for the others what keeps the average."""
    (mask,), rate = operands(call, 1), call.constants[0]
    key = hashed(block_of(call).key, -1 - call.number)
    # A draw is the top 24 bits of a hash.
    threshold, rescale = np.int32(rate * 2**24), np.float32(1 / (1 - rate))
    for cell in range(call.size):
        is_kept = np.int32(hashed(key, cell) >> 8) >= threshold
        mask.start[cell] = rescale if is_kept else np.float32(0)


@Kernel
def call_python(call: KernelCall) -> None:
    block = block_of(call)
    key = hashed(block.key, -1 - call.number)
    _call_python(job_at(call.job).python, (call.choice, call.block, block.lanes, key))
