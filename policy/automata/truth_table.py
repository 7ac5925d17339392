"""The TruthTable game (Armstrong, sections 3.4 and 4.1): find a right output for each
of 300 inputs.

An automaton masters six inputs in the initial phase, and all 300, which repeat them, in
the secondary phase. In a task-switching game a tertiary phase then moves the targets to
those of the next state. Only the last phase is recorded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy.automata.confidence import percent, selection_z
from policy.automata.errors import AutomatonError
from policy.automata.learning import admit, evaluate
from policy.automata.memory import (
    CHOICE,
    Memory,
    entry,
    inner,
    new_memory,
    random_below,
)
from policy.automata.selection import ROLES, TIED, plan, probability, respond, role
from policy.automata.settings import Settings

INPUTS = 300
OUTPUTS = 6
TEST_INTERVAL = 500
MAX_CONTESTS = 100_000
MASTERY = 99.9

# A state is named for the number of different answers among its inputs. The
# dissertation's figures of the first targets are lost, and these are the ones that give
# its Table 12. The second targets are our choice: each state's pairs overlap as little
# as six outputs allow, which gives the lowest TBL advantage, as her rule for one target
# does.
_FIRST_TARGETS = {
    1: (0, 0, 0, 0, 0, 0),
    2: (0, 0, 0, 1, 1, 1),
    3: (0, 0, 1, 1, 2, 2),
    6: (0, 1, 3, 4, 5, 2),
}
_SECOND_TARGET_OFFSET = {1: 3, 2: 3, 3: 3, 6: 1}
NEXT_STATE = {1: 2, 2: 3, 3: 6, 6: 1}
STATES = tuple(_FIRST_TARGETS)

# What a test records: the score and the random responses in percent, then counts of
# tactics and of stimulants.
MEASURES = ("score", "random", "tactics", *ROLES)
_SCORE = 0
_RANDOM = 1
_TACTICS = 2
_FIRST_ROLE = 3


class Change(NamedTuple):
    """How the targets differ between two phases."""

    moved: float  # the share of the targets that moved
    moved_to_tactic: float  # the share that moved to an output already in use
    new_tactics: int


@dataclass(frozen=True)
class Game:
    """One condition of the TruthTable game.

    Args:
        state: The number of different answers among the inputs: 1, 2, 3 or 6.
        collection_length: The number of responses that share an evaluation.
        targets: The number of right outputs for each input: 1 or 2.
        switching: Whether a last phase moves the targets to the next state's.

    Example:
        >>> Game(state=1).advantage
        89700
    """

    state: int = 1
    collection_length: int = 6
    targets: int = 1
    switching: bool = False

    def __post_init__(self) -> None:
        if self.state not in STATES:
            raise AutomatonError(
                f"The game's state is one of {', '.join(map(str, STATES))}, not"
                f" {self.state}."
            )
        if not 1 <= self.collection_length <= TEST_INTERVAL:
            raise AutomatonError(
                f"The collection length is from 1 to {TEST_INTERVAL}, the contests"
                f" between two tests, not {self.collection_length}."
            )
        if self.targets not in (1, 2):
            raise AutomatonError(f"An input has 1 or 2 targets, not {self.targets}.")

    def phases(self) -> Iterator[NDArray[np.int64]]:
        """Each phase's right outputs, as an array of inputs by targets."""
        phases = [(self.state, OUTPUTS), (self.state, INPUTS)]
        if self.switching:
            phases.append((NEXT_STATE[self.state], INPUTS))
        for state, inputs in phases:
            first = np.resize(np.array(_FIRST_TARGETS[state], np.int64), inputs)
            second = (first + _SECOND_TARGET_OFFSET[state]) % OUTPUTS
            yield np.stack([first, second][: self.targets], axis=1)

    @property
    def advantage(self) -> int:
        """Postulate 12, TBL alpha, of the last phase: the ordered pairs of inputs that
        share a target.
        """
        counts = np.bincount(list(self.phases())[-1].ravel())
        return int(counts @ (counts - 1))

    @property
    def change(self) -> Change:
        """How the last phase differs from the one before."""
        *_, before, after = self.phases()
        moved = ~(after[:OUTPUTS, :, None] == before[:OUTPUTS, None, :]).any(axis=2)
        is_known = np.isin(after[:OUTPUTS], before)
        return Change(
            float(moved.mean()),
            float((moved & is_known).mean()),
            len(np.setdiff1d(after, before)),
        )


