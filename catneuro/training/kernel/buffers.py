"""Flat float32 buffers, and where a network's arrays lie in one."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from catneuro.network.values import FLOAT_BYTES, Shape
from catneuro.training.kernel.simd import LANES
from catneuro_base.prefetch import CACHE_LINE_BYTES

if TYPE_CHECKING:
    from catneuro.network.network import Network

NONE = -1
"""In place of an offset or a number that an instruction does not have."""


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def padded(width: int) -> int:
    """The width, rounded up to whole vectors."""
    return -(-width // LANES) * LANES


def zeros(size: int) -> np.ndarray:
    """A buffer that starts on a cache line, and ends with a spare vector.

    The spare one is for reads and writes that overhang.
    """
    room = np.zeros(size + LANES + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    start = -room.ctypes.data % CACHE_LINE_BYTES // FLOAT_BYTES
    return room[start : start + size + LANES]


class Place(NamedTuple):
    """Where an array lies. Along its last axis, rows start `stride` apart.

    Two arrays may share those rows, and then the second begins at `column`.
    """

    offset: int
    shape: Shape
    stride: int
    column: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape[:-1]) * self.stride

    def view(self, buffer: np.ndarray) -> np.ndarray:
        entries = buffer[self.offset : self.offset + self.size]
        rows = entries.reshape(*self.shape[:-1], self.stride)
        return rows[..., self.column : self.column + self.shape[-1]]


class WeightLayout:
    """The places of a network's arrays: first the learned ones, then the statistics.

    Args:
        network: The architecture.
        row_multiple: The last axis of each array is padded to a multiple of this.
        pairs: For some keys, that of an array of the same shape whose rows it extends.
            If the network has no such array, its place holds zeros.
    """

    def __init__(
        self,
        network: "Network",
        row_multiple: int,
        pairs: Mapping[str, str] | None = None,
    ) -> None:
        self.places: dict[str, Place] = {}
        self.size = 0
        self._add(network.parameters, row_multiple, pairs or {})
        self.learned_size = self.size
        self._add(network.statistics, row_multiple, {})

    def _add(
        self, shapes: dict[str, Shape], row_multiple: int, pairs: Mapping[str, str]
    ) -> None:
        extended = set(pairs.values())
        places: dict[str, Place] = {}
        for key, shape in shapes.items():
            first = pairs.get(key, key)
            if first not in places:
                width = shape[-1] * (2 if first in extended else 1)
                places[first] = Place(self.size, shape, round_up(width, row_multiple))
                self.size += places[first].size
            column = 0 if key == first else shape[-1]
            self.places[key] = places[first]._replace(column=column)
        self.size = padded(self.size)

    def offset(self, key: str) -> int:
        return self.places[key].offset

    def views(self, buffer: np.ndarray) -> dict[str, np.ndarray]:
        """Each array, as a view of the buffer."""
        return {key: place.view(buffer) for key, place in self.places.items()}
