"""The step loop: it runs a program of kernel calls, batch after batch, without the GIL.

A program is a list of tasks. Each may start once a given number of those before it are done. Any
thread may take the next one, and no two tasks that can run together write to the same place, so
the result is the same however many threads there are.
"""

import zlib
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnnviz.core import optimizers
from cnnviz.core.kernels.jit import compiler
from cnnviz.core.kernels.tuned import cellwise, normalise, pictures, pool, products, scores, updates
from cnnviz.core.kernels.tuned.chance import draw_mask, mixed
from cnnviz.core.kernels.tuned.native import (
    FAST_MATH,
    Grid,
    Pointer,
    claim,
    inlined,
    line,
    moved,
    pointer,
    raise_counter,
    read_counter,
    tuned,
)
from cnnviz.core.kernels.tuned.pictures import Changes
from cnnviz.core.kernels.tuned.tiles import NARROW, SQUARE
from cnnviz.core.kernels.tuned.vectors import LANES


class Call(IntEnum):
    CORRELATE = 0
    WEIGHT_GRAD = 1
    BIAS_GRAD = 2
    COPY_NUMBERS = 3
    APPLY = 4
    CLEAR = 5
    MAX_POOL = 6
    MAX_POOL_BACK = 7
    SUM_POOL = 8
    SUM_POOL_BACK = 9
    NORMALISE = 10
    NORMALISE_BACK = 11
    SOFTMAX = 12
    SOFTMAX_BACK = 13
    DRAW_MASK = 14
    PEAKS = 15
    UPDATE = 16
    LOAD = 17
    JUDGE = 18
    RECORD = 19


# An instruction is a row of numbers: these, then five numbers for each of its grids.
CALL, ADD, CHOICE, COUNT, BLOCK, FIRST_GRID = range(6)
GRIDS = 5
INSTRUCTION = FIRST_GRID + 5 * GRIDS
# The two counters lie in different cache lines.
TAKEN, DONE, COUNTERS = 0, 16, 32
# How often a waiting thread looks for work before it lets others have the core.
PATIENCE = 500_000


class Code(NamedTuple):
    """A program. Arrays are given by their addresses, so that one compiled loop serves all."""

    memory: int
    tables: int
    instructions: int
    # Two real numbers for each instruction.
    constants: int
    # For each task: its first instruction, the one after its last, and how many tasks it awaits.
    tasks: int
    task_count: int
    batch_size: int
    # Grids with a negative start lie in the scratch space of whichever thread runs them.
    scratch: int
    scratch_size: int


class Job(NamedTuple):
    """The pictures to run a program on, and in training, how to learn from them."""

    pictures: int
    are_bytes: bool
    labels: int
    order: int
    picture_count: int
    results: int
    result_width: int
    rates: int
    steps_before: int
    seed: int
    optimizer: int
    decay: float
    augment: bool
    changes: Changes


@tuned
def _grid(code: Code, scratch: Pointer, instruction: Pointer, number: int) -> Grid:
    fields, tables = moved(instruction, FIRST_GRID + 5 * number), pointer(code.tables, np.int32)
    memory = pointer(code.memory, np.float32)
    start = moved(scratch, -1 - fields[0]) if fields[0] < 0 else moved(memory, fields[0])
    return Grid(start, moved(tables, fields[1]), moved(tables, fields[2]), fields[3], fields[4])


