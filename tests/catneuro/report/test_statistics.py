import numpy as np
import pytest
from scipy import stats

from catneuro.report.statistics import effect_size, mean_interval, welch_test

RNG = np.random.default_rng(0)
FIRST = RNG.normal(0, 1, (12, 5))
SECOND = RNG.normal(0.5, 3, (7, 5))


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_welch_test_agrees_with_scipy(alternative):
    expected = stats.ttest_ind(FIRST, SECOND, equal_var=False, alternative=alternative)
    np.testing.assert_allclose(
        welch_test(FIRST, SECOND, alternative), (expected.statistic, expected.pvalue)
    )
    np.testing.assert_allclose(
        welch_test(FIRST.T, SECOND.T, alternative, axis=1).p_value,
        expected.pvalue,
    )


def test_the_interval_agrees_with_scipy():
    expected = stats.ttest_1samp(FIRST, 0).confidence_interval(0.9)
    np.testing.assert_allclose(
        mean_interval(FIRST, 0.9), (FIRST.mean(0), expected.low, expected.high)
    )


def test_effect_size_is_in_pooled_deviations():
    assert effect_size([3, 5, 7], [0, 2, 4]) == pytest.approx(1.5)


def test_constant_samples_differ_surely_or_not_at_all():
    assert welch_test([0.1] * 30, [0.1] * 7).p_value == 1
    assert welch_test([0.1] * 30, [0.2] * 7).p_value == 0
    assert effect_size([0.1] * 30, [0.1] * 7) == 0


@pytest.mark.filterwarnings("error")
def test_one_run_gives_no_verdict():
    assert np.isnan(welch_test([1.0], [1.0, 1.0]).p_value)
    assert np.isnan(effect_size([1.0], [2.0]))
    assert mean_interval([3.0]).mean == 3
    assert np.isnan(mean_interval([3.0]).low)
