"""CATGame's default search: a population for the large shape of a problem, and climbs
that map its peaks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catneuro.catgame.breeding import Breed
from catneuro.catgame.climb import Search, Spot, climb
from catneuro.catgame.errors import CATGameError
from catneuro.catgame.niches import Niches, Survey
from catneuro.catgame.population import Settings, new_distributor
from catneuro.catgame.user_source import Source, UserSources
from catneuro.culture.society import Floats

_MOST_BREEDING = 0.8
_LEAST_BREEDING = 0.1
_RECHECK_BATCH = 32
_SURVEY_BATCH = 24
_CLIMBS_PER_BATCH = 3
_HOPELESS_GAIN = 0.01  # As a share of the way still to go to the record.
_PATIENCE_AT_RECORD = 4
_NEW_PEAK = 0.01  # A record nearer than this to the last one only polishes it.


@dataclass(frozen=True)
class Adaptive(Settings):
    """Self-adapting steps, selection, and niches that are checked again after a change."""

    niches: int = 400
    """The most peaks to remember."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.niches < 1:
            raise CATGameError(
                f"There must be room for at least 1 niche, not {self.niches}."
            )


class AdaptiveSearch:
    """Breeding and climbing share the evaluations.

    After each change, the share leans to whichever found the best.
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
        self._own = UserSources(sources)
        self._distributor = new_distributor(distribution, settings, self._own)
        self._niches = Niches(len(units), settings.niches)
        self._survey = Survey(len(units))
        self._breed = self._new_breed()
        self._breeding_share = _MOST_BREEDING
        self._bred_the_best = True
        self._record = self._nowhere = Spot(np.full(len(units), np.inf), -np.inf)

    def _new_breed(self) -> Breed:
        return Breed(self._distributor, self._own, len(self._units), self._rng)

    def _is_enough(self, spot: Spot, gain: float) -> bool:
        """Only a climb that may set a record is worth finishing."""
        shortfall = self._record.fitness - spot.fitness
        return shortfall > 0 and (
            gain < _HOPELESS_GAIN * shortfall or self._niches.find(spot.x) is not None
        )

    def _climb(self, start: Spot, bred: bool = False) -> Search[None]:
        patience = _PATIENCE_AT_RECORD if start.fitness >= self._record.fitness else 1
        peak = yield from climb(start, self._units, self._is_enough, patience)
        if peak.fitness > self._record.fitness:
            if np.abs(peak.x - self._record.x).max() > _NEW_PEAK:
                self._bred_the_best = bred
            self._record = peak
        self._niches.confirm(peak)
        self._survey.add(peak.x[None], np.array([peak.fitness]), climbed=True)

    def _sample(self, points: Floats) -> Search[None]:
        """Evaluate `points` for the survey, and climb at once from one that beats the
        record.
        """
        fitness = yield points
        self._survey.add(points, fitness)
        if fitness.max() > self._record.fitness:
            yield from self._climb(Spot(points[fitness.argmax()], fitness.max()))

    def _mapping(self, older: Floats) -> Search[None]:
        """Polish the population's best, climb from the survey's best, and widen it with
        old niches and new points.
        """
        climbed = -np.inf
        while True:
            if (best := self._breed.best).fitness not in (climbed, -np.inf):
                climbed = best.fitness
                yield from self._climb(best, bred=True)
            for _ in range(_CLIMBS_PER_BATCH):
                if (start := self._survey.take()) is not None:
                    yield from self._climb(start)
            fresh = self._rng.uniform(-1, 1, (_SURVEY_BATCH, len(self._units)))
            yield from self._sample(np.vstack([older[:_SURVEY_BATCH], fresh]))
            older = older[_SURVEY_BATCH:]

    def _breeding(self) -> Search[None]:
        while True:
            yield from self._breed.generation()
            if self._breed.is_spent:
                if self._breed.best.fitness > self._record.fitness:
                    yield from self._climb(self._breed.best, bred=True)
                self._breed = self._new_breed()

    def search(self) -> Search[None]:
        """Search without end. Call it again when the problem has changed."""
        leaning = _MOST_BREEDING if self._bred_the_best else _LEAST_BREEDING
        self._breeding_share += (leaning - self._breeding_share) / 2
        self._survey = Survey(len(self._units))
        self._record = self._nowhere
        self._breed.forget()
        recent, older = self._niches.after_change()
        for start in range(0, len(recent), _RECHECK_BATCH):
            yield from self._sample(recent[start : start + _RECHECK_BATCH])
        shares = 1 - self._breeding_share, self._breeding_share
        yield from _interleave((self._mapping(older), self._breeding()), shares)


def _interleave(
    searches: Sequence[Search[None]], shares: Sequence[float]
) -> Search[None]:
    """Give the next batch to whichever endless search will have used least of its share
    of evaluations after it.
    """
    batches = [next(search) for search in searches]
    spent = [0.0] * len(searches)
    while True:
        turn = min(
            range(len(searches)), key=lambda k: spent[k] + len(batches[k]) / shares[k]
        )
        spent[turn] += len(batches[turn]) / shares[turn]
        batches[turn] = searches[turn].send((yield batches[turn]))
