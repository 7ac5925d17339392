"""A vector of float32 lanes for Numba, which LLVM maps onto the machine's own
registers.

BLAS spends longer on its set-up than on matrices this small, and loops left to the
auto-vectoriser do not keep sums in registers. Arrays are addressed by flat offset and
must be C-ordered. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from catneuro_base.jit import inlined

LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)

Vector = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _FLOATS)


# callers leave out the first parameter, which a type checker cannot know
_intrinsic: Any = intrinsic


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(empty, scalar, _INT(0)), empty, _INTS([0] * LANES)
    )


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with numbers repeated over the lanes."""
    return [
        value
        if kind == _vector
        else _broadcast(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"),
        arguments,
    )


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _lanes_below(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", _INTS(list(range(LANES))), _broadcast(builder, builder.trunc(count, _INT))
    )


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typer(context: Any) -> Any:
        return lambda first, second: _vector if _vector in (first, second) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(
            *_vectors(context, builder, signature.args, values), flags=["contract"]
        )

    for operands in (
        (_vector, _vector),
        (_vector, types.Number),
        (types.Number, _vector),
    ):
        lower_builtin(function, *operands)(lower)


for _function, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define_operator(_function, _instruction)


def _lanewise(emit: Callable[..., Any], result: Any = _vector) -> Any:
    """An intrinsic of any number of vectors or numbers, from a function of the builder
    and LLVM vectors.
    """

    def define(typing: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(
                builder,
                *_vectors(
                    context, builder, kinds, cgutils.unpack_tuple(builder, values[0])
                ),
            )

        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), _INTS([127] * LANES))
    return builder.fmul(
        value, builder.bitcast(builder.shl(biased, _INTS([23] * LANES)), _FLOATS)
    )


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for step in (1 << power for power in range(LANES.bit_length() - 1)):
        value = combine(
            value,
            builder.shuffle_vector(
                value, value, _INTS([lane ^ step for lane in range(LANES)])
            ),
        )
    return builder.extract_element(value, _INT(0))


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


splat = _lanewise(lambda builder, value: value)
# gives its second argument if that is NaN, so divergence stays visible
maximum = _lanewise(_larger)
sqrt = _lanewise(
    lambda builder, value: _llvm(builder, f"sqrt.v{LANES}f32", _FLOATS, value)
)
_floor = _lanewise(
    lambda builder, value: _llvm(builder, f"floor.v{LANES}f32", _FLOATS, value)
)
_scale = _lanewise(_times_power_of_two)
total = _lanewise(
    lambda builder, value: _reduce(builder, value, builder.fadd), types.float32
)
largest = _lanewise(
    lambda builder, value: _reduce(builder, value, lambda a, b: _larger(builder, a, b)),
    types.float32,
)
if_above = _lanewise(
    lambda builder, a, b, then, other: builder.select(
        builder.fcmp_ordered(">", a, b), then, other
    )
)
if_number = _lanewise(
    lambda builder, a, then, other: builder.select(
        builder.fcmp_ordered("ord", a, a), then, other
    )
)


@_intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _vector(array, types.intp), generate


@_intrinsic
def load_first(typing: Any, array: Any, offset: Any, count: Any, fill: Any) -> Any:
    """Lanes from `count` on are not read, and hold `fill`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        mask = _lanes_below(builder, values[2])
        name = f"masked.load.v{LANES}f32.p0"
        return _llvm(
            builder,
            name,
            _FLOATS,
            address,
            _INT(4),
            mask,
            _broadcast(builder, values[3]),
        )

    return _vector(array, types.intp, types.intp, types.float32), generate


@_intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, *values[:2]), align=4
        )

    return types.void(array, types.intp, _vector), generate


@_intrinsic
def item(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            builder.gep(
                context.make_array(array)(context, builder, values[0]).data, [values[1]]
            )
        )

    return array.dtype(array, types.intp), generate


@_intrinsic
def noise(typing: Any, counter: Any) -> Any:
    """Numbers spread evenly from 0 to 1: MurmurHash3's finaliser of the counter plus
    the lane's number.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.add(
            _broadcast(builder, builder.trunc(values[0], _INT)),
            _INTS(list(range(LANES))),
        )
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            bits = builder.xor(bits, builder.lshr(bits, _INTS([shift] * LANES)))
            bits = builder.mul(bits, _INTS([factor] * LANES))
        return builder.fmul(
            builder.sitofp(builder.lshr(bits, _INTS([8] * LANES)), _FLOATS),
            _FLOATS([2**-24] * LANES),
        )

    return _vector(types.intp), generate


@_intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, array, *values), cgutils.voidptr_t
        )
        _llvm(builder, "prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(array, types.intp), generate


@inlined
def add_to(array: Any, offset: int, value: Vector) -> None:
    store(array, offset, load(array, offset) + value)


@inlined
def exp(x: Vector) -> Vector:
    """Good to 2e-7, with the argument held within 60 of zero so that nothing downstream
    is denormal.
    """
    x = maximum(-60, if_above(x, 60, 60, x))
    twos = _floor(x * 1.4426950408889634 + 0.5)
    r = x - twos * 0.693359375 + twos * 2.12194440e-4
    return _scale(
        1
        + r
        * (
            1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))))
        ),
        twos,
    )
