"""Where a group keeps its numbers: weights in one flat buffer, and values in a matrix.

The matrix has a row for each feature of each value of each network, and a column for
each place in the batch. So any operations can be batched by gathering rows. Short ones
are padded from rows of zeros, and a bias reads a row of ones.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from catneuro.network.network import Network

Array = TypeVar("Array", np.ndarray, Tensor)

# There are many of each, since gradients that flow back to one row must queue.
ZEROS = slice(0, 256)
ONES = slice(256, 320)
_ALIGNMENT = 64


class Block(NamedTuple):
    """A stretch of the flat buffer, with a shape."""

    start: int
    shape: tuple[int, ...]

    def of(self, flat: Array) -> Array:
        end = self.start + math.prod(self.shape)
        return flat[self.start : end].reshape(self.shape)


class Place(NamedTuple):
    """One array of one network: the index `part` into a block."""

    block: Block
    part: Any

    def of(self, flat: Array) -> Array:
        return self.block.of(flat)[self.part]


class Buffers(NamedTuple):
    """All that stages read and write.

    Attributes:
        values: The matrix of values.
        gradients: The loss's gradients by the values.
        weights: The flat buffer of weights.
        weight_gradients: The loss's gradients by the weights.
        draws: Random numbers from 0 to 1 for dropout, which are new in each update.
    """

    values: Tensor
    gradients: Tensor
    weights: Tensor
    weight_gradients: Tensor
    draws: Tensor


class Layout:
    """It starts with only the inputs, and is filled by the stages as they are made.

    Args:
        networks: The members. They have the same inputs.
        device: Where its tensors go.

    Attributes:
        rows: For each member, the matrix's rows of each of its values, by name.
        places: For each member, the place of each of its arrays, by key.
        inputs: The rows of all members' inputs.
        height: The matrix's number of rows so far.
        size: The flat buffer's size so far.
        draws: The rows of random numbers that are needed so far.
        spare: An entry of the flat buffer that nothing uses, for padded indices.
    """

    def __init__(self, networks: Sequence[Network], device: str) -> None:
        self.networks = networks
        self.device = device
        self.height = ONES.stop
        self.size = 0
        self.draws = 0
        self.spare = self.new_block(1)
        self.places: list[dict[str, Place]] = [{} for _ in networks]
        self.rows: list[dict[str, np.ndarray]] = []
        ends = np.cumsum([each.width for each in networks[0].inputs])
        self.inputs, grid = self.new_rows(len(networks), int(ends[-1]))
        for network, rows in zip(networks, grid, strict=True):
            names = [each.name for each in network.inputs]
            self.rows.append(dict(zip(names, np.split(rows, ends[:-1]), strict=True)))

    def new_rows(self, *shape: int) -> tuple[slice, np.ndarray]:
        """Consecutive rows of the matrix, as a slice and as numbers in that shape."""
        start = self.height
        self.height += math.prod(shape)
        return slice(start, self.height), np.arange(start, self.height).reshape(shape)

    def new_block(self, *shape: int) -> Block:
        block = Block(self.size, shape)
        self.size += math.ceil(math.prod(shape) / _ALIGNMENT) * _ALIGNMENT
        return block

    def indices(self, array: Any) -> Tensor:
        return torch.tensor(np.asarray(array), dtype=torch.int64, device=self.device)

    def floats(self, array: Any) -> Tensor:
        return torch.tensor(np.asarray(array), dtype=torch.float32, device=self.device)

    def padded(self, lists: Sequence[np.ndarray], width: int) -> Tensor:
        """The lists of rows end to end, each filled to that width with zero rows."""
        grid = np.arange(len(lists) * width).reshape(-1, width) % ZEROS.stop
        for line, rows in zip(grid, lists, strict=True):
            line[: len(rows)] = rows
        return self.indices(grid.ravel())
