import functools

import cloudpickle
import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from catneuro.data.rows import Rows
from catneuro.data.targets import Target
from catneuro.training.metrics import CLASS_METRICS, inverse_temperature, resolve_metric
from catneuro.training.scorers import MetricError

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (2000, 3)).astype("f4")
WEIGHTS = RNG.uniform(0.1, 2, 2000)
CODES = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(1)
CHANCES = softmax(LOGITS.astype(float), 1)
CLASSES = Rows.of(LOGITS, np.eye(3, dtype="f4")[CODES], WEIGHTS)
PETS = Target(("pet",), "classification", ("cat", "dog", "eel"))
LABELS = np.array(PETS.classes)[CODES]
GUESSES = np.array(PETS.classes)[LOGITS.argmax(1)]

SICK = Target(("sick",), "classification", (0, 1))
IS_SICK = (CODES == 1).astype(int)
TWO = Rows.of(LOGITS, np.eye(2, dtype="f4")[IS_SICK])

PRICE = Target(("price",), "regression", centres=(500.0,), scales=(20.0,))
VALUES = Rows.of(LOGITS, LOGITS[:, :1] + LOGITS[:, 1:2] / 4, WEIGHTS)


def test_class_metrics_are_scikit_learns():
    weighted = {"sample_weight": WEIGHTS}
    expected = {
        "log_loss": metrics.log_loss(LABELS, CHANCES, **weighted),
        "accuracy": metrics.accuracy_score(LABELS, GUESSES, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(
            LABELS, GUESSES, **weighted
        ),
        "f1": metrics.f1_score(LABELS, GUESSES, average="macro", **weighted),
        "roc_auc": metrics.roc_auc_score(
            LABELS, CHANCES, multi_class="ovr", **weighted
        ),
        "f1_weighted": metrics.f1_score(
            LABELS, GUESSES, average="weighted", **weighted
        ),
        "neg_log_loss": -metrics.log_loss(LABELS, CHANCES, **weighted),
    }
    for name, value in expected.items():
        measured = resolve_metric(name, PETS).measure(LOGITS, CLASSES)
        assert measured == pytest.approx(value), name


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        (metrics.median_absolute_error, metrics.median_absolute_error),
    ],
)
def test_value_metrics_are_scikit_learns_in_the_targets_units(name, reference):
    truth = LOGITS + np.random.default_rng(1).normal(size=LOGITS.shape).astype("f4")
    scales = (1.0, 10.0, 0.5)
    target = Target(("a", "b", "c"), "regression", (), (0.0, 0.0, 0.0), scales)
    expected = reference(truth * scales, LOGITS * scales, sample_weight=WEIGHTS)
    measured = resolve_metric(name, target).measure(
        LOGITS, Rows.of(LOGITS, truth, WEIGHTS)
    )
    assert measured == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("confidence", [0.5, 1, 3])
def test_calibration_undoes_false_confidence(confidence):
    factor = inverse_temperature(LOGITS * confidence, CLASSES)
    assert factor * confidence == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    "asked",
    [
        *CLASS_METRICS,
        "matthews_corrcoef",
        metrics.log_loss,
        metrics.zero_one_loss,
        functools.partial(metrics.f1_score, average="macro"),
        metrics.make_scorer(metrics.hamming_loss, greater_is_better=False),
        lambda estimator, X, y: (estimator.predict(X) == y).mean(),
        lambda truth, guess: 5 * ((truth == "eel") & (guess != "eel")).sum(),
    ],
)
def test_a_better_network_has_a_lower_loss_and_a_diverged_one_has_none(asked):
    metric = cloudpickle.loads(cloudpickle.dumps(resolve_metric(asked, PETS)))
    assert metric.loss(LOGITS, CLASSES) < metric.loss(LOGITS[::-1], CLASSES)
    assert np.isnan(metric.loss(LOGITS * np.nan, CLASSES))


@pytest.mark.parametrize(
    ("asked", "higher_is_better"),
    [
        (metrics.mean_absolute_percentage_error, False),
        (metrics.mean_poisson_deviance, False),
        (metrics.explained_variance_score, True),
        (lambda y, p: np.corrcoef(y, p)[0, 1], True),
        (lambda y, p: -np.abs(y - p).max(), True),
        ("neg_mean_squared_log_error", True),
    ],
)
def test_the_direction_of_a_function_is_found(asked, higher_is_better):
    for rows in (None, VALUES):
        metric = resolve_metric(asked, PRICE, rows)
        assert metric.higher_is_better == higher_is_better
        assert metric.loss(LOGITS[:, :1], VALUES) < metric.loss(LOGITS[:, 2:], VALUES)


@pytest.mark.parametrize(
    "asked",
    [
        metrics.roc_auc_score,
        lambda a, b: metrics.roc_auc_score(a, b),
        lambda y, y_prob: np.mean((y - y_prob) ** 2),
        lambda y, p: -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
    ],
)
def test_a_function_that_needs_probabilities_gets_them(asked):
    chances = softmax(LOGITS[:, :2].astype(float), 1)[:, 1]
    measured = resolve_metric(asked, SICK).measure(LOGITS[:, :2], TWO)
    assert measured == pytest.approx(asked(IS_SICK, chances))


@pytest.mark.parametrize(
    ("asked", "target", "cause"),
    [
        ("rmse", PETS, "is not for classification"),
        ("f1_wieghted", PETS, "Did you mean 'f1_weighted'"),
        ("f1_macro", PRICE, "continuous"),
        ("precision", PETS, "multiclass"),
        (lambda y, p: np.mean(p - y), PRICE, "greater_is_better"),
        (lambda y, p: 1.0, PETS, "greater_is_better"),
        (lambda y, p: 1 / 0, PRICE, "ZeroDivisionError"),
        (lambda estimator, X, y: X[:, 0].mean(), PRICE, "cannot read it"),
        (3, PRICE, "must be a name"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused_with_the_cause(asked, target, cause):
    with pytest.raises(MetricError, match=cause):
        resolve_metric(asked, target)


def test_a_metric_that_is_undefined_for_one_candidate_fails_only_that_one():
    metric = resolve_metric(metrics.mean_squared_log_error, PRICE)
    assert np.isnan(metric.loss(LOGITS[:, :1] - 100, VALUES))
    assert metric.loss(LOGITS[:, :1], VALUES) > 0
