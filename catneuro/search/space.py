"""What the search needs to know of the things that it searches among."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

Genome = TypeVar("Genome")
Assembled = TypeVar("Assembled")

Odds = Mapping[str, float]  # a positive weight for each of some operations


class Genes(Protocol[Genome]):
    """The genomes of one population, and the operations that vary them.

    Genomes are never changed in place. A subclass inherits the defaults below.
    """

    def sample(
        self, count: int, rng: np.random.Generator, anywhere: bool = False
    ) -> list[Genome]:
        """A whole new population.

        It may favour good starting points, unless `anywhere` asks that every genome
        have a chance, as random search does.
        """

    def operations(self, genome: Genome) -> Sequence[str]:
        """The names of the operations that can vary this genome; at least one."""

    def vary(
        self,
        operation: str,
        parent: Genome,
        mate: Genome,
        norms: Sequence[Genome],
        rng: np.random.Generator,
    ) -> Genome:
        """An offspring. `norms` are the best genomes so far, and may be empty."""

    def distance(self, first: Genome, second: Genome) -> float:
        """How different two genomes are: 0 if they are equal."""

    def odds(self, source: str) -> Odds:
        """The operations that a built-in source favours. With none, all are equal."""
        return {}

    def is_full(self, genome: Genome) -> bool:
        """Whether it can grow no more. The Domain source then leaves it to others."""
        return False

    def state(self) -> dict[str, int]:
        """Any counters that must be saved with the search."""
        return {}

    def restore(self, state: Mapping[str, int]) -> None:
        """Go on from an earlier `state()`."""
        return


class Space(Genes[Genome], Protocol[Genome, Assembled]):
    """The genomes of the main population, and how one becomes a thing to evaluate.

    A space may have several species of parts, each of which evolves in a population
    of its own. A genome is then assembled with one part of each species that it uses,
    and the parts share its score. Without parts, a genome is evaluated as it is.
    """

    # Pydantic saves genomes, parts and assemblies as these types.
    genome_type: Any
    assembly_type: Any

    @property
    def species(self) -> Sequence[Genes[Genome]]:
        """The genes of each species of parts."""
        return ()

    def features(self, assembly: Assembled) -> list[float]:
        """A row of fixed length, in which assemblies that score alike lie close."""

    def species_used(self, genome: Genome) -> Sequence[int]:
        """The species of which this genome needs a part."""
        return ()

    def keeps_part(self, rng: np.random.Generator) -> bool:
        """Draw whether an offspring keeps a part of its parent's, or gets a new one."""
        return True

    def assemble(self, genome: Genome, parts: dict[int, Genome]) -> Assembled:
        """The thing to evaluate. `parts` has one for each species that is used."""
        assembly: Any = genome
        return assembly

    def nudge(
        self,
        genome: Genome,
        parts: dict[int, Genome],
        norms: Sequence[Genome],
        rng: np.random.Generator,
    ) -> tuple[Genome, dict[int, Genome]]:
        """Further small changes, which tell apart the offspring of one brood."""
        return genome, parts


class NumericSpace(Space[Genome, Genome]):
    """A space without parts, whose genomes are cheap to make by the hundred.

    Its features span about -0.5 to 0.5 each. The search forecasts the values of the
    aims rather than their ranks, and refines each brood in several rounds.
    """

    dimensions: int  # how many independent things the features describe
    curiosity: float = 1.0  # multiplies the doubt of the forecasts

    def rows(self, genomes: Sequence[Genome]) -> np.ndarray:
        """The features of many genomes."""
        raise NotImplementedError

    def nearby(
        self, genomes: Sequence[Genome], reach: float, rng: np.random.Generator
    ) -> Sequence[Genome]:
        """A variant of each genome, about `reach` away in the features that change."""
        raise NotImplementedError

    def features(self, assembly: Genome) -> list[float]:
        return self.rows([assembly])[0].tolist()
