"""The choice of one offspring from each brood, by a forecast of its loss from the
candidates trained so far.

The forecast is a Gaussian process on the assemblies' traits. It learns the order of
their losses, not their values.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from catneuro.search.ranking import ranked

# all that is remembered, so that a generation's cost does not grow
_NEWEST = 200
_BEST_OLDER = 50
# before fitting: the inverse length scale, and the share of the scores' variance
_REACH = 1.2
_NOISE = 0.25
_FITTING_STEPS = 0.5 * 0.8 ** np.arange(6)
_CURIOSITY = 0.8  # standard deviations of a forecast that count in its favour

_limiting = threading.Lock()  # the limit on threads is the whole process's


class Observation(NamedTuple):
    """What one training showed."""

    traits: list[float]
    loss: float
    size: float


def remembered(observations: Sequence[Observation]) -> list[Observation]:
    return [
        *sorted(observations[:-_NEWEST], key=lambda each: each.loss)[:_BEST_OLDER],
        *observations[-_NEWEST:],
    ]


def _matern(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariances, and the factor that their derivatives share."""
    apart = cdist(first, second)
    decay = np.exp(-apart)
    return (1 + apart) * decay, decay


def forecast(
    seen: np.ndarray, scores: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation at each unseen row, given scores of about unit
    variance at the seen ones.

    The logarithms of each column's relevance and of the noise climb the marginal
    likelihood, under normal priors.
    """
    scale = _REACH / (np.vstack([seen, unseen]).std(0) + 1e-6) / seen.shape[1] ** 0.5
    seen, unseen = (seen - seen.mean(0)) * scale, (unseen - seen.mean(0)) * scale
    relevance = np.zeros(seen.shape[1])
    noise = 0.0
    for step in (*_FITTING_STEPS, 0):
        points = seen * np.exp(relevance)
        variance = _NOISE * np.exp(noise)
        covariance, decay = _matern(points, points)
        inverse = np.linalg.inv(covariance + variance * np.eye(len(seen)))
        weights = inverse @ scores
        surprise = np.outer(weights, weights) - inverse
        pull = surprise * decay
        relevance += step * np.tanh(
            (points * (pull @ points)).sum(0) - pull.sum(1) @ points**2 - relevance
        )
        noise += step * np.tanh(variance * np.trace(surprise) / 2 - noise)
    near = _matern(unseen * np.exp(relevance), points)[0]
    return near @ weights, np.sqrt((1 - ((near @ inverse) * near).sum(1)).clip(0))


def most_promising(
    broods: Sequence[Sequence[list[float]]],
    observations: Sequence[Observation],
    ranking: str,
) -> list[int]:
    """The place of one in each of some equal broods of traits.

    One like any trained or chosen already comes last.
    """
    seen, losses, sizes = zip(*observations, strict=True)
    order = (
        ranked(losses, sizes, ranking)
        if ranking == "pareto"
        else np.argsort(losses, kind="stable")
    )
    scores = ndtri((np.argsort(order) + 0.5) / len(observations))
    # matrices this small are slower on several threads
    with _limiting, threadpool_limits(1, "blas"):
        mean, deviation = forecast(np.array(seen), scores, np.concatenate(broods))
    taken = set(map(tuple, seen))
    chosen = []
    for brood, hopes in zip(
        broods, (mean - _CURIOSITY * deviation).reshape(len(broods), -1), strict=True
    ):
        chosen.append(
            int(np.lexsort((hopes, [tuple(each) in taken for each in brood]))[0])
        )
        taken.add(tuple(brood[chosen[-1]]))
    return chosen
