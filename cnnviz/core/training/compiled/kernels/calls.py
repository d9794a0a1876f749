"""What a kernel is given, and how it becomes machine code that the loop calls by its address.

Each kernel is compiled and cached on its own, so a network waits only for those that it uses.
"""

import zlib
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from cnnviz.core.jit import compiler
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM
from cnnviz.core.training.compiled.kernels.native import FAST_MATH, MATRIX, caller

# An instruction is a row of numbers: these, and then those of each of its operands.
KERNEL, ADD, CHOICE, SIZE, BLOCK, REPEATS, PLUG_IN, CONSTANT, OTHER_CONSTANT, OPERANDS = range(10)
# Those of a layout.Matrix, with the places of its two tables and their lengths.
SPACE, START, ROWS, COLUMNS, HEIGHT, WIDTH, STEP, SHIFT, OPERAND_FIELDS = range(9)
MOST_OPERANDS = 6
INSTRUCTION_FIELDS = OPERANDS + OPERAND_FIELDS * MOST_OPERANDS
# A task: its first instruction, the one after its last, how many tasks it awaits, and its part.
BEGIN, END, AWAITED, PART, TASK_FIELDS = range(5)


class KernelCall(NamedTuple):
    """One instruction, as it is being run."""

    # See instructions.Instruction.
    add: int = 0
    choice: int = 0
    size: int = 0
    block: int = 0
    plug_in: int = 0
    constants: tuple[float, float] = (0.0, 0.0)
    # What `operands` needs: three addresses, and how far the operands have moved on.
    operands: int = 0
    tables: int = 0
    spaces: int = 0
    part: int = 0
    repeat: int = 0
    # The address of a batches.BatchJob, which of its batches this is, and which instruction.
    job: int = 0
    step: int = 0
    number: int = 0


SIGNATURE = types.void(numba.typeof(KernelCall()))
call_kernel = caller(SIGNATURE)


def _operands(typing: Any, call: Any, count: Any) -> Any:
    """An instruction's first so many operands, as IndexedMatrix. The very first is its output."""
    result = types.UniTuple(MATRIX, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def given(name: str) -> Any:
            return builder.extract_value(values[0], KernelCall._fields.index(name))

        def at(address: Any, kind: Any, offset: Any) -> Any:
            return builder.gep(builder.inttoptr(address, kind.as_pointer()), [offset])

        def matrix(first: int) -> Any:
            places = (whole(first + field) for field in range(OPERAND_FIELDS))
            fields = [builder.load(at(given("operands"), whole, place)) for place in places]
            space = builder.load(at(given("spaces"), whole, fields[SPACE]))
            start = builder.add(fields[START], builder.mul(given("part"), fields[SHIFT]))
            start = builder.add(start, builder.mul(given("repeat"), fields[STEP]))
            tables = (at(given("tables"), ir.IntType(32), fields[each]) for each in (ROWS, COLUMNS))
            parts = [at(space, ir.FloatType(), start), *tables, *fields[HEIGHT : STEP + 1]]
            return context.make_tuple(builder, MATRIX, parts)

        whole = ir.IntType(64)
        matrices = [matrix(OPERAND_FIELDS * number) for number in range(len(result))]
        return context.make_tuple(builder, result, matrices)

    return result(call, count), emit


operands = cast(Callable[[KernelCall, int], Any], intrinsic(prefer_literal=True)(_operands))


class Kernel:
    """A decorator for a function that instructions can call."""

    def __init__(self, function: Callable[[KernelCall], None]) -> None:
        self.function = function

    @cached_property
    def address(self) -> int:
        return int(compiled(self.function, SIGNATURE).address)


def compiled(function: Any, signature: Any) -> Any:
    """Numba's cache sees no edit to another file, so a hash of them all goes into the name."""
    variant = repr([cell.cell_contents for cell in function.__closure__ or ()])
    function.__qualname__ = f"{function.__name__}_{zlib.crc32(variant.encode(), _version()):x}"
    return compiler(signature, fastmath=FAST_MATH)(function)


@cache
def _version() -> int:
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return zlib.crc32(b"".join([*sources, repr((BETAS, EPSILON, MOMENTUM)).encode()]))
