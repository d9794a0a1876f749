"""Moving pictures into their lanes, changed at random if asked, and results out of them.

A loader fills some rows of the input's maps, from the row that the size gives. Bytes go to
`colours`, which are the same maps with their channels in the order of the bytes. They are scaled
by a pair of numbers for each channel.
"""

import math
from typing import Any

import numpy as np

from cnnviz.core.training.compiled.kernels.batches import BatchJob, block_of, job_at
from cnnviz.core.training.compiled.kernels.calls import Kernel, KernelCall, call_kernel, operands
from cnnviz.core.training.compiled.kernels.native import (
    IndexedMatrix,
    Pointer,
    advance,
    entry,
    pointer,
    row_start,
    tuned,
)
from cnnviz.core.training.compiled.kernels.randomness import hashed, signed_uniform
from cnnviz.core.training.compiled.kernels.tiles import offsets
from cnnviz.core.training.compiled.kernels.vectors import (
    LANES,
    gather,
    if_above,
    load,
    multiply_add,
    splat,
    store,
)

# So many cells stay in the nearest cache while one picture after another is read from them.
STRIP = 256
EVERY_LANE = tuple(range(LANES))


@Kernel
def load_block(call: KernelCall) -> None:
    """Note which lanes hold a picture, and call the job's loader."""
    (_, present), lanes = operands(call, 2), block_of(call).lanes
    for lane in range(LANES if call.size == 0 else 0):
        present.start[lane] = lane < lanes
    call_kernel(job_at(call.job).loader, (call,))


@tuned
def _numbers_in_lanes(call: KernelCall) -> Any:
    """Spare lanes get the last picture, so that their numbers stay as tame as the others'."""
    block = block_of(call)
    return offsets(block.order, 0, block.in_batch - call.block * LANES, EVERY_LANE)


@Kernel
def load_floats(call: KernelCall) -> None:
    (maps,), job, numbers = operands(call, 1), job_at(call.job), _numbers_in_lanes(call)
    pictures, size = pointer(job.pictures, np.float32), maps.height * job.height * job.width
    for channel in range(maps.height):
        target, first = row_start(maps, channel), (channel * job.height + call.size) * job.width
        for cell in range(maps.width):
            store(target, maps.columns[cell], gather(pictures, numbers, size, first + cell))


@Kernel
def load_bytes(call: KernelCall) -> None:
    _, _, pairs, colours = operands(call, 4)
    job, numbers = job_at(call.job), _numbers_in_lanes(call)
    pictures, size = pointer(job.pictures, np.uint8), colours.height * job.height * job.width
    for channel in range(colours.height):
        target, first = row_start(colours, channel), (channel * job.height + call.size) * job.width
        scale, shift = splat(row_start(pairs, channel)[0]), splat(row_start(pairs, channel)[1])
        for cell in range(colours.width):
            levels = gather(pictures, numbers, size, first + cell)
            store(target, colours.columns[cell], multiply_add(levels, scale, shift))


@Kernel
def load_augmented(call: KernelCall) -> None:
    _, _, pairs, colours, scratch = operands(call, 5)
    job, numbers = job_at(call.job), _numbers_in_lanes(call)
    pictures, size = pointer(job.pictures, np.uint8), colours.height * job.height * job.width
    key = hashed(block_of(call).key, call.block)
    for lane in range(LANES):
        picture = advance(pictures, numbers[lane] * size)
        _copy_augmented(colours, lane, picture, call.size, job, hashed(key, lane), scratch.start)
    for channel in range(colours.height):
        target = row_start(colours, channel)
        scale, shift = splat(row_start(pairs, channel)[0]), splat(row_start(pairs, channel)[1])
        for cell in range(colours.width):
            place = colours.columns[cell]
            store(target, place, multiply_add(load(target, place), scale, shift))


