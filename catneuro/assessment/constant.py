"""The simplest baseline: the same guess for every row."""

from dataclasses import dataclass

import numpy as np

from catneuro.assessment.truth import Truth

# A class that no row has counts as this share of a row.
_UNSEEN_ROWS = 0.01


@dataclass(frozen=True)
class Baseline:
    """A baseline's probabilities or values, and how many rows it was fitted to."""

    predictions: np.ndarray
    training_rows: int


def constant_guess(truth: Truth, rows: int, absolute: bool = False) -> Baseline:
    """The classes' shares or the targets' means, repeated for so many rows.

    If errors are `absolute`, the best guess is the median instead.
    """
    weights = truth.row_weights / truth.row_weights.mean()
    if truth.multi_label:
        known = weights @ ~np.isnan(truth.values)
        yeses = weights @ np.nan_to_num(truth.values)
        guess = (yeses + _UNSEEN_ROWS) / (known + 2 * _UNSEEN_ROWS)
    elif truth.classifies:
        counts = np.maximum(weights @ truth.values, _UNSEEN_ROWS)
        guess = counts / counts.sum()
    else:
        guess = np.array([_centre(each, weights, absolute) for each in truth.values.T])
    return Baseline(np.broadcast_to(guess, (rows, len(guess))), len(truth))


def _centre(values: np.ndarray, weights: np.ndarray, absolute: bool) -> float:
    known = ~np.isnan(values)
    if not known.any():
        return 0.0
    if absolute:
        return float(
            np.quantile(
                values[known], 0.5, weights=weights[known], method="inverted_cdf"
            )
        )
    return float(np.average(values[known], weights=weights[known]))
