"""Scikit-learn's scorers and users' functions, made to score a network's outputs.

They see the user's own labels and units. Each is tried before the search, on the true
targets and on poor predictions, to find what it takes and which way is better.
"""

import difflib
import functools
import inspect
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from catneuro.data.rows import Rows
from catneuro.data.targets import Target
from catneuro_base.errors import CATNeuroError

# What a function is given: an estimator, as a scorer is; labels or values; the
# probabilities of the second of two classes; or those of every class.
Takes = Literal["estimator", "predictions", "positive", "probabilities"]

_PROBABILITY_PARAMETER = re.compile(r"prob|score|decision|chance")
_PROBABILITY_METRICS = {
    "average_precision_score",
    "brier_score_loss",
    "d2_brier_score",
    "d2_log_loss_score",
    "log_loss",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
}
_MADE_UP_ROWS = 60
_CONSTANT_CLASSES = 10
_SURE_LOGIT = 12.0
_FLOAT32_DIGITS = 5


class MetricError(CATNeuroError):
    """The metric cannot be used. The message names the cause."""


class Adapted(NamedTuple):
    """A usable metric. `spread` is how far a poor score is from a perfect one."""

    name: str
    higher_is_better: bool
    score: Callable[[np.ndarray, Rows], float]
    spread: float


class _Inputs:
    """Stands for a scorer's `X`, and carries the outputs for those rows."""

    def __init__(self, outputs: np.ndarray) -> None:
        self.outputs = outputs

    def __len__(self) -> int:
        return len(self.outputs)

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError("a scorer can pass X to the estimator, but cannot read it")


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, target: Target) -> None:
        self.target = target

    def predict(self, inputs: _Inputs) -> np.ndarray:
        values = inputs.outputs * np.array(self.target.scales) + self.target.centres
        return values[:, 0] if values.shape[1] == 1 else values

    def truth(self, targets: np.ndarray) -> np.ndarray:
        """Rounded to the digits that float32 kept, so that a zero is zero again."""
        magnitude = math.floor(math.log10(min(self.target.scales)))
        return self.predict(_Inputs(targets)).round(_FLOAT32_DIGITS - magnitude) + 0.0


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, target: Target) -> None:
        self.target = target
        # The columns of soft labels may be in any order; scikit-learn's are sorted.
        self.classes_, self._order = np.unique(target.classes, return_index=True)

    def predict(self, inputs: _Inputs) -> np.ndarray:
        return self.classes_[inputs.outputs[:, self._order].argmax(1)]

    def predict_proba(self, inputs: _Inputs) -> np.ndarray:
        return softmax(inputs.outputs[:, self._order].astype(float), 1)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return self.predict(_Inputs(targets))


class _MultiLabel(ClassifierMixin, BaseEstimator):
    """Scikit-learn's metrics take such answers only as 0 and 1."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.classes_ = [np.arange(2)] * target.outputs

    def predict(self, inputs: _Inputs) -> np.ndarray:
        return (inputs.outputs > 0).astype(int)

    def predict_proba(self, inputs: _Inputs) -> np.ndarray:
        return expit(inputs.outputs.astype(float))

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets.round().astype(int)


_StandIn = _Classifier | _MultiLabel | _Regressor


@dataclass(frozen=True)
class _Call:
    """One way to call a function on a network's outputs."""

    function: Callable[..., Any]
    estimator: _StandIn
    takes: Takes
    weighted: bool = False

    def __call__(self, outputs: np.ndarray, rows: Rows) -> float:
        try:
            return self.unguarded(outputs, rows)
        except Exception:  # undefined for this candidate, which alone fails
            return math.nan

    def unguarded(self, outputs: np.ndarray, rows: Rows) -> float:
        complete = ~np.isnan(rows.targets).any(1)
        inputs = _Inputs(outputs[complete])
        truth = self.estimator.truth(rows.targets[complete])
        options: dict[str, Any] = {}
        if self.weighted and rows.sample_weight.size:
            options["sample_weight"] = rows.sample_weight[complete, 0].astype(float)
        if self.takes == "estimator":
            arguments: tuple[Any, ...] = (self.estimator, inputs, truth)
        elif self.takes == "predictions":
            arguments = (truth, self.estimator.predict(inputs))
        else:
            chances = self.estimator.predict_proba(inputs)
            arguments = (truth, chances[:, 1] if self.takes == "positive" else chances)
            may_lack_a_class = isinstance(self.estimator, _Classifier)
            if may_lack_a_class and "labels" in _parameters(self.function):
                options["labels"] = self.estimator.classes_
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(*arguments, **options))


