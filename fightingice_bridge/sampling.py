"""Samples actions with counter-based random numbers.

A number depends only on a seed and a counter. So rollouts can share their random
numbers, and results do not depend on threads.
"""

import numpy as np

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.choices import CHOICE_COUNT


@inlined
def uniform(seed: int, counter: int) -> float:
    """Return a number in [0, 1), by SplitMix64."""
    bits = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) / 2.0**53


@compiler(_nrt=False)
def any_choice(legal: int, draw: float) -> int:
    """Pick one of the set bits of `legal`, each equally likely for a uniform `draw`."""
    count = 0
    for choice in range(CHOICE_COUNT):
        count += legal >> choice & 1
    skip = int(draw * count)
    for choice in range(CHOICE_COUNT):
        skip -= legal >> choice & 1
        if skip < 0:
            return choice
    return 0


@compiler(_nrt=False)
def sample_choice(
    logits: np.ndarray, legal: np.ndarray, draw: float, scratch: np.ndarray
) -> int:
    """Draw from the softmax of the legal logits."""
    top = np.float32(-np.inf)
    best = 0
    for choice in range(CHOICE_COUNT):
        if legal[choice] and logits[choice] > top:
            top = logits[choice]
            best = choice
    total = np.float32(0)
    for choice in range(CHOICE_COUNT):
        if legal[choice]:
            total += np.exp(logits[choice] - top)
        scratch[choice] = total
    for choice in range(CHOICE_COUNT):
        if scratch[choice] > draw * total:
            return choice
    return best
