"""Judges offspring before they are evaluated, by forecasts from the results so far."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr
from threadpoolctl import ThreadpoolController

from catneuro.search.forecast import Fit, Forecast
from catneuro.search.merit import (
    HypervolumeGain,
    log_expected_improvement,
    reference_point,
)
from catneuro.search.ranking import Ranking, Score, fitness
from catneuro.search.warping import Warp, normal_scores

# Only this many observations are kept, so that a forecast's cost does not grow.
_NEWEST = 200
_BEST_OLDER = 50

_MOST_STEPS = 12  # of fitting; it takes this many without an earlier fit
_FEW_OBSERVATIONS = 50
_MANY_OBSERVATIONS = 100
_REFIT_AFTER = 4
_SPREAD = 12**-0.5  # the standard deviation of a feature that is uniform over 1
_REPEAT_PENALTY = 1e12

_threads = ThreadpoolController()
_limiting = threading.Lock()  # the limit on threads is the whole process's


class Observation(NamedTuple):
    """What one evaluation showed. A failure has no score."""

    features: list[float]
    score: Score | None


def memorable(scores: Sequence[Score | None], ranking: Ranking) -> list[int]:
    """The indices of the best of the older scores, and of all the newest."""
    older = scores[:-_NEWEST]
    best_first = np.argsort(np.negative(fitness(older, ranking)), kind="stable")
    return [*best_first[:_BEST_OLDER].tolist(), *range(len(older), len(scores))]


def fitting_steps(observations: int, fresh: int) -> int:
    """The steps of fitting that are due, when `fresh` of the observations are new.

    With few observations steps are cheap, and each result changes much.
    """
    if observations > _MANY_OBSERVATIONS:
        return min(fresh // _REFIT_AFTER, _MOST_STEPS)
    extra = 1 if observations < _FEW_OBSERVATIONS else 0
    return min(max(fresh, 1) + extra, _MOST_STEPS)


@contextmanager
def one_thread() -> Iterator[None]:
    """On several threads, matrices this small are slower and round differently."""
    with _limiting, _threads.limit(limits=1, user_api="blas"):
        yield


class Screen:
    """Gives the merit of any row of features. A subclass says what is forecast.

    Args:
        observations: The results so far; at least one.
        fits: The forecasts' earlier fits, by name. They are brought up to date.
        steps: How many steps of fitting to add to those.
    """

    def __init__(
        self, observations: Sequence[Observation], fits: dict[str, Fit], steps: int
    ) -> None:
        self._seen = np.array([each.features for each in observations], float)
        self._scores = [each.score for each in observations]
        self._taken = {row.tobytes() for row in self._seen}
        self._fits = fits
        self._steps = steps
        self._forecasts: list[Forecast] = []

    def merit(self, rows: np.ndarray, curiosity: float = 1.0) -> np.ndarray:
        """Higher is better. A row that was observed or reserved comes last.

        `curiosity` multiplies the doubt of the forecasts.
        """
        is_repeat = np.array([row.tobytes() in self._taken for row in rows])
        return self._merit(self._scaled(rows), curiosity) - _REPEAT_PENALTY * is_repeat

    def reserve(self, row: np.ndarray) -> None:
        """Note a row that is being evaluated, so that others keep away from it."""
        self._taken.add(row.tobytes())
        for forecast in self._forecasts:
            forecast.expect(self._scaled(row))

    def _forecast(self, name: str, targets: np.ndarray, dimensions: int) -> Forecast:
        earlier = self._fits.get(name)
        steps = self._steps if earlier else _MOST_STEPS
        rows = self._scaled(self._seen)
        forecast = Forecast(rows, targets, dimensions, earlier, steps)
        self._fits[name] = forecast.fit
        self._forecasts.append(forecast)
        return forecast

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def _merit(self, rows: np.ndarray, curiosity: float) -> np.ndarray:
        raise NotImplementedError


class RankScreen(Screen):
    """Forecasts a candidate's place in the ranking, from features of any scale.

    `rows` are those that will be judged; they only help to scale the features.
    """

    def __init__(
        self,
        observations: Sequence[Observation],
        fits: dict[str, Fit],
        steps: int,
        ranking: Ranking,
        rows: np.ndarray,
    ) -> None:
        super().__init__(observations, fits, steps)
        self._centre = self._seen.mean(0)
        spread = np.vstack([self._seen, rows]).std(0)
        self._scale = _SPREAD / (spread + 1e-6)
        targets = normal_scores(np.negative(fitness(self._scores, ranking)))
        varying = max(int((spread > 1e-6).sum()), 1)
        self._rank = self._forecast("rank", targets, varying)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self._centre) * self._scale

    def _merit(self, rows: np.ndarray, curiosity: float) -> np.ndarray:
        means, deviations = self._rank.predict(rows)
        best = self._rank.smoothed.min()
        return log_expected_improvement(best, means, curiosity * deviations)


class ValueScreen(Screen):
    """Forecasts each aim and each constraint, from features that span about 1.

    The merit is the expected improvement, or with several aims the expected gain in
    hypervolume, times the chance that the constraints are met.

    Args:
        front: The scores that no other dominates, of which all must be `measured`.
        dimensions: How many independent things the features describe.
    """

    def __init__(
        self,
        observations: Sequence[Observation],
        fits: dict[str, Fit],
        steps: int,
        front: Sequence[Score],
        dimensions: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(observations, fits, steps)
        aims = len(front[0].aims)
        values = np.full((len(observations), aims + len(front[0].constraints)), np.nan)
        for row, score in zip(values, self._scores, strict=True):
            if score and score.measured:
                row[:] = score.aims + score.constraints
        unmeasured = np.isnan(values[:, 0])
        order = np.zeros(len(values))
        order[unmeasured] = fitness(
            [self._scores[index] for index in np.flatnonzero(unmeasured)], "loss-first"
        )

        self._limits = self._constraint_forecasts(values.T[aims:], order, dimensions)

        # Until some result is feasible, only the constraints count.
        self._aims = []
        self._hypervolume = None
        if front[0].violation:
            return
        points = np.array([score.aims for score in front])
        pairs = zip(values.T[:aims], reference_point(points), strict=True)
        warps = [Warp(column, order, at_least=worst) for column, worst in pairs]
        for number, warp in enumerate(warps):
            self._aims.append(self._forecast(f"aim {number}", warp.targets, dimensions))
        feasible = ~unmeasured & (values[:, aims:] <= 0).all(1)
        self._best = self._aims[0].smoothed[feasible].min()
        if aims > 1:
            self._hypervolume = HypervolumeGain(points, warps, rng)

    def _constraint_forecasts(
        self, amounts: np.ndarray, order: np.ndarray, dimensions: int
    ) -> list[tuple[Forecast, float]]:
        """A forecast and its limit for each constraint that has ever been violated."""
        limits = []
        for number, column in enumerate(amounts):
            if (column > 0).any():
                warp = Warp(column, order, at_least=column[column > 0].min())
                name = f"constraint {number}"
                forecast = self._forecast(name, warp.targets, dimensions)
                limits.append((forecast, _limit(column, warp)))
        return limits

    def _merit(self, rows: np.ndarray, curiosity: float) -> np.ndarray:
        merit = np.zeros(len(rows))
        for forecast, limit in self._limits:
            means, deviations = forecast.predict(rows)
            merit += log_ndtr((limit - means) / deviations)
        if not self._aims:
            return merit
        predictions = np.array([forecast.predict(rows) for forecast in self._aims])
        means = predictions[:, 0]
        deviations = curiosity * predictions[:, 1]
        if self._hypervolume:
            return merit + self._hypervolume.log_gain(means, deviations)
        return merit + log_expected_improvement(self._best, means[0], deviations[0])


def _limit(amounts: np.ndarray, warp: Warp) -> float:
    """The target below which a constraint is met.

    Many constraints are exactly 0 wherever they are met. The limit then lies half way
    to the least violation.
    """
    if (amounts == 0).any():
        return (warp.target_of(0.0) + warp.target_of(amounts[amounts > 0].min())) / 2
    return warp.target_of(0.0)
