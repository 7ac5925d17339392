"""The five knowledge sources for graphs (Waris 9.3.1 and 9.3.2), with the weights of
Table 9-1.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from catneuro.culture.errors import CultureError
from catneuro.culture.plugins import load_plugin
from catneuro.culture.society import Rules
from catneuro.genome.breeder import OPERATIONS, Operation
from catneuro.genome.distance import distance
from catneuro.search.individual import Individual, lowest_losses

Individuals = Sequence[Individual]
Odds = Mapping[Operation, float]


class Parents(NamedTuple):
    """The individual whose graph is changed, and the one that it is crossed with if
    that operation is drawn.
    """

    changed: Individual
    mate: Individual


class Source(Protocol):
    """It holds no state itself.

    Each population keeps a memory for it, which is saved with the run.
    """

    @property
    def operations(self) -> Odds: ...

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        """The new memory, given this generation's best, of whom there is at least one."""

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> Sequence[Parents]:
        """The parents of the next individual in each place that this source holds.

        `memory` is not empty.
        """


def _any(
    individuals: Individuals,
    rng: np.random.Generator,
    odds: Sequence[float] | None = None,
) -> Individual:
    return individuals[
        rng.choice(
            len(individuals), p=None if odds is None else np.divide(odds, sum(odds))
        )
    ]


class Normative:
    """Changes parameters only.

    Its memory gives the densities from which every source redraws them.
    """

    operations: ClassVar[Odds] = {"mutate_parameter": 1.0}

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return lowest_losses([*memory, *accepted], 50)

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [Parents(member, member) for member in members]


class History:
    """Returns to an earlier best, unless the member is better."""

    operations: ClassVar[Odds] = {
        "add_connection": 0.2,
        "mutate_parameter": 0.2,
        "toggle_connection": 0.2,
    }

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        best = lowest_losses(accepted)[0]
        return (
            memory if memory and memory[-1].loss <= best.loss else [*memory, best][-50:]
        )

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [
            Parents(min(_any(memory, rng), member, key=lambda each: each.loss), member)
            for member in members
        ]


class Situational:
    """Copies exemplars: the best, and good ones at several distances from it."""

    operations: ClassVar[Odds] = {
        "add_node": 0.1,
        "add_connection": 0.5,
        "mutate_parameter": 0.1,
    }

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        best, *others = lowest_losses([*memory, *accepted])
        distances = np.array([distance(best.graph, other.graph) for other in others])
        bands = np.digitize(
            distances, np.linspace(0, distances.max(initial=0), 6)[1:-1]
        )
        by_band = [
            [other for other, band in zip(others, bands, strict=True) if band == each]
            for each in range(5)
        ]
        return [best, *filter(None, itertools.chain(*itertools.zip_longest(*by_band)))][
            :15
        ]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [
            Parents(_any(memory, rng, [each.fitness for each in memory]), member)
            for member in members
        ]


def clusters(individuals: Individuals, count: int) -> list[list[Individual]]:
    """K-medoids by graph distance, started from the first individual and then those
    farthest from the chosen.
    """
    apart = np.zeros((len(individuals),) * 2)
    for first, second in itertools.combinations(range(len(individuals)), 2):
        apart[first, second] = apart[second, first] = distance(
            individuals[first].graph, individuals[second].graph
        )
    medoids = [0]
    while len(medoids) < count and apart[medoids].min(0).max() > 0:
        medoids.append(int(apart[medoids].min(0).argmax()))
    for _ in range(10):
        nearest = apart[medoids].argmin(0)
        groups = [np.flatnonzero(nearest == label) for label in np.unique(nearest)]
        medoids = [
            int(group[apart[np.ix_(group, group)].sum(0).argmin()]) for group in groups
        ]
    return [[individuals[index] for index in group.tolist()] for group in groups]


class Topographic:
    """Crosses members with the best of promising regions, and sometimes moves one to
    another region.
    """

    operations: ClassVar[Odds] = {
        "crossover": 0.5,
        "add_node": 0.1,
        "add_connection": 0.1,
    }

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return lowest_losses([*memory, *accepted], 30)

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        regions = clusters(
            memory, 2 if len(memory) < 10 else 4 if len(memory) < 20 else 5
        )
        leaders = [region[0] for region in regions]
        parents = []
        for member in members:
            mate = _any(leaders, rng, [len(region) for region in regions])
            elsewhere = [leader for leader in leaders if leader is not mate]
            parents.append(
                Parents(
                    (
                        _any(elsewhere, rng)
                        if elsewhere and rng.random() < 0.3
                        else member
                    ),
                    mate,
                )
            )
        return parents


class Domain:
    """Grows graphs.

    The better half of its members keep their own, and the rest take one of this
    generation's best.
    """

    operations: ClassVar[Odds] = {
        "crossover": 0.1,
        "add_node": 0.5,
        "add_connection": 0.1,
    }

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return accepted

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        places = np.argsort(
            np.argsort([member.loss for member in members], kind="stable")
        )
        return [
            Parents(
                member if place < len(members) // 2 else _any(memory, rng),
                _any(memory, rng),
            )
            for member, place in zip(members, places, strict=True)
        ]


@dataclass(frozen=True)
class Elite:
    """The one source of the NEAT control: any operation, on any of the best so far.

    Random search never asks it.
    """

    size: int
    operations: ClassVar[Odds] = dict.fromkeys(OPERATIONS, 1.0)

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return lowest_losses([*memory, *accepted], self.size)

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [Parents(_any(memory, rng), _any(memory, rng)) for _ in members]


# From exploitative to explorative. A source's number is its place here.
SOURCES: dict[str, Source] = {
    "normative": Normative(),
    "history": History(),
    "situational": Situational(),
    "topographic": Topographic(),
    "domain": Domain(),
}
NORMATIVE = 0
DOMAIN = 4

# The odds of each source at each rank among self and six neighbours, the best rank
# first.
_RANK_WEIGHTS = (
    (0.7, 0.3, 0.1, 0.0, 0.0),
    (0.3, 0.7, 0.3, 0.1, 0.0),
    (0.1, 0.3, 0.7, 0.3, 0.1),
    (0.0, 0.1, 0.3, 0.7, 0.3),
    (0.0, 0.1, 0.3, 0.7, 0.3),
    (0.0, 0.0, 0.1, 0.3, 0.7),
    (0.0, 0.0, 0.1, 0.7, 0.7),
)
_EXTRA_SOURCE_WEIGHT = 0.3


def distribution_rules(extra_sources: int, majority_every: int) -> Rules:
    """A user's sources have the same odds at every rank, and stand at the explorative
    end of the ladder.
    """
    count = len(SOURCES) + extra_sources
    return Rules(
        n_sources=count,
        rank_weights=tuple(
            row + (_EXTRA_SOURCE_WEIGHT,) * extra_sources for row in _RANK_WEIGHTS
        ),
        repeatable=(NORMATIVE,),
        evaluative_ladder=tuple(range(count)),
        majority_every=majority_every,
    )


def load_source(name: str) -> Source:
    source = load_plugin(name, "accept", "influence")
    odds = getattr(source, "operations", None)
    if (
        not isinstance(odds, Mapping)
        or not set(odds) <= set(OPERATIONS)
        or not all(v > 0 for v in odds.values())
    ):
        raise CultureError(
            f"{name} needs `operations`: positive weights for some of"
            f" {', '.join(OPERATIONS)}."
        )
    return source
