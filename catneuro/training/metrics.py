"""The metric that a search aims at: built in, scikit-learn's, or the user's own.

A metric takes a network's outputs, which are logits or standardised values, and the
rows that the network was given.
"""

import functools
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import sklearn
from scipy.special import log_softmax, softmax
from sklearn import metrics

from catneuro.data.outputs import as_targets, loss_for
from catneuro.data.rows import Rows
from catneuro.data.targets import Target
from catneuro.training.scorers import MetricError, adapt, name_of

ClassMetric = Literal["log_loss", "accuracy", "balanced_accuracy", "f1", "roc_auc"]
ValueMetric = Literal["rmse", "mae", "r2"]
CLASS_METRICS: tuple[str, ...] = get_args(ClassMetric)
VALUE_METRICS: tuple[str, ...] = get_args(ValueMetric)

Score = Callable[[np.ndarray, Rows], float]

_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")
_TIE_BREAK = 1e-3
_LARGEST_OUTPUT = 1e9
_INVERSE_TEMPERATURE_RANGE = (0.2, 3.0)
_NEWTON_STEPS = 5


@dataclass(frozen=True)
class Metric:
    """Scores a network's outputs. `resolve_metric` makes one.

    Args:
        name: What the metric is called in results.
        higher_is_better: The direction of `measure`.
        classifies: Whether the outputs are logits.
        reported: The value as it is usually reported, in the targets' own units.
        ranked: The value that ranks networks. It has the same direction, and differs
            only where several targets must count alike whatever their units.
        best: Where higher is better, the loss is the distance below this value.
        tie_break: How much log-loss is added to the loss, to break a count's ties.
        offsets: What is added to the logits before the likeliest class is taken. Only
            a metric of labels has any: see `catneuro.training.thresholds`.
        multi_label: Whether each output is the log-odds of a yes/no target.

    Example:
        >>> metric = resolve_metric("f1_weighted", dataset.schema.target)
        >>> metric.measure(outputs, rows)
    """

    name: str
    higher_is_better: bool
    classifies: bool
    reported: Score
    ranked: Score
    best: float = 0.0
    tie_break: float = 0.0
    offsets: tuple[float, ...] = ()
    multi_label: bool = False

    def _shifted(self, outputs: np.ndarray) -> np.ndarray:
        return outputs + self.offsets if self.offsets else outputs

    def measure(self, outputs: np.ndarray, rows: Rows) -> float:
        """The value as it is usually reported, or NaN where it is undefined."""
        return self.reported(self._shifted(outputs), rows)

    def calibration(self, outputs: np.ndarray, rows: Rows) -> float:
        """The factor on a model's outputs before it is ranked or handed over."""
        if self.multi_label:
            return inverse_temperature(*as_two_classes(outputs, rows))
        return inverse_temperature(outputs, rows) if self.classifies else 1.0

    def loss(self, outputs: np.ndarray, rows: Rows) -> float:
        """What ranks networks: lower is better, and it may have any sign.

        It is NaN for a network that diverged, or for which the metric is undefined.
        """
        if not np.abs(outputs).max() < _LARGEST_OUTPUT:
            return math.nan
        factor = np.float32(self.calibration(outputs, rows))
        return self.loss_as_is(factor * outputs, rows)

    def loss_as_is(self, outputs: np.ndarray, rows: Rows) -> float:
        """As `loss`, for outputs that need no calibration."""
        value = self.ranked(self._shifted(outputs), rows)
        loss = self.best - value if self.higher_is_better else value
        if self.tie_break:
            log_loss = _yes_no_log_loss if self.multi_label else _log_loss
            loss += self.tie_break * log_loss(outputs, rows)
        return loss if math.isfinite(loss) else math.nan


def in_units(target: Target, outputs: np.ndarray) -> np.ndarray:
    """A network's outputs as probabilities, or as values in the targets' own units."""
    if target.classes:
        return as_targets(loss_for(target), outputs.astype(float))
    return outputs * np.array(target.scales) + target.centres


def is_absolute(metric: Any) -> bool:
    """Whether the metric that a user asked for sums errors without squaring them."""
    name = metric if isinstance(metric, str) else name_of(metric)
    return name == "mae" or "absolute" in name


