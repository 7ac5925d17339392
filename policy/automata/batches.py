"""The compiled loops behind `Automaton`. They trust their arguments, which it has checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.automata.confidence import percent, selection_z
from policy.automata.learning import admit, evaluate
from policy.automata.memory import Memory, entry
from policy.automata.selection import chance, plan, respond, role


@entry
def respond_all(memory: Memory, rows: NDArray[np.int64], legal: NDArray[np.bool_], choices: NDArray[Any]) -> None:
    """`legal` has a mask for each row, or one for all."""
    for index in range(len(rows)):
        mask = legal[min(index, len(legal) - 1)]
        respond(memory, rows[index], mask, admit(memory, rows[index], mask), choices[index])


@entry
def evaluate_all(
    memory: Memory, choices: NDArray[Any], lengths: NDArray[np.int64], evaluations: NDArray[np.float64]
) -> None:
    start = 0
    for index in range(len(lengths)):
        evaluate(memory, choices[start : start + lengths[index]], evaluations[index])
        start += lengths[index]


@entry
def describe_first(memory: Memory, legal: NDArray[np.bool_], chances: NDArray[np.float64]) -> tuple[int, float]:
    """Fill in the odds of each response of the first stimulant. Return its role and its selection confidence."""
    planned = plan(memory, 0, legal, admit(memory, 0, legal))
    for response in range(len(legal)):
        chances[response] = chance(memory, 0, legal, planned, response)
    return role(memory.stimulants[0], planned), percent(selection_z(memory.stimulants[0]))
