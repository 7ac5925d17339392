"""Where a group of networks keeps its numbers: all weights in one flat buffer, and all
values in one matrix.

The matrix has a row for each feature of each value of each network, and a column for
each place in the batch. So any operations can be batched by gathering rows. Short ones
are padded from rows of zeros; a bias reads a row of ones.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from catneuro.network.network import Network

Array = TypeVar("Array", np.ndarray, Tensor)

# many of each, since the errors that flow back to one row must queue
ZEROS = slice(0, 256)
ONES = slice(256, 320)
_ALIGNMENT = 64


class Block(NamedTuple):
    """A stretch of the flat buffer, with a shape."""

    start: int
    shape: tuple[int, ...]

    def of(self, flat: Array) -> Array:
        return flat[self.start : self.start + math.prod(self.shape)].reshape(self.shape)


class Place(NamedTuple):
    """One array of one network, as a part of a block."""

    block: Block
    part: Any

    def of(self, flat: Array) -> Array:
        return self.block.of(flat)[self.part]


class Buffers(NamedTuple):
    """`errors` are the loss's gradients by the values, and `gradients` those by the
    weights.
    """

    values: Tensor
    errors: Tensor
    weights: Tensor
    gradients: Tensor
    noise: torch.Generator


class Layout:
    """It is filled by the stages as they are made.

    `rows` and `places` have a dictionary for each member, by name.
    """

    def __init__(self, networks: Sequence[Network], device: str) -> None:
        self.networks = networks
        self.device = device
        self.height = ONES.stop
        self.size = 0
        self.places: list[dict[str, Place]] = [{} for _ in networks]
        self.rows: list[dict[str, np.ndarray]] = []
        widths = [unit.width for unit in networks[0].inputs]
        self.inputs, grid = self.new_rows(len(networks), sum(widths))
        for network, rows in zip(networks, grid, strict=True):
            units = zip(
                network.inputs, np.split(rows, np.cumsum(widths)[:-1]), strict=True
            )
            self.rows.append({unit.name: part for unit, part in units})

    def new_rows(self, *shape: int) -> tuple[slice, np.ndarray]:
        """Consecutive rows of the matrix, as a slice and as numbers in that shape."""
        start = self.height
        self.height = self.height + math.prod(shape)
        return slice(start, self.height), np.arange(start, self.height).reshape(shape)

    def new_block(self, *shape: int) -> Block:
        block = Block(self.size, shape)
        self.size += -(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT
        return block

    def tensor(self, array: Any, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.tensor(np.asarray(array), dtype=dtype, device=self.device)

    def padded(self, lists: Sequence[np.ndarray], width: int) -> Tensor:
        """The lists of rows end to end, each filled up to that width with rows of
        zeros.
        """
        grid = np.arange(len(lists) * width).reshape(-1, width) % ZEROS.stop
        for line, rows in zip(grid, lists, strict=True):
            line[: len(rows)] = rows
        return self.tensor(grid.ravel())
