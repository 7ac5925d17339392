"""The compiled loops behind `Automaton`.

They trust their arguments, which it has checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from policy.automata.confidence import percent, selection_z
from policy.automata.learning import admit, evaluate
from policy.automata.memory import Memory, entry, inner
from policy.automata.selection import plan, probability, respond, role

# With a million stimulants, waiting for a row would take several times as long as
# choosing from it.
_ROWS_AHEAD = 8
_CACHE_LINE_BYTES = 64


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask the processor to bring an address into its cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        flag = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=prototype)
        builder.call(
            function,
            [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)],
        )

    return types.void(types.intp), generate


@inner
def _prefetch_row(array: NDArray[Any], row: int) -> None:
    start = np.intp(array.ctypes.data) + row * array.strides[0]
    for address in range(
        start & -_CACHE_LINE_BYTES, start + array.strides[0], _CACHE_LINE_BYTES
    ):
        _prefetch(address)  # type: ignore[call-arg]


@entry
def respond_all(
    memory: Memory,
    rows: NDArray[np.int64],
    legal: NDArray[np.bool_],
    choices: NDArray[Any],
) -> None:
    """Fill in a choice for each row. `legal` has a mask for each, or one for all."""
    for index in range(len(rows)):
        ahead = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        _prefetch_row(memory.stimulants, ahead)
        _prefetch_row(memory.weights, ahead)
        _prefetch_row(memory.local_tactics, ahead)
        mask = legal[min(index, len(legal) - 1)]
        narrowed = admit(memory, rows[index], mask)
        respond(memory, rows[index], mask, narrowed, choices[index])


@entry
def evaluate_all(
    memory: Memory,
    choices: NDArray[Any],
    lengths: NDArray[np.int64],
    evaluations: NDArray[np.float64],
) -> None:
    """Evaluate histories that lie end to end in `choices`."""
    start = 0
    for index in range(len(lengths)):
        evaluate(memory, choices[start : start + lengths[index]], evaluations[index])
        start += lengths[index]


@entry
def describe_first(
    memory: Memory, legal: NDArray[np.bool_], chances: NDArray[np.float64]
) -> tuple[int, float]:
    """Fill in the odds of each response of the first stimulant.

    Return its role and its selection confidence.
    """
    planned = plan(memory, 0, legal, admit(memory, 0, legal))
    for response in range(len(legal)):
        chances[response] = probability(memory, 0, legal, planned, response)
    stimulant = memory.stimulants[0]
    return role(stimulant, planned), percent(selection_z(stimulant))
