"""How evaluations change weights: Armstrong's postulates 8 and 9.

A compensation is the factor by which a response's weight is multiplied.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.automata.confidence import percent, rank, reject_and_tie, selection_z
from policy.automata.memory import MAX_Z, Memory, inner
from policy.automata.selection import CONFIDENT, FOLLOWED, PREFERRED
from policy.automata.settings import MIN_CONFIDENCE
from policy.automata.tactics import change_role, credit

# Compensations for a confident response and for any other.
_AS_ANTICIPATED = 0.999, 0.975
_BELOW_ANTICIPATED = 0.96, 0.98
_ALL_WRONG = 0.85, 0.90
_REWARD = 0.1

# Two evaluations this close are equal: 5/6 must meet five confident responses in six,
# even as a 32-bit float.
_SAME_EVALUATION = 1e-6

# A learned anticipation is a mean over about this many evaluations, and a surprise
# counts up to this many deviations.
_ANTICIPATION_SPAN = 50
_GREATEST_SURPRISE = 2.0

# A committed response moves the anticipation slowly. Measured against itself, even the
# best would drift and be lost.
_COMMITTED_WEIGHT = 0.1

# Only ratios of weights matter. Keeping them in this range lets an automaton run for
# ever.
_WEIGHT_RANGE = 1e50


@inner
def review(memory: Memory, row: int) -> None:
    """Bring a stimulant's confidences and role up to date with its weights."""
    stimulant = memory.stimulants[row]
    weights = memory.weights[row]
    stimulant.primary, best, second, total = rank(weights, None)
    stimulant.reject_z, stimulant.tie_z = reject_and_tie(
        best, second, total, stimulant.respondents, stimulant.uses
    )
    if not 1 / _WEIGHT_RANGE < total < _WEIGHT_RANGE:
        for respondent in range(len(weights)):
            if weights[respondent] > 0:
                weights[respondent] = max(
                    weights[respondent] / total, _WEIGHT_RANGE**-2.0
                )
        _, best, second, _ = rank(weights, None)
    stimulant.best = best
    stimulant.second = second
    if memory.common[0].tactical:
        change_role(memory, row)


@inner
def admit(memory: Memory, row: int, legal: NDArray[np.bool_]) -> bool:
    """Give each respondent that is legal for the first time the mean weight.

    Return whether `legal` is narrowed.
    """
    stimulant = memory.stimulants[row]
    weights = memory.weights[row]
    legal_count = 0
    newcomers = 0
    for respondent in range(len(legal)):
        legal_count += legal[respondent]
        newcomers += legal[respondent] & (weights[respondent] == 0)
    if newcomers:
        mean = 1.0
        if stimulant.respondents:
            _, _, _, total = rank(weights, None)
            mean = total / stimulant.respondents
        for respondent in range(len(legal)):
            if legal[respondent] and weights[respondent] == 0:
                weights[respondent] = mean
        stimulant.respondents += newcomers
        stimulant.tactic_era = 0
        review(memory, row)
    return legal_count < stimulant.respondents


@inner
def _is_lenient(history: NDArray[Any], threshold: float) -> bool:
    """Return whether a history was chosen with less confidence than the threshold."""
    if threshold <= MIN_CONFIDENCE:
        return False
    confidence = 0.0
    for index in range(len(history)):
        confidence += percent(history[index].selection_z)
    return confidence < threshold * len(history)


@inner
def _counted_compensation(
    history: NDArray[Any], evaluation: float, threshold: float
) -> tuple[float, float]:
    """Return the compensations of a confident response and of any other.

    By postulate 8, a history is expected to get its confident and its following
    responses right.
    """
    if evaluation == 0:
        return _ALL_WRONG
    anticipated = 0
    for index in range(len(history)):
        anticipated += history[index].manner >= FOLLOWED
    surprise = evaluation - anticipated / len(history)
    if (
        evaluation == 1
        or surprise > _SAME_EVALUATION
        or _is_lenient(history, threshold)
    ):
        return 1 + _REWARD * evaluation, 1 + _REWARD * evaluation
    return _BELOW_ANTICIPATED if surprise < -_SAME_EVALUATION else _AS_ANTICIPATED


@inner
def _learned_compensation(
    stimulant: Any, evaluation: float, manner: int
) -> tuple[float, float]:
    """Our extension, for worlds where a right response need not score: compare with
    what this stimulus has had.

    Rewards and penalties are symmetric, in standard deviations of the stimulus's
    evaluations. Postulate 8's rewards are larger than its penalties, so under noise
    whichever respondent was played most would gain most.
    """
    surprise = evaluation - stimulant.expected
    rate = 1 / min(stimulant.uses + 1, _ANTICIPATION_SPAN)
    is_committed = stimulant.uses > 0 and manner in (PREFERRED, CONFIDENT)
    stimulant.expected += rate * surprise * (_COMMITTED_WEIGHT if is_committed else 1.0)
    stimulant.variance = (1 - rate) * (stimulant.variance + rate * surprise**2)
    if stimulant.uses == 0:
        return 1.0, 1.0
    if abs(surprise) <= _SAME_EVALUATION:
        return (1 + _REWARD, 1 + _REWARD) if evaluation == 1 else _AS_ANTICIPATED
    deviations = surprise / math.sqrt(stimulant.variance)
    deviations = min(max(deviations, -_GREATEST_SURPRISE), _GREATEST_SURPRISE)
    return 1 + _REWARD * deviations, 1 + _REWARD * deviations


@inner
def evaluate(memory: Memory, history: NDArray[Any], evaluation: float) -> None:
    """Share one evaluation, from 0 to 1, among a history of choices."""
    common = memory.common[0]
    confident, other = _counted_compensation(
        history, evaluation, common.compensation_threshold
    )
    for index in range(len(history)):
        choice = history[index]
        stimulant = memory.stimulants[choice.row]
        if common.learns_anticipation:
            confident, other = _learned_compensation(
                stimulant, evaluation, choice.manner
            )
        compensation = confident if choice.manner == CONFIDENT else other
        if choice.manner == FOLLOWED:
            credit(memory, choice, compensation)
        # Postulate 9 also withholds penalties at the greatest confidence, but then
        # nothing could be unlearned.
        is_saturated = (
            selection_z(stimulant) >= MAX_Z and choice.response == stimulant.primary
        )
        if is_saturated:
            compensation = min(compensation, 1.0)
        memory.weights[choice.row, choice.response] *= compensation
        stimulant.uses += 1
        review(memory, choice.row)
