"""Vectors of float32 lanes in compiled code.

A `Vector` has `LANES` lanes, and a `Block` twice as many. Both take `+ - * /`, also
with plain numbers. Arrays must be C-ordered, and are addressed by flat offset. Nothing
checks bounds.

An intrinsic gives Numba its signature, and a function that writes LLVM instructions.
Callers leave out its first parameter.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from catneuro.training.kernel.vector_type import (
    INT,
    VectorType,
    address,
    broadcast,
    call_llvm,
    integers,
    lanewise,
)
from catneuro_base.jit import inlined

_CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]

# AVX-512 has 32 registers of 16 lanes, and AVX2 has 16 of 8. NEON has 32 of 4, which
# serve in pairs as 16 of 8.
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8
REGISTERS = 32 if "+avx512f" in _CPU_FEATURES else 16
BLOCK = 2 * LANES

Vector = Any
Block = Any

VECTOR_TYPE = VectorType(LANES)
BLOCK_TYPE = VectorType(BLOCK)

_intrinsic: Any = intrinsic  # a type checker cannot know of the left-out parameter


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _if_above(builder: Any, first: Any, second: Any, then: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), then, other)


def _if_number(builder: Any, value: Any, then: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("ord", value, value), then, other)


def _llvm_function(name: str) -> Callable[[Any, Any], Any]:
    def emit(builder: Any, value: Any) -> Any:
        return call_llvm(builder, f"{name}.v{value.type.count}f32", value.type, value)

    return emit


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    """The power is made by writing the exponent's bits of a float32."""
    bias = integers([127] * value.type.count)
    biased = builder.add(builder.fptosi(exponent, bias.type), bias)
    bits = builder.shl(biased, integers([23] * value.type.count))
    return builder.fmul(value, builder.bitcast(bits, value.type))


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lower half of the lanes with the upper, until one lane is left."""
    while half := value.type.count // 2:
        lower = builder.shuffle_vector(value, value, integers(range(half)))
        upper = builder.shuffle_vector(value, value, integers(range(half, 2 * half)))
        value = combine(lower, upper)
    return builder.extract_element(value, INT(0))


def _total(builder: Any, value: Any) -> Any:
    return _reduce(builder, value, builder.fadd)


def _largest(builder: Any, value: Any) -> Any:
    return _reduce(builder, value, lambda a, b: _larger(builder, a, b))


# splat(number): that number in every lane.
splat = lanewise(lambda builder, value: value, VECTOR_TYPE)
splat_block = lanewise(lambda builder, value: value, BLOCK_TYPE)
# maximum(a, b) gives b where b is NaN, so that divergence stays visible.
maximum = lanewise(_larger)
# if_above(a, b, then, other): `then` in the lanes where a > b, and else `other`.
if_above = lanewise(_if_above)
# if_number(a, then, other): `then` in the lanes where a is not NaN, and else `other`.
if_number = lanewise(_if_number)
sqrt = lanewise(_llvm_function("sqrt"))
# total(a) and largest(a): the sum and the maximum of the lanes.
total = lanewise(_total, types.float32)
largest = lanewise(_largest, types.float32)
_floor = lanewise(_llvm_function("floor"))
_scale = lanewise(_times_power_of_two)


def _loader(vector: VectorType) -> Any:
    def define(typing: Any, array: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start = address(context, builder, array, *values)
            return builder.load(
                builder.bitcast(start, vector.llvm.as_pointer()), align=4
            )

        return vector(array, types.intp), generate

    return intrinsic(define)


# load(array, at): the entries from that offset on.
load = _loader(VECTOR_TYPE)
load_block = _loader(BLOCK_TYPE)


@_intrinsic
def load_first(typing: Any, array: Any, at: Any, count: Any, fill: Any) -> Any:
    """Like `load`, but the lanes from `count` on are not read, and hold `fill`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = VECTOR_TYPE.llvm
        start = address(context, builder, array, *values[:2])
        pointer = builder.bitcast(start, floats.as_pointer())
        counts = broadcast(builder, builder.trunc(values[2], INT), LANES)
        mask = builder.icmp_signed("<", integers(range(LANES)), counts)
        fills = broadcast(builder, values[3], LANES)
        name = f"masked.load.v{LANES}f32.p0"
        return call_llvm(builder, name, floats, pointer, INT(4), mask, fills)

    return VECTOR_TYPE(array, types.intp, types.intp, types.float32), generate


@_intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """Write a vector or a block."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(start, value.llvm.as_pointer()), 4)

    return types.void(array, types.intp, value), generate


@_intrinsic
def item(typing: Any, array: Any, at: Any) -> Any:
    """One entry, without the test for a negative index that `array[at]` makes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, *values))

    return array.dtype(array, types.intp), generate


