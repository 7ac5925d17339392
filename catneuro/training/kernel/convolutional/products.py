"""Convolutions and their gradients. A dense layer is one with a single position.

The gradient by the source is itself a convolution, with the backward links and with
the roles of the kernel's two channel axes exchanged.

Tiles at the edge read channels beyond the last, whose sums are then dropped.
"""

import numpy as np

from catneuro.training.kernel.convolutional.instructions import Record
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

TILE_CHANNELS = 4
_CACHED_BYTES = 200_000  # what the kernel's gradient goes through at a time

_tile_of = repeater(TILE_CHANNELS)


@compiler(_nrt=False)
def convolve(
    op: Record, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray
) -> None:
    """Convolve `source` into `out`, by `links` and the kernel at `weights`."""
    out = op.out.start
    out_step = op.out.step
    channels = op.out.channels
    sites = op.out.sites
    source = op.source.start
    source_step = op.source.step
    source_channels = op.source.channels
    kernel = op.weights
    across = op.out_weight_step
    along = op.source_weight_step
    table = op.links
    adds = op.adds
    zeros = _tile_of(splat_block(0))
    if op.depthwise:
        for channel in range(0, channels, TILE_CHANNELS):
            planes = source + channel * source_step
            taps = kernel + channel * across
            for site in range(sites):
                at = out + channel * out_step + site * BLOCK
                sums = load_tile(zeros, memory, at, out_step) if adds else zeros
                for link in link_range(tables, table, site):
                    x = load_tile(
                        zeros, memory, planes + item(tables, link), source_step
                    )
                    w = splat_tile(
                        zeros, weights, taps + item(tables, link + 1), across
                    )
                    sums = add_products(sums, w, x)
                store_tile(sums, memory, at, out_step, channels - channel)
        return
    for site in range(sites):
        for channel in range(0, channels, TILE_CHANNELS):
            at = out + channel * out_step + site * BLOCK
            sums = load_tile(zeros, memory, at, out_step) if adds else zeros
            for link in link_range(tables, table, site):
                x_at = source + item(tables, link)
                w_at = kernel + channel * across + item(tables, link + 1)
                for _ in range(source_channels):
                    w = splat_tile(zeros, weights, w_at, across)
                    sums = add_products(sums, w, load_block(memory, x_at))
                    x_at += source_step
                    w_at += along
            store_tile(sums, memory, at, out_step, channels - channel)


@inlined
def _add_totals(
    gradients: np.ndarray, at: int, step: int, count: int, sums: Tile
) -> None:
    for index in range(TILE_CHANNELS):  # a fixed count unrolls
        if index < count:
            add_to_item(gradients, at + index * step, total(sums[index]))


@compiler(_nrt=False)
def kernel_gradient(
    op: Record, tables: np.ndarray, gradients: np.ndarray, memory: np.ndarray
) -> None:
    """Add the gradient of the kernel at `weights`.

    `source` is the gradient by the convolution's output, `other` is what it read, and
    `links` is the table by tap. A **column** is one tap on one channel that was read. A
    tile holds three columns of some output channels.
    """
    source = op.source.start
    source_step = op.source.step
    channels = op.source.channels
    sites = op.source.sites
    read_step = op.other.step
    taps = op.taps
    across = op.out_weight_step
    depthwise = op.depthwise
    columns = taps if depthwise else taps * op.other.channels
    planes_in_use = 2 * TILE_CHANNELS if depthwise else channels + op.other.channels
    run = max(_CACHED_BYTES // (4 * BLOCK * planes_in_use), 16)
    zeros = _tile_of(splat(0))
    for first in range(0, sites, run):
        end = min(first + run, sites)
        for channel in range(0, channels, TILE_CHANNELS):
            planes = source + channel * source_step
            read = op.other.start + (channel * read_step if depthwise else 0)
            for column in range(0, columns, 3):
                read_a, tap_a = divmod(column, taps)
                read_b, tap_b = divmod(min(column + 1, columns - 1), taps)
                read_c, tap_c = divmod(min(column + 2, columns - 1), taps)
                plane_a = read + read_a * read_step
                plane_b = read + read_b * read_step
                plane_c = read + read_c * read_step
                table_a = op.links + tap_a * sites
                table_b = op.links + tap_b * sites
                table_c = op.links + tap_c * sites
                sums_a = sums_b = sums_c = zeros
                for site in range(first, end):
                    a = plane_a + item(tables, table_a + site)
                    b = plane_b + item(tables, table_b + site)
                    c = plane_c + item(tables, table_c + site)
                    for half in range(0, BLOCK, LANES):
                        g = load_tile(
                            zeros, memory, planes + site * BLOCK + half, source_step
                        )
                        if depthwise:
                            sums_a = add_products(
                                sums_a, g, load_tile(zeros, memory, a + half, read_step)
                            )
                            sums_b = add_products(
                                sums_b, g, load_tile(zeros, memory, b + half, read_step)
                            )
                            sums_c = add_products(
                                sums_c, g, load_tile(zeros, memory, c + half, read_step)
                            )
                        else:
                            sums_a = add_products(sums_a, g, load(memory, a + half))
                            sums_b = add_products(sums_b, g, load(memory, b + half))
                            sums_c = add_products(sums_c, g, load(memory, c + half))
                at = op.weights + channel * across
                along = op.source_weight_step
                count = channels - channel
                _add_totals(
                    gradients, at + read_a * along + tap_a, across, count, sums_a
                )
                if column + 1 < columns:
                    _add_totals(
                        gradients, at + read_b * along + tap_b, across, count, sums_b
                    )
                if column + 2 < columns:
                    _add_totals(
                        gradients, at + read_c * along + tap_c, across, count, sums_c
                    )
