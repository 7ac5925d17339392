"""The Standard and Tactic-Based selection policies (Armstrong, 2.5.9 and 3.3.6).

`plan` says how a stimulant would choose, and changes nothing. `respond` carries a plan
out, and `probability` says how likely it makes a response. `narrowed` says that `legal`
leaves out some respondent that has been legal for the stimulant before.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy.automata.confidence import rank, reject_and_tie, selection_z
from policy.automata.memory import (
    DEPENDENT,
    INDEPENDENT,
    NONE,
    SUPPORTER,
    Memory,
    inner,
    random_below,
)
from policy.automata.tactics import adopt, find_tactic

# The manners of choosing. The first two are random responses; a history is expected to
# get the last two right.
ANY = 0  # any legal response
TIED = 1  # one of the two heaviest
PREFERRED = 2  # the heaviest, before the stimulant is confident of it
FOLLOWED = 3  # a borrowed tactic
CONFIDENT = 4  # the heaviest, with both confidences past their thresholds

ROLES = ("seeker", "follower", "independent", "supporter")


class Plan(NamedTuple):
    manner: int
    response: int  # where the manner is random, a primary respondent
    best: float  # the two weights that a tie is between
    second: float
    respondents: int  # how many are legal


@inner
def _standard_plan(
    memory: Memory, row: int, legal: NDArray[np.bool_], narrowed: bool
) -> Plan:
    stimulant = memory.stimulants[row]
    common = memory.common[0]
    primary = stimulant.primary
    best = stimulant.best
    second = stimulant.second
    reject_z = stimulant.reject_z
    tie_z = stimulant.tie_z
    respondents = int(stimulant.respondents)
    if narrowed:
        respondents = 0
        for is_legal in legal:
            respondents += is_legal
        primary, best, second, total = rank(memory.weights[row], legal)
        reject_z, tie_z = reject_and_tie(
            best, second, total, respondents, stimulant.uses
        )
    if reject_z < common.reject_z:
        manner = ANY
    elif tie_z < common.tie_z:
        manner = TIED
    else:
        manner = PREFERRED
    return Plan(manner, primary, best, second, respondents)


@inner
def plan(memory: Memory, row: int, legal: NDArray[np.bool_], narrowed: bool) -> Plan:
    stimulant = memory.stimulants[row]
    common = memory.common[0]
    if legal[stimulant.primary]:
        is_confident = (
            stimulant.reject_z >= common.reject_z and stimulant.tie_z >= common.tie_z
        )
        if is_confident or stimulant.status == SUPPORTER:
            manner = CONFIDENT if is_confident else PREFERRED
            return Plan(manner, stimulant.primary, 0.0, 0.0, 0)
    if common.borrowing and stimulant.status != INDEPENDENT:
        is_known = stimulant.tactic_era == common.era and not narrowed
        tactic = stimulant.tactic if is_known else find_tactic(memory, row, legal)
        if tactic != NONE:
            return Plan(FOLLOWED, tactic, 0.0, 0.0, 0)
    return _standard_plan(memory, row, legal, narrowed)


@inner
def respond(
    memory: Memory, row: int, legal: NDArray[np.bool_], narrowed: bool, choice: Any
) -> None:
    """Choose a response, and record it in `choice`."""
    stimulant = memory.stimulants[row]
    manner, response, best, second, _ = plan(memory, row, legal, narrowed)
    is_drawn = manner == ANY
    if manner == TIED:
        # The primary gets half of the choices, and the secondaries share the rest.
        is_drawn = best == second or random_below(memory, 2) == 0
    while is_drawn:  # by rejection sampling
        response = random_below(memory, len(legal))
        if not legal[response]:
            continue
        if manner == ANY or memory.weights[row, response] == second:
            break
    if stimulant.status == DEPENDENT and manner != CONFIDENT and not narrowed:
        stimulant.tactic = response if manner == FOLLOWED else NONE
        stimulant.tactic_era = memory.common[0].era
    choice.term = adopt(memory, row, response) if manner == FOLLOWED else 0
    choice.row = row
    choice.response = response
    choice.manner = manner
    choice.selection_z = selection_z(stimulant)


@inner
def probability(
    memory: Memory, row: int, legal: NDArray[np.bool_], planned: Plan, response: int
) -> float:
    """The probability that the plan ends in this response."""
    if planned.manner == ANY:
        return legal[response] / planned.respondents
    if planned.manner != TIED:
        return 1.0 if response == planned.response else 0.0
    weights = memory.weights[row]
    if not legal[response] or weights[response] < planned.second:
        return 0.0
    if weights[response] > planned.second:
        return 0.5
    equals = 0
    for respondent in range(len(legal)):
        equals += legal[respondent] & (weights[respondent] == planned.second)
    return (1.0 if planned.best == planned.second else 0.5) / equals


@inner
def role(stimulant: Any, planned: Plan) -> int:
    """Return the stimulant's role, as an index into ROLES."""
    if stimulant.status == DEPENDENT:
        return int(planned.manner == FOLLOWED)
    return stimulant.status + 1
