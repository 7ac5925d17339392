"""Social measures of a population (Waris, 7.3 to 7.5.2), gathered as it runs.

A community is a set of knowledge sources, held as a bit mask: source k is bit k.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catneuro.culture.errors import CultureError
from catneuro.culture.society import Floats, Integers, Sources, inline, kernel

_SUPPORT = 0.1
_LEAST_COVERED = 3
_MOST_SOURCES = 8


class Census(NamedTuple):
    """What the measures need of a network, and the transitions counted so far."""

    neighbours: NDArray[np.uint32]
    district: NDArray[np.uint32]
    """Row i lists everyone within two hops of i, itself included."""
    holders: Floats
    """Scratch, like `around`, `alike` and `covered`."""
    around: Integers
    alike: Integers
    covered: Integers
    before: NDArray[np.bool_]
    """Memberships before a distribution, as `find_communities` writes them."""
    after: NDArray[np.bool_]
    transitions: Integers
    """Entry [b, a] counts the moves from community b to community a."""


def new_census(neighbours: NDArray[np.uint32], n_sources: int) -> Census:
    """A census of this network, with no transitions counted yet."""
    if n_sources > _MOST_SOURCES:
        raise CultureError(
            f"Communities are tracked for at most {_MOST_SOURCES} sources, not"
            f" {n_sources}."
        )
    size = len(neighbours)
    communities = 1 << n_sources
    district = [
        np.unique([i, *circle, *neighbours[circle].ravel()])
        for i, circle in enumerate(neighbours)
    ]
    return Census(
        neighbours=neighbours,
        district=np.array(district, np.uint32),
        holders=np.zeros(n_sources),
        around=np.zeros((n_sources, size), np.int64),
        alike=np.zeros(size, np.int64),
        covered=np.zeros(communities, np.int64),
        before=np.zeros((size, communities), np.bool_),
        after=np.zeros((size, communities), np.bool_),
        transitions=np.zeros((communities, communities), np.int64),
    )


@kernel
def segregation(census: Census, sources: Sources) -> float:
    """Eq 7-4: how far the mix of sources within two hops is from an even one.

    At most 2 - 2 / n_sources.
    """
    holders = census.holders
    size, reach = census.district.shape
    total = 0.0
    even = reach / len(holders)
    for i in range(size):
        for k in range(len(holders)):
            holders[k] = 0.0
        for n in range(reach):
            holders[sources[census.district[i, n]]] += 1.0
        for k in range(len(holders)):
            total += abs(holders[k] - even)
    return total / (size * reach)


@kernel
def diffusion(census: Census, positions: Floats) -> float:
    """Eq 7-3: the root-mean-square difference of coordinates, averaged over links."""
    total = 0.0
    dimensions = positions.shape[1]
    for i in range(len(positions)):
        for n in range(census.neighbours.shape[1]):
            other = census.neighbours[i, n]
            squares = 0.0
            for axis in range(dimensions):
                squares += (positions[i, axis] - positions[other, axis]) ** 2
            total += np.sqrt(squares)
    return total / (census.neighbours.size * np.sqrt(dimensions))


@inline
def _count_around(census: Census, sources: Sources) -> None:
    """Set `around[k, i]` to the number of holders of source k in i's neighbourhood."""
    for i in range(len(sources)):
        for k in range(len(census.around)):
            census.around[k, i] = k == sources[i]
        for n in range(census.neighbours.shape[1]):
            census.around[sources[census.neighbours[i, n]], i] += 1


@kernel
def find_communities(
    census: Census, sources: Sources, memberships: NDArray[np.bool_]
) -> None:
    """Mark [i, c] for each community c that individual i is in.

    Column 0 marks those who are in none.

    A neighbourhood's items are its sources, each with its number of holders. A pattern
    of items is frequent if it covers three individuals and recurs in a tenth of all
    neighbourhoods; its sources then make a community. With so few sources, counting
    every pattern gives what FP-growth would.
    """
    _count_around(census, sources)
    around = census.around
    alike = census.alike
    covered = census.covered
    least = max(int(_SUPPORT * len(sources)), 1)
    for i in range(len(sources)):
        # `present` has a bit for each source in i's neighbourhood, and `alike[j]` for
        # each source with as many holders around j as around i. `covered[c]` counts
        # the holders of community c's sources around i.
        present = 0
        for j in range(len(alike)):
            alike[j] = 0
        for k in range(len(around)):
            holders = around[k, i]
            present |= int(holders > 0) << k
            for j in range(len(alike)):
                alike[j] |= int(around[k, j] == holders) << k
            for smaller in range(1 << k):
                covered[(1 << k) + smaller] = covered[smaller] + holders
        alone = True
        for community in range(1, len(covered)):
            support = 0
            is_present = (community & present) == community
            if is_present and covered[community] >= _LEAST_COVERED:
                for j in range(len(alike)):
                    support += (alike[j] & community) == community
            memberships[i, community] = support >= least
            alone &= support < least
        memberships[i, 0] = alone


@kernel
def count_transitions(census: Census) -> None:
    """Count each individual's moves from its communities `before` to those `after`."""
    for i in range(len(census.before)):
        for origin in range(len(census.transitions)):
            if census.before[i, origin]:
                for destination in range(len(census.transitions)):
                    arrived = census.after[i, destination]
                    census.transitions[origin, destination] += arrived
