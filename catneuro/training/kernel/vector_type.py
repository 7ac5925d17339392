"""Teaches Numba a vector of float32 lanes, which LLVM maps onto the CPU's registers.

BLAS spends longer on its set-up than on matrices this small, and loops left to the
auto-vectoriser do not keep sums in registers. `simd.py` has the functions of this type.

The functions here run while Numba compiles: they write LLVM instructions through
`builder`, and their "values" are LLVM's handles.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

INT = ir.IntType(32)


class VectorType(types.Type):
    """Numba's type of a vector. One wider than a register takes several of them."""

    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes
        self.llvm = ir.VectorType(ir.FloatType(), lanes)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm)


def integers(numbers: Sequence[int]) -> Any:
    """A constant vector of 32-bit integers."""
    return ir.VectorType(INT, len(numbers))(list(numbers))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first_lane = builder.insert_element(empty, scalar, INT(0))
    return builder.shuffle_vector(first_lane, empty, integers([0] * lanes))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, arguments)


def address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    """A pointer to the array's entry at that flat offset."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [at])


def _vector_among(kinds: Sequence[Any]) -> VectorType | None:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def _as_vectors(
    context: Any, builder: Any, kinds: Any, values: Any, vector: VectorType
) -> list[Any]:
    """The arguments, with plain numbers repeated over the lanes."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != vector:
            number = context.cast(builder, value, kind, types.float32)
            value = broadcast(builder, number, vector.lanes)
        vectors.append(value)
    return vectors


def lanewise(emit: Callable[..., Any], result: Any = None) -> Any:
    """A compiled function of vectors and numbers, from `emit(builder, *vectors)`.

    Its type is `result`, or else that of its vector arguments.
    """

    def define(typing: Any, *kinds: Any) -> Any:
        vector = _vector_among(kinds) or result

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = cgutils.unpack_tuple(builder, values[0])
            vectors = _as_vectors(context, builder, kinds, arguments, vector)
            return emit(builder, *vectors)

        return (result or vector)(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typer(context: Any) -> Any:
        return lambda first, second: _vector_among((first, second))

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        operands = _as_vectors(context, builder, signature.args, values, vector)
        # "contract" lets a product and a sum become one fused instruction.
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
