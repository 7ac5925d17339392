"""The life cycles of tactics and of stimulants (Armstrong, section 3.2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from catneuro_base.jit import compiler
from policy.automata.confidence import selection_z
from policy.automata.memory import (
    DEPENDENT,
    INDEPENDENT,
    NONE,
    SUPPORTER,
    Memory,
    inner,
    z_score,
)

# A reward and a penalty that cancel leave a tactic effective, whichever way their sum
# is rounded.
_LEAST_SURPLUS = -1e-6

# Adaptive thresholds settle where this share of new supporters back another respondent
# than they did last.
_REVERSAL_SHARE = 0.1
_ADAPTATION_STEP_Z = 0.02
_LOWEST_SUPPORT_Z = z_score(60)
_HIGHEST_SUPPORT_Z = z_score(99)


@compiler(_nrt=False, forceinline=True)
def potency(tactic: Any) -> float:
    """Return a tactic's local or global mean compensation (equations 1 and 2)."""
    return 1 + tactic.surplus / (tactic.uses + 1)


@inner
def _is_effective(memory: Memory, row: int, respondent: int) -> bool:
    local = memory.local_tactics[row, respondent]
    term = memory.tactics[respondent].term
    return term != 0 and local.term == term and local.surplus >= _LEAST_SURPLUS


@inner
def find_tactic(memory: Memory, row: int, legal: NDArray[np.bool_]) -> int:
    """Return the tactic that a stimulant should follow, or NONE.

    That is the most potent of those that have been effective for it. Failing that, it
    is the most potent of those that it has not tried. A tie goes to the oldest.
    """
    found = NONE
    found_merit = (False, 0.0, 0)
    for respondent in range(len(legal)):
        tactic = memory.tactics[respondent]
        local = memory.local_tactics[row, respondent]
        if tactic.term == 0 or not legal[respondent]:
            continue
        if local.term != tactic.term:
            merit = (False, potency(tactic), -tactic.term)
        elif _is_effective(memory, row, respondent):
            merit = (True, potency(local), -tactic.term)
        else:
            continue
        if merit > found_merit:
            found = respondent
            found_merit = merit
    return found


@inner
def adopt(memory: Memory, row: int, respondent: int) -> int:
    """Add a tactic to the stimulant's own list if it is new, and return its `term`."""
    local = memory.local_tactics[row, respondent]
    term = memory.tactics[respondent].term
    if local.term != term:
        local.term = term
        local.surplus = 0.0
        local.uses = 0
    return term


@inner
def credit(memory: Memory, choice: Any, compensation: float) -> None:
    """Count a follower's compensation toward its tactic's local and global potency.

    Nothing is counted if the tactic has resigned since the follower chose it.
    """
    tactic = memory.tactics[choice.response]
    local = memory.local_tactics[choice.row, choice.response]
    if tactic.term != choice.term:
        return
    tactic.surplus += compensation - 1
    tactic.uses += 1
    if local.term == choice.term:
        local.surplus += compensation - 1
        local.uses += 1
        stimulant = memory.stimulants[choice.row]
        if local.surplus < _LEAST_SURPLUS or stimulant.tactic != choice.response:
            stimulant.tactic_era = 0


@inner
def _has_proven_tactic(memory: Memory, row: int) -> bool:
    stimulant = memory.stimulants[row]
    if stimulant.tactic_era == memory.common[0].era and stimulant.tactic == NONE:
        return False
    for respondent in range(len(memory.tactics)):
        if (
            _is_effective(memory, row, respondent)
            and memory.local_tactics[row, respondent].uses > 0
        ):
            return True
    return False


@inner
def _withdraw(memory: Memory, stimulant: Any) -> None:
    tactic = memory.tactics[stimulant.supported]
    tactic.supporters -= 1
    if tactic.supporters == 0:
        tactic.term = 0
        memory.common[0].era += 1


@inner
def _adapt(common: Any, is_reversal: bool) -> None:
    """One Robbins-Monro step.

    The support threshold stays between 60 and 99, or between those and its setting.
    """
    shift = common.shift_z + _ADAPTATION_STEP_Z * (is_reversal - _REVERSAL_SHARE)
    lowest = min(_LOWEST_SUPPORT_Z - common.support_z, 0.0)
    highest = max(_HIGHEST_SUPPORT_Z - common.support_z, 0.0)
    common.shift_z = min(max(shift, lowest), highest)


@inner
def _support_primary(memory: Memory, stimulant: Any) -> None:
    common = memory.common[0]
    tactic = memory.tactics[stimulant.primary]
    if stimulant.status == SUPPORTER:
        _withdraw(memory, stimulant)
    if common.adaptive:
        has_changed = stimulant.supported != stimulant.primary
        _adapt(common, stimulant.has_supported and has_changed)
    stimulant.status = SUPPORTER
    stimulant.supported = stimulant.primary
    stimulant.has_supported = True
    tactic.supporters += 1
    if tactic.supporters == 1:
        common.era += 1
        tactic.term = common.era
        tactic.surplus = 0.0
        tactic.uses = 0


@inner
def _depend(memory: Memory, row: int) -> None:
    """Make a stimulant dependent again.

    It forgets which tactics it has tried, since its world may have changed.
    """
    stimulant = memory.stimulants[row]
    stimulant.status = DEPENDENT
    stimulant.tactic_era = 0
    for respondent in range(len(memory.tactics)):
        memory.local_tactics[row, respondent].term = 0


@inner
def change_role(memory: Memory, row: int) -> None:
    """Change a stimulant's role if its selection confidence has passed a threshold."""
    stimulant = memory.stimulants[row]
    common = memory.common[0]
    z = selection_z(stimulant) - common.shift_z
    is_supporter = stimulant.status == SUPPORTER
    # A forced response is no evidence that the respondent is worth borrowing.
    has_one_primary = stimulant.best > stimulant.second and stimulant.respondents > 1
    needed_z = common.withdrawal_z if is_supporter else common.support_z
    if has_one_primary and z >= needed_z:
        if not is_supporter or stimulant.supported != stimulant.primary:
            _support_primary(memory, stimulant)
        return
    if is_supporter:
        _withdraw(memory, stimulant)
    if stimulant.status == INDEPENDENT:
        is_independent = z >= common.dependence_z
    else:
        is_independent = z >= common.independence_z and _has_proven_tactic(memory, row)
    if is_independent:
        stimulant.status = INDEPENDENT
    elif stimulant.status != DEPENDENT:
        _depend(memory, row)
