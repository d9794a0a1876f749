"""Pointers and atomic counters for Numba, and how the tuned kernels are compiled."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from cnnviz.core.jit import Function

# Exists only inside compiled code. Indexing one reads or writes a single number.
Pointer = Any

# Not fastmath=True, which would let the compiler assume that there is no NaN.
FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


def tuned(function: Function) -> Function:
    """A function that only compiled code calls. It is cached as part of its caller.

    With njit, it would be compiled again for each whole number that it is called with.
    """
    return register_jitable(error_model="numpy", fastmath=FAST_MATH)(function)


def native(describe: Callable[..., Any]) -> Callable[..., Any]:
    """An operation written in LLVM's portable IR.

    It is given its arguments' types, and returns its signature and a function that emits it.
    """
    return cast(Callable[..., Any], intrinsic(describe))


@native
def pointer(typing: Any, address: Any, kind: Any) -> Any:
    """An address as a pointer to numbers of a NumPy type."""
    result = types.CPointer(kind.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.intp, kind), emit


@native
def advance(typing: Any, start: Any, offset: Any) -> Any:
    """The pointer that lies so many numbers further on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return start(start, types.intp), emit


@native
def no_unrolling(typing: Any) -> Any:
    """For the function that calls it. Unrolled, its loops would run out of registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), emit


@native
def prefetch(typing: Any, start: Any, offset: Any) -> Any:
    """Start to bring a number's cache line nearer. Any address will do, even a wrong one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, whole = builder.gep(values[0], [values[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the second cache, as data.
        builder.call(function, [address, whole(0), whole(2), whole(1)])

    return types.void(start, types.intp), emit


@native
def atomic_load(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", 8)

    return types.int64(counter), emit


@native
def atomic_increment(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], context.get_constant(types.int64, 1), "acq_rel")

    return types.int64(counter), emit


@native
def claim(typing: Any, counter: Any, ticket: Any) -> Any:
    """Raise the counter by one if it still stands at this ticket, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        following = builder.add(values[1], values[1].type(1))
        return builder.extract_value(builder.cmpxchg(*values, following, "acq_rel", "acquire"), 1)

    return types.boolean(counter, types.int64), emit


def function_type(context: Any, signature: Any) -> Any:
    gives = signature.return_type
    result = ir.VoidType() if gives == types.void else context.get_value_type(gives)
    return ir.FunctionType(result, [context.get_value_type(kind) for kind in signature.args])


def caller(signature: Any) -> Callable[..., Any]:
    """An intrinsic that takes a function's address and a tuple of its arguments."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        function = builder.inttoptr(values[0], function_type(context, signature).as_pointer())
        result = builder.call(function, cgutils.unpack_tuple(builder, values[1]))
        return None if signature.return_type == types.void else result

    @native
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        return signature.return_type(types.intp, types.Tuple(signature.args)), emit

    return call


class IndexedMatrix(NamedTuple):
    """A matrix whose entry (row, column) lies at start + rows[row] + columns[column].

    Geometry is data: padding, stride, dilation and transposing only change the two tables. An
    entry is a vector, which holds one cell of several pictures, or else a single number.
    """

    start: Pointer
    rows: Pointer
    columns: Pointer
    height: int
    width: int
    # How far on the next matrix like it lies: that of the next block, or of the next group.
    step: int


NUMBERS, TABLE = types.CPointer(types.float32), types.CPointer(types.int32)
MATRIX = types.NamedTuple((NUMBERS, TABLE, TABLE, *[types.intp] * 3), IndexedMatrix)


def _emit_place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place, *tables = cgutils.unpack_tuple(builder, values[0], 3)
    for table, index in zip(tables, values[1:], strict=False):
        place = builder.gep(place, [builder.load(builder.gep(table, [index]))])
    return place


@native
def entry(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read or write it as entry(...)[0]."""
    return NUMBERS(MATRIX, types.intp, types.intp), _emit_place


@native
def row_start(typing: Any, matrix: Any, row: Any) -> Any:
    """The row's entries lie at this plus matrix.columns[column]."""
    return NUMBERS(MATRIX, types.intp), _emit_place
