"""What the table kernel's instructions mean, and how values lie in memory.

A value is stored one row after another, and every row is padded to whole vectors.
Padding holds finite numbers that nothing reads, and its gradient is zero. The buffer
`gradients` has the layout of `values`, and `weight_gradients` that of `weights`.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from catneuro.training.kernel.buffers import NONE


class Code(IntEnum):
    """The functions that carry these out say which fields they read."""

    GATHER = 0
    SCATTER = 1
    FILL = 2
    SPARSE = 3
    DENSE = 4
    ACTIVATE = 5
    MULTIPLY = 6
    ADD = 7
    LAYER_NORM = 8
    BATCH_NORM = 9
    MASK = 10
    EMBED = 11
    GATE = 12


class Instruction(NamedTuple):
    """One step of the forward pass. The backward pass reads the same list in reverse.

    Attributes:
        code: What it does.
        out: The offset of the value that it writes or adds to.
        out_stride: The distance between that value's rows.
        out_width: That value's width.
        source: The offset of the value that it reads.
        source_stride: The distance between that value's rows.
        width: The source's width; or the entries that a sparse input has in a row.
        other: The offset of a second value that it reads.
        column: The first column of the data that it reads; or of `out`, for `ADD`
            and `FILL`.
        first_slot: The number of a sparse input's first slot.
        weights: The offset of its weights.
        statistics: The offset of its running means, which the variances follow.
        scratch: The offset of room of its own among the values.
        function: The number of its activation function.
        levels: The rows in an embedding's table; or a sparse input's slots.
        bin_step: How many bins of a number share a row there; 0 for a category.
        rate: The dropout's rate.
    """

    code: Code
    out: int
    out_stride: int
    out_width: int
    source: int = NONE
    source_stride: int = NONE
    width: int = NONE
    other: int = NONE
    column: int = NONE
    first_slot: int = NONE
    weights: int = NONE
    statistics: int = NONE
    scratch: int = NONE
    function: int = NONE
    levels: int = NONE
    bin_step: int = 0
    rate: float = 0.0


INSTRUCTION = np.dtype(
    [
        (name, np.float32 if kind is float else np.int64)
        for name, kind in Instruction.__annotations__.items()
    ],
    align=True,
)

Record = Any
"""An `Instruction` as compiled code sees it: an entry of an array of `INSTRUCTION`."""
