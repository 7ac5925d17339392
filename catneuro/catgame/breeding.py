"""The five knowledge sources with self-adapting steps.

An individual moves only if that does it no harm.

Each individual carries its own step sizes. It varies them as it moves, and keeps the
variations that succeed.
"""

import numpy as np
from numpy.typing import NDArray

from catneuro.catgame.beliefs import ACCEPTED_SHARE
from catneuro.catgame.climb import Search, Solution
from catneuro.catgame.sources import (
    DOMAIN,
    HISTORY,
    LETTERS,
    NORMATIVE,
    SITUATIONAL,
    TOPOGRAPHIC,
)
from catneuro.catgame.user_source import UserSources
from catneuro.culture.distributor import Distributor
from catneuro.culture.society import Floats

_RENEWAL = 0.2
_CONVERGED = 1e-9
_STALLED_GENERATIONS = 30
_LEAST_GENERATIONS = 10  # On a plateau, a new population would look converged.


class AdaptivePopulation:
    """A population from its random start until it converges or stalls."""

    def __init__(
        self,
        distributor: Distributor,
        user_sources: UserSources,
        dimensions: int,
        rng: np.random.Generator,
    ) -> None:
        self._distributor = distributor
        self._user_sources = user_sources
        self._rng = rng
        size = len(distributor.sources)
        # A Latin hypercube: along each axis, every stratum holds one individual.
        strata = rng.permuted(np.tile(np.arange(size), (dimensions, 1)), axis=1).T
        self._points = (strata + rng.random((size, dimensions))) / size * 2 - 1
        self._past = self._points.copy()
        self._weight = np.full(size, 0.5)
        self._crossover = rng.random(size)
        self._sigma = np.full(size, 0.5)
        self.forget()

    @property
    def best(self) -> Solution:
        best = self._fitness.argmax()
        return Solution(self._points[best].copy(), self._fitness[best])

    @property
    def needs_restart(self) -> bool:
        """Whether the population has converged or stalled."""
        if self._age < _LEAST_GENERATIONS:
            return False
        elite = np.sort(self._fitness)[len(self._fitness) // 2 :]
        same_fitness = elite[-1] - elite[0] <= _CONVERGED * abs(elite[-1])
        same_place = np.ptp(self._points, axis=0).max() < 1e-8
        patience = _STALLED_GENERATIONS + 10 * self._points.shape[1]
        return same_fitness or same_place or self._stalled > patience

    def forget(self) -> None:
        """Drop the fitness after a change, so the next generation evaluates anew."""
        self._fitness = np.full(len(self._points), -np.inf)
        self._age = 0
        self._stalled = 0

    def _proposals(
        self, sources: NDArray[np.int64], weight: Floats, crossover: Floats
    ) -> Floats:
        """Where each individual's knowledge source would move it."""
        rng = self._rng
        x = self._points
        size, dimensions = x.shape
        n_accepted = max(int(ACCEPTED_SHARE * size), 2)
        accepted = x[np.argsort(-self._fitness)[:n_accepted]]
        leader = accepted[rng.integers(n_accepted, size=size)]
        # Three different others for each individual.
        shifts = rng.choice(size - 1, (3, 1), replace=False) + 1
        first, second, third = x[(np.arange(size) + shifts) % size]
        scale = weight[:, None]
        noise = rng.standard_normal((size, n_accepted))
        cloud = noise @ (accepted - accepted.mean(0)) / np.sqrt(n_accepted)
        one_axis = np.arange(dimensions) == rng.integers(dimensions, size=(size, 1))
        crossed = one_axis | (rng.random(x.shape) < crossover[:, None])
        low = accepted.min(0)
        high = accepted.max(0)
        anywhere = rng.random((size, 1)) < 0.5
        norm = np.where(
            anywhere,
            rng.uniform(-1, 1, x.shape),
            low + (high - low) * rng.random(x.shape),
        )
        moves = {
            # About itself, shaped like the cloud of the accepted.
            SITUATIONAL: x + self._sigma[:, None] * cloud,
            # Towards a leader, and away from where someone once was.
            HISTORY: np.where(
                crossed,
                x + scale * (leader - x + first - self._past[rng.permutation(size)]),
                x,
            ),
            # The differential form. The gradient form is the climb.
            DOMAIN: np.where(crossed, x + scale * (leader - x + first - second), x),
            # One coordinate afresh, from the interval of the accepted or from anywhere.
            NORMATIVE: np.where(one_axis, norm, x),
            # Into someone else's region.
            TOPOGRAPHIC: np.where(crossed, first + scale * (second - third), x),
        }
        proposals = x.copy()
        for source, moved in moves.items():
            proposals[sources == source] = moved[sources == source]
        for i in np.flatnonzero(sources >= len(LETTERS)):
            proposals[i] = self._user_sources.move(
                sources[i] - len(LETTERS), x[i], accepted, rng
            )
        # Clipping would pile individuals on the walls, so one that would leave goes
        # halfway to them.
        return np.where(np.abs(proposals) > 1, (x + np.sign(proposals)) / 2, proposals)

    def generation(self) -> Search[None]:
        """Distribute the sources, move everyone, and keep the harmless moves."""
        self._age += 1
        if self._age == 1:
            self._fitness = yield self._points.copy()
            return
        rng = self._rng
        size = len(self._fitness)
        sources = self._distributor.distribute(
            self._fitness, self._distributor.sources, rng
        )
        weight = np.where(
            rng.random(size) < _RENEWAL, rng.uniform(0.2, 1.0, size), self._weight
        )
        crossover = np.where(
            rng.random(size) < _RENEWAL, rng.uniform(-0.2, 1.2, size), self._crossover
        )
        proposals = self._proposals(sources, weight, crossover)
        fitness = yield proposals
        third_best = np.partition(self._fitness, -3)[-3]
        self._stalled = 0 if fitness.max() > third_best else self._stalled + 1
        better = fitness > self._fitness
        moves = fitness >= self._fitness
        differential = better & np.isin(sources, (HISTORY, DOMAIN, TOPOGRAPHIC))
        self._weight[differential] = weight[differential]
        self._crossover[differential] = crossover[differential]
        # The one-fifth rule: the step holds steady when one move in five succeeds.
        factor = np.where(better, 1.5, 1.5**-0.25)
        self._sigma *= np.where(sources == SITUATIONAL, factor, 1.0)
        self._past[better] = self._points[better]
        self._points[moves] = proposals[moves]
        self._fitness[moves] = fitness[moves]
