"""Tables that say which sites a window reads.

They hold all that differs between one and two dimensions, strides, dilations and
paddings, so the compiled loops know nothing of these. A **tap** is one position in the
window, and a **link** joins an output site to the source site under one tap.
"""

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from catneuro.network.values import Shape
from catneuro.training.kernel.simd import BLOCK, item
from catneuro_base.jit import inlined

if TYPE_CHECKING:
    from catneuro.ops.windows import Window


class Links(NamedTuple):
    """Three int32 tables, which give a site as its offset in a plane.

    Attributes:
        forward: For each output site, its links to source sites. The table starts with
            the index of each site's first link, and one more index for the end. Then
            come the links, as pairs of a site and a tap. Padding has no links.
        backward: The same for each source site, with its links to output sites.
        by_tap: For each tap and output site, the source site; or the site of zeros.
    """

    forward: np.ndarray
    backward: np.ndarray
    by_tap: np.ndarray


def _source_positions(window: "Window", lengths: Shape) -> np.ndarray:
    """By output position and tap. It is -1 where the tap lies on padding."""
    numbers = np.arange(math.prod(lengths)).reshape(lengths)
    margins = [(each, each) for each in window.padding]
    numbers = np.pad(numbers, margins, constant_values=-1)
    spans = np.multiply(window.dilation, np.subtract(window.kernel, 1)) + 1
    windows = np.lib.stride_tricks.sliding_window_view(numbers, tuple(spans))
    every = tuple(slice(None, None, step) for step in window.stride + window.dilation)
    return windows[every].reshape(-1, math.prod(window.kernel))


def _table(
    owners: np.ndarray, owner_count: int, sites: np.ndarray, taps: np.ndarray
) -> np.ndarray:
    order = np.argsort(owners, kind="stable")
    links_before = np.searchsorted(owners[order], np.arange(owner_count + 1))
    pairs = np.stack([BLOCK * sites[order], taps[order]], axis=1)
    starts = owner_count + 1 + 2 * links_before
    return np.concatenate([starts, pairs.ravel()], dtype=np.int32)


@functools.lru_cache(maxsize=64)
def links_of(window: "Window", lengths: Shape, blocks: int) -> Links:
    """The links of a window over a source with those lengths, for so many blocks."""
    positions = _source_positions(window, lengths)
    source_count = blocks * math.prod(lengths)
    block_starts = math.prod(lengths) * np.arange(blocks)[:, None, None]
    sources = np.where(positions < 0, source_count, block_starts + positions)
    sources = sources.reshape(-1, positions.shape[1])
    outputs, taps = np.nonzero(sources < source_count)
    linked = sources[outputs, taps]
    return Links(
        forward=_table(outputs, len(sources), linked, taps),
        backward=_table(linked, source_count, outputs, taps),
        by_tap=(BLOCK * sources.T).astype(np.int32).ravel(),
    )


@inlined
def link_range(tables: np.ndarray, table: int, site: int) -> range:
    """The indices of a site's links. A link's site is there, and its tap follows."""
    first = table + item(tables, table + site)
    end = table + item(tables, table + site + 1)
    return range(first, end, 2)
