"""Fitting the decision rule of a classifier to a metric of its labels.

The likeliest class is the best guess only if all mistakes cost alike. For F1, or for a
user's own costs, a rare class should be predicted from a lower probability.
"""

import functools
import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from catneuro.data.rows import Rows
from catneuro.training.metrics import Metric, by_target, yes_no_score

_THRESHOLDS = 41
_FARTHEST_LOGIT = 6.0
_PRIOR_POWERS = np.linspace(0, 1.2, 13)
# The best single score on so few rows is partly luck, so neighbours are averaged.
_SMOOTHING_STEPS = 1.5
_ENOUGH_RARE_ROWS = 100
_RARE_ROWS_TO_FIT = 300
_MOST_DRAWN_ROWS = 20_000
_STEADYING = 1000
_SURE_LOGIT = 12.0
# The likeliest class is already the best guess for these, or they need no guess.
_NEED_NONE = ("log_loss", "roc_auc", "accuracy", "balanced_accuracy")
_MEANS_OVER_TARGETS = {
    "f1": "f1",
    "f1_macro": "f1",
    "f1_weighted": "f1",
    "balanced_accuracy": "balanced_accuracy",
}
_SHARED_OFFSETS = np.linspace(-3, 3, 25)

Offsets = tuple[float, ...]


def with_fitted_offsets(metric: Metric, logits: np.ndarray, rows: Rows) -> Metric:
    """The metric with the offsets under which those calibrated logits score best.

    It has none if it scores probabilities, or if no offsets help.
    """
    metric = replace(metric, offsets=())
    if metric.multi_label:
        return replace(metric, offsets=_yes_no_offsets(metric, logits, rows))
    if not _takes_offsets(metric, logits, rows):
        return metric
    return replace(metric, offsets=_class_offsets(metric, logits, rows))


def _class_offsets(metric: Metric, logits: np.ndarray, rows: Rows) -> Offsets:
    candidates = _candidates(logits, rows)
    return _best_of(candidates, metric, *_with_drawn_labels(logits, rows))


def _best_of(
    candidates: np.ndarray, metric: Metric, logits: np.ndarray, rows: Rows
) -> Offsets:
    """The best row of offsets, if it is better than none."""
    sign = 1 if metric.higher_is_better else -1
    scores = sign * np.array([metric.measure(logits + row, rows) for row in candidates])
    if not np.isfinite(scores).any():
        return ()
    scores[~np.isfinite(scores)] = scores[np.isfinite(scores)].min()
    best = gaussian_filter1d(scores, _SMOOTHING_STEPS, mode="nearest").argmax()
    if scores[best] <= sign * metric.measure(logits, rows):
        return ()
    return tuple(candidates[best].round(4).tolist())


def _yes_no_offsets(metric: Metric, logits: np.ndarray, rows: Rows) -> Offsets:
    """A threshold for each target, if the metric is a mean over the targets."""
    name = _MEANS_OVER_TARGETS.get(metric.name)
    if name is None:
        return _shared_offsets(metric, logits, rows)
    score = functools.partial(yes_no_score, name)
    of_one = Metric(name, True, True, score, score)
    offsets = []
    for own_logits, own_rows in by_target(logits, rows):
        found = _class_offsets(of_one, own_logits, own_rows) if own_rows.size else ()
        offsets.append(found[1] if found else 0.0)
    return tuple(offsets) if any(offsets) else ()


def _shared_offsets(metric: Metric, logits: np.ndarray, rows: Rows) -> Offsets:
    """One threshold for all targets, as suits a metric that pools their answers."""
    if metric.name in _NEED_NONE or not _weighs_both_answers(metric, logits, rows):
        return ()
    candidates = np.outer(_SHARED_OFFSETS, np.ones(logits.shape[1]))
    return _best_of(candidates, metric, logits, rows)


def _weighs_both_answers(metric: Metric, logits: np.ndarray, rows: Rows) -> bool:
    """As `_scores_labels` and not `_is_one_sided`, for yes/no targets."""

    def score(is_yes: np.ndarray) -> float:
        return metric.measure(np.where(is_yes, _SURE_LOGIT, -_SURE_LOGIT), rows)

    shuffled = np.random.default_rng(0).permutation(logits - logits.mean(0))
    if not math.isclose(metric.measure(shuffled, rows), score(shuffled > 0)):
        return False
    truth = rows.targets == 1
    # Each row and each target keeps a yes, so that precision stays defined.
    spared = (truth.cumsum(0) == 1) | (truth.cumsum(1) == 1)
    return score(truth) not in (score(truth & spared), score(np.ones_like(truth)))