def resolve_metric(metric: Any, target: Target, rows: Rows | None = None) -> Metric:
    """The metric that a user asked for, checked against the task.

    Args:
        metric: None for log-loss or RMSE; a built-in name; the name of a scikit-learn
            scorer; a scorer, `scorer(estimator, X, y)`; or `metric(y_true, y_pred)`.
        target: What is predicted.
        rows: The rows that it will score. A metric that is not built in is tried on
            their targets, or else on made-up ones.
    """
    own_names = CLASS_METRICS if target.classes else VALUE_METRICS
    if metric is None:
        metric = own_names[0]
    if isinstance(metric, str) and metric in own_names:
        return _built_in(metric, target)
    if isinstance(metric, str) and metric in CLASS_METRICS + VALUE_METRICS:
        raise MetricError(
            f"The metric {metric} is not for {target.describe()}. Choose from:"
            f" {', '.join(own_names)}."
        )
    adapted = adapt(metric, target, rows, own_names)
    return Metric(
        name=adapted.name,
        higher_is_better=adapted.higher_is_better,
        classifies=bool(target.classes),
        reported=adapted.score,
        ranked=adapted.score,
        tie_break=_TIE_BREAK * adapted.spread if target.classes else 0.0,
        multi_label=target.is_multi_label,
    )


def _built_in(name: str, target: Target) -> Metric:
    higher_is_better = name not in _LOWER_IS_BETTER
    if target.classes:
        score = _yes_no_score(name) if target.is_multi_label else _class_score(name)
        return Metric(
            name=name,
            higher_is_better=higher_is_better,
            classifies=True,
            reported=score,
            ranked=score,
            best=1.0,
            tie_break=_TIE_BREAK if higher_is_better else 0.0,
            multi_label=target.is_multi_label,
        )
    scales = () if name == "r2" else target.scales
    reported = functools.partial(_of_values, name, scales)
    ranked = functools.partial(_of_values, name, ())
    return Metric(name, higher_is_better, False, reported, ranked, 1.0)


def _weights(rows: Rows) -> np.ndarray:
    return rows.sample_weight.prod(1, dtype=float)


# The two defaults score every candidate several times, so they are written out:
# scikit-learn's checks of its input take longer than the sums. Its log-loss also takes
# no soft labels.
def _log_loss(logits: np.ndarray, rows: Rows) -> float:
    losses = -(rows.targets * log_softmax(logits, 1)).sum(1)
    return float(np.average(losses, weights=_weights(rows)))


def _rmse(truth: np.ndarray, values: np.ndarray, sample_weight: np.ndarray) -> float:
    return math.sqrt(np.average((values - truth) ** 2, weights=sample_weight))


_OF_VALUES = {"rmse": _rmse, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}


def _of_values(
    name: str, scales: tuple[float, ...], outputs: np.ndarray, rows: Rows
) -> float:
    """The mean over the targets, each on the rows that have it."""
    weights = _weights(rows)
    scores = []
    for place, truth in enumerate(rows.targets.T):
        known = ~np.isnan(truth)
        if not known.any():
            continue
        if name == "r2" and known.sum() == 1:  # one row has no variance to explain
            scores.append(0.0)
            continue
        values = outputs[known, place].astype(float)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            score = _OF_VALUES[name](truth[known], values, sample_weight=weights[known])
        scores.append(score * scales[place] if scales else score)
    return float(np.mean(scores))


def _of_labels(name: str, logits: np.ndarray, rows: Rows) -> float:
    """All but accuracy are means over the classes that these rows have."""
    weights = _weights(rows)
    truth = rows.targets.argmax(1)
    guesses = logits.argmax(1)
    present = np.unique(truth)
    with (
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore"),
    ):
        if name == "accuracy":
            return float(metrics.accuracy_score(truth, guesses, sample_weight=weights))
        if name == "roc_auc":
            return _roc_auc(truth, softmax(logits.astype(float), 1), weights)
        by_class = metrics.f1_score if name == "f1" else metrics.recall_score
        score = by_class(
            truth, guesses, labels=present, average="macro", sample_weight=weights
        )
    return float(score)


