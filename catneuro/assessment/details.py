"""Where a model errs: its confusion matrix, its calibration and its residuals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from catneuro.assessment.bootstrap import share_of
from catneuro.assessment.figures import said_yes
from catneuro.assessment.record import (
    Answers,
    Calibration,
    CalibrationBin,
    Confusion,
    ResidualBin,
    Residuals,
)
from catneuro.assessment.truth import UNKNOWN, Truth, as_two_classes

_MOST_CLASSES = 30
_OTHER_CLASSES = "(others)"
_CALIBRATION_BINS = 10
_RESIDUAL_BINS = 20
_BIN_ROWS = 10
_HISTOGRAM_BARS = 21


def confusion(truth: Truth, labels: np.ndarray) -> Confusion:
    known = truth.labels != UNKNOWN
    true = truth.labels[known]
    frequency = np.bincount(true, minlength=len(truth.names))
    shown = np.sort(np.argsort(-frequency, kind="stable")[:_MOST_CLASSES])
    classes = [truth.names[label] for label in shown]
    if len(shown) < len(truth.names):
        classes.append(_OTHER_CLASSES)
    places = np.full(len(truth.names), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(classes), len(classes)))
    weights = truth.row_weights / truth.row_weights.mean()
    np.add.at(counts, (places[true], places[labels[known]]), weights[known])
    return Confusion(classes=classes, counts=counts.round(2).tolist())


def answers(
    truth: Truth, probabilities: np.ndarray, offsets: Sequence[float]
) -> list[Answers]:
    """For each target of a multi-label task."""
    said = said_yes(probabilities, offsets).astype(int)
    return [
        Answers(
            target=name,
            counts=confusion(truth.yes_or_no(place), said[:, place]).counts,
            threshold=float(expit(-offsets[place])) if offsets else 0.5,
        )
        for place, name in enumerate(truth.names)
    ]


def _bins(predicted: np.ndarray, most: int) -> list[np.ndarray]:
    """The row numbers in bins of equal size. Equal predictions stay together."""
    count = max(1, min(most, len(predicted) // _BIN_ROWS))
    order = np.argsort(predicted, kind="stable")
    ordered = predicted[order]
    firsts = ordered[np.arange(count) * len(order) // count]
    starts = np.unique(np.searchsorted(ordered, firsts))
    return np.split(order, starts[1:])


def calibration(truth: Truth, probabilities: np.ndarray) -> Calibration:
    """Of the second of two classes, or else of each row's likeliest class."""
    is_binary = len(truth.names) == 2
    rows = np.arange(len(truth))
    classes = np.ones_like(rows) if is_binary else probabilities.argmax(1)
    predicted = probabilities[rows, classes]
    observed = truth.values[rows, classes]
    bins = []
    error = 0.0
    for members in _bins(predicted, _CALIBRATION_BINS):
        weights = truth.row_weights[members]
        mean = float(np.average(predicted[members], weights=weights))
        share = float(np.average(observed[members], weights=weights))
        figure = share_of(share, weights.sum() ** 2 / (weights**2).sum())
        bins.append(CalibrationBin(rows=len(members), predicted=mean, observed=figure))
        error += abs(mean - share) * weights.sum() / truth.row_weights.sum()
    return Calibration(of=truth.names[1] if is_binary else None, bins=bins, error=error)


def yes_no_calibration(truth: Truth, probabilities: np.ndarray) -> Calibration:
    """Of the known answers of all targets together."""
    known = ~np.isnan(truth.values)
    weights = truth.row_weights[known.nonzero()[0]]
    pooled = Truth(as_two_classes(truth.values[known]), ("no", "yes"), True, weights)
    return calibration(pooled, as_two_classes(probabilities[known]))


def residuals(truth: Truth, values: np.ndarray) -> list[Residuals]:
    """Of each numeric target that has enough rows for none to be recognised."""
    found = []
    for place, name in enumerate(truth.names):
        known = ~np.isnan(truth.values[:, place])
        if known.sum() >= _BIN_ROWS:
            actual = truth.values[known, place]
            found.append(_residuals_of(name, actual, values[known, place]))
    return found


def _residuals_of(name: str, actual: np.ndarray, predicted: np.ndarray) -> Residuals:
    bins = []
    for members in _bins(predicted, _RESIDUAL_BINS):
        errors = actual[members] - predicted[members]
        low, high = predicted[members].mean() + np.quantile(errors, [0.1, 0.9])
        bins.append(
            ResidualBin(
                rows=len(members),
                predicted=predicted[members].mean(),
                actual=actual[members].mean(),
                low=low,
                high=high,
            )
        )
    errors = actual - predicted
    reach = np.quantile(np.abs(errors), 0.98) or 1.0
    counts, edges = np.histogram(
        errors.clip(-reach, reach), _HISTOGRAM_BARS, (-reach, reach)
    )
    return Residuals(
        target=name, bins=bins, edges=edges.tolist(), counts=counts.tolist()
    )
