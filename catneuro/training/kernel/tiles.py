"""A tile: a tuple of running sums that stay in registers through a matrix product.

The functions here are unrolled for the tuple's length when they are compiled, so one
loop serves tiles of any size.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from catneuro.training.kernel.vector_type import VectorType, address, broadcast

Tile = tuple[Any, ...]

_intrinsic: Any = intrinsic
_FUSABLE = ["contract"]


def _entries(
    context: Any, builder: Any, array_type: Any, values: Any, count: int
) -> list[Any]:
    """Pointers to `count` entries, given the values of (array, at, step)."""
    array, at, step = values
    first = address(context, builder, array_type, array, at)
    return [
        builder.gep(first, [builder.mul(step, step.type(index))])
        for index in range(count)
    ]


def _load(builder: Any, entry: Any, vector: VectorType) -> Any:
    return builder.load(builder.bitcast(entry, vector.llvm.as_pointer()), align=4)


def repeater(count: int) -> Any:
    """A compiled function that gives a tile of `count` copies of a vector."""

    def define(typing: Any, vector: Any) -> Any:
        tile = types.UniTuple(vector, count)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.make_tuple(builder, tile, [values[0]] * count)

        return tile(vector), generate

    return intrinsic(define)


@_intrinsic
def load_tile(typing: Any, like: Any, array: Any, at: Any, step: Any) -> Any:
    """A tile of the same type as `like`, from vectors that lie `step` apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = _entries(context, builder, array, values[1:], like.count)
        vectors = [_load(builder, entry, like.dtype) for entry in entries]
        return context.make_tuple(builder, like, vectors)

    return like(like, array, types.intp, types.intp), generate


@_intrinsic
def splat_tile(typing: Any, like: Any, array: Any, at: Any, step: Any) -> Any:
    """Like `load_tile`, but each vector has a single entry in all of its lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = _entries(context, builder, array, values[1:], like.count)
        lanes = like.dtype.lanes
        vectors = [broadcast(builder, builder.load(each), lanes) for each in entries]
        return context.make_tuple(builder, like, vectors)

    return like(like, array, types.intp, types.intp), generate


@_intrinsic
def add_products(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """`sums[i] + first[i] * second[i]`. `second` may be one vector for all."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        totals = cgutils.unpack_tuple(builder, values[0])
        lefts = cgutils.unpack_tuple(builder, values[1])
        rights = [values[2]] * sums.count
        if not isinstance(second, VectorType):
            rights = cgutils.unpack_tuple(builder, values[2])
        results = [
            builder.fadd(old, builder.fmul(a, b, flags=_FUSABLE), flags=_FUSABLE)
            for old, a, b in zip(totals, lefts, rights, strict=True)
        ]
        return context.make_tuple(builder, sums, results)

    return sums(sums, first, second), generate


def _writer(adds: bool) -> Any:
    def define(
        typing: Any, tile: Any, array: Any, at: Any, step: Any, count: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            vectors = cgutils.unpack_tuple(builder, values[0])
            entries = _entries(context, builder, array, values[1:4], tile.count)
            wanted = values[4]
            for index, vector in enumerate(vectors):
                is_wanted = builder.icmp_signed(">", wanted, wanted.type(index))
                with builder.if_then(is_wanted, likely=True):
                    if adds:
                        old = _load(builder, entries[index], tile.dtype)
                        vector = builder.fadd(old, vector)
                    pointer = builder.bitcast(entries[index], vector.type.as_pointer())
                    builder.store(vector, pointer, align=4)

        return types.void(tile, array, types.intp, types.intp, types.intp), generate

    return intrinsic(define)


# store_tile(tile, array, at, step, count): write its first `count` vectors, or all.
store_tile = _writer(adds=False)
add_tile_to = _writer(adds=True)
