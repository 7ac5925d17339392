"""CATGame as an optimiser of a user's function. It minimises, as SciPy does."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from catneuro.catgame.adaptive import Adaptive, AdaptiveSearch
from catneuro.catgame.box import Box
from catneuro.catgame.climb import Search
from catneuro.catgame.errors import CATGameError
from catneuro.catgame.population import Population, Published
from catneuro.catgame.user_source import Source
from catneuro.culture.society import Floats

_MOST_IDLE_BATCHES = 50


def _in_bounds(search: Search[None], box: Box) -> Search[None]:
    """The search in the user's coordinates.

    Integers make points recur, so with them known values are used again.
    """
    known: dict[bytes, float] = {}
    scaled = next(search)
    idle = 0
    has_integers = box.is_integer.any()
    while True:
        points = box.points(scaled)
        if not has_integers:
            fitness = yield points
            scaled = search.send(fitness)
            continue
        keys = [point.tobytes() for point in points]
        # Once nothing new turns up, known points are asked for again, or a small space
        # would never end a budget.
        new = {
            key: i
            for i, key in enumerate(keys)
            if key not in known or idle > _MOST_IDLE_BATCHES
        }
        idle = idle + 1 if all(key in known for key in keys) else 0
        if new:
            fitness = yield points[list(new.values())]
            known.update(zip(new, fitness, strict=True))
        scaled = search.send(np.array([known[key] for key in keys]))


class Optimizer:
    """Minimises a function that you evaluate yourself, and that may change over time.

    Args:
        bounds: A (low, high) pair for each parameter, or a `scipy.optimize.Bounds`.
        integers: The positions of the parameters that take whole numbers.
        distribution: A built-in game's name, or your own game as `module:object`.
        settings: `Adaptive()`, the default, or the dissertation's `Published()`.
        sources: Knowledge sources of your own, as objects or as `module:object`.
        seed: Makes the search repeatable.

    Attributes:
        x: The best point since the last change.
        fun: Its value.
        nfev: The number of values told, over all changes.

    Example:
        >>> optimizer = Optimizer([(-5, 5)], seed=0)
        >>> for _ in range(50):
        ...     points = optimizer.ask()
        ...     optimizer.tell((points[:, 0] - 2) ** 2)
        >>> optimizer.x.round(3).tolist()
        [2.0]
    """

    def __init__(
        self,
        bounds: Any,
        *,
        integers: Sequence[int] = (),
        distribution: str = "stag-hunt",
        settings: Adaptive | Published | None = None,
        sources: Sequence[str | Source] = (),
        seed: int | np.random.Generator | None = None,
    ) -> None:
        self._box = Box(bounds, integers)
        rng = np.random.default_rng(seed)
        self._engine: Population | AdaptiveSearch
        if isinstance(settings, Published):
            self._engine = Population(
                distribution, settings, sources, self._box.dimensions, rng
            )
        elif isinstance(settings, Adaptive | None):
            self._engine = AdaptiveSearch(
                distribution, settings or Adaptive(), sources, self._box.units, rng
            )
        else:
            raise CATGameError(
                f"settings must be an Adaptive() or a Published(), not {settings!r}."
            )
        self.nfev = 0
        self.changed()

    def changed(self) -> None:
        """Say that the function has changed.

        Points that were asked for and not told are dropped.
        """
        self.x = np.full(self._box.dimensions, np.nan)
        self.fun = np.nan
        self._search: Search[None] | None = None
        self._batch = np.empty((0, self._box.dimensions))
        self._told = np.empty(0)
        self._asked = self._batch

    def ask(self, limit: int | None = None) -> Floats:
        """The next points, a row each. Their number varies, from 1 up to `limit`."""
        if len(self._asked):
            raise CATGameError(
                f"Tell the values of the {len(self._asked)} points already asked for,"
                " before asking on."
            )
        if limit is not None and limit < 1:
            raise CATGameError(f"The limit must be at least 1, not {limit}.")
        if len(self._told) == len(self._batch):
            with np.errstate(all="ignore"):
                if self._search is None:
                    self._search = _in_bounds(self._engine.search(), self._box)
                    self._batch = next(self._search)
                else:
                    self._batch = self._search.send(self._told)
            self._told = np.empty(0)
        self._asked = self._batch[len(self._told) :][:limit]
        return self._asked.copy()

    def tell(self, values: ArrayLike) -> None:
        """A value for each point of the last `ask`.

        NaN, infinity or None marks a point that failed.
        """
        if not len(self._asked):
            raise CATGameError("There are no points to tell of. Call ask first.")
        try:
            told = np.array(values, np.float64).reshape(len(self._asked))
        except (TypeError, ValueError) as error:
            raise CATGameError(
                f"Expected a number for each of {len(self._asked)} points, not"
                f" {values!r}."
            ) from error
        fitness = np.where(np.isfinite(told), -told, -np.inf)
        best = fitness.argmax()
        if np.isfinite(told[best]) and not told[best] >= self.fun:
            self.x = self._asked[best].copy()
            self.fun = float(told[best])
        self.nfev += len(told)
        self._told = np.append(self._told, fitness)
        self._asked = self._asked[:0]


def optimize(
    function: Callable[[Floats], Any],
    bounds: Any,
    max_evaluations: int = 20_000,
    *,
    vectorized: bool = False,
    integers: Sequence[int] = (),
    distribution: str = "stag-hunt",
    settings: Adaptive | Published | None = None,
    sources: Sequence[str | Source] = (),
    seed: int | np.random.Generator | None = None,
) -> OptimizeResult:
    """Minimise `function` within `bounds`.

    Args:
        function: Takes a point and returns a number. NaN or infinity marks a point that
            failed.
        bounds: A (low, high) pair for each parameter, or a `scipy.optimize.Bounds`.
        max_evaluations: The number of points to evaluate, probes included.
        vectorized: `function` takes an array with a row for each point, and returns a
            number for each.
        integers: The positions of the parameters that take whole numbers.
        distribution: A built-in game's name, or your own game as `module:object`.
        settings: `Adaptive()`, the default, or the dissertation's `Published()`.
        sources: Knowledge sources of your own, as objects or as `module:object`.
        seed: Makes the search repeatable.

    Returns:
        SciPy's result, with `x`, `fun`, `nfev`, `success` and `message`.

    Example:
        >>> result = optimize(lambda x: (x[0] - 2) ** 2, [(-5, 5)], 500, seed=0)
        >>> result.x.round(3).tolist()
        [2.0]
    """
    is_number = isinstance(max_evaluations, numbers.Real)
    if not (is_number and 1 <= float(max_evaluations) < np.inf):
        raise CATGameError(
            f"max_evaluations must be a number of at least 1, not {max_evaluations!r}."
        )
    optimizer = Optimizer(
        bounds,
        integers=integers,
        distribution=distribution,
        settings=settings,
        sources=sources,
        seed=seed,
    )
    budget = int(max_evaluations)
    while optimizer.nfev < budget:
        points = optimizer.ask(budget - optimizer.nfev)
        if vectorized:
            optimizer.tell(function(points))
        else:
            optimizer.tell([function(point) for point in points])
    success = not np.isnan(optimizer.fun)
    if success:
        message = "The budget of evaluations is spent."
    else:
        message = "The function failed at every point."
    return OptimizeResult(
        x=optimizer.x,
        fun=optimizer.fun,
        nfev=optimizer.nfev,
        success=success,
        message=message,
    )
