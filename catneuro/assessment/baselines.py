"""What a model is held against: a constant guess, a linear model and boosted trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from threadpoolctl import threadpool_limits

from catneuro.assessment.constant import Baseline, constant_guess
from catneuro.assessment.linear import Features, LinearModel, hard_labels
from catneuro.assessment.record import Predictor
from catneuro.assessment.truth import Truth, at_most

_ROUNDS = 100
_FEWEST_ROUNDS = 20
_FEWEST_ROWS = 1000
_MOST_CODE = 254
_CHUNK_ROWS = 10_000
# What one tree costs on one core: in itself, for each column, and for each cell.
_TREE_S = 1.5e-3
_COLUMN_S = 4e-5
_CELL_S = 5e-9
_ROW_S = 4e-8
# A plan that is this many times too slow even at its smallest is not run.
_TOO_SLOW = 3


def fit_baselines(
    linear: LinearModel,
    penalty: float,
    train: np.ndarray,
    scored: np.ndarray,
    seconds: float,
) -> dict[Predictor, Baseline]:
    """Fit each baseline to some rows, and predict others.

    Args:
        linear: The features and targets of all rows, and the kind of error.
        penalty: The linear model's, as `linear.tune` found it.
        train: The numbers of the rows to fit to.
        scored: The numbers of the rows to predict.
        seconds: About how long the boosting may take on one core. It limits the rows
            and rounds by a fixed rule, so the result does not depend on the clock.
            Boosting is left out if even a few rounds would take far longer.
    """
    truth = linear.truth
    baselines: dict[Predictor, Baseline] = {
        "constant": constant_guess(truth.take(train), len(scored), linear.absolute)
    }
    # More threads would round differently, and would stall on a busy machine.
    with threadpool_limits(1):
        baselines["linear"] = _linear(linear, penalty, train, scored)
        if plan := _plan(linear.features, truth, seconds):
            rows = at_most(train, plan.rows)
            baselines["boosting"] = _boosting(linear, plan.rounds, rows, scored)
    return baselines


def _linear(
    linear: LinearModel, penalty: float, train: np.ndarray, scored: np.ndarray
) -> Baseline:
    fit = linear.fit(train, penalty)
    chunks = np.array_split(scored, 1 + len(scored) // _CHUNK_ROWS)
    outputs = np.vstack([fit.outputs(linear.features.one_hot(rows)) for rows in chunks])
    if linear.truth.multi_label:
        outputs = expit(outputs)
    elif linear.truth.classifies:
        outputs = softmax(outputs, 1)
    return Baseline(outputs, len(linear.training_rows(train)))


@dataclass(frozen=True)
class _Plan:
    rows: int
    rounds: int


def _plan(features: Features, truth: Truth, seconds: float) -> _Plan | None:
    """Fewer rows are taken first, and then fewer rounds."""
    outputs = len(truth.names)
    trees = 1 if truth.has_one_class and outputs == 2 else outputs
    fixed_s = trees * (_TREE_S + _COLUMN_S * features.columns)
    row_s = trees * (_ROW_S + _CELL_S * features.columns)
    if truth.has_one_class:
        row_s *= np.count_nonzero(truth.values) / len(truth)
    # Where the trees themselves take most of the time, fewer rows would save little.
    rows = max(seconds / _ROUNDS - fixed_s, fixed_s / 2) / row_s
    rows = min(max(rows, _FEWEST_ROWS), len(truth))
    rounds = seconds / (fixed_s + rows * row_s)
    if _TOO_SLOW * rounds < _FEWEST_ROUNDS:
        return None
    return _Plan(int(rows), int(np.clip(round(rounds), _FEWEST_ROUNDS, _ROUNDS)))


def _matrix(features: Features, rows: np.ndarray) -> np.ndarray:
    if features.codes is None:
        return features.numbers[rows]
    codes = np.minimum(features.codes[rows], _MOST_CODE)
    return np.hstack([features.numbers[rows], codes])


def _boosting(
    linear: LinearModel, rounds: int, train: np.ndarray, scored: np.ndarray
) -> Baseline:
    """With scikit-learn's defaults. Fewer rounds take longer, damped steps."""
    features = linear.features
    truth = linear.truth.take(train)
    options: dict[str, Any] = {
        "categorical_features": np.arange(features.columns)
        >= features.numbers.shape[1],
        # Its own validation split would know nothing of groups or times.
        "early_stopping": False,
        "max_iter": rounds,
        "random_state": 0,
    }
    if rounds < _ROUNDS:
        options["learning_rate"] = 0.1 * (_ROUNDS / rounds) ** 0.75
        options["l2_regularization"] = 1.0
    known = _matrix(features, train)
    unseen = _matrix(features, scored)
    predictions = constant_guess(truth, len(scored), linear.absolute).predictions.copy()
    if truth.has_one_class:
        return Baseline(_probabilities(truth, known, unseen, options), len(train))
    if truth.multi_label:
        for place in np.flatnonzero(~np.isnan(truth.values).all(0)).tolist():
            own = truth.yes_or_no(place)
            predictions[:, place] = _probabilities(own, known, unseen, options)[:, 1]
        return Baseline(predictions, len(train))
    options["loss"] = "absolute_error" if linear.absolute else "squared_error"
    for place, values in enumerate(truth.values.T):
        has_value = ~np.isnan(values)
        if has_value.any():
            own_weights = _unless_equal(truth.row_weights[has_value])
            model = HistGradientBoostingRegressor(**options)
            model.fit(known[has_value], values[has_value], sample_weight=own_weights)
            predictions[:, place] = model.predict(unseen)
    return Baseline(predictions, len(train))


def _probabilities(
    truth: Truth, known: np.ndarray, unseen: np.ndarray, options: dict[str, Any]
) -> np.ndarray:
    """Of the classes for the `unseen` rows, by trees fitted to the `known` ones."""
    probabilities = constant_guess(truth, len(unseen)).predictions.copy()
    rows, labels, weights = hard_labels(truth)
    present = np.unique(labels)
    if len(present) > 1:
        model = HistGradientBoostingClassifier(**options)
        model.fit(known[rows], labels, sample_weight=_unless_equal(weights))
        # The classes that it never saw keep the constant guess's small share.
        share = probabilities[0, present].sum()
        probabilities[:, present] = share * model.predict_proba(unseen)
    return probabilities


def _unless_equal(weights: np.ndarray) -> np.ndarray | None:
    """Boosting is much slower with weights."""
    return weights if np.ptp(weights) else None
