"""Chooses one offspring of each brood, by a forecast from the results so far.

The forecast is a Gaussian process on the space's features. It learns the order of the
scores, not their values.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from catneuro.search.ranking import Ranking, Score, fitness

# Only this many observations are kept, so that a forecast's cost does not grow.
_NEWEST = 200
_BEST_OLDER = 50
# Before fitting: the inverse length scale, and the noise's share of the variance.
_REACH = 1.2
_NOISE = 0.25
_FITTING_STEPS = 0.5 * 0.8 ** np.arange(6)
_CURIOSITY = 0.8  # standard deviations of a forecast that count in its favour

_threads = ThreadpoolController()
_limiting = threading.Lock()  # the limit on threads is the whole process's


class Observation(NamedTuple):
    """What one evaluation showed. A failure has no score."""

    features: list[float]
    score: Score | None


def _best_first(observations: Sequence[Observation], ranking: Ranking) -> np.ndarray:
    ranks = fitness([each.score for each in observations], ranking)
    return np.argsort(np.negative(ranks), kind="stable")


def remembered(
    observations: Sequence[Observation], ranking: Ranking
) -> list[Observation]:
    """The best of the older observations, and all the newest."""
    older = observations[:-_NEWEST]
    best = [older[index] for index in _best_first(older, ranking)[:_BEST_OLDER]]
    return [*best, *observations[-_NEWEST:]]


def _matern(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariances, and the factor that their derivatives share."""
    apart = cdist(first, second)
    decay = np.exp(-apart)
    return (1 + apart) * decay, decay


def forecast(
    seen: np.ndarray, scores: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the score at each unseen row.

    The `scores` of the seen rows should have about unit variance. The logarithms of
    each column's relevance and of the noise are fitted by climbing the marginal
    likelihood, under normal priors.
    """
    columns = seen.shape[1]
    spread = np.vstack([seen, unseen]).std(0) + 1e-6
    scale = _REACH / spread / columns**0.5
    centre = seen.mean(0)
    seen = (seen - centre) * scale
    unseen = (unseen - centre) * scale
    relevance = np.zeros(columns)
    noise = 0.0
    for step in (*_FITTING_STEPS, 0):
        points = seen * np.exp(relevance)
        variance = _NOISE * np.exp(noise)
        covariance, decay = _matern(points, points)
        inverse = np.linalg.inv(covariance + variance * np.eye(len(seen)))
        weights = inverse @ scores
        surprise = np.outer(weights, weights) - inverse
        pull = surprise * decay
        relevance_slope = (points * (pull @ points)).sum(0) - pull.sum(1) @ points**2
        noise_slope = variance * np.trace(surprise) / 2
        relevance += step * np.tanh(relevance_slope - relevance)
        noise += step * np.tanh(noise_slope - noise)
    near, _ = _matern(unseen * np.exp(relevance), points)
    explained = ((near @ inverse) * near).sum(1)
    return near @ weights, np.sqrt((1 - explained).clip(0))


def most_promising(
    broods: Sequence[Sequence[list[float]]],
    observations: Sequence[Observation],
    ranking: Ranking,
    outstanding: Iterable[list[float]] = (),
) -> list[int]:
    """The index of the offspring to evaluate in each brood.

    Broods are of equal size, and hold each offspring's features. One that equals an
    observed, an `outstanding` or an already chosen one comes last.
    """
    seen = [each.features for each in observations]
    places = np.argsort(_best_first(observations, ranking))
    normal_scores = ndtri((places + 0.5) / len(observations))
    # Matrices this small are slower on several threads.
    with _limiting, _threads.limit(limits=1, user_api="blas"):
        mean, deviation = forecast(
            np.array(seen), normal_scores, np.concatenate(broods)
        )
    optimistic = (mean - _CURIOSITY * deviation).reshape(len(broods), -1)
    taken = {tuple(features) for features in (*seen, *outstanding)}
    chosen = []
    for brood, forecasts in zip(broods, optimistic, strict=True):
        is_repeat = [tuple(features) in taken for features in brood]
        index = int(np.lexsort((forecasts, is_repeat))[0])
        chosen.append(index)
        taken.add(tuple(brood[index]))
    return chosen
