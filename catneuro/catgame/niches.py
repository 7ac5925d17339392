"""Topographic knowledge that lasts: the peaks found so far, and a survey of the ground
between them.
"""

import numpy as np
from scipy.spatial.distance import cdist

from catneuro.catgame.climb import Spot
from catneuro.culture.society import Floats

_SAME_PEAK = 2e-3
_SURVEY_CAPACITY = 1500
_CLEARANCE = 1.5


class Niches:
    """Peaks are kept through changes of the problem, since one that has sunk may rise
    again.
    """

    def __init__(self, dimensions: int, capacity: int) -> None:
        self._capacity = capacity
        self._points = np.empty((0, dimensions))
        self._fitness = np.empty(0)
        self._ages = np.empty(0, np.int64)

    def find(self, x: Floats) -> int | None:
        near = np.abs(self._points - x).max(1, initial=0.0) < _SAME_PEAK
        return int(near.argmax()) if near.any() else None

    def confirm(self, peak: Spot) -> None:
        """A climb has ended at `peak`."""
        known = self.find(peak.x)
        if known is None:
            kept = (
                self._by_promise()[: self._capacity - 1]
                if len(self._ages) >= self._capacity
                else slice(None)
            )
            self._points = np.vstack([self._points[kept], peak.x])
            self._fitness = np.append(self._fitness[kept], peak.fitness)
            self._ages = np.append(self._ages[kept], 0)
        elif self._ages[known] > 0 or peak.fitness > self._fitness[known]:
            self._points[known] = peak.x
            self._fitness[known] = peak.fitness
            self._ages[known] = 0

    def _by_promise(self) -> np.ndarray:
        return np.lexsort((-self._fitness, self._ages))

    def after_change(self) -> tuple[Floats, Floats]:
        """The points to check again, best first: those that were peaks just before the
        change, and the older ones.
        """
        order = self._by_promise()
        recent = np.count_nonzero(self._ages == 0)
        self._ages += 1
        return self._points[order[:recent]], self._points[order[recent:]]


class Survey:
    """Points evaluated since the last change.

    A climb starts only from one with nothing better close by.
    """

    def __init__(self, dimensions: int) -> None:
        self._points = np.empty((0, dimensions))
        self._fitness = np.empty(0)
        # The distance to the nearest better point; 0 once climbed from.
        self._room = np.empty(0)

    def add(self, points: Floats, fitness: Floats, climbed: bool = False) -> None:
        kept = slice(-_SURVEY_CAPACITY, None)
        self._points = np.vstack([self._points[kept], points])
        self._fitness = np.append(self._fitness[kept], fitness)
        distances = cdist(points, self._points)
        own = np.where(self._fitness > fitness[:, None], distances, np.inf).min(1)
        self._room = np.append(
            self._room[kept], np.where(np.isfinite(fitness) & (not climbed), own, 0.0)
        )
        self._room = np.minimum(
            self._room,
            np.where(fitness[:, None] > self._fitness, distances, np.inf).min(0),
        )

    def take(self) -> Spot | None:
        """The fittest start that is left. "Close" shrinks as the survey grows, as in
        multi-level single linkage.
        """
        count, dimensions = self._points.shape
        open_ = np.flatnonzero(
            self._room > _CLEARANCE * max(count, 1) ** (-1 / dimensions)
        )
        if not len(open_):
            return None
        best = open_[self._fitness[open_].argmax()]
        self._room[best] = 0.0
        return Spot(self._points[best], self._fitness[best])
