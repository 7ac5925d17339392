"""One population on one sequence of landscapes: the study's inner loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from catneuro.catgame.beliefs import Beliefs, update_beliefs
from catneuro.catgame.cones import TOLERANCE, Landscape, survey
from catneuro.catgame.population import Population, Published
from catneuro.catgame.sources import Swarm, influence, place_probes
from catneuro.culture.distributor import DISTRIBUTIONS, distribute_by_number
from catneuro.culture.measures import (
    Census,
    count_transitions,
    diffusion,
    find_communities,
    new_census,
    segregation,
)
from catneuro.culture.society import Floats, Society, kernel

(
    _BEST,
    _EVALUATIONS,
    _SOLVED_AT,
    _SPENT,
    _STRICTLY_AT,
    _SAMPLES,
    _SEGREGATION,
    _DIFFUSION,
) = range(8)
_LINKS_PER_CALL = 1_000_000


class Outcome(NamedTuple):
    """A population's record on one landscape.

    A miss counts as all the generations and evaluations that it had.
    """

    solved: bool
    generations_to_solution: int
    evaluations_to_solution: int
    strict_generations_to_solution: int
    evaluations: int
    shortfall: float
    """The height of the peak above the best point found."""
    segregation: float
    diffusion: float


@kernel
def _advance(
    first: int,
    last: int,
    game: int,
    interval: int,
    landscape: Landscape,
    state: tuple[Swarm, Beliefs, Society, Census],
    record: Floats,
    rng: np.random.Generator,
) -> None:
    """Run half-generations from `first` up to `last`.

    A user's game, numbered -1, is played between the halves.
    """
    swarm, beliefs, society, census = state
    for half in range(first, last):
        if half % 2 == 0:
            survey(landscape, swarm.positions, len(swarm.positions), society.fitness)
            update_beliefs(beliefs, swarm.positions, society.fitness, rng)
            record[_EVALUATIONS] += len(swarm.positions)
            record[_BEST] = max(record[_BEST], society.fitness[beliefs.accepted[0]])
            shortfall = landscape.peak - record[_BEST]
            if not record[_SOLVED_AT] and shortfall < TOLERANCE * abs(landscape.peak):
                record[_SOLVED_AT], record[_SPENT] = half // 2 + 1, record[_EVALUATIONS]
            if not record[_STRICTLY_AT] and shortfall < TOLERANCE:
                record[_STRICTLY_AT] = half // 2 + 1
            if (society.clock[0] + 1) % interval == 0:
                find_communities(census, society.sources, census.before)
            if game >= 0:
                distribute_by_number(game, society, rng)
        else:
            probes = place_probes(swarm, society)
            survey(landscape, swarm.probes, probes, swarm.probe_fitness)
            record[_EVALUATIONS] += probes
            influence(swarm, beliefs, society, rng)
            if society.clock[0] % interval == 0:
                find_communities(census, society.sources, census.after)
                count_transitions(census)
                record[_SAMPLES] += 1
                record[_SEGREGATION] += segregation(census, society.sources)
                record[_DIFFUSION] += diffusion(census, swarm.positions)


class Trial:
    """A change of landscape resets only the record: population, counters and beliefs
    carry on.
    """

    def __init__(
        self,
        distribution: str,
        settings: Published,
        sources: Sequence[str],
        interval: int,
        rng: np.random.Generator,
    ) -> None:
        self.population = population = Population(
            distribution, settings, sources, 2, rng
        )
        self.census = new_census(
            population.society.neighbours, len(population.society.weights)
        )
        self._state = (
            population.swarm,
            population.beliefs,
            population.society,
            self.census,
        )
        self._interval = interval
        self._rng = rng
        name = population.distributor.distribution
        self._game = DISTRIBUTIONS.index(name) if name in DISTRIBUTIONS else -1

    def face(
        self, landscape: Landscape, generations: int, pulse: Callable[[int], None]
    ) -> Outcome:
        """Run on `landscape`.

        `pulse` is told of finished generations several times a second, and may raise.
        """
        population = self.population
        record = np.zeros(8)
        record[_BEST] = -np.inf

        def advance(first: int, last: int) -> None:
            _advance(
                first,
                last,
                self._game,
                self._interval,
                landscape,
                self._state,
                record,
                self._rng,
            )

        if self._game >= 0 and not population.user_sources:
            stride = max(_LINKS_PER_CALL // population.society.neighbours.size, 1)
            for start in range(0, generations, stride):
                stop = min(start + stride, generations)
                advance(2 * start, 2 * stop)
                pulse(stop - start)
        else:
            for generation in range(generations):
                advance(2 * generation, 2 * generation + 1)
                if self._game < 0:
                    population.distributor.distribute(
                        population.society.fitness,
                        population.society.sources,
                        self._rng,
                    )
                accepted = population.accepted_points()
                advance(2 * generation + 1, 2 * generation + 2)
                population.apply_user_sources(accepted)
                pulse(1)
        return Outcome(
            solved=bool(record[_SOLVED_AT]),
            generations_to_solution=int(record[_SOLVED_AT] or generations),
            evaluations_to_solution=int(record[_SPENT] or record[_EVALUATIONS]),
            strict_generations_to_solution=int(record[_STRICTLY_AT] or generations),
            evaluations=int(record[_EVALUATIONS]),
            shortfall=landscape.peak - record[_BEST],
            segregation=record[_SEGREGATION] / record[_SAMPLES],
            diffusion=record[_DIFFUSION] / record[_SAMPLES],
        )