class Trials(NamedTuple):
    """The last phase of several automata.

    Each one's last test is carried on to the end.
    """

    tests: NDArray[np.float64]  # automata x test points x MEASURES
    terminations: NDArray[np.int64]  # contests
    mastered: NDArray[np.bool_]  # False where the contests ran out


@inner
def _test(
    memory: Memory,
    targets: NDArray[np.int64],
    legal: NDArray[np.bool_],
    measures: NDArray[Any],
) -> bool:
    """Measure the policy exactly, where she sampled it 30 times an input.

    Return whether the phase is mastered.
    """
    score = 0.0
    drawn = 0
    for index in range(len(measures)):
        measures[index] = 0
    for row in range(len(targets)):
        planned = plan(memory, row, legal, False)
        for target in range(targets.shape[1]):
            score += probability(memory, row, legal, planned, targets[row, target])
        drawn += planned.manner <= TIED
        measures[_FIRST_ROLE + role(memory.stimulants[row], planned)] += 1
    for respondent in range(OUTPUTS):
        measures[_TACTICS] += memory.tactics[respondent].supporters > 0
    measures[_SCORE] = 100 * score / len(targets)
    measures[_RANDOM] = 100 * drawn / len(targets)
    if measures[_SCORE] <= MASTERY:
        return False
    confidence = 0.0
    for row in range(len(targets)):
        confidence += percent(selection_z(memory.stimulants[row])) / 100
    # Postulate 13, the confident accuracy
    return measures[_SCORE] * confidence / len(targets) > MASTERY


@entry
def _play_phase(
    memory: Memory,
    targets: NDArray[np.int64],
    legal: NDArray[np.bool_],
    history: NDArray[Any],
    tests: NDArray[Any],
) -> tuple[int, bool]:
    """Train and test in turn.

    Return the last test point, and whether the phase was mastered there.
    """
    for row in range(len(targets)):
        admit(memory, row, legal)
    contests = 0
    for point in range(len(tests)):
        while contests < point * TEST_INTERVAL:
            right = 0
            for index in range(len(history)):
                row = random_below(memory, len(targets))
                respond(memory, row, legal, False, history[index])
                response = history[index].response
                right += (response == targets[row, 0]) | (response == targets[row, -1])
            evaluate(memory, history, right / len(history))
            contests += len(history)
        if _test(memory, targets, legal, tests[point]):
            return point, True
    return len(tests) - 1, False


def play(game: Game, settings: Settings, seeds: NDArray[np.uint64]) -> Trials:
    """Take one new automaton for each seed through the game."""
    phases = list(game.phases())
    legal = np.ones(OUTPUTS, bool)
    history = np.zeros(game.collection_length, CHOICE)
    tests = np.empty((len(seeds), MAX_CONTESTS // TEST_INTERVAL + 1, len(MEASURES)))
    points = np.empty(len(seeds), np.int64)
    mastered = np.empty(len(seeds), bool)
    for index, seed in enumerate(seeds):
        memory = new_memory(settings, INPUTS, OUTPUTS, seed)
        for targets in phases:
            points[index], mastered[index] = _play_phase(
                memory, targets, legal, history, tests[index]
            )
        tests[index, points[index] + 1 :] = tests[index, points[index]]
    return Trials(tests, points * TEST_INTERVAL, mastered)
