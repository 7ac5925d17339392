"""An automaton's whole state, as plain arrays.

The names are Armstrong's. A stimulant is a row of the state transition matrix, and
stands for a stimulus. A respondent is a column, and stands for a response. A
stimulant's primary respondent is the one with the largest weight. A row of zeros is a
stimulant that has not been met.

Confidences and their thresholds are kept as z-scores, so that choosing and learning
need no normal distribution function.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catneuro_base.jit import compiler
from policy.automata.settings import MAX_CONFIDENCE, MIN_CONFIDENCE, Settings

# None of the compiled code allocates, and counting references to five arrays at each
# call would cost more than the work itself. An `inner` function is for compiled callers
# only.
entry = compiler(_nrt=False, no_cfunc_wrapper=True)
inner = compiler(
    _nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True
)

NONE = -1

# A stimulant's status. A dependent one is a follower while it has a tactic to follow,
# and otherwise a seeker.
DEPENDENT = 0
INDEPENDENT = 1
SUPPORTER = 2

STIMULANT = np.dtype(
    [
        ("uses", "i8"),  # responses evaluated
        ("best", "f8"),  # the largest weight
        # the next, which equals it where there are several primary respondents
        ("second", "f8"),
        ("reject_z", "f8"),
        ("tie_z", "f8"),
        ("tactic_era", "i8"),  # `tactic` holds for as long as this is the present era
        # the evaluation anticipated, and the variance about it, where these are learned
        ("expected", "f8"),
        ("variance", "f8"),
        ("primary", "i8"),
        ("respondents", "i4"),  # how many have ever been legal
        ("tactic", "i4"),  # the one it follows, or NONE
        ("supported", "i4"),  # the one it supports, or did last
        ("has_supported", "?"),
        ("status", "i1"),
    ],
    align=True,
)

# Potency is the mean compensation, from a first observation of 1: 1 + surplus / (uses +
# 1). A tactic's `term` is the era in which it was founded, or 0. A local record counts
# only if its term matches, so a resignation visits no row.
LOCAL_TACTIC = np.dtype([("term", "i8"), ("surplus", "f4"), ("uses", "u4")], align=True)
TACTIC = np.dtype(
    [("term", "i8"), ("surplus", "f8"), ("uses", "i8"), ("supporters", "i8")],
    align=True,
)

COMMON = np.dtype(
    [
        ("random", "u8"),
        ("era", "i8"),  # goes up whenever a tactic is founded or resigns
        ("shift_z", "f8"),  # what adaptation has added to the four thresholds
        ("support_z", "f8"),
        ("withdrawal_z", "f8"),
        ("independence_z", "f8"),
        ("dependence_z", "f8"),
        ("reject_z", "f8"),
        ("tie_z", "f8"),
        ("compensation_threshold", "f8"),
        ("tactical", "?"),
        ("borrowing", "?"),
        ("adaptive", "?"),
        ("learns_anticipation", "?"),
    ],
    align=True,
)

# One entry of a history: the response, and what the update needs to know of how it was
# chosen.
CHOICE = np.dtype(
    [
        ("row", "i8"),
        ("term", "i8"),
        ("selection_z", "f8"),
        ("response", "i4"),
        ("manner", "i1"),
    ],
    align=True,
)


class Memory(NamedTuple):
    stimulants: NDArray[Any]
    weights: NDArray[np.float64]  # 0 where the respondent has never been legal
    local_tactics: NDArray[Any]
    tactics: NDArray[Any]
    common: NDArray[Any]  # one record


def z_score(confidence: float) -> float:
    return NormalDist().inv_cdf(confidence / 100)


def shifted(confidence: float, shift_z: float) -> float:
    """Return a threshold, in percent, after adaptation has shifted its z-score."""
    if shift_z:
        confidence = 100 * NormalDist().cdf(z_score(confidence) + shift_z)
    return min(max(confidence, MIN_CONFIDENCE), MAX_CONFIDENCE)


MAX_Z = z_score(MAX_CONFIDENCE)


def new_memory(settings: Settings, rows: int, respondents: int, seed: int) -> Memory:
    """Make the state of an automaton that has learned nothing.

    `seed` is the random stream's first state: 64 well-mixed bits, as a SeedSequence
    gives.
    """
    common = np.zeros(1, COMMON)
    confidences = {
        **vars(settings.thresholds),
        "reject": settings.reject_threshold,
        "tie": settings.tie_threshold,
    }
    for name, confidence in confidences.items():
        common[f"{name}_z"] = z_score(confidence)
    common["random"] = seed
    common["era"] = 1
    common["compensation_threshold"] = settings.compensation_threshold
    common["tactical"] = settings.selection == "tactic"
    common["borrowing"] = settings.selection == "tactic" and settings.borrowing
    common["adaptive"] = settings.adaptive
    common["learns_anticipation"] = settings.anticipation == "learned"
    shape = rows, respondents
    local_tactics = np.zeros(shape, LOCAL_TACTIC)
    return Memory(
        np.zeros(rows, STIMULANT),
        np.zeros(shape),
        local_tactics,
        np.zeros(respondents, TACTIC),
        common,
    )


def resized(memory: Memory, rows: int, first: int = 0) -> Memory:
    """Copy a memory with only `rows` stimulants, starting at `first`.

    Rows beyond the end are empty.
    """

    def resize(array: NDArray[Any]) -> NDArray[Any]:
        kept = array[first : first + rows]
        copy = np.zeros((rows, *array.shape[1:]), array.dtype)
        copy[: len(kept)] = kept
        return copy

    stimulants, weights, local_tactics, tactics, common = memory
    return Memory(
        resize(stimulants),
        resize(weights),
        resize(local_tactics),
        tactics.copy(),
        common.copy(),
    )


@inner
def random_below(memory: Memory, count: int) -> int:
    """A whole number from 0 to `count` - 1, by SplitMix64 (Steele, Lea and Flood,
    2014).
    """
    common = memory.common[0]
    common.random += np.uint64(0x9E3779B97F4A7C15)
    bits = common.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((bits >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))