def _roc_auc(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> float:
    present = np.unique(truth)
    if len(present) < 2:
        return 0.5
    if chances.shape[1] == 2:  # both classes have the same area
        present = present[1:]
    areas = [
        metrics.roc_auc_score(truth == label, chances[:, label], sample_weight=weights)
        for label in present
    ]
    return float(np.mean(areas))


def as_two_classes(logits: np.ndarray, rows: Rows) -> tuple[np.ndarray, Rows]:
    """Each known answer to a yes/no target as a row of the classes no and yes."""
    known = ~np.isnan(rows.targets)
    answers = rows.targets[known]
    pairs = np.column_stack([np.zeros_like(logits[known]), logits[known]])
    targets = np.column_stack([1 - answers, answers])
    weights = _weights(rows)[known.nonzero()[0]]
    return pairs, Rows.of(targets[:, :0], targets, weights)


def by_target(logits: np.ndarray, rows: Rows) -> Iterator[tuple[np.ndarray, Rows]]:
    """`as_two_classes` for one yes/no target after another."""
    for place in range(logits.shape[1]):
        own = rows._replace(targets=rows.targets[:, [place]])
        yield as_two_classes(logits[:, [place]], own)


def _class_score(name: str) -> Score:
    return _log_loss if name == "log_loss" else functools.partial(_of_labels, name)


def _yes_no_score(name: str) -> Score:
    if name == "log_loss":
        return _yes_no_log_loss
    return functools.partial(_mean_over_targets, name)


def _yes_no_log_loss(logits: np.ndarray, rows: Rows) -> float:
    """The mean over the targets, each on the rows that have it."""
    weights = _weights(rows)[:, None] * ~np.isnan(rows.targets)
    losses = np.logaddexp(0, logits) - np.nan_to_num(rows.targets) * logits
    totals = weights.sum(0)
    return float(np.mean((weights * losses).sum(0)[totals > 0] / totals[totals > 0]))


def _mean_over_targets(name: str, logits: np.ndarray, rows: Rows) -> float:
    """Targets that these rows cannot judge, as F1 without any yes, are left out."""
    scores = [yes_no_score(name, *each) for each in by_target(logits, rows)]
    defined = [score for score in scores if not math.isnan(score)]
    return float(np.mean(defined)) if defined else 0.0


def yes_no_score(name: str, logits: np.ndarray, rows: Rows) -> float:
    """A built-in metric of one yes/no target, or NaN. F1 is that of yes.

    It is called for every target and threshold, so the counts are written out.
    """
    weights = _weights(rows)
    truth = rows.targets.argmax(1)
    counts = np.bincount(2 * truth + logits.argmax(1), weights, 4).reshape(2, 2)
    noes, yeses = counts.sum(1)
    if name == "accuracy" and rows.size:
        return float(counts.trace() / counts.sum())
    if name == "f1" and yeses:
        return float(2 * counts[1, 1] / (yeses + counts[:, 1].sum()))
    if not (noes and yeses):
        return math.nan
    if name == "roc_auc":
        return _roc_auc(truth, logits - logits[:, :1], weights)
    return float(counts[0, 0] / noes + counts[1, 1] / yeses) / 2


def inverse_temperature(logits: np.ndarray, rows: Rows) -> float:
    """The factor on the logits that gives the lowest log-loss, by Newton's method.

    Targets are softened by one row's worth, as Platt does, so that a few rows without a
    mistake prove no certainty.
    """
    logits = logits - logits.max(1, keepdims=True)
    weights = _weights(rows)
    softening = 1 / (rows.size + 2)
    of_target = (rows.targets * logits).sum(1)
    wanted = (1 - softening) * of_target + softening * logits.mean(1)
    factor = 1.0
    for _ in range(_NEWTON_STEPS):
        odds = np.exp(logits * np.float32(factor))
        weighted = odds * logits
        total = odds.sum(1)
        mean = weighted.sum(1) / total
        variance = (weighted * logits).sum(1) / total - mean**2
        # Not dot products: BLAS would round by its number of threads.
        slope = (weights * (mean - wanted)).sum()
        curvature = (weights * variance).sum()
        step = np.clip(slope / max(curvature, 1e-12), -factor, factor / 2)
        factor = float(np.clip(factor - step, *_INVERSE_TEMPERATURE_RANGE))
    return factor