@_intrinsic
def set_item(typing: Any, array: Any, at: Any, number: Any) -> Any:
    """The reverse of `item`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        entry = context.cast(builder, values[2], number, array.dtype)
        builder.store(entry, address(context, builder, array, *values[:2]))

    return types.void(array, types.intp, number), generate


@_intrinsic
def add_to_item(typing: Any, array: Any, at: Any, number: Any) -> Any:
    """Add to one entry of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        entry = address(context, builder, array, *values[:2])
        builder.store(builder.fadd(builder.load(entry), values[2]), entry)

    return types.void(array, types.intp, types.float32), generate


@_intrinsic
def noise(typing: Any, counter: Any) -> Any:
    """Numbers spread evenly from 0 to 1, which depend only on the counter.

    They are MurmurHash3's finaliser of the counter plus the lane's number.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = VECTOR_TYPE.llvm
        counters = broadcast(builder, builder.trunc(values[0], INT), LANES)
        bits = builder.add(counters, integers(range(LANES)))
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            bits = builder.xor(bits, builder.lshr(bits, integers([shift] * LANES)))
            bits = builder.mul(bits, integers([factor] * LANES))
        top_bits = builder.lshr(bits, integers([8] * LANES))
        return builder.fmul(builder.sitofp(top_bits, floats), floats([2**-24] * LANES))

    return VECTOR_TYPE(types.intp), generate


@_intrinsic
def transpose_square(
    typing: Any, source: Any, rows: Any, column: Any, out: Any, at: Any, step: Any
) -> Any:
    """Copy `LANES` columns of a matrix, from `column` on, each to one vector of `out`.

    The lanes are the matrix's rows `rows[:LANES]`. The vectors lie `step` apart.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrix, numbers, first_column, target, first, apart = values
        pointer_type = VECTOR_TYPE.llvm.as_pointer()
        shape = context.make_array(source)(context, builder, matrix).shape
        width = builder.extract_value(shape, 1)
        vectors = []
        for lane in range(LANES):
            row = builder.load(address(context, builder, rows, numbers, INT(lane)))
            offset = builder.add(builder.mul(row, width), first_column)
            start = address(context, builder, source, matrix, offset)
            vectors.append(builder.load(builder.bitcast(start, pointer_type), align=4))
        _store_transposed(context, builder, vectors, out, target, first, apart)

    return types.void(source, rows, types.intp, out, types.intp, types.intp), generate


@_intrinsic
def transpose_rows(
    typing: Any, source: Any, at: Any, step: Any, count: Any, out: Any, to: Any, by: Any
) -> Any:
    """Transpose `LANES` vectors that lie `step` apart, into ones that lie `by` apart.

    Only the first `count` are read, and the others are taken as zero.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrix, first, apart, wanted, target, first_target, targets_apart = values
        floats = VECTOR_TYPE.llvm
        vectors = []
        for lane in map(apart.type, range(LANES)):
            is_wanted = builder.icmp_signed("<", lane, wanted)
            row = builder.select(is_wanted, lane, apart.type(0))
            offset = builder.add(first, builder.mul(row, apart))
            start = address(context, builder, source, matrix, offset)
            vector = builder.load(builder.bitcast(start, floats.as_pointer()), align=4)
            vectors.append(builder.select(is_wanted, vector, floats(None)))
        place = (out, target, first_target, targets_apart)
        _store_transposed(context, builder, vectors, *place)

    integer = types.intp
    arguments = (source, integer, integer, integer, out, integer, integer)
    return types.void(*arguments), generate


def _store_transposed(
    context: Any, builder: Any, vectors: Any, kind: Any, out: Any, at: Any, step: Any
) -> None:
    """`kind` is Numba's type of the array `out`."""
    for index, vector in enumerate(_transposed(builder, vectors)):
        offset = builder.add(at, builder.mul(step, step.type(index)))
        start = address(context, builder, kind, out, offset)
        builder.store(vector, builder.bitcast(start, vector.type.as_pointer()), 4)


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Interleaving the first half of the vectors with the second, log2(LANES) times."""
    half = LANES // 2
    zipped = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    patterns = [integers(zipped), integers([lane + half for lane in zipped])]
    for _ in range(half.bit_length()):
        vectors = [
            builder.shuffle_vector(vectors[index], vectors[index + half], pattern)
            for index in range(half)
            for pattern in patterns
        ]
    return vectors


@inlined
def add_to(array: Any, at: int, value: Vector) -> None:
    store(array, at, load(array, at) + value)


@inlined
def exp(x: Vector) -> Vector:
    """Good to 2e-7. The argument is held within 60 of zero, to avoid denormals."""
    x = maximum(-60, if_above(x, 60, 60, x))
    twos = _floor(x * 1.4426950408889634 + 0.5)
    rest = x - twos * 0.693359375 + twos * 2.12194440e-4  # ln 2, in two parts
    series = 1 / 24 + rest * (1 / 120 + rest * (1 / 720))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * series)))
    return _scale(series, twos)
