"""Values."""

import math
from dataclasses import dataclass

import numpy as np

Shape = tuple[int, ...]
Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Input:
    """One semantic unit.

    It is dense if `entries` is 0; otherwise a row sets that many of its slots, at most.

    A dense unit with `levels` is read through an embedding. Each of its columns holds a
    category's number, below its level; or, if the unit is `ordered`, a position among a
    number's bins, from 0 up to its level.
    """

    name: str
    shape: Shape
    entries: int = 0
    levels: tuple[int, ...] = ()
    ordered: bool = False
    fitted: int = (
        # numbers that its encoding took from the data; they count as weights, unless it
        # is embedded and unread
        0
    )

    @property
    def width(self) -> int:
        return math.prod(self.shape)
