"""Sharing out the kernel's memory, and its tables, while a program is written."""

import bisect

import numpy as np

from catneuro.training.kernel.buffers import round_up, zeros
from catneuro.training.kernel.convolutional.instructions import Planes
from catneuro.training.kernel.convolutional.links import Links
from catneuro.training.kernel.convolutional.products import TILE_CHANNELS
from catneuro.training.kernel.simd import BLOCK


class Memory:
    """Hands out offsets in buffers that are made afterwards.

    Values keep their room, since the backward pass reads them. Gradients give theirs
    back, so that they take turns in a space small enough to stay in the cache.

    Args:
        rows: The rows in a batch. The memory starts with a 1 for each.
    """

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._size = round_up(rows, BLOCK)
        self._values: list[Planes] = []
        self._gaps: list[tuple[int, int]] = []  # the start and end of each, in order
        self._tables: list[np.ndarray] = []
        self.links: dict[int, Links] = {}
        """Each window's links, by the offset of its forward table."""

    def room(self, size: int) -> int:
        """The offset of room that nothing else uses."""
        start = self._size
        self._size += round_up(size, BLOCK)
        return start

    def new_value(self, channels: int, sites: int) -> Planes:
        planes = Planes.at(self._size, channels, sites)
        self.room(planes.size)
        self._values.append(planes)
        return planes

    def value_of(self, part: Planes) -> Planes:
        """The whole value that those planes belong to."""
        after = bisect.bisect(self._values, part.start, key=lambda each: each.start)
        return self._values[after - 1]

    def borrow(self, size: int) -> int:
        """The offset of room that may hold old numbers. `release` gives it back."""
        for index, (start, end) in enumerate(self._gaps):
            if end - start >= size or end == self._size:
                self._gaps[index] = (start + size, max(end, start + size))
                self._size = max(self._size, start + size)
                return start
        return self.room(size)

    def release(self, start: int, size: int) -> None:
        gaps = sorted([*self._gaps, (start, start + size)])
        self._gaps = gaps[:1]
        for start, end in gaps[1:]:
            if start == self._gaps[-1][1]:
                start, _ = self._gaps.pop()
            self._gaps.append((start, end))

    def add_table(self, table: np.ndarray) -> int:
        """The offset that the table will have among all."""
        offset = sum(map(len, self._tables))
        self._tables.append(table)
        return offset

    def add_links(self, links: Links) -> int:
        """The offset of their forward table."""
        offset = self.add_table(links.forward)
        self.links[offset] = links
        return offset

    def all_tables(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int32), *self._tables])

    def buffer(self, longest_step: int) -> np.ndarray:
        """The memory, with room for a tile that reads beyond the last plane."""
        memory = zeros(self._size + TILE_CHANNELS * longest_step)
        memory[: self._rows] = 1
        return memory
