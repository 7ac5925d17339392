"""The belief space of CATGame as published, and how the best of a generation update it.

Higher fitness is better.
"""

from typing import NamedTuple

import numpy as np

from catneuro.culture.society import Floats, Integers, below, inline, kernel, place_of

ACCEPTED_SHARE = 0.25
_HISTORY_LENGTH = 100
_HISTORY_SPACING = 0.001
_K_MEANS_ROUNDS = 10


class Beliefs(NamedTuple):
    """The belief space.

    Nothing is cleared when the problem changes: stale beliefs serve better than none.
    """

    accepted: Integers
    """This generation's best individuals, best first.

    The rest of the population follows in `ranking`.
    """
    ranking: Integers
    history: Floats
    """A ring buffer of the successive best points."""
    history_fitness: Floats
    history_count: Integers
    norms: Floats
    """Each coordinate's promising interval: lower bounds in row 0, upper in row 1."""
    norm_fitness: Floats
    """The fitness of the point that set each bound."""
    centres: Floats
    """The two clusters of the accepted."""
    cluster_of: Integers
    cluster_best: Integers
    cluster_size: Floats


def new_beliefs(size: int, dimensions: int) -> Beliefs:
    ranking = np.arange(size, dtype=np.int64)
    count = max(int(ACCEPTED_SHARE * size), 2)
    return Beliefs(
        accepted=ranking[:count],
        ranking=ranking,
        history=np.zeros((_HISTORY_LENGTH, dimensions)),
        history_fitness=np.zeros(_HISTORY_LENGTH),
        history_count=np.zeros(1, np.int64),
        norms=np.repeat([[-1.0], [1.0]], dimensions, axis=1),
        norm_fitness=np.full((2, dimensions), -np.inf),
        centres=np.zeros((2, dimensions)),
        cluster_of=np.zeros(count, np.int64),
        cluster_best=np.zeros(2, np.int64),
        cluster_size=np.zeros(2),
    )


@inline
def _remember(beliefs: Beliefs, positions: Floats, fitness: Floats) -> None:
    """Add the generation's best to the history, if it is fitter and somewhere new."""
    best = beliefs.accepted[0]
    count = beliefs.history_count[0]
    last = (count - 1) % _HISTORY_LENGTH
    slot = count % _HISTORY_LENGTH
    if count > 0 and fitness[best] <= beliefs.history_fitness[last]:
        return
    is_new = count == 0
    for axis in range(positions.shape[1]):
        distance = abs(positions[best, axis] - beliefs.history[last, axis])
        is_new |= distance > _HISTORY_SPACING
    if is_new:
        for axis in range(positions.shape[1]):
            beliefs.history[slot, axis] = positions[best, axis]
        beliefs.history_fitness[slot] = fitness[best]
        beliefs.history_count[0] += 1


@inline
def _update_norms(beliefs: Beliefs, positions: Floats, fitness: Floats) -> None:
    """Move each bound to any accepted point beyond it, or fitter than its setter."""
    for axis in range(positions.shape[1]):
        low = beliefs.norms[0, axis]
        high = beliefs.norms[1, axis]
        low_fitness = beliefs.norm_fitness[0, axis]
        high_fitness = beliefs.norm_fitness[1, axis]
        for i in beliefs.accepted:
            x = positions[np.uint32(i), axis]
            f = fitness[np.uint32(i)]
            lowers = (x < low) | (f > low_fitness)
            raises = (x > high) | (f > high_fitness)
            low = x if lowers else low
            low_fitness = f if lowers else low_fitness
            high = x if raises else high
            high_fitness = f if raises else high_fitness
        beliefs.norms[0, axis] = low
        beliefs.norms[1, axis] = high
        beliefs.norm_fitness[0, axis] = low_fitness
        beliefs.norm_fitness[1, axis] = high_fitness


@inline
def _assign_clusters(beliefs: Beliefs, positions: Floats) -> bool:
    """Put each of the accepted with the nearer centre. True if any changed sides."""
    changed = False
    second = 0
    for place in range(len(beliefs.accepted)):
        lead = 0.0
        for axis in range(positions.shape[1]):
            x = positions[np.uint32(beliefs.accepted[place]), axis]
            to_first = (x - beliefs.centres[0, axis]) ** 2
            to_second = (x - beliefs.centres[1, axis]) ** 2
            lead += to_first - to_second
        side = int(lead > 0)
        changed |= side != beliefs.cluster_of[place]
        beliefs.cluster_of[place] = side
        second += side
    beliefs.cluster_size[0] = len(beliefs.accepted) - second
    beliefs.cluster_size[1] = second
    return changed


@inline
def _cluster(beliefs: Beliefs, positions: Floats, rng: np.random.Generator) -> None:
    """2-means of the accepted, from two of them drawn at random."""
    accepted = beliefs.accepted
    count = len(beliefs.accepted)
    first = below(count, rng)
    second = below(count - 1, rng)
    if second >= first:
        second += 1
    for axis in range(positions.shape[1]):
        beliefs.centres[0, axis] = positions[accepted[first], axis]
        beliefs.centres[1, axis] = positions[accepted[second], axis]
    for round_ in range(_K_MEANS_ROUNDS):
        if not _assign_clusters(beliefs, positions) and round_ > 0:
            break
        for axis in range(positions.shape[1]):
            total = 0.0
            in_second = 0.0
            for place in range(count):
                x = positions[np.uint32(accepted[place]), axis]
                total = total + x
                in_second = in_second + x * beliefs.cluster_of[place]
            in_first = total - in_second
            beliefs.centres[0, axis] = in_first / max(beliefs.cluster_size[0], 1.0)
            beliefs.centres[1, axis] = in_second / max(beliefs.cluster_size[1], 1.0)
    for place in range(count - 1, -1, -1):
        beliefs.cluster_best[np.uint32(beliefs.cluster_of[place])] = accepted[place]


@kernel
def update_beliefs(
    beliefs: Beliefs, positions: Floats, fitness: Floats, rng: np.random.Generator
) -> None:
    """Accept the best quarter of the population, and learn from them."""
    for i in range(len(fitness)):
        beliefs.ranking[np.uint32(place_of(fitness, i))] = i
    _remember(beliefs, positions, fitness)
    _update_norms(beliefs, positions, fitness)
    _cluster(beliefs, positions, rng)
