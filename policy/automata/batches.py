"""The compiled loops behind `Automaton`.

They trust their arguments, which it has checked.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from catneuro_base.prefetch import CACHE_LINE_BYTES, prefetch
from policy.automata.confidence import percent, selection_z
from policy.automata.learning import admit, evaluate
from policy.automata.memory import Memory, entry, inner
from policy.automata.selection import plan, probability, respond, role

# With a million stimulants, waiting for a row would take several times as long as
# choosing from it.
_ROWS_AHEAD = 8


@inner
def _prefetch_row(array: NDArray[Any], row: int) -> None:
    """The row need not begin on a cache line, so it may reach into one more."""
    row_bytes = array.strides[0]
    for byte in range(0, row_bytes + CACHE_LINE_BYTES - 1, CACHE_LINE_BYTES):
        prefetch(array, 0, row * row_bytes + byte)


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
