"""The metrics that a search on a table can aim at.

They take a network's outputs and the rows that it was given.
"""

from typing import Literal, get_args

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.metrics import roc_auc_score

from catneuro.data.rows import Rows

ClassMetric = Literal["log_loss", "accuracy", "balanced_accuracy", "f1", "roc_auc"]
ValueMetric = Literal["rmse", "mae", "r2"]
Metric = Literal[ClassMetric, ValueMetric]
CLASS_METRICS: tuple[Metric, ...] = get_args(ClassMetric)
VALUE_METRICS: tuple[Metric, ...] = get_args(ValueMetric)

_LOSSES = ("log_loss", "rmse", "mae")  # for all others, higher is better and 1 is best
_TIE_BREAK = 1e-3
_SHARPNESS_RANGE = (0.2, 3.0)


def _weights(rows: Rows) -> np.ndarray:
    return rows.sample_weight.prod(1, dtype=float)


def inverse_temperature(logits: np.ndarray, rows: Rows) -> float:
    """The factor on the logits that gives the lowest log-loss: an inverse temperature,
    found by Newton's method.

    Targets are softened by one row's worth, as Platt does, so that a few rows without a
    mistake prove no certainty.
    """
    logits = logits - logits.max(1, keepdims=True)
    weights = _weights(rows)
    softening = 1 / (rows.size + 2)
    factor = 1.0
    wanted = (1 - softening) * (rows.targets * logits).sum(1) + softening * logits.mean(
        1
    )
    for _ in range(5):
        odds = np.exp(logits * np.float32(factor))
        weighted = odds * logits
        total = odds.sum(1)
        mean = weighted.sum(1) / total
        moments = mean - wanted, (weighted * logits).sum(1) / total - mean**2
        # BLAS would round by its number of threads
        slope, curve = ((weights * each).sum() for each in moments)
        step = np.clip(slope / max(curve, 1e-12), -factor, factor / 2)
        factor = float(np.clip(factor - step, *_SHARPNESS_RANGE))
    return factor


def _of_values(
    metric: Metric, outputs: np.ndarray, rows: Rows, scales: np.ndarray | float
) -> float:
    weights = _weights(rows)[:, None] * ~np.isnan(rows.targets)
    targets = np.nan_to_num(rows.targets)
    seen = weights.any(0)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weights * values).sum(0) / np.where(seen, weights.sum(0), 1)

    misses = outputs.astype(float) - targets
    if metric == "r2":
        return float(
            (
                1
                - mean(misses**2)
                / np.maximum(mean((targets - mean(targets)) ** 2), 1e-6)
            )[seen].mean()
        )
    return float(
        (
            scales
            * (mean(np.abs(misses)) if metric == "mae" else np.sqrt(mean(misses**2)))
        )[seen].mean()
    )


def _of_classes(metric: Metric, logits: np.ndarray, rows: Rows) -> float:
    weights = _weights(rows)
    count = logits.shape[1]
    if metric == "log_loss":
        return float(
            np.average(-(rows.targets * log_softmax(logits, 1)).sum(1), weights=weights)
        )
    truth = rows.targets.argmax(1)
    guess = logits.argmax(1)
    actual = np.bincount(truth, weights, count)
    hits = np.bincount(truth, weights * (truth == guess), count)
    if metric == "roc_auc":
        chances = softmax(logits.astype(float), 1)
        classes = np.flatnonzero(actual)
        areas = [
            roc_auc_score(truth == k, chances[:, k], sample_weight=weights)
            for k in classes
            if len(classes) > 1
        ]
        return float(np.mean(areas or 0.5))
    if metric == "f1":
        return float(
            np.mean(
                2
                * hits[actual > 0]
                / (actual + np.bincount(guess, weights, count))[actual > 0]
            )
        )
    return float(
        hits.sum() / actual.sum()
        if metric == "accuracy"
        else np.mean(hits[actual > 0] / actual[actual > 0])
    )


def measure(
    metric: Metric, outputs: np.ndarray, rows: Rows, scales: tuple[float, ...] = ()
) -> float:
    """As it is usually reported: the mean over outputs or classes, and with `scales` in
    the targets' own units.
    """
    if metric in VALUE_METRICS:
        return _of_values(metric, outputs, rows, np.array(scales) if scales else 1.0)
    return _of_classes(metric, outputs, rows)


def calibration(metric: Metric, outputs: np.ndarray, rows: Rows) -> float:
    """The factor by which a model's outputs are multiplied before it is judged or
    handed over.
    """
    return inverse_temperature(outputs, rows) if metric in CLASS_METRICS else 1.0


def judge(metric: Metric, outputs: np.ndarray, rows: Rows) -> float:
    """A loss from 0 up for ranking networks, or NaN for one that diverged.

    Log-loss breaks the ties of a count.
    """
    if not np.abs(outputs).max() < 1e9:
        return np.nan
    outputs = outputs * np.float32(calibration(metric, outputs, rows))
    if metric in _LOSSES:
        return measure(metric, outputs, rows)
    ties = (
        _TIE_BREAK * measure("log_loss", outputs, rows)
        if metric in CLASS_METRICS
        else 0
    )
    return min(1 - measure(metric, outputs, rows) + ties, 1e9)
