"""The five knowledge sources (Waris 9.3.1 and 9.3.2).

A source remembers some good individuals, and picks the parents of offspring. The space
says which operations each source favours.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.spatial.distance import squareform

from catneuro.culture.errors import CultureError
from catneuro.culture.plugins import load_plugin
from catneuro.culture.society import Rules
from catneuro.search.individual import Individual, fittest
from catneuro.search.space import Genes, Odds

Individuals = Sequence[Individual[Any]]
Distance = Callable[[Any, Any], float]

# From exploitative to explorative. A source's number is its place here.
SOURCE_NAMES = ("normative", "history", "situational", "topographic", "domain")
NORMATIVE = SOURCE_NAMES.index("normative")
DOMAIN = SOURCE_NAMES.index("domain")

# The odds of each source, at each rank among an individual and its six neighbours.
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

_DISTANCE_BANDS = 5
_MIGRATION_PROBABILITY = 0.3
_CLUSTERING_ROUNDS = 10


class Parents(NamedTuple):
    """The individual that is changed, and its mate if the operation needs one."""

    changed: Individual[Any]
    mate: Individual[Any]


class Source(Protocol):
    """A knowledge source.

    It holds no state. Each population keeps a memory for it, which is saved.
    """

    @property
    def operations(self) -> Odds:
        """The odds of the operations by which its offspring are made."""

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        """The new memory, given the population's best, of whom there is one or more."""

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> Sequence[Parents]:
        """The parents of an offspring for each member. `memory` is not empty."""


def _draw(
    individuals: Individuals,
    rng: np.random.Generator,
    odds: Sequence[float] | None = None,
) -> Individual[Any]:
    chances = None if odds is None else np.divide(odds, sum(odds))
    return individuals[rng.choice(len(individuals), p=chances)]


@dataclass(frozen=True)
class Normative:
    """Varies the member itself.

    Its memory holds the norms, from which every source redraws parameters.
    """

    operations: Odds
    capacity: int = 50

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return fittest([*memory, *accepted])[: self.capacity]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [Parents(member, member) for member in members]


@dataclass(frozen=True)
class History:
    """Returns to an earlier best, unless the member is better."""

    operations: Odds
    capacity: int = 50

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        best = fittest(accepted)[0]
        if memory and memory[-1].fitness >= best.fitness:
            return memory
        return [*memory, best][-self.capacity :]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        parents = []
        for member in members:
            better = max(_draw(memory, rng), member, key=lambda each: each.fitness)
            parents.append(Parents(better, member))
        return parents


@dataclass(frozen=True)
class Situational:
    """Copies exemplars: the best, and good ones at several distances from it."""

    operations: Odds
    distance: Distance
    capacity: int = 15

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        best, *others = fittest([*memory, *accepted])
        distances = [self.distance(best.genome, other.genome) for other in others]
        edges = np.linspace(0, max(distances, default=0), _DISTANCE_BANDS + 1)
        bands: list[list[Individual[Any]]] = [[] for _ in range(_DISTANCE_BANDS)]
        for other, band in zip(
            others, np.digitize(distances, edges[1:-1]), strict=True
        ):
            bands[band].append(other)
        exemplars = [best]
        for one_of_each in itertools.zip_longest(*bands):
            exemplars += [each for each in one_of_each if each is not None]
        return exemplars[: self.capacity]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        odds = [each.fitness for each in memory]
        return [Parents(_draw(memory, rng, odds), member) for member in members]


def clusters(
    individuals: Individuals, count: int, distance: Distance
) -> list[Individuals]:
    """K-medoids, started from the first individual and those farthest from it."""
    pairs = itertools.combinations([each.genome for each in individuals], 2)
    apart = squareform(list(itertools.starmap(distance, pairs)))
    medoids = [0]
    while len(medoids) < count and apart[medoids].min(0).max() > 0:
        medoids.append(int(apart[medoids].min(0).argmax()))
    for _ in range(_CLUSTERING_ROUNDS):
        nearest = apart[medoids].argmin(0)
        groups = [np.flatnonzero(nearest == label) for label in np.unique(nearest)]
        earlier = medoids
        medoids = []
        for group in groups:
            within = apart[np.ix_(group, group)].sum(0)
            medoids.append(int(group[within.argmin()]))
        if medoids == earlier:
            break
    return [[individuals[index] for index in group.tolist()] for group in groups]


