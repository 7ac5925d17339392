"""The baselines must be as strong as scikit-learn's, on any kind of target."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor

from catneuro.assessment.baselines import fit_baselines
from catneuro.assessment.linear import Features, LinearModel
from catneuro.assessment.truth import Truth

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(600, 2))
CODES = RNG.integers(0, 3, (600, 1))
TRAIN, VALIDATION, TEST = np.split(np.arange(600), [400, 500])
KNOWN = np.arange(500)


def predictions(truth, features=None, seconds=0.15, absolute=False):
    features = features or Features(NUMBERS, CODES, (3,))
    linear = LinearModel(features, truth, 1.0, absolute)
    penalty, _ = linear.tune([(TRAIN, VALIDATION)])
    baselines = fit_baselines(linear, penalty, KNOWN, TEST, seconds)
    return {name: each.predictions for name, each in baselines.items()}


def test_with_time_enough_the_boosting_is_scikit_learns_default():
    values = NUMBERS.prod(1, keepdims=True)
    found = predictions(Truth(values, ("y",), False), Features(NUMBERS), seconds=10)
    default = HistGradientBoostingRegressor().fit(NUMBERS[KNOWN], values[KNOWN, 0])
    np.testing.assert_allclose(found["boosting"][:, 0], default.predict(NUMBERS[TEST]))


def test_soft_labels_are_learned_and_a_class_without_rows_keeps_its_place():
    logits = np.column_stack([NUMBERS[:, 0], np.full(600, -np.inf), 2 * (CODES == 1)])
    chances = softmax(logits, 1)
    found = predictions(Truth(chances, tuple("abc"), True))
    errors = {name: np.abs(each - chances[TEST]).mean() for name, each in found.items()}
    assert errors["linear"] < 0.005
    assert errors["boosting"] < 0.04 < 0.1 < errors["constant"]


def test_weights_count_in_every_baseline():
    labels = np.arange(600) % 2
    truth = Truth(np.eye(2)[labels], ("a", "b"), True, weights=1.0 + 3 * labels)
    for each in predictions(truth, Features(np.sign(NUMBERS))).values():
        assert each[:, 1].mean() == pytest.approx(0.8, abs=0.03)


def test_absolute_errors_are_not_led_astray_by_one_far_target():
    clean = NUMBERS[:, :1] + (CODES == 2)
    values = clean.copy()
    values[3] = 1e8
    values[5::7] = np.nan
    found = predictions(Truth(values, ("y",), False), absolute=True)
    errors = {name: np.abs(each - clean[TEST]).mean() for name, each in found.items()}
    assert errors["linear"] < 0.02
    assert errors["boosting"] < 0.3 < errors["constant"] < 1.2


def test_boosting_is_left_out_where_it_would_take_far_too_long():
    truth = Truth(np.eye(200)[np.arange(600) % 200], ("",) * 200, True)
    assert list(predictions(truth)) == ["constant", "linear"]
