"""A Numba type for LANES float32 numbers that are worked on together. It assumes no processor."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from cnnviz.core.training.compiled.kernels.native import native

Vector = Any

# NUMBA_CPU_FEATURES, if it is set, stands in for the processor's own.
_features = vars(numba.config)["CPU_FEATURES"]
if _features is None:
    _features = get_host_cpu_features()
LANES = 16 if "+avx512f" in _features else 8

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class VectorType(types.Type):
    pass


VECTOR = VectorType(f"float32x{LANES}")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def emit_load(builder: Any, start: Any, offset: Any) -> Any:
    address = builder.bitcast(builder.gep(start, [offset]), FLOATS.as_pointer())
    return builder.load(address, align=4)


def emit_store(builder: Any, start: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(start, [offset]), FLOATS.as_pointer()), 4)


def emit_splat(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def emit_call(builder: Any, name: str, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    """One of LLVM's own functions. Its result has the type of its first argument."""
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=flags)


def emit_sum_lanes(builder: Any, vector: Any) -> Any:
    zero = ir.FloatType()(-0.0)
    return emit_call(builder, "vector.reduce.fadd", zero, vector, flags=("reassoc",))


def emit_sum_lanes_of_each(builder: Any, vectors: list[Any]) -> list[Any]:
    """Quicker than one by one: two vectors are folded in half, and then share one register."""
    half, count = LANES // 2, len(vectors)
    while half:
        lower = INTEGERS([n + LANES - half if n & half else n for n in range(LANES)])
        upper = INTEGERS([n + LANES if n & half else n + half for n in range(LANES)])
        vectors = [
            builder.fadd(*(builder.shuffle_vector(*pair, lanes) for lanes in (lower, upper)))
            for pair in zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        ]
        half //= 2
    # Folding reverses the bits of each one's place.
    lanes = [int(f"{lane:0{LANES.bit_length() - 1}b}"[::-1], 2) for lane in range(LANES)]
    return [
        builder.extract_element(vectors[n // LANES], INTEGERS.element(lanes[n % LANES]))
        for n in range(count)
    ]


def emitting(write: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt write(builder, *arguments) to the way in which Numba calls an intrinsic."""
    return lambda context, builder, signature, values: write(builder, *values)


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    """Let compiled code write +, −, × or ÷ between two vectors."""
    type_callable(symbol)(lambda context: lambda a, b: VECTOR if a == b == VECTOR else None)
    lower_builtin(symbol, VECTOR, VECTOR)(
        emitting(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@native
def load(typing: Any, start: Any, offset: Any) -> Any:
    return VECTOR(start, types.intp), emitting(emit_load)


@native
def store(typing: Any, start: Any, offset: Any, vector: Any) -> Any:
    return types.void(start, types.intp, VECTOR), emitting(emit_store)


@native
def gather(typing: Any, start: Any, rows: Any, stride: Any, offset: Any) -> Any:
    """start[row × stride + offset] for the row of each lane, from bytes or from floats."""

    def write(builder: Any, start: Any, rows: Any, stride: Any, offset: Any) -> Any:
        numbers = [
            builder.load(builder.gep(builder.gep(start, [builder.mul(row, stride)]), [offset]))
            for row in cgutils.unpack_tuple(builder, rows)
        ]
        vector = ir.VectorType(numbers[0].type, LANES)(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = builder.insert_element(vector, number, INTEGERS.element(lane))
        return vector if vector.type == FLOATS else builder.uitofp(vector, FLOATS)

    return VECTOR(start, rows, types.intp, types.intp), emitting(write)


def _emit_masked(
    builder: Any, name: str, count: Any, whole: Callable[[], Any], *values: Any
) -> Any:
    """A load or a store of the first lanes only. Masks are slow on some processors."""
    lanes = INTEGERS(list(range(LANES)))
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), True) as (full, part):
        with full:
            results = [(whole(), builder.block)]
        with part:
            limit = builder.trunc(count, ir.IntType(32))
            mask = builder.icmp_signed("<", lanes, emit_splat(builder, limit))
            arguments = [*values, ir.IntType(32)(4), mask, *[FLOATS(None)] * (name == "load")]
            gives = FLOATS if name == "load" else ir.VoidType()
            kind = ir.FunctionType(gives, [each.type for each in arguments])
            function = cgutils.get_or_insert_function(
                builder.module, kind, f"llvm.masked.{name}.v{LANES}f32.p0"
            )
            results.append((builder.call(function, arguments), builder.block))
    if name == "store":
        return None
    vector = builder.phi(FLOATS)
    for result in results:
        vector.add_incoming(*result)
    return vector


@native
def load_first(typing: Any, start: Any, offset: Any, count: Any) -> Any:
    """Lanes past the count are 0, and what lies there is not read."""

    def write(builder: Any, start: Any, offset: Any, count: Any) -> Any:
        whole = partial(emit_load, builder, start, offset)
        return _emit_masked(builder, "load", count, whole, builder.gep(start, [offset]))

    return VECTOR(start, types.intp, types.intp), emitting(write)


@native
def store_first(typing: Any, start: Any, offset: Any, vector: Any, count: Any) -> Any:
    def write(builder: Any, start: Any, offset: Any, vector: Any, count: Any) -> None:
        whole = partial(emit_store, builder, start, offset, vector)
        _emit_masked(builder, "store", count, whole, vector, builder.gep(start, [offset]))

    return types.void(start, types.intp, VECTOR, types.intp), emitting(write)


def _shuffling(lanes: list[int]) -> Callable[..., Any]:
    """Picks lanes from two vectors, of which the second's are numbered from LANES on."""

    @native
    def shuffle(typing: Any, first: Any, second: Any) -> Any:
        return VECTOR(VECTOR, VECTOR), emitting(
            lambda builder, *pair: builder.shuffle_vector(*pair, INTEGERS(lanes))
        )

    return shuffle


even_lanes = _shuffling([2 * lane for lane in range(LANES)])
# The first vector, with the second's lower or upper half in its even lanes.
lower_into_even, upper_into_even = (
    _shuffling([lane if lane % 2 else LANES + half + lane // 2 for lane in range(LANES)])
    for half in (0, LANES // 2)
)


@native
def splat(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return VECTOR(types.float32), emitting(emit_splat)


@native
def sum_lanes(typing: Any, vector: Any) -> Any:
    return types.float32(VECTOR), emitting(emit_sum_lanes)


@native
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, rounded once where the processor can."""
    return VECTOR(VECTOR, VECTOR, VECTOR), emitting(
        lambda builder, *values: emit_call(builder, "fmuladd", *values)
    )


@native
def sqrt(typing: Any, vector: Any) -> Any:
    return VECTOR(VECTOR), emitting(lambda builder, vector: emit_call(builder, "sqrt", vector))


@native
def absolute(typing: Any, vector: Any) -> Any:
    return VECTOR(VECTOR), emitting(lambda builder, vector: emit_call(builder, "fabs", vector))


def _selecting(comparison: str) -> Callable[..., Any]:
    def write(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, a, b), then, otherwise)

    return emitting(write)


@native
def if_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane: `then` if a > b, else `otherwise`."""
    return VECTOR(VECTOR, VECTOR, VECTOR, VECTOR), _selecting(">")


@native
def if_equal(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return VECTOR(VECTOR, VECTOR, VECTOR, VECTOR), _selecting("==")
