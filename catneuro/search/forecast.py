"""A Gaussian process that forecasts one number from a row of features.

Its covariance is a Matern 5/2 kernel with a scale for each feature, plus a linear and
quadratic trend, plus noise. The trend lets a few results speak for a whole range of a
feature, and the kernel learns how features interact.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack

# Normal priors of the hyperparameters' logarithms. The inverse length scales share a
# common offset, so a rough objective shortens all of them at the cost of one.
_INVERSE_LENGTH = 3.7  # over the root of the number of dimensions
_OWN_DEVIATION = 0.7
_COMMON_DEVIATION = 0.7
# These three are the variances of the kernel, the trend and the noise.
_VARIANCE_MEANS = np.array([0.0, -1.2, -4.0])
_VARIANCE_DEVIATIONS = np.array([0.7, 1.0, 2.0])

_LEAST_NOISE = 1e-6
_TREND_LIMIT = 0.75  # beyond this value of a feature, its trend is flat

# A hyperparameter's step grows while its slope keeps its sign (Rprop).
_FIRST_STEP = 0.3
_STEP_LIMITS = (0.08, 0.5)
_STEP_GROWTH = 1.3
_STEP_SHRINKAGE = 0.5


class Fit(NamedTuple):
    """How far the ascent of the posterior has come. The next forecast goes on from it.

    Each list has a number for each feature, and then for each of the three variances.
    """

    offsets: list[float]  # of the logarithms from their priors' means
    steps: list[float]
    slopes: list[float]


def _matern(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, and three times the factor that their derivatives share.

    Most of a suggestion's time is spent here, so arrays are reused.
    """
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(1)[:, None]
    squares += (second**2).sum(1)
    apart = np.sqrt(np.abs(squares, out=squares))
    decay = np.exp(-apart)
    apart += 1
    shared = np.multiply(apart, decay, out=apart)
    squares *= decay
    squares /= 3
    return np.add(squares, shared, out=squares), shared


