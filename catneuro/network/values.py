"""The types of the values that flow through a network, and the network's inputs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]
"""The shape of one row of a value. It leaves out the batch."""

Weights = dict[str, np.ndarray]
"""A network's arrays, each under the key `OPERATION/PART`."""

FLOAT_BYTES = 4


class ValueType(NamedTuple):
    """What an operation knows of a value before any data flows.

    Attributes:
        shape: The shape of one row. Its first axis holds features or channels.
        active: How many independent signals a row carries, if that is fewer than its
            size, as in a sparse or an embedded value. It scales starting weights.
    """

    shape: Shape
    active: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_flat(self) -> bool:
        return len(self.shape) == 1


@dataclass(frozen=True)
class Input:
    """A group of inputs that belong together, such as a table's categories.

    Attributes:
        name: The name by which operations read it.
        shape: The shape of one row.
        entries: If above 0, the input is sparse, and a row sets at most this many
            slots.
        levels: If given, the input is read through an embedding. Each column holds a
            category's code, which is below that column's level.
        ordered: Whether such a column holds a position among a number's bins instead,
            from 0 up to its level.
        fitted: How many numbers its encoding took from the data. They count as weights,
            unless nothing reads the input and it is embedded or optional.
        optional: Whether a network may do without it, and then needs none of its data.
    """

    name: str
    shape: Shape
    entries: int = 0
    levels: tuple[int, ...] = ()
    ordered: bool = False
    fitted: int = 0
    optional: bool = False

    @property
    def width(self) -> int:
        """The columns that it takes in a matrix of rows."""
        return math.prod(self.shape)

    @property
    def type(self) -> ValueType:
        return ValueType(self.shape, self.entries)
