"""One population on one sequence of landscapes: the study's inner loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from catneuro.catgame.beliefs import Beliefs, update_beliefs
from catneuro.catgame.cones import TOLERANCE, Landscape, measure_heights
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

# The places in the array that records a population's progress on one landscape.
_BEST = 0
_EVALUATIONS = 1
_SOLVED_AT = 2
_SPENT = 3
_STRICTLY_AT = 4
_SAMPLES = 5
_SEGREGATION = 6
_DIFFUSION = 7
_RECORD_LENGTH = 8

_USER_GAME = -1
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

    The first half of a generation evaluates and distributes, and the second moves the
    individuals. A user's game is played in Python between the halves.
    """
    swarm, beliefs, society, census = state
    for half in range(first, last):
        if half % 2 == 0:
            measure_heights(
                landscape, swarm.positions, len(swarm.positions), society.fitness
            )
            update_beliefs(beliefs, swarm.positions, society.fitness, rng)
            record[_EVALUATIONS] += len(swarm.positions)
            record[_BEST] = max(record[_BEST], society.fitness[beliefs.accepted[0]])
            shortfall = landscape.peak - record[_BEST]
            generation = half // 2 + 1
            if not record[_SOLVED_AT] and shortfall < TOLERANCE * abs(landscape.peak):
                record[_SOLVED_AT] = generation
                record[_SPENT] = record[_EVALUATIONS]
            if not record[_STRICTLY_AT] and shortfall < TOLERANCE:
                record[_STRICTLY_AT] = generation
            if (society.clock[0] + 1) % interval == 0:
                find_communities(census, society.sources, census.before)
            if game != _USER_GAME:
                distribute_by_number(game, society, rng)
        else:
            probes = place_probes(swarm, society)
            measure_heights(landscape, swarm.probes, probes, swarm.probe_fitness)
            record[_EVALUATIONS] += probes
            influence(swarm, beliefs, society, rng)
            if society.clock[0] % interval == 0:
                find_communities(census, society.sources, census.after)
                count_transitions(census)
                record[_SAMPLES] += 1
                record[_SEGREGATION] += segregation(census, society.sources)
                record[_DIFFUSION] += diffusion(census, swarm.positions)


class Trial:
    """One population that meets landscape after landscape.

    Its individuals, counters and beliefs carry over from each to the next.
    """

    def __init__(
        self,
        distribution: str,
        settings: Published,
        sources: Sequence[str],
        interval: int,
        rng: np.random.Generator,
    ) -> None:
        population = Population(distribution, settings, sources, dimensions=2, rng=rng)
        self.population = population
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
        self._game = DISTRIBUTIONS.index(name) if name in DISTRIBUTIONS else _USER_GAME

    def run(
        self, landscape: Landscape, generations: int, on_progress: Callable[[int], None]
    ) -> Outcome:
        """Run on `landscape`.

        `on_progress` is told of finished generations several times a second, and may
        raise.
        """
        population = self.population
        record = np.zeros(_RECORD_LENGTH)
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

        if self._game != _USER_GAME and not population.user_sources:
            stride = max(_LINKS_PER_CALL // population.society.neighbours.size, 1)
            for start in range(0, generations, stride):
                stop = min(start + stride, generations)
                advance(2 * start, 2 * stop)
                on_progress(stop - start)
        else:
            for generation in range(generations):
                advance(2 * generation, 2 * generation + 1)
                if self._game == _USER_GAME:
                    population.distributor.distribute(
                        population.society.fitness,
                        population.society.sources,
                        self._rng,
                    )
                accepted = population.accepted_points()
                advance(2 * generation + 1, 2 * generation + 2)
                population.apply_user_sources(accepted)
                on_progress(1)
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