class Forecast:
    """A Gaussian process, with its hyperparameters fitted to the rows.

    Args:
        rows: The features of each result. Each feature spans about -0.5 to 0.5.
        targets: The results, with a mean of about 0 and a variance of about 1.
        dimensions: How many independent things the features describe.
        earlier: The `fit` of an earlier forecast, to go on from.
        steps: Steps of ascent. The last one shares its factorisation with the forecast,
            and so benefits only the next.

    Example:
        >>> rows = np.linspace(-0.5, 0.5, 9)[:, None]
        >>> forecast = Forecast(rows, 3 * rows[:, 0], 1, None, steps=8)
        >>> mean, deviation = forecast.predict(np.array([[0.3]]))
        >>> mean.round(1).tolist()
        [0.9]
    """

    _points: np.ndarray  # the rows, times the scales
    _whitener: np.ndarray  # the inverse of the covariance's Cholesky factor

    def __init__(
        self,
        rows: np.ndarray,
        targets: np.ndarray,
        dimensions: int,
        earlier: Fit | None,
        steps: int,
    ) -> None:
        self._dimensions = dimensions
        self._targets = targets
        self._trend_terms = self._trend(rows)
        trend_covariance = self._trend_terms @ self._trend_terms.T
        zeros = [0.0] * (rows.shape[1] + len(_VARIANCE_MEANS))
        self.fit = earlier or Fit(zeros, [_FIRST_STEP] * len(zeros), zeros)
        for _ in range(max(steps, 1)):
            offsets = np.array(self.fit.offsets)
            kernel = self._condition(rows, offsets, trend_covariance)
            if steps:
                slopes = self._likelihood_slopes(*kernel, trend_covariance)
                self.fit = _ascended(self.fit, slopes + _prior_slopes(offsets))

    @property
    def smoothed(self) -> np.ndarray:
        """The targets without their noise."""
        return self._targets - self.noise * self._weights

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each row, without the noise."""
        covariances, variances = self._covariances(rows)
        means = covariances[:, : len(self._weights)] @ self._weights
        explained = ((covariances @ self._whitener.T) ** 2).sum(1)
        return means, np.sqrt(np.maximum(variances - explained, 1e-12))

    def expect(self, row: np.ndarray) -> None:
        """Suppose that this row will turn out as forecast, so that doubt near it falls.

        This adds one row to the inverse of the Cholesky factor.
        """
        covariances, variances = self._covariances(row[None])
        whitened = self._whitener @ covariances[0]
        unexplained = max(variances[0] - whitened @ whitened, 0.0) + self.noise
        last = np.append(-whitened @ self._whitener, 1.0) / math.sqrt(unexplained)
        self._whitener = np.vstack([np.pad(self._whitener, ((0, 0), (0, 1))), last])
        self._points = np.vstack([self._points, row * self._scales])
        self._trend_terms = np.vstack([self._trend_terms, self._trend(row[None])])

    def _trend(self, rows: np.ndarray) -> np.ndarray:
        limited = rows.clip(-_TREND_LIMIT, _TREND_LIMIT)
        terms = np.hstack([limited, 2 * limited**2 - 0.2])
        return terms * math.sqrt(3 / self._dimensions)

    def _covariances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows with the known points, and the rows' own variances."""
        correlations, _ = _matern(rows * self._scales, self._points)
        terms = self._trend(rows)
        covariances = self._kernel_variance * correlations
        covariances += self._trend_variance * terms @ self._trend_terms.T
        variances = self._kernel_variance + self._trend_variance * (terms**2).sum(1)
        return covariances, variances

    def _condition(
        self, rows: np.ndarray, offsets: np.ndarray, trend_covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take these hyperparameters. Returns the `_matern` of the rows."""
        columns = rows.shape[1]
        prior_scale = _INVERSE_LENGTH * math.sqrt(5 / self._dimensions)
        self._scales = prior_scale * np.exp(offsets[:columns])
        self._variances = np.exp(_VARIANCE_MEANS + offsets[columns:])
        self._kernel_variance, self._trend_variance, noise = self._variances
        self.noise = noise + _LEAST_NOISE
        self._points = rows * self._scales

        correlations, shared = _matern(self._points, self._points)
        covariance = self._kernel_variance * correlations
        covariance += self._trend_variance * trend_covariance
        covariance.flat[:: len(rows) + 1] += self.noise
        # Its transpose is itself, in the order of memory that LAPACK needs.
        factor = cholesky(
            covariance.T, lower=True, overwrite_a=True, check_finite=False
        )
        self._whitener, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        self._weights = self._whitener.T @ (self._whitener @ self._targets)
        return correlations, shared

    def _likelihood_slopes(
        self, correlations: np.ndarray, shared: np.ndarray, trend_covariance: np.ndarray
    ) -> np.ndarray:
        """Each is half the inner product of `misfit` and the covariance's slope."""
        misfit = np.outer(self._weights, self._weights)
        misfit -= self._whitener.T @ self._whitener
        pull = misfit * shared
        points = self._points
        scale_slopes = (points * (pull @ points)).sum(0) - pull.sum(1) @ points**2
        products = [
            np.vdot(misfit, correlations),
            np.vdot(misfit, trend_covariance),
            np.trace(misfit),
        ]
        return np.append(
            self._kernel_variance * scale_slopes / 3, self._variances * products / 2
        )


def _prior_slopes(offsets: np.ndarray) -> np.ndarray:
    scales, variances = np.split(offsets, [-len(_VARIANCE_MEANS)])
    common = scales.sum() / (len(scales) + (_OWN_DEVIATION / _COMMON_DEVIATION) ** 2)
    return np.append(
        (common - scales) / _OWN_DEVIATION**2, -variances / _VARIANCE_DEVIATIONS**2
    )


def _ascended(fit: Fit, slopes: np.ndarray) -> Fit:
    agreement = slopes * fit.slopes
    factors = np.where(agreement > 0, _STEP_GROWTH, 1.0)
    factors[agreement < 0] = _STEP_SHRINKAGE
    steps = (factors * fit.steps).clip(*_STEP_LIMITS)
    offsets = fit.offsets + steps * np.tanh(slopes)
    return Fit(offsets.tolist(), steps.tolist(), slopes.tolist())