@inlined
def _run_task(code: Code, job: Job, scratch: Pointer, task: Pointer, step: int) -> None:
    key = mixed(mixed(job.seed, 1), job.steps_before + step)
    in_batch = min(code.batch_size, job.picture_count - step * code.batch_size)
    for number in range(task[0], task[1]):
        fields = moved(pointer(code.instructions, np.int64), number * INSTRUCTION)
        call, add, choice, count = fields[CALL], fields[ADD], fields[CHOICE], fields[COUNT]
        constants = moved(pointer(code.constants, np.float64), 2 * number)
        a, b = _grid(code, scratch, fields, 0), _grid(code, scratch, fields, 1)
        c, d = _grid(code, scratch, fields, 2), _grid(code, scratch, fields, 3)
        # Where this block's pictures stand in the job, and how many of its lanes hold one.
        first = step * code.batch_size + fields[BLOCK] * LANES
        lanes = max(0, min(LANES, in_batch - fields[BLOCK] * LANES))
        order = moved(pointer(job.order, np.int64), first)
        results = moved(pointer(job.results, np.float32), first * job.result_width)

        if call == Call.CORRELATE and choice:
            products.correlate(a, b, c, d, add, NARROW[0], NARROW[1])
        elif call == Call.CORRELATE:
            products.correlate(a, b, c, d, add, SQUARE[0], SQUARE[1])
        elif call == Call.WEIGHT_GRAD and choice:
            products.add_weight_grad(a, b, c, NARROW[0], NARROW[1])
        elif call == Call.WEIGHT_GRAD:
            products.add_weight_grad(a, b, c, SQUARE[0], SQUARE[1])
        elif call == Call.BIAS_GRAD:
            products.add_bias_grad(a, b)
        elif call == Call.COPY_NUMBERS:
            products.copy_numbers(a, b)
        elif call == Call.APPLY:
            cellwise.apply(a, b, c, choice, constants[0], constants[1], add)
        elif call == Call.CLEAR:
            cellwise.clear(a.start, count)
        elif call == Call.MAX_POOL:
            pool.max_pool(a, b, c, constants[0])
        elif call == Call.MAX_POOL_BACK:
            pool.max_pool_back(a, b, c, add)
        elif call == Call.SUM_POOL:
            pool.sum_pool(a, b, c)
        elif call == Call.SUM_POOL_BACK:
            pool.sum_pool_back(a, b, c, add)
        elif call == Call.NORMALISE:
            if choice:
                normalise.measure(b, c, d, constants[0], constants[1])
            else:
                normalise.recall(c, constants[0])
            normalise.normalise(a, b, c)
        elif call == Call.NORMALISE_BACK:
            normalise.normalise_back(a, b, c, d, _grid(code, scratch, fields, 4), add)
        elif call == Call.SOFTMAX:
            scores.softmax(a, b, choice)
        elif call == Call.SOFTMAX_BACK:
            scores.softmax_back(a, b, c, choice, add)
        elif call == Call.DRAW_MASK:
            draw_mask(a.start, count, constants[0], mixed(key, -1 - number))
        elif call == Call.PEAKS:
            pictures.peaks(a, b)
        elif call == Call.UPDATE:
            rate, steps = pointer(job.rates, np.float64)[step], job.steps_before + step + 1
            updates.update(a, b, count, c.start, job.optimizer, rate, job.decay, steps)
        elif call == Call.LOAD:
            maps = d if job.are_bytes else a
            _load(maps, b.start, c, count, job, order, lanes, mixed(key, fields[BLOCK]), scratch)
        elif call == Call.JUDGE:
            labels = pointer(job.labels, np.int64)
            for lane in range(lanes):
                mine = moved(results, lane * job.result_width)
                scores.judge(a, b, c, choice, lane, labels[order[lane]], 1 / in_batch, mine)
            for lane in range(lanes, LANES):
                for unit in range(a.height):
                    line(a, unit)[lane] = 0
        elif call == Call.RECORD:
            for lane in range(lanes):
                pictures.record(a, lane, moved(results, lane * job.result_width + count))


@inlined
def _load(
    maps: Grid,
    present: Pointer,
    scales: Grid,
    width: int,
    job: Job,
    order: Pointer,
    lanes: int,
    key: int,
    scratch: Pointer,
) -> None:
    for lane in range(LANES):
        present[lane] = lane < lanes
        # A spare lane gets a real picture, so that its numbers stay as tame as the others'.
        number = order[lane] if lane < lanes else pointer(job.order, np.int64)[0]
        offset = number * maps.height * maps.width
        picture = moved(pointer(job.pictures, np.uint8), offset)
        if not job.are_bytes:
            pictures.place(maps, lane, moved(pointer(job.pictures, np.float32), offset))
        elif job.augment:
            own_key = mixed(key, lane)
            pictures.place_changed(maps, lane, picture, width, job.changes, own_key, scratch)
        else:
            pictures.place(maps, lane, picture)
    if job.are_bytes:
        pictures.rescale(maps, scales)


def _worker(sources: int) -> Callable[[Code, Job, int, int], int]:
    """Numba's cache sees changes to this file only, and to what a function has closed over."""

    @compiler(fastmath=FAST_MATH)
    def work(code: Code, job: Job, counters: int, thread: int) -> int:
        """Take tasks until all are done, or return 0 after waiting long for other threads."""
        taken = moved(pointer(counters, np.int64), TAKEN)
        done = moved(pointer(counters, np.int64), DONE)
        scratch = moved(pointer(code.scratch, np.float32), thread * code.scratch_size)
        tickets = code.task_count * -(-job.picture_count // code.batch_size)
        patience = PATIENCE // 100
        while True:
            ticket = read_counter(taken)
            step, number = divmod(ticket, code.task_count)
            task = moved(pointer(code.tasks, np.int64), 3 * number)
            while read_counter(done) < step * code.task_count + task[2]:
                patience -= 1
                if patience < 0:
                    return 0
            if ticket == tickets:
                return sources
            if claim(taken, ticket):
                _run_task(code, job, scratch, task, step)
                raise_counter(done)
                patience = PATIENCE

    return work


_files = [*sorted(Path(__file__).parent.glob("*.py")), Path(optimizers.__file__)]
work = _worker(1 + zlib.crc32(b"".join(file.read_bytes() for file in _files)))