def adapt(
    metric: Any, target: Target, rows: Rows | None, own_names: Sequence[str]
) -> Adapted:
    """Find how to call a metric and which way is better, or refuse it."""
    function = _named(metric, own_names) if isinstance(metric, str) else metric
    if not callable(function):
        raise MetricError(
            f"The metric must be a name, a scorer or a function, but is {metric!r}."
        )
    name = metric if isinstance(metric, str) else name_of(function)
    if rows is None:
        rows = _made_up_rows(target)
    estimator = _stand_in(target, is_named=isinstance(metric, str))
    perfect, poor = _trial_outputs(target, rows)
    causes = []
    for takes in _ways_to_call(function, target):
        call = _Call(function, estimator, takes)
        try:
            best = call.unguarded(perfect, rows)
        except Exception as error:  # the user's code may raise anything
            causes.append(f"It raised {type(error).__name__}: {error}")
            continue
        if math.isnan(best):
            causes.append("It is undefined (NaN) even for the true targets.")
            continue
        gains = _gains(best, [call(outputs, rows) for outputs in poor])
        if takes != "estimator" and len(set(np.sign(gains))) != 1:
            causes.append(
                "Scoring the true targets against poor predictions does not tell"
                " whether higher or lower is better. Say which with"
                " sklearn.metrics.make_scorer(metric, greater_is_better=...)."
            )
            continue
        weighted = replace(call, weighted=True)
        if not math.isnan(weighted(perfect, _with_weights(rows))):
            call = weighted
        higher_is_better = takes == "estimator" or gains[0] > 0
        spread = min((abs(gain) for gain in gains if math.isfinite(gain)), default=0.0)
        return Adapted(name, higher_is_better, call, spread)
    raise MetricError(
        f"The metric {name} cannot be used for {target.describe()}. {causes[0]}"
    )


def _stand_in(target: Target, is_named: bool) -> _StandIn:
    """The estimator through which a scorer sees a network's outputs."""
    if not target.classes:
        return _Regressor(target)
    if target.is_multi_label:
        return _MultiLabel(target)
    if is_named and len(target.classes) == 2 and 1 not in target.classes:
        # Scikit-learn's named scorers want a positive class that is called 1.
        return _Classifier(replace(target, classes=(0, 1)))
    return _Classifier(target)


def _named(name: str, own_names: Sequence[str]) -> Callable[..., Any]:
    if name in get_scorer_names():
        return get_scorer(name)
    close = difflib.get_close_matches(name, [*own_names, *get_scorer_names()], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise MetricError(
        f"There is no metric {name!r}.{hint} Choose from {', '.join(own_names)}, or"
        " from sklearn.metrics.get_scorer_names()."
    )


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def name_of(function: Callable[..., Any]) -> str:
    """A name that is the same in every process, and that MLflow takes as a key."""
    function = _unwrapped(function)
    scored = re.match(r"make_scorer\((\w+)(, greater_is_better=False)?", repr(function))
    if scored:
        return f"neg_{scored[1]}" if scored[2] else scored[1]
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # compiled functions may have no signature
        return {}


def _ways_to_call(function: Callable[..., Any], target: Target) -> list[Takes]:
    """The likeliest first."""
    positional = [
        parameter
        for parameter in _parameters(function).values()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    names = [parameter.name for parameter in positional]
    required = [each for each in positional if each.default is each.empty]
    if len(required) == 3 or names[1:2] == ["X"]:
        return ["estimator"]
    if not target.classes:
        return ["predictions"]
    chances: list[Takes] = ["probabilities"]
    if len(target.classes) == 2 and not target.is_multi_label:
        chances.insert(0, "positive")
    # A lambda around roc_auc_score would take labels too, and give a wrong area.
    code = getattr(_unwrapped(function), "__code__", None)
    mentioned = {name_of(function), *(code.co_names if code else ())}
    second = names[1] if len(names) > 1 else ""
    if mentioned & _PROBABILITY_METRICS or _PROBABILITY_PARAMETER.search(second):
        return [*chances, "predictions"]
    return ["predictions", *chances]


def _gains(best: float, poor: Sequence[float]) -> list[float]:
    """How much the perfect score exceeds each poor one that differs from it."""
    return [
        best - score
        for score in poor
        if not math.isnan(score) and not math.isclose(best, score, rel_tol=1e-4)
    ]


def _with_weights(rows: Rows) -> Rows:
    return rows._replace(sample_weight=np.ones((rows.size, 1), np.float32))


def _made_up_rows(target: Target) -> Rows:
    if target.classes:
        count = len(target.classes)
        labels = np.arange(max(_MADE_UP_ROWS, 2 * count)) % count
        targets = np.eye(count)[labels]
    else:
        # Targets with a positive mean stay positive, as a logarithm needs.
        room = np.array(target.centres) / target.scales / 2
        reach = np.where(room > 0, np.minimum(room, 1), 1)
        targets = np.linspace(-reach, reach, _MADE_UP_ROWS)
    return Rows.of(np.empty((len(targets), 0)), targets.astype(np.float32))


def _trial_outputs(target: Target, rows: Rows) -> tuple[np.ndarray, list[np.ndarray]]:
    """Outputs that are all but perfect, and several that are poor in different ways."""
    targets = np.nan_to_num(rows.targets).astype(float)
    if target.is_multi_label:
        perfect = _SURE_LOGIT * (2 * targets - 1)
        constants = [perfect.min(0), perfect.max(0)]
        poor = [-perfect]
    elif target.classes:
        sure = _SURE_LOGIT * np.eye(len(target.classes))
        perfect = sure[targets.argmax(1)]
        constants = list(sure[:_CONSTANT_CLASSES])
        poor = [np.roll(perfect, 1, axis=1)]
    else:
        # Not quite the targets, since a network's values are never whole numbers.
        perfect = targets + 1e-4 * (targets.mean(0) - targets) + 1e-7
        constants = [targets.min(0), targets.mean(0), targets.max(0)]
        poor = []
    poor.append(np.random.default_rng(0).permutation(perfect))
    poor += [np.broadcast_to(constant, perfect.shape) for constant in constants]
    return perfect, poor