def steadied(metric: Metric, logits: np.ndarray, rows: Rows) -> Metric:
    """The metric, ranking mostly by log-loss if it would count only a few rare rows.

    Such a count is largely luck. With a fitted threshold, the best probabilities also
    give the best labels.
    """
    if metric.multi_label:
        has_enough = np.nansum(rows.targets, 0).min() >= _ENOUGH_RARE_ROWS
        takes_offsets = bool(metric.offsets)
    else:
        has_enough = _rare_rows(rows) >= _ENOUGH_RARE_ROWS
        takes_offsets = not has_enough and _takes_offsets(metric, logits, rows)
    if has_enough or not takes_offsets:
        return metric
    return replace(metric, tie_break=_STEADYING * metric.tie_break)


def _takes_offsets(metric: Metric, logits: np.ndarray, rows: Rows) -> bool:
    if not metric.classifies or metric.name in _NEED_NONE:
        return False
    metric = replace(metric, offsets=())
    return _scores_labels(metric, logits, rows) and not _is_one_sided(metric, rows)


def _rare_rows(rows: Rows) -> float:
    """How many rows are outside the commonest class."""
    counts = rows.targets.sum(0)
    return float(counts.sum() - counts.max())


def _with_drawn_labels(logits: np.ndarray, rows: Rows) -> tuple[np.ndarray, Rows]:
    """The rows, and copies with labels drawn from the logits until enough are rare.

    The best threshold for a few rare rows is mostly luck, and calibrated probabilities
    tell what more rows would show.
    """
    wanted = int(_RARE_ROWS_TO_FIT / max(_rare_rows(rows), 1))
    copies = min(wanted, _MOST_DRAWN_ROWS // len(logits))
    if copies < 2:
        return logits, rows
    places = np.tile(np.arange(len(logits)), copies)
    noise = np.random.default_rng(0).gumbel(size=logits[places].shape)
    labels = (logits[places] + noise).argmax(1)
    targets = np.eye(logits.shape[1], dtype=rows.targets.dtype)[labels]
    targets[: len(logits)] = rows.targets
    return logits[places], rows.take(places)._replace(targets=targets)


def _candidates(logits: np.ndarray, rows: Rows) -> np.ndarray:
    """A row of offsets for each rule to try, with similar rules side by side.

    Two classes get every threshold. More get their probabilities divided by a power of
    their shares (Menon et al. 2021).
    """
    if logits.shape[1] > 2:
        counts = rows.sample_weight.prod(1) @ rows.targets + 1
        return -_PRIOR_POWERS[:, None] * np.log(counts / counts.max())
    margins = (logits[:, 1] - logits[:, 0]).clip(-_FARTHEST_LOGIT, _FARTHEST_LOGIT)
    thresholds = np.linspace(margins.min(), margins.max(), _THRESHOLDS)
    return np.column_stack([np.zeros(_THRESHOLDS), -thresholds])


def _certain(labels: np.ndarray, classes: int) -> np.ndarray:
    """Logits that say those labels and nothing more."""
    return _SURE_LOGIT * np.eye(classes, dtype=np.float32)[labels]


def _scores_labels(metric: Metric, logits: np.ndarray, rows: Rows) -> bool:
    """Whether the metric sees only the likeliest classes, not their probabilities."""
    # A poor model, as a perfect ranking would score the same as its labels.
    shuffled = np.random.default_rng(0).permutation(logits - logits.mean(0))
    labels = _certain(shuffled.argmax(1), logits.shape[1])
    return math.isclose(metric.measure(shuffled, rows), metric.measure(labels, rows))


def _is_one_sided(metric: Metric, rows: Rows) -> bool:
    """Whether one kind of mistake is free, as in precision and recall.

    The best threshold for such a metric would predict one class almost always.
    """
    classes = rows.targets.shape[1]
    if classes > 2:
        return False
    truth = rows.targets.argmax(1)
    perfect = metric.measure(_certain(truth, classes), rows)
    for label in (0, 1):
        mistaken = truth.copy()
        mistaken[np.flatnonzero(truth == label)[::2]] = 1 - label
        if metric.measure(_certain(mistaken, classes), rows) == perfect:
            return True
    return False
