"""Topographic knowledge: the peaks found so far, and the samples between them."""

import numpy as np
from scipy.spatial.distance import cdist

from catneuro.catgame.climb import Solution
from catneuro.culture.society import Floats

_SAME_PEAK = 2e-3
_SAMPLE_CAPACITY = 1500
_CLEARANCE = 1.5


class Niches:
    """The known peaks. They outlast changes, since one that sank may rise again."""

    def __init__(self, dimensions: int, capacity: int) -> None:
        self._capacity = capacity
        self._points = np.empty((0, dimensions))
        self._fitness = np.empty(0)
        self._ages = np.empty(0, np.int64)

    def find(self, x: Floats) -> int | None:
        """The index of the known peak at `x`, if there is one."""
        near = np.abs(self._points - x).max(1, initial=0.0) < _SAME_PEAK
        return int(near.argmax()) if near.any() else None

    def confirm(self, peak: Solution) -> None:
        """Record that a climb ended at `peak`."""
        known = self.find(peak.x)
        if known is None:
            kept: slice | np.ndarray = slice(None)
            if len(self._ages) >= self._capacity:
                kept = self._by_promise()[: self._capacity - 1]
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
        """The peaks to check again, best first: the last problem's, then older ones."""
        order = self._by_promise()
        recent = np.count_nonzero(self._ages == 0)
        self._ages += 1
        return self._points[order[:recent]], self._points[order[recent:]]


class Samples:
    """Points evaluated since the last change.

    A climb starts only from one with nothing better close by.
    """

    def __init__(self, dimensions: int) -> None:
        self._points = np.empty((0, dimensions))
        self._fitness = np.empty(0)
        # The distance to the nearest better point; 0 once climbed from.
        self._clearance = np.empty(0)

    def add(self, points: Floats, fitness: Floats, climbed: bool = False) -> None:
        """Add evaluated points. Those that were `climbed` to never become starts."""
        kept = slice(-_SAMPLE_CAPACITY, None)
        self._points = np.vstack([self._points[kept], points])
        self._fitness = np.append(self._fitness[kept], fitness)
        distances = cdist(points, self._points)
        to_better = np.where(self._fitness > fitness[:, None], distances, np.inf)
        may_start = np.isfinite(fitness) & (not climbed)
        of_new = np.where(may_start, to_better.min(1), 0.0)
        self._clearance = np.append(self._clearance[kept], of_new)
        to_worse = np.where(fitness[:, None] > self._fitness, distances, np.inf)
        self._clearance = np.minimum(self._clearance, to_worse.min(0))

    def take(self) -> Solution | None:
        """The fittest start that is left.

        The clearance that a start needs shrinks as samples accumulate, as in
        multi-level single linkage.
        """
        count, dimensions = self._points.shape
        needed = _CLEARANCE * max(count, 1) ** (-1 / dimensions)
        starts = np.flatnonzero(self._clearance > needed)
        if not len(starts):
            return None
        best = starts[self._fitness[starts].argmax()]
        self._clearance[best] = 0.0
        return Solution(self._points[best], self._fitness[best])
