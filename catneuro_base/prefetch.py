"""A hint to the CPU, from compiled code, of the memory that will soon be read."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE_BYTES = 64

_INT = ir.IntType(32)
_intrinsic: Any = intrinsic  # a type checker cannot know of the left-out parameter


@_intrinsic
def prefetch(typing: Any, array: Any, at: Any, byte: Any) -> Any:
    """Bring that byte of the entry at that flat offset into the second-level cache.

    It is harmless to name an entry beyond the array.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        entry = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        pointer = builder.gep(entry, [values[2]])
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        options = (_INT(0), _INT(2), _INT(1))  # for reading, fairly near, data
        builder.call(hint, [pointer, *options])

    return types.void(array, types.intp, types.intp), generate