@dataclass(frozen=True)
class Topographic:
    """Mates members with the best of good regions, and moves some to other regions."""

    operations: Odds
    distance: Distance
    capacity: int = 30

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return fittest([*memory, *accepted])[: self.capacity]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        regions = clusters(memory, self._region_count(len(memory)), self.distance)
        leaders = [region[0] for region in regions]
        sizes = [len(region) for region in regions]
        parents = []
        for member in members:
            mate = _draw(leaders, rng, sizes)
            elsewhere = [leader for leader in leaders if leader is not mate]
            if elsewhere and rng.random() < _MIGRATION_PROBABILITY:
                parents.append(Parents(_draw(elsewhere, rng), mate))
            else:
                parents.append(Parents(member, mate))
        return parents

    @staticmethod
    def _region_count(remembered: int) -> int:
        if remembered < 10:
            return 2
        return 4 if remembered < 20 else 5


@dataclass(frozen=True)
class Domain:
    """A member in the worse half is replaced by one of the population's best."""

    operations: Odds

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return accepted

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        order = np.argsort([-member.fitness for member in members], kind="stable")
        better_half = set(order[: len(members) // 2].tolist())
        parents = []
        for index, member in enumerate(members):
            changed = member if index in better_half else _draw(memory, rng)
            parents.append(Parents(changed, _draw(memory, rng)))
        return parents


@dataclass(frozen=True)
class Elite:
    """The one source of the NEAT control: any operation, on any of the best so far."""

    capacity: int

    @property
    def operations(self) -> Odds:
        return {}

    def accept(self, memory: Individuals, accepted: Individuals) -> Individuals:
        return fittest([*memory, *accepted])[: self.capacity]

    def influence(
        self, members: Individuals, memory: Individuals, rng: np.random.Generator
    ) -> list[Parents]:
        return [Parents(_draw(memory, rng), _draw(memory, rng)) for _ in members]


def built_in_sources(genes: Genes[Any]) -> dict[str, Source]:
    """The five sources for one population, in the order of `SOURCE_NAMES`."""
    return {
        "normative": Normative(genes.odds("normative")),
        "history": History(genes.odds("history")),
        "situational": Situational(genes.odds("situational"), genes.distance),
        "topographic": Topographic(genes.odds("topographic"), genes.distance),
        "domain": Domain(genes.odds("domain")),
    }


def distribution_rules(extra_sources: int, majority_every: int) -> Rules:
    """How sources are dealt.

    A user's have the same odds at every rank, and count as the most explorative.
    """
    count = len(SOURCE_NAMES) + extra_sources
    extra_weights = (_EXTRA_SOURCE_WEIGHT,) * extra_sources
    return Rules(
        n_sources=count,
        rank_weights=tuple(row + extra_weights for row in _RANK_WEIGHTS),
        repeatable=(NORMATIVE,),
        evaluative_ladder=tuple(range(count)),
        majority_every=majority_every,
    )


def load_source(name: str, known_operations: Sequence[str] = ()) -> Source:
    """A user's source, named as `module:object`.

    Its odds must be for some of `known_operations`, if those are given.
    """
    source = load_plugin(name, "accept", "influence")
    odds = getattr(source, "operations", None)
    if isinstance(odds, Mapping):
        known = not known_operations or set(odds) <= set(known_operations)
        if known and all(weight > 0 for weight in odds.values()):
            return source
    choices = ", ".join(known_operations) or "the space's operations"
    raise CultureError(
        f"{name} needs `operations`: positive weights for some of {choices}."
    )
