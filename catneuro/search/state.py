"""All that a search must save to go on exactly as it would have."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic

from pydantic import TypeAdapter

from catneuro.search.forecast import Fit
from catneuro.search.individual import Individual
from catneuro.search.population import Population
from catneuro.search.ranking import Score
from catneuro.search.screening import Observation
from catneuro.search.space import Assembled, Genome


@dataclass(frozen=True)
class Trial(Generic[Assembled]):
    """A candidate that was evaluated, and did not fail."""

    number: int
    assembly: Assembled
    score: Score

    @property
    def loss(self) -> float:
        """The first aim."""
        return self.score.aims[0]

    @property
    def size(self) -> int:
        """The second aim, which for a network is its number of weights."""
        return round(self.score.aims[1])


@dataclass(frozen=True)
class Offspring(Generic[Genome]):
    """An individual on its way from being bred to informing the belief space."""

    individual: Individual[Genome]
    source: int
    # For each species of which it tries a new part: that part's place.
    dealt: dict[int, int] = field(default_factory=dict)
    features: list[float] | None = None  # if they have been worked out


@dataclass
class State(Generic[Genome, Assembled]):
    """Candidate n belongs to generation n // population, and to place n % population.

    An offspring is first `waiting`, then `outstanding`, and then among the `results`.
    Results are absorbed before the next breeding, in the order of their numbers, so
    the order in which they were told does not matter.
    """

    populations: list[Population[Genome]]  # the main one, then each species of parts
    asked: int = 0
    waiting: list[Offspring[Genome]] = field(default_factory=list)
    outstanding: dict[int, Offspring[Genome]] = field(default_factory=dict)
    results: dict[int, Offspring[Genome]] = field(default_factory=dict)
    # The next three are of the absorbed results.
    best: list[Trial[Assembled]] = field(default_factory=list)
    front: list[Trial[Assembled]] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    # The fit of each forecast, and how many observations have come in since.
    fits: dict[str, Fit] = field(default_factory=dict)
    unfitted: int = 0
    # The score with the lowest loss so far, and the generations it took to reach it.
    record: Score | None = None
    record_generations: int = 0


@cache
def state_adapter(genome_type: Any, assembly_type: Any) -> TypeAdapter[State[Any, Any]]:
    """Takes the state of a search among these types to JSON and back."""
    return TypeAdapter(State[genome_type, assembly_type])
