"""Tests of significance and intervals for samples of independent runs.

Each function takes the runs along `axis` and works on all other axes at once, so a
whole learning curve is one call. One-dimensional samples give NumPy floats. With fewer
than two runs the spread is unknown, and the result is NaN.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

# Rounding leaves a constant sample with a spread of about 1e-16 of its mean, which must
# not count as evidence.
_ROUNDING = 1e-12


class _Summary(NamedTuple):
    mean: Any
    variance: Any
    runs: int


class Interval(NamedTuple):
    mean: Any
    low: Any
    high: Any


class TTest(NamedTuple):
    statistic: Any
    p_value: Any


@np.errstate(divide="ignore", invalid="ignore")
def _summary(sample: ArrayLike, axis: int) -> _Summary:
    """The mean, the unbiased variance and the number of runs."""
    values = np.asarray(sample, dtype=np.float64)
    runs = values.shape[axis]
    mean = values.sum(axis) / runs
    squares = np.square(values - np.expand_dims(mean, axis)).sum(axis)
    variance = squares / max(runs - 1, 0)
    is_constant = variance <= (_ROUNDING * mean) ** 2
    return _Summary(mean, np.where(is_constant, 0.0, variance)[()], runs)


@np.errstate(divide="ignore", invalid="ignore")
def _standardized(a: _Summary, b: _Summary, variance: Any) -> Any:
    """The difference of the means in standard deviations.

    It is 0 for equal constants, and infinite for unequal ones.
    """
    difference = a.mean - b.mean
    equal = (np.abs(difference) <= _ROUNDING * np.abs(a.mean)) & ~np.isnan(variance)
    return np.where(equal, 0.0, difference / np.sqrt(variance))[()]


def mean_interval(
    sample: ArrayLike, confidence: float = 0.95, axis: int = 0
) -> Interval:
    """The mean, with Student's confidence interval for it."""
    mean, variance, runs = _summary(sample, axis)
    quantile = special.stdtrit(runs - 1, (1 + confidence) / 2)
    margin = quantile * np.sqrt(variance / runs)
    return Interval(mean, mean - margin, mean + margin)


@np.errstate(divide="ignore", invalid="ignore")
def welch_test(
    first: ArrayLike,
    second: ArrayLike,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    axis: int = 0,
) -> TTest:
    """Welch's t-test of the first mean against the second.

    It agrees with `scipy.stats.ttest_ind(equal_var=False)`, and also answers where
    neither sample varies: equal constants give a two-sided p of 1, and unequal ones 0.
    """
    a = _summary(first, axis)
    b = _summary(second, axis)
    error_a = a.variance / a.runs
    error_b = b.variance / b.runs
    error = error_a + error_b
    freedom = error**2 / (error_a**2 / (a.runs - 1) + error_b**2 / (b.runs - 1))
    freedom = np.where(error == 0, 1.0, freedom)
    statistic = _standardized(a, b, error)
    if alternative == "less":
        return TTest(statistic, special.stdtr(freedom, statistic))
    if alternative == "greater":
        return TTest(statistic, special.stdtr(freedom, -statistic))
    return TTest(statistic, 2 * special.stdtr(freedom, -np.abs(statistic)))


@np.errstate(divide="ignore", invalid="ignore")
def effect_size(first: ArrayLike, second: ArrayLike, axis: int = 0) -> Any:
    """Cohen's d: the first mean less the second, in pooled standard deviations."""
    a = _summary(first, axis)
    b = _summary(second, axis)
    squares = (a.runs - 1) * a.variance + (b.runs - 1) * b.variance
    return _standardized(a, b, squares / (a.runs + b.runs - 2))
