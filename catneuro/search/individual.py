"""A member of a population."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic

from catneuro.search.ranking import Score
from catneuro.search.space import Genome


@dataclass(frozen=True)
class Individual(Generic[Genome]):
    """A genome and what is known of it. Knowledge sources are given these.

    Until it is evaluated, an offspring carries its parent's score, parts and trial.

    Args:
        genome: What is varied. In a search for networks it is also called `graph`.
        score: None if its evaluation failed, or if no ancestor has had one.
        evaluated: Whether the score is its own.
        parts: The part of each species that it was assembled with.
        trial: The candidate whose training it can inherit.
        fitness: Its rank among all that its population holds and remembers, from 1
            for the best to 0 for a failure. It is renewed as results come in.

    Example:
        >>> individual = Individual("a genome", Score((0.25, 1200)))
        >>> individual.loss, individual.size
        (0.25, 1200)
    """

    genome: Genome
    score: Score | None = None
    evaluated: bool = False
    parts: dict[int, Genome] = field(default_factory=dict)
    trial: int | None = None
    fitness: float = 0.0

    def with_fitness(self, fitness: float) -> "Individual[Genome]":
        """A copy. This is several times as fast as `dataclasses.replace`."""
        return Individual(
            self.genome, self.score, self.evaluated, self.parts, self.trial, fitness
        )

    @property
    def graph(self) -> Genome:
        return self.genome

    @property
    def loss(self) -> float:
        """The first aim; infinite without a score."""
        return self.score.aims[0] if self.score else math.inf

    @property
    def size(self) -> float:
        """The second aim, which for a network is its number of weights."""
        return self.score.aims[1] if self.score else math.inf


def fittest(individuals: Iterable[Individual[Genome]]) -> list[Individual[Genome]]:
    """The best first. Repeats of one score count once."""
    distinct = {each.score: each for each in individuals}
    return sorted(distinct.values(), key=lambda each: -each.fitness)
