"""The loop that runs a program of kernel calls, step after step, without the GIL.

A program is a list of tasks. Each may start once a given number of those before it are done. Any
thread may take the next one, and no two tasks that can run together write to the same place, so
the result is the same however many threads there are.
"""

from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np
from numba import types

from cnnviz.core.training.compiled.kernels import calls
from cnnviz.core.training.compiled.kernels.calls import KernelCall, call_kernel
from cnnviz.core.training.compiled.kernels.native import (
    advance,
    atomic_increment,
    atomic_load,
    claim,
    pointer,
)

# Where the counts of tasks taken and done lie, in different cache lines, and the room for both.
TAKEN, DONE, COUNTERS = 0, 16, 32
# How often a waiting thread looks for work before it lets others have the core.
PATIENCE = 500_000


def _work(
    instructions: int,
    tables: int,
    tasks: int,
    spaces: int,
    counters: int,
    job: int,
    task_count: int,
    steps: int,
) -> bool:
    """Take tasks until all are done, or give False after waiting long for other threads.

    Arrays are given by their addresses.
    """
    taken = advance(pointer(counters, np.int64), TAKEN)
    done = advance(pointer(counters, np.int64), DONE)
    patience = PATIENCE // 100
    while True:
        # A ticket is one task of one step.
        ticket = atomic_load(taken)
        step = ticket // task_count
        task = advance(pointer(tasks, np.int64), calls.TASK_FIELDS * (ticket - step * task_count))
        while atomic_load(done) < step * task_count + task[calls.AWAITED]:
            patience -= 1
            if patience < 0:
                return False
        if step == steps:
            return True
        if not claim(taken, ticket):
            continue
        for number in range(task[calls.BEGIN], task[calls.END]):
            row = instructions + 8 * number * calls.INSTRUCTION_FIELDS
            whole, real = pointer(row, np.int64), pointer(row, np.float64)
            for repeat in range(whole[calls.REPEATS]):
                call = KernelCall(
                    add=whole[calls.ADD],
                    choice=whole[calls.CHOICE],
                    size=whole[calls.SIZE],
                    block=whole[calls.BLOCK],
                    plug_in=whole[calls.PLUG_IN],
                    constants=(real[calls.CONSTANT], real[calls.OTHER_CONSTANT]),
                    operands=row + 8 * calls.OPERANDS,
                    tables=tables,
                    spaces=spaces,
                    part=task[calls.PART],
                    repeat=repeat,
                    job=job,
                    step=step,
                    number=number,
                )
                call_kernel(whole[calls.KERNEL], (call,))
        atomic_increment(done)
        patience = PATIENCE


@cache
def work() -> Callable[..., int]:
    """The loop, compiled. A call through ctypes frees the GIL."""
    signature = types.int64(*[types.int64] * 8)
    return cast(Callable[..., int], calls.compiled(_work, signature).ctypes)
