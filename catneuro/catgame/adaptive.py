"""CATGame's default search: a population explores, and local climbs find the peaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catneuro.catgame.breeding import AdaptivePopulation
from catneuro.catgame.climb import Search, Solution, climb
from catneuro.catgame.errors import CATGameError
from catneuro.catgame.niches import Niches, Samples
from catneuro.catgame.population import Settings, new_distributor
from catneuro.catgame.user_source import Source, UserSources
from catneuro.culture.society import Floats

_MOST_BREEDING = 0.8
_LEAST_BREEDING = 0.1
_RECHECK_BATCH = 32
_SAMPLE_BATCH = 24
_CLIMBS_PER_BATCH = 3
_HOPELESS_GAIN = 0.01  # As a share of the way still to go to the record.
_PATIENCE_AT_RECORD = 4
_NEW_PEAK = 0.01  # A record nearer than this to the last one only polishes it.


@dataclass(frozen=True)
class Adaptive(Settings):
    """The default settings: self-adapting steps, selection, and a memory of peaks.

    Args:
        population: The number of individuals, at least 4.
        topology: Their social network, one of `catneuro.culture.TOPOLOGIES`.
        cooperative_generations: Stag-Hunt's generations between evaluations.
        majority_every: Generations between rounds of the voting distributions.
        own_progress: In the Prisoner's Dilemma, judge each neighbour against its own
            last fitness.
        niches: The most peaks to remember and check again after a change.

    Example:
        >>> from catneuro import Optimizer
        >>> optimizer = Optimizer([(-5, 5)], settings=Adaptive(population=20))
    """

    niches: int = 400

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.niches < 1:
            raise CATGameError(
                f"There must be room for at least 1 niche, not {self.niches}."
            )


class AdaptiveSearch:
    """Shares the evaluations between the population and the local climbs.

    After each change of the problem, the share moves towards whichever of the two
    found the best point.
    """

    def __init__(
        self,
        distribution: str,
        settings: Adaptive,
        sources: Sequence[str | Source],
        units: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._units = units
        self._rng = rng
        self._user_sources = UserSources(sources)
        self._distributor = new_distributor(distribution, settings, self._user_sources)
        self._niches = Niches(len(units), settings.niches)
        self._samples = Samples(len(units))
        self._population = self._new_population()
        self._breeding_share = _MOST_BREEDING
        self._bred_the_best = True
        self._no_record = Solution(np.full(len(units), np.inf), -np.inf)
        self._record = self._no_record

    def _new_population(self) -> AdaptivePopulation:
        return AdaptivePopulation(
            self._distributor, self._user_sources, len(self._units), self._rng
        )

    def _is_enough(self, current: Solution, gain: float) -> bool:
        """Whether to stop a climb, because it is unlikely to set a record."""
        shortfall = self._record.fitness - current.fitness
        if not shortfall > 0:
            return False
        if gain < _HOPELESS_GAIN * shortfall:
            return True
        return self._niches.find(current.x) is not None

    def _climb(self, start: Solution, bred: bool = False) -> Search[None]:
        patience = _PATIENCE_AT_RECORD if start.fitness >= self._record.fitness else 1
        peak = yield from climb(start, self._units, self._is_enough, patience)
        if peak.fitness > self._record.fitness:
            if np.abs(peak.x - self._record.x).max() > _NEW_PEAK:
                self._bred_the_best = bred
            self._record = peak
        self._niches.confirm(peak)
        self._samples.add(peak.x[None], np.array([peak.fitness]), climbed=True)

    def _sample(self, points: Floats) -> Search[None]:
        """Evaluate `points`, and climb at once from the best if it beats the record."""
        fitness = yield points
        self._samples.add(points, fitness)
        if fitness.max() > self._record.fitness:
            yield from self._climb(Solution(points[fitness.argmax()], fitness.max()))

    def _mapping(self, older: Floats) -> Search[None]:
        """Alternate climbs with new samples, without end.

        Climbs start from the population's best and from the best samples. The samples
        are random points, and the `older` peaks from before the last change.
        """
        climbed = -np.inf
        while True:
            best = self._population.best
            if best.fitness not in (climbed, -np.inf):
                climbed = best.fitness
                yield from self._climb(best, bred=True)
            for _ in range(_CLIMBS_PER_BATCH):
                start = self._samples.take()
                if start is not None:
                    yield from self._climb(start)
            fresh = self._rng.uniform(-1, 1, (_SAMPLE_BATCH, len(self._units)))
            yield from self._sample(np.vstack([older[:_SAMPLE_BATCH], fresh]))
            older = older[_SAMPLE_BATCH:]

    def _breeding(self) -> Search[None]:
        """Evolve the population without end, restarting it when it stops improving."""
        while True:
            yield from self._population.generation()
            if self._population.needs_restart:
                if self._population.best.fitness > self._record.fitness:
                    yield from self._climb(self._population.best, bred=True)
                self._population = self._new_population()

    def search(self) -> Search[None]:
        """Search without end. Call it again when the problem has changed."""
        leaning = _MOST_BREEDING if self._bred_the_best else _LEAST_BREEDING
        self._breeding_share += (leaning - self._breeding_share) / 2
        self._samples = Samples(len(self._units))
        self._record = self._no_record
        self._population.forget()
        recent, older = self._niches.after_change()
        for start in range(0, len(recent), _RECHECK_BATCH):
            yield from self._sample(recent[start : start + _RECHECK_BATCH])
        shares = 1 - self._breeding_share, self._breeding_share
        yield from _interleave((self._mapping(older), self._breeding()), shares)


def _interleave(
    searches: Sequence[Search[None]], shares: Sequence[float]
) -> Search[None]:
    """Interleave endless searches, so that each gets its share of the evaluations."""
    batches = [next(search) for search in searches]
    spent = [0.0] * len(searches)
    while True:
        turn = min(
            range(len(searches)), key=lambda k: spent[k] + len(batches[k]) / shares[k]
        )
        spent[turn] += len(batches[turn]) / shares[turn]
        fitness = yield batches[turn]
        batches[turn] = searches[turn].send(fitness)
