"""Collects kernel calls into tasks for the step loop, and hands out the memory that they use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Array
from cnnviz.core.kernels.tuned import loop
from cnnviz.core.kernels.tuned.loop import Call
from cnnviz.core.kernels.tuned.vectors import LANES
from cnnviz.core.training.layout import Maps, Matrix, stretches, whole_lines
from cnnviz.errors import UserError

# A batch is shared among threads in at most this many parts, whatever their number.
SHARDS = 16


@dataclass(frozen=True)
class Instruction:
    call: Call
    grids: tuple[Matrix, ...]
    # Add to what is there instead of replacing it.
    add: bool = False
    # Which variant of the kernel, and a size, where it takes them.
    choice: int = 0
    count: int = 0
    block: int = 0
    constants: tuple[float, float] = (0.0, 0.0)


Task = list[Instruction]


class Program:
    def __init__(self, batch_size: int, reserved: int) -> None:
        """The first `reserved` numbers of memory are for the weights."""
        self.batch_size = batch_size
        self.blocks = range(-(-batch_size // LANES))
        self.shards = [self.blocks[part] for part in stretches(len(self.blocks), self._per_shard)]
        self.size = self._reserved = reserved
        self.scratch_size = 0
        self.phases: list[list[Task]] = []
        self._open: dict[int, Task] = {}

    @property
    def _per_shard(self) -> int:
        return -(-len(self.blocks) // SHARDS)

    def allocate(self, size: int) -> int:
        start = self.size
        self.size += whole_lines(size)
        if 4 * (self.size - self._reserved + self.scratch_size) > limits.RECORDED_BYTES:
            raise UserError(
                f"A batch of {self.batch_size:,} needs more than {limits.RECORDED_BYTES >> 30} GiB "
                "of values. Use a smaller batch, smaller pictures or fewer filters."
            )
        return start

    def need_scratch(self, size: int) -> None:
        self.scratch_size = max(self.scratch_size, whole_lines(size))

    def place(self, maps: Maps) -> Maps:
        """New maps with this layout."""
        if maps.scratch:
            self.need_scratch(maps.block_size)
            return maps
        return replace(maps, start=self.allocate(len(self.blocks) * maps.block_size))

    def for_block(self, block: int, *instructions: Instruction) -> None:
        """Work that needs only this block. It runs on without waiting for the others."""
        self._open.setdefault(block, []).extend(instructions)

    def for_batch(self, tasks: Iterable[Task]) -> None:
        """Tasks that may run together, once everything before them is done."""
        if self._open:
            self.phases.append(
                [[one for block in shard for one in self._open[block]] for shard in self.shards]
            )
            self._open = {}
        if phase := list(tasks):
            self.phases.append(phase)

    def encode(self) -> tuple[Array, Array, Array, Array]:
        """The tables, instructions, constants and tasks, as loop.Code describes them."""
        self.for_batch([])
        tables = _Tables()
        rows: list[list[int]] = []
        constants: list[tuple[float, float]] = []
        tasks: list[tuple[int, int, int]] = []
        for phase in self.phases:
            awaited = len(tasks)
            for task in phase:
                tasks.append((len(rows), len(rows) + len(task), awaited))
                rows += [_encoded(instruction, tables) for instruction in task]
                constants += [instruction.constants for instruction in task]
        return (
            np.frombuffer(b"".join(tables.starts), np.int32),
            np.array(rows, np.int64),
            np.array(constants, np.float64),
            np.array(tasks, np.int64),
        )


class _Tables:
    """Tables of offsets, end to end. Equal ones are kept once."""

    def __init__(self) -> None:
        self.starts: dict[bytes, int] = {}
        self.size = 0

    def find(self, table: Array) -> int:
        key = table.astype(np.int32).tobytes()
        if key not in self.starts:
            self.starts[key] = self.size
            self.size += len(table)
        return self.starts[key]


def _encoded(one: Instruction, tables: _Tables) -> list[int]:
    row = [one.call, one.add, one.choice, one.count, one.block]
    for grid in one.grids:
        start = -1 - grid.start if grid.scratch else grid.start
        row += [start, tables.find(grid.rows), tables.find(grid.columns)]
        row += [len(grid.rows), len(grid.columns)]
    return row + [0] * (loop.INSTRUCTION - len(row))
