"""What the kernel's instructions mean, and how values lie in memory.

A batch is cut into blocks of `BLOCK` rows. A **site** is one position of one such
block, and holds one number for each of its rows. A **plane** is all sites of one
channel: the positions of the first block, then those of the second. A value is one
plane for each channel. A flat value has a single position.

After each plane of a value comes a site of zeros, which stands for padding. If the
batch does not fill its last block, the spare lanes repeat its last row, and their
gradients are zero.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.simd import BLOCK, Block, load_block, store
from catneuro_base.jit import inlined


class Planes(NamedTuple):
    """Where a value, or its gradient, lies in the kernel's memory.

    Attributes:
        start: The offset of its first plane.
        step: The distance from one plane to the next.
        channels: The number of planes.
        sites: The number of sites in each.
    """

    start: int
    step: int
    channels: int
    sites: int

    @staticmethod
    def at(start: int, channels: int, sites: int) -> "Planes":
        """An odd number of sites apart, so that planes do not compete in the cache."""
        return Planes(start, ((sites + 1) | 1) * BLOCK, channels, sites)

    @property
    def size(self) -> int:
        return self.channels * self.step

    def slice(self, first: int, count: int, every: int = 1) -> "Planes":
        """Some of the channels."""
        start = self.start + first * self.step
        return Planes(start, every * self.step, count, self.sites)


NO_PLANES = Planes(NONE, 0, 0, 0)


class Code(IntEnum):
    """Each is carried out by the function of the same name."""

    GATHER = 0
    COPY = 1
    DRAW_MASK = 2
    ACTIVATE = 3
    NORMALISE = 4
    NORMALISE_BACKWARD = 5
    CONVOLVE = 6
    KERNEL_GRADIENT = 7
    POOL = 8
    POOL_BACKWARD = 9
    REPORT = 10
    START_BACKWARD = 11
    UPDATE = 12


class Instruction(NamedTuple):
    """One step of the kernel. Each function's docstring says which fields it reads.

    Attributes:
        code: What it does.
        out: The planes that it writes.
        source: The planes that it reads. In a backward step, they hold a gradient.
        other: Further planes.
        adds: Whether it adds to `out`, and does not overwrite it.
        links: The offset of its table of sites. See `links.py`.
        taps: The positions in its window.
        weights: The offset of its kernel, or of its gains.
        out_weight_step: From one channel of `out` to the next, in the kernel.
        source_weight_step: From one channel of `source` to the next, in the kernel.
        depthwise: Whether each channel of `out` reads only that channel of `source`.
        bias: The offset of its biases.
        statistics: The offset of its running means, which the variances follow.
        scratch: The offset of room of its own in memory.
        function: The number of its activation function.
        factor: The rectifier's slope below zero, or the dropout's rate.
    """

    code: Code
    out: Planes = NO_PLANES
    source: Planes = NO_PLANES
    other: Planes = NO_PLANES
    adds: bool = False
    links: int = NONE
    taps: int = 1
    weights: int = NONE
    out_weight_step: int = 0
    source_weight_step: int = 0
    depthwise: bool = False
    bias: int = NONE
    statistics: int = NONE
    scratch: int = NONE
    function: int = NONE
    factor: float = 1.0


_PLANES = np.dtype([(name, np.int64) for name in Planes._fields])
_FIELD_TYPES = {Planes: _PLANES, float: np.float32}
INSTRUCTION = np.dtype(
    [
        (name, _FIELD_TYPES.get(kind, np.int64))
        for name, kind in Instruction.__annotations__.items()
    ],
    align=True,
)

Record = Any
"""An `Instruction` as compiled code sees it: an entry of an array of `INSTRUCTION`."""


@inlined
def planes_of(field: Any) -> Planes:
    """A copy of a record's planes. The record would be read anew after every store."""
    return Planes(field.start, field.step, field.channels, field.sites)


@inlined
def write(memory: np.ndarray, at: int, value: Block, adds: int) -> None:
    """Overwrite a site, or add to it."""
    if adds:
        value += load_block(memory, at)
    store(memory, at, value)
