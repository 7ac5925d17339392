"""Flat float32 buffers, and where a network's arrays lie in one."""

import math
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
    """Where an array lies. Along its last axis, rows start `stride` apart."""

    offset: int
    shape: Shape
    stride: int

    @property
    def size(self) -> int:
        return math.prod(self.shape[:-1]) * self.stride

    def view(self, buffer: np.ndarray) -> np.ndarray:
        entries = buffer[self.offset : self.offset + self.size]
        return entries.reshape(*self.shape[:-1], self.stride)[..., : self.shape[-1]]


class WeightLayout:
    """The places of a network's arrays: first the learned ones, then the statistics.

    Args:
        network: The architecture.
        row_multiple: The last axis of each array is padded to a multiple of this.
    """

    def __init__(self, network: "Network", row_multiple: int) -> None:
        self.places: dict[str, Place] = {}
        self.size = 0
        self._add(network.parameters, row_multiple)
        self.learned_size = self.size
        self._add(network.statistics, row_multiple)

    def _add(self, shapes: dict[str, Shape], row_multiple: int) -> None:
        for key, shape in shapes.items():
            place = Place(self.size, shape, round_up(shape[-1], row_multiple))
            self.places[key] = place
            self.size += place.size
        self.size = padded(self.size)

    def offset(self, key: str) -> int:
        return self.places[key].offset

    def views(self, buffer: np.ndarray) -> dict[str, np.ndarray]:
        """Each array, as a view of the buffer."""
        return {key: place.view(buffer) for key, place in self.places.items()}
