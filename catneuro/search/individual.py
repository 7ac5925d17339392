"""A member of a population. Lower loss is better throughout the search."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from catneuro.genome.graph import Graph

FAILED = 1e10  # the loss of one that failed, or has not been evaluated


@dataclass(frozen=True)
class Individual:
    """Until it is evaluated, an offspring carries its parent's loss, size, modules and
    trial.
    """

    graph: Graph
    loss: float = FAILED
    size: float = FAILED
    evaluated: bool = False
    # of a blueprint: those that it was assembled with
    modules: dict[int, Graph] = field(default_factory=dict)
    trial: int | None = None  # of a blueprint: the one whose weights it can inherit

    @property
    def fitness(self) -> float:
        """For the games and wheels, which need higher to be better."""
        return 0.0 if self.loss >= FAILED else 1 / max(self.loss, 1e-12)


def lowest_losses(
    individuals: Iterable[Individual], count: float = math.inf
) -> list[Individual]:
    """The best first.

    Repeats of one result, which the cache of assemblies gives, count once.
    """
    distinct = {(each.loss, each.size): each for each in individuals}
    return [
        distinct[key] for place, key in enumerate(sorted(distinct)) if place < count
    ]
