"""A population under the published rules, with its beliefs and its game."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from catneuro.catgame.beliefs import new_beliefs, update_beliefs
from catneuro.catgame.climb import Search
from catneuro.catgame.errors import CATGameError
from catneuro.catgame.sources import (
    ANNEALED,
    CONSTANT,
    LADDER,
    LETTERS,
    influence,
    new_swarm,
    place_probes,
)
from catneuro.catgame.user_source import Source, UserSources
from catneuro.culture.distributor import Distributor
from catneuro.culture.society import Floats, Rules
from catneuro.culture.topology import neighbours

_ANNEALED_SUFFIX = "-annealed"
_NEVER_ANNEALED = ("weighted-majority", "majority", "auction", "roulette", "random")


@dataclass(frozen=True)
class Settings:
    """The settings that `Published` and `Adaptive` share."""

    population: int = 36
    topology: str = "hexagonal"
    cooperative_generations: int = Rules.cooperative_generations
    majority_every: int = Rules.majority_every
    own_progress: bool = Rules.own_progress

    def __post_init__(self) -> None:
        if not isinstance(self.population, int) or self.population < 4:
            raise CATGameError(
                "The population must be a whole number of at least 4, not"
                f" {self.population!r}."
            )


@dataclass(frozen=True)
class Published(Settings):
    """The dissertation's settings, in which everyone moves and nothing is selected.

    Args:
        population: The number of individuals, at least 4.
        topology: Their social network, one of `catneuro.culture.TOPOLOGIES`.
        cooperative_generations: Stag-Hunt's generations between evaluations.
        majority_every: Generations between rounds of the voting distributions.
        own_progress: In the Prisoner's Dilemma, judge each neighbour against its own
            last fitness.
        domain: Whether the Domain source takes gradient or differential steps.
        probe_step: The step of Domain's forward differences, in a box of width 2.

    Example:
        >>> from catneuro import Optimizer
        >>> settings = Published(topology="ring", domain="differential")
        >>> optimizer = Optimizer([(-5, 5)], settings=settings)
    """

    domain: Literal["gradient", "differential"] = "gradient"
    probe_step: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domain not in ("gradient", "differential"):
            raise CATGameError(
                f"Domain has the forms gradient and differential, not {self.domain!r}."
            )
        if not 0 < self.probe_step < 1:
            raise CATGameError(
                f"The probe step must lie between 0 and 1, not {self.probe_step}."
            )


def new_distributor(
    distribution: str, settings: Settings, user_sources: UserSources
) -> Distributor:
    """A distributor of the five built-in sources and the user's own."""
    rules = Rules(
        n_sources=len(LETTERS) + len(user_sources),
        ladder=user_sources.extend(LADDER, len(LETTERS)),
        cooperative_generations=settings.cooperative_generations,
        majority_every=settings.majority_every,
        own_progress=settings.own_progress,
    )
    network = neighbours(settings.population, settings.topology)
    return Distributor(distribution.removesuffix(_ANNEALED_SUFFIX), network, rules)


class Population:
    """The arrays that the kernels work on.

    The games anneal Domain's step and the older mechanisms do not, unless their name is
    given the suffix `-annealed`.
    """

    def __init__(
        self,
        distribution: str,
        settings: Published,
        sources: Sequence[str | Source],
        dimensions: int,
        rng: np.random.Generator,
    ) -> None:
        self.user_sources = UserSources(sources)
        self._rng = rng
        self.distributor = new_distributor(distribution, settings, self.user_sources)
        self.society = self.distributor.society
        self.beliefs = new_beliefs(settings.population, dimensions)
        self.swarm = new_swarm(
            positions=rng.uniform(-1, 1, (settings.population, dimensions)),
            n_sources=len(self.society.weights),
            levels=CONSTANT if distribution in _NEVER_ANNEALED else ANNEALED,
            probe_step=settings.probe_step if settings.domain == "gradient" else 0.0,
        )

    def accepted_points(self) -> Floats:
        return self.swarm.positions[self.beliefs.accepted]

    def apply_user_sources(self, accepted: Floats) -> None:
        """Move those whom `influence` left in place.

        `accepted` dates from before anyone moved.
        """
        positions = self.swarm.positions
        sources = self.distributor.sources
        for i in np.flatnonzero(sources >= len(LETTERS)):
            positions[i] = self.user_sources.move(
                sources[i] - len(LETTERS), positions[i], accepted, self._rng
            )

    def search(self) -> Search[None]:
        """Generations without end, for a function that compiled code cannot call."""
        swarm = self.swarm
        rng = self._rng
        while True:
            fitness = yield swarm.positions
            update_beliefs(self.beliefs, swarm.positions, fitness, rng)
            self.distributor.distribute(fitness, self.society.sources, rng)
            probes = place_probes(swarm, self.society)
            if probes:
                swarm.probe_fitness[:probes] = yield swarm.probes[:probes]
            accepted = self.accepted_points()
            influence(swarm, self.beliefs, self.society, rng)
            self.apply_user_sources(accepted)
