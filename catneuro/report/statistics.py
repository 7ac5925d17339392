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


class Summary(NamedTuple):
    """All that the tests need of a sample.

    Each accepts one in place of the runs themselves.
    """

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


def summarize(sample: ArrayLike | Summary, axis: int = 0) -> Summary:
    """The mean, the unbiased variance and the number of runs."""
    if isinstance(sample, Summary):
        return sample
    values = np.asarray(sample, dtype=np.float64)
    runs = values.shape[axis]
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = values.sum(axis) / runs
        variance = np.square(values - np.expand_dims(mean, axis)).sum(axis) / max(
            runs - 1, 0
        )
    return Summary(
        mean, np.where(variance <= (_ROUNDING * mean) ** 2, 0.0, variance)[()], runs
    )


def _standardized(a: Summary, b: Summary, variance: Any) -> Any:
    """The difference of the means in standard deviations: 0 for equal constants,
    infinite for unequal ones.
    """
    difference = a.mean - b.mean
    equal = (np.abs(difference) <= _ROUNDING * np.abs(a.mean)) & ~np.isnan(variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(equal, 0.0, difference / np.sqrt(variance))[()]


def mean_interval(
    sample: ArrayLike | Summary, confidence: float = 0.95, axis: int = 0
) -> Interval:
    """The mean, with Student's confidence interval for it."""
    mean, variance, runs = summarize(sample, axis)
    half_width = special.stdtrit(runs - 1, (1 + confidence) / 2) * np.sqrt(
        variance / runs
    )
    return Interval(mean, mean - half_width, mean + half_width)


def welch_test(
    first: ArrayLike | Summary,
    second: ArrayLike | Summary,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    axis: int = 0,
) -> TTest:
    """Welch's t-test of the first mean against the second.

    It agrees with `scipy.stats.ttest_ind(equal_var=False)`, and also answers where
    neither sample varies: equal constants give a two-sided p of 1, and unequal ones 0.
    """
    a = summarize(first, axis)
    b = summarize(second, axis)
    with np.errstate(divide="ignore", invalid="ignore"):
        error_a = a.variance / a.runs
        error_b = b.variance / b.runs
        freedom = (error_a + error_b) ** 2 / (
            error_a**2 / (a.runs - 1) + error_b**2 / (b.runs - 1)
        )
    freedom = np.where(error_a + error_b == 0, 1.0, freedom)
    statistic = _standardized(a, b, error_a + error_b)
    if alternative == "two-sided":
        return TTest(statistic, 2 * special.stdtr(freedom, -np.abs(statistic)))
    return TTest(
        statistic,
        special.stdtr(freedom, {"less": statistic, "greater": -statistic}[alternative]),
    )


def effect_size(
    first: ArrayLike | Summary, second: ArrayLike | Summary, axis: int = 0
) -> Any:
    """Cohen's d: the first mean less the second, in pooled standard deviations."""
    a = summarize(first, axis)
    b = summarize(second, axis)
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = ((a.runs - 1) * a.variance + (b.runs - 1) * b.variance) / (
            a.runs + b.runs - 2
        )
    return _standardized(a, b, pooled)
