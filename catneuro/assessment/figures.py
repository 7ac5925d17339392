"""The usual figures of a model, on the rows and on each resample of them.

They equal scikit-learn's. They are written here as sums over rows, because calling it
for a thousand resamples would take longer than a search.
"""

from collections.abc import Sequence

import numpy as np

from catneuro.assessment.bootstrap import Bootstrap, ratio
from catneuro.assessment.truth import UNKNOWN, Truth, as_two_classes

Samples = dict[str, np.ndarray]
"""For each figure: its value on the rows, and then on each resample."""

_SMALLEST_PROBABILITY = 1e-30


def predicted_labels(probabilities: np.ndarray, offsets: Sequence[float]) -> np.ndarray:
    """The likeliest classes, after any `offsets` are added to the log-probabilities."""
    return (probabilities * np.exp(offsets or 0.0)).argmax(1)


def row_losses(truth: Truth, predictions: np.ndarray) -> np.ndarray:
    """Each row's log-loss; or its loss in each target, with NaN if that is missing."""
    if truth.multi_label:
        of_yes = np.log(np.maximum(predictions, _SMALLEST_PROBABILITY))
        of_no = np.log(np.maximum(1 - predictions, _SMALLEST_PROBABILITY))
        return -(truth.values * of_yes + (1 - truth.values) * of_no)
    if not truth.classifies:
        return (truth.values - predictions) ** 2
    logarithms = np.log(np.maximum(predictions, _SMALLEST_PROBABILITY))
    return -(truth.values * logarithms).sum(1)


def loss_samples(
    truth: Truth, predictions: np.ndarray, bootstrap: Bootstrap
) -> np.ndarray:
    """Log-loss, or the mean over the targets of their log-loss or RMSE."""
    losses = row_losses(truth, predictions)
    if truth.has_one_class:
        return bootstrap.means(losses, truth.labels != UNKNOWN)
    by_target = bootstrap.means(losses, ~np.isnan(losses))
    return defined_mean(by_target if truth.multi_label else np.sqrt(by_target))


def defined_mean(matrix: np.ndarray) -> np.ndarray:
    """The mean of each row's numbers that are not NaN."""
    return ratio(np.nansum(matrix, 1), (~np.isnan(matrix)).sum(1))


def class_figures(
    truth: Truth,
    probabilities: np.ndarray,
    offsets: Sequence[float],
    bootstrap: Bootstrap,
) -> Samples:
    """With two classes F1 is the second's, and else a mean over the rows' classes."""
    classes = np.arange(len(truth.names))
    labels = predicted_labels(probabilities, offsets)
    is_true = truth.labels[:, None] == classes
    is_predicted = labels[:, None] == classes
    hits = bootstrap.sums(is_true & is_predicted)
    true = bootstrap.sums(is_true)
    f1 = 2 * ratio(hits, true + bootstrap.sums(is_predicted))
    f1[true == 0] = np.nan
    scored = classes[1:] if len(classes) == 2 else classes
    areas = [_area(truth, probabilities, label, bootstrap) for label in scored]
    return {
        "accuracy": bootstrap.means(labels == truth.labels),
        "balanced_accuracy": defined_mean(ratio(hits, true)),
        "roc_auc": defined_mean(np.column_stack(areas)),
        "f1": defined_mean(f1[:, scored]),
        "log_loss": loss_samples(truth, probabilities, bootstrap),
    }


def said_yes(probabilities: np.ndarray, offsets: Sequence[float]) -> np.ndarray:
    """A multi-label model's answers, after any `offsets` are added to the log-odds."""
    return probabilities * np.exp(offsets or 0.0) > 1 - probabilities


def yes_no_figures(
    truth: Truth,
    probabilities: np.ndarray,
    offsets: Sequence[float],
    bootstrap: Bootstrap,
) -> Samples:
    """Each figure has a column for each target, and uses the rows that have it."""
    is_yes = truth.values == 1
    is_no = truth.values == 0
    known = is_yes | is_no
    said = said_yes(probabilities, offsets)
    yeses = bootstrap.sums(is_yes)
    f1 = 2 * ratio(bootstrap.sums(is_yes & said), yeses + bootstrap.sums(known & said))
    f1[yeses == 0] = np.nan
    recalls = bootstrap.means(said, is_yes) + bootstrap.means(~said, is_no)
    areas = [
        _area(truth.yes_or_no(place), as_two_classes(of_yes), 1, bootstrap)
        for place, of_yes in enumerate(probabilities.T)
    ]
    return {
        "accuracy": bootstrap.means(said == is_yes, known),
        "balanced_accuracy": recalls / 2,
        "roc_auc": np.column_stack(areas),
        "f1": f1,
        "log_loss": bootstrap.means(row_losses(truth, probabilities), known),
    }


def exact_matches(
    truth: Truth, probabilities: np.ndarray, offsets: Sequence[float]
) -> np.ndarray:
    """Whether all of each row's known answers are right."""
    is_wrong = said_yes(probabilities, offsets) == 1 - truth.values
    return ~is_wrong.any(1)


def _area(
    truth: Truth, probabilities: np.ndarray, label: int, bootstrap: Bootstrap
) -> np.ndarray:
    """The area under one class's ROC curve, resampled by DeLong's placement values."""
    positive = truth.labels == label
    negative = ~positive & (truth.labels != UNKNOWN)
    ranks = np.unique(probabilities[:, label], return_inverse=True)[1]

    def share_below(among: np.ndarray) -> np.ndarray:
        """For each row, the share of `among` that scores lower. Ties count half."""
        weights = np.bincount(ranks, truth.row_weights * among)
        return ratio(weights.cumsum() - weights / 2, weights.sum())[ranks]

    by_positives = bootstrap.means(share_below(negative), positive)
    by_negatives = bootstrap.means(1 - share_below(positive), negative)
    return np.clip(by_positives + by_negatives - by_positives[0], 0, 1)


def value_figures(truth: Truth, values: np.ndarray, bootstrap: Bootstrap) -> Samples:
    """Each figure has a column for each target, and uses the rows that have it."""
    known = ~np.isnan(truth.values)
    errors = truth.values - values
    squared = bootstrap.means(errors**2, known)
    # Taking off one of the values first keeps the digits of a target far from zero.
    first = truth.values[known.argmax(0), np.arange(known.shape[1])]
    shifted = truth.values - first
    mean_square = bootstrap.means(shifted**2, known)
    variance = mean_square - bootstrap.means(shifted, known) ** 2
    variance[variance <= 1e-12 * mean_square] = 0
    return {
        "r2": 1 - ratio(squared, variance),
        "mae": bootstrap.means(np.abs(errors), known),
        "rmse": np.sqrt(squared),
    }
