"""The boosted trees that teach a table's network."""

import math

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingRegressor

from catneuro.data.outputs import as_targets
from catneuro.data.rows import Rows, Split
from catneuro.genome.lowering import Lowering
from catneuro.network.values import Input
from catneuro.training.flat_features import features_of
from catneuro.training.problem import Problem
from catneuro.training.trees.boosting import BoostingPlan, boost_folds

INPUTS = (Input("numbers", (3,)), Input("categories", (1,), levels=(12,)))
SPLIT = Split(*np.split(np.arange(3000), [1600, 2000]))
PLAN = BoostingPlan(rounds=150, rows=2000, rate=0.15)


def table(seed):
    """Encoded rows, a signal with a step and a product in it, and a generator."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(3000, 3))
    codes = rng.integers(12, size=3000)
    signal = (numbers[:, 0] > 0.3) * numbers[:, 1] + rng.normal(size=12)[codes]
    return np.column_stack([numbers, codes]).astype(np.float32), signal[:, None], rng


def boosted(dense, targets, loss, weights=None, deadline=math.inf):
    """The trees, and their probabilities or values for the test rows."""
    rows = Rows.of(dense, targets.astype(np.float32), weights)
    problem = Problem(rows, SPLIT, loss, Lowering(INPUTS, targets.shape[1], 1024))
    (trees,) = boost_folds(problem, [SPLIT], PLAN, deadline)
    outputs = trees.predict(features_of(INPUTS, dense[SPLIT.test]))
    return trees, as_targets(loss, outputs)


def error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth[SPLIT.test]) ** 2))


@pytest.mark.parametrize("seed", range(2))
def test_they_are_as_accurate_as_scikit_learns(seed):
    dense, signal, rng = table(seed)
    values = signal + rng.normal(0, 0.5, signal.shape)
    _, predicted = boosted(dense, values, "squared")
    peer = HistGradientBoostingRegressor(max_iter=50, categorical_features=[3])
    peer.fit(dense[SPLIT.train], values[SPLIT.train, 0])
    theirs = peer.predict(dense[SPLIT.test])[:, None]
    assert error(predicted, signal) < 1.05 * error(theirs, signal)


@pytest.mark.parametrize("classes", [2, 6])
def test_they_learn_soft_labels(classes):
    dense, signal, _ = table(classes)
    chances = softmax(signal * np.linspace(-1, 1, classes), 1)
    _, predicted = boosted(dense, chances, "divergence")
    assert error(predicted, chances) < 0.25 * error(chances.mean(0), chances)


def test_they_learn_several_labels_of_which_some_are_unknown():
    dense, signal, rng = table(0)
    chances = expit(np.hstack([2 * signal, 1 - signal]))
    given = np.where(rng.random(chances.shape) < 0.4, np.nan, chances)
    _, predicted = boosted(dense, given, "logistic")
    assert error(predicted, chances) < 0.3 * error(chances.mean(0), chances)


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_far_targets_do_no_harm_under_absolute_errors_or_small_weights(loss):
    dense, signal, rng = table(0)
    is_far = rng.random(3000) < 0.1
    weights = np.where(is_far, 1e-5, 1) if loss == "squared" else None
    _, predicted = boosted(dense, signal + 100 * is_far[:, None], loss, weights)
    assert error(predicted, signal) < 0.3


def test_noise_and_a_deadline_both_leave_few_trees():
    dense, signal, rng = table(0)
    assert len(boosted(dense, rng.normal(size=(3000, 1)), "squared")[0].trees) == 10
    assert len(boosted(dense, signal, "squared", deadline=0)[0].trees) == 10
