"""Convolutions and their gradients. A dense layer is one with a single position.

The gradient by the source is itself a convolution, with the backward links and with
the roles of the kernel's two channel axes exchanged.

Tiles at the edge read channels beyond the last, whose sums are then dropped.
"""

from typing import NamedTuple

import numpy as np

from catneuro.training.kernel.convolutional.instructions import Record, planes_of
from catneuro.training.kernel.convolutional.links import link_range
from catneuro.training.kernel.simd import (
    BLOCK,
    LANES,
    add_to_item,
    item,
    load,
    load_block,
    splat,
    splat_block,
    total,
)
from catneuro.training.kernel.tiles import (
    Tile,
    add_products,
    load_tile,
    repeater,
    splat_tile,
    store_tile,
)
from catneuro_base.jit import compiler, inlined

# The sums of a convolution then take 8 registers, and those of its kernel's gradient
# 12. Both fit the 16 of AVX2, and are enough to keep two multipliers busy.
TILE_CHANNELS = 4
_CACHED_FLOATS = 50_000
_SHORTEST_RUN = 16

_tile_of = repeater(TILE_CHANNELS)


@compiler(_nrt=False)
def convolve(
    op: Record, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray
) -> None:
    """Convolve `source` into `out`, by `links` and the kernel at `weights`.

    A tile is one site of some channels of `out`.
    """
    out = planes_of(op.out)
    source = planes_of(op.source)
    kernel = op.weights
    across = op.out_weight_step
    along = op.source_weight_step
    table = op.links
    adds = op.adds
    zeros = _tile_of(splat_block(0))
    for site in range(out.sites):
        for channel in range(0, out.channels, TILE_CHANNELS):
            at = out.start + channel * out.step + site * BLOCK
            sums = load_tile(zeros, memory, at, out.step) if adds else zeros
            for link in link_range(tables, table, site):
                x_at = source.start + item(tables, link)
                weights_at = kernel + channel * across + item(tables, link + 1)
                for _ in range(source.channels):
                    factors = splat_tile(zeros, weights, weights_at, across)
                    sums = add_products(sums, factors, load_block(memory, x_at))
                    x_at += source.step
                    weights_at += along
            store_tile(sums, memory, at, out.step, out.channels - channel)


@compiler(_nrt=False)
def convolve_depthwise(
    op: Record, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray
) -> None:
    """Like `convolve`, but each channel of `out` reads only that of `source`."""
    out = planes_of(op.out)
    source = planes_of(op.source)
    across = op.out_weight_step
    table = op.links
    adds = op.adds
    zeros = _tile_of(splat_block(0))
    for channel in range(0, out.channels, TILE_CHANNELS):
        plane = source.start + channel * source.step
        kernel = op.weights + channel * across
        for site in range(out.sites):
            at = out.start + channel * out.step + site * BLOCK
            sums = load_tile(zeros, memory, at, out.step) if adds else zeros
            for link in link_range(tables, table, site):
                x = load_tile(zeros, memory, plane + item(tables, link), source.step)
                weights_at = kernel + item(tables, link + 1)
                factors = splat_tile(zeros, weights, weights_at, across)
                sums = add_products(sums, factors, x)
            store_tile(sums, memory, at, out.step, out.channels - channel)


class _Column(NamedTuple):
    """One tap on one channel of what a convolution read.

    Attributes:
        plane: The offset of that channel.
        table: The offset of that tap's sites in the tables.
        weight: The offset of its weight, for the tile's first channel.
    """

    plane: int
    table: int
    weight: int


@inlined
def _column_count(op: Record) -> int:
    return op.taps if op.depthwise else op.taps * op.other.channels


@inlined
def _column(op: Record, channel: int, number: int) -> _Column:
    """The column of that number, for the tile that starts at that output channel."""
    channel_read = number // op.taps
    tap = number - channel_read * op.taps
    weight = op.weights + channel * op.out_weight_step + tap
    weight += channel_read * op.source_weight_step
    plane = channel if op.depthwise else channel_read
    table = op.links + tap * op.source.sites
    return _Column(op.other.start + plane * op.other.step, table, weight)


@inlined
def _add_column(
    sums: Tile, by_out: Tile, memory: np.ndarray, at: int, step: int, depthwise: bool
) -> Tile:
    if depthwise:
        return add_products(sums, by_out, load_tile(sums, memory, at, step))
    return add_products(sums, by_out, load(memory, at))


@inlined
def _add_totals(
    op: Record, sums: Tile, gradients: np.ndarray, at: int, count: int
) -> None:
    for index in range(TILE_CHANNELS):  # a fixed count unrolls
        if index < count:
            add_to_item(gradients, at + index * op.out_weight_step, total(sums[index]))


@inlined
def _add_three_columns(
    op: Record,
    tables: np.ndarray,
    gradients: np.ndarray,
    memory: np.ndarray,
    channel: int,
    number: int,
    sites: range,
    depthwise: bool,
) -> None:
    """Add those sites' share of the gradient, from that channel and column on."""
    source = planes_of(op.source)
    plane = source.start + channel * source.step
    step = op.other.step
    last = _column_count(op) - 1
    a = _column(op, channel, number)
    b = _column(op, channel, min(number + 1, last))
    c = _column(op, channel, min(number + 2, last))
    zeros = _tile_of(splat(0))
    sums_a = zeros
    sums_b = zeros
    sums_c = zeros
    for site in sites:
        at = plane + site * BLOCK
        at_a = a.plane + item(tables, a.table + site)
        at_b = b.plane + item(tables, b.table + site)
        at_c = c.plane + item(tables, c.table + site)
        for half in range(0, BLOCK, LANES):
            by_out = load_tile(zeros, memory, at + half, source.step)
            sums_a = _add_column(sums_a, by_out, memory, at_a + half, step, depthwise)
            sums_b = _add_column(sums_b, by_out, memory, at_b + half, step, depthwise)
            sums_c = _add_column(sums_c, by_out, memory, at_c + half, step, depthwise)
    count = source.channels - channel
    _add_totals(op, sums_a, gradients, a.weight, count)
    if number + 1 <= last:
        _add_totals(op, sums_b, gradients, b.weight, count)
    if number + 2 <= last:
        _add_totals(op, sums_c, gradients, c.weight, count)


@compiler(_nrt=False)
def kernel_gradient(
    op: Record, tables: np.ndarray, gradients: np.ndarray, memory: np.ndarray
) -> None:
    """Add the gradient of the kernel at `weights`.

    `source` is the gradient by the convolution's output, `other` is what it read, and
    `links` is the table by tap. It goes through the sites in runs that are short enough
    to stay in the cache.
    """
    planes_in_use = op.source.channels + op.other.channels
    if op.depthwise:
        planes_in_use = 2 * TILE_CHANNELS
    run = max(_CACHED_FLOATS // (BLOCK * planes_in_use), _SHORTEST_RUN)
    for first in range(0, op.source.sites, run):
        sites = range(first, min(first + run, op.source.sites))
        for channel in range(0, op.source.channels, TILE_CHANNELS):
            for number in range(0, _column_count(op), 3):
                task = (op, tables, gradients, memory, channel, number, sites)
                # With a constant here, each call is compiled without the other's case.
                if op.depthwise:
                    _add_three_columns(*task, True)
                else:
                    _add_three_columns(*task, False)