@tuned
def _waves(scratch: Pointer, count: int, height: float, key: int, draw: int) -> None:
    """A sine wave of random length and phase along one side. It uses three draws from `draw` on."""
    angle = (5 + 3 * signed_uniform(key, draw)) / count
    phase = math.pi * signed_uniform(key, draw + 1)
    now, before, twice_cosine = math.sin(phase), math.sin(phase - angle), 2 * math.cos(angle)
    height *= signed_uniform(key, draw + 2)
    # sin(x + a) = 2 cos(a) sin(x) − sin(x − a), which saves a sine for each cell.
    for cell in range(count):
        scratch[cell] = height * now
        now, before = twice_cosine * now - before, now


@tuned
def _copy_augmented(
    out: IndexedMatrix,
    lane: int,
    picture: Pointer,
    first_row: int,
    limits: BatchJob,
    key: int,
    scratch: Pointer,
) -> None:
    """Each pixel is read from where a random movement takes it, between the four nearest.

    `scratch` has room for two numbers a row and two a column.
    """
    height, width = limits.height, limits.width
    angle = math.radians(limits.turn) * signed_uniform(key, 0)
    sine, cosine, slant = math.sin(angle), math.cos(angle), limits.slant * signed_uniform(key, 1)
    wide, tall = 1 + limits.zoom * signed_uniform(key, 2), 1 + limits.zoom * signed_uniform(key, 3)
    if limits.mirror and signed_uniform(key, 4) > 0:
        wide = -wide
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    shift_x = middle_x + limits.shift * width * signed_uniform(key, 5)
    shift_y = middle_y + limits.shift * height * signed_uniform(key, 6)
    gain = np.float32(1 + limits.contrast * signed_uniform(key, 7))

    # The place to read from is a part that depends on the column plus one for the row.
    column_x, column_y = scratch, advance(scratch, width)
    row_x, row_y = advance(scratch, 2 * width), advance(scratch, 2 * width + height)
    _waves(column_x, width, limits.warp * width, key, 10)
    _waves(column_y, width, limits.warp * height, key, 20)
    _waves(row_x, height, limits.warp * width, key, 30)
    _waves(row_y, height, limits.warp * height, key, 40)
    for column in range(width):
        column_x[column] += (column - middle_x) * wide * cosine
        column_y[column] += (column - middle_x) * wide * sine
    for row in range(height):
        row_x[row] += shift_x + (row - middle_y) * tall * (slant * cosine - sine)
        row_y[row] += shift_y + (row - middle_y) * tall * (slant * sine + cosine)

    zero, last_x, last_y = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for row in range(out.width // width):
        for column in range(width):
            x = min(max(column_x[column] + row_x[first_row + row], zero), last_x)
            y = min(max(column_y[column] + row_y[first_row + row], zero), last_y)
            left, top = int(x), int(y)
            across, down = x - np.float32(left), y - np.float32(top)
            right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
            for channel in range(out.height):
                upper = advance(picture, (channel * height + top) * width)
                lower = advance(picture, (channel * height + bottom) * width)
                above = _interpolate(np.float32(upper[left]), np.float32(upper[right]), across)
                below = _interpolate(np.float32(lower[left]), np.float32(lower[right]), across)
                value = min(_interpolate(above, below, down) * gain, np.float32(255))
                entry(out, channel, row * width + column)[lane] = value


@tuned
def _interpolate(start: np.float32, end: np.float32, share: np.float32) -> np.float32:
    return start + (end - start) * share


@Kernel
def record_block(call: KernelCall) -> None:
    """Into each picture's results, from the column that the size gives."""
    (maps,), block, width = operands(call, 1), block_of(call), job_at(call.job).result_width
    for channel in range(maps.height):
        for first in range(0, maps.width, STRIP):
            for lane in range(block.lanes):
                source = advance(row_start(maps, channel), lane)
                target = advance(block.results, lane * width + call.size + channel * maps.width)
                for cell in range(first, min(first + STRIP, maps.width)):
                    target[cell] = source[maps.columns[cell]]


@Kernel
def find_peaks(call: KernelCall) -> None:
    """Each channel's largest value, or 0 if none is positive."""
    out, maps = operands(call, 2)
    for channel in range(maps.height):
        source, largest = row_start(maps, channel), splat(0)
        for cell in range(maps.width):
            value = load(source, maps.columns[cell])
            largest = if_above(value, largest, value, largest)
        store(row_start(out, channel), 0, largest)
