import numpy as np
import pytest
from scipy.stats import norm

from catneuro.search.forecast import Forecast
from catneuro.search.merit import log_expected_improvement
from catneuro.search.warping import Warp


def test_the_forecast_finds_the_features_that_matter_and_doubts_what_is_far_away():
    rng = np.random.default_rng(0)
    seen, unseen = rng.normal(size=(2, 100, 20))

    def truth(rows):
        return (rows[:, 0] + np.cos(2 * rows[:, 1])) / 1.2

    targets = truth(seen) + 0.2 * rng.normal(size=100)
    forecast = Forecast(0.29 * seen, targets, 20, None, steps=12)
    mean, deviation = forecast.predict(0.29 * np.vstack([unseen, unseen[:1] + 9]))
    assert np.corrcoef(mean[:-1], truth(unseen))[0, 1] > 0.9
    assert deviation[-1] > deviation[:-1].max()


@pytest.mark.parametrize("noise", [0.03, 0.5])
def test_the_noise_is_found_also_by_one_step_at_a_time(noise):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-0.5, 0.5, (80, 2))
    targets = 1.4 * np.sin(7 * rows[:, 0]) + noise * rng.normal(size=80)
    fit = None
    for _ in range(25):
        forecast = Forecast(rows, targets, 2, fit, steps=1)
        fit = forecast.fit
    assert forecast.noise**0.5 == pytest.approx(noise, rel=0.3)
    assert fit == Forecast(rows, targets, 2, None, steps=25).fit


def test_an_expected_row_has_the_effect_of_one_that_turned_out_as_forecast():
    rng = np.random.default_rng(0)
    rows, others = rng.uniform(-0.5, 0.5, (2, 12, 3))
    targets = rng.normal(size=10)
    forecast = Forecast(rows[:10], targets, 3, None, steps=1)
    believed = np.append(targets, forecast.predict(rows[10:])[0])
    forecast.expect(rows[10])
    forecast.expect(rows[11])
    observed = Forecast(rows, believed, 3, None, steps=1)
    np.testing.assert_allclose(forecast.predict(others), observed.predict(others))


def test_the_expected_improvement_follows_its_formula_and_never_stops_falling():
    means = np.linspace(-8, 8, 17)
    exact = 2 * norm.pdf(means / 2) - means * norm.cdf(-means / 2)
    logs = log_expected_improvement(0, means, np.full(17, 2.0))
    np.testing.assert_allclose(np.exp(logs) * norm.pdf(0), exact)
    far = log_expected_improvement(0, np.linspace(-900, 900, 301), np.ones(301))
    assert (np.diff(far) < 0).all()


def test_a_warp_keeps_the_better_half_to_scale_and_can_be_undone():
    values = np.array([1.0, 2, 4, 8, 1e9, np.nan, np.nan])
    warp = Warp(values, fitness=np.array([0, 0, 0, 0, 0, 0.5, 0]))
    gaps = np.diff(warp.targets)
    assert (gaps > 0).all()
    assert gaps[1] == pytest.approx(2 * gaps[0])
    np.testing.assert_allclose(warp.values_of(warp.targets[:5]), values[:5])
    assert warp.target_of(0) == pytest.approx(warp.targets[0] - gaps[0])
