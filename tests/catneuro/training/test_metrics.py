import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from catneuro.data.rows import Rows
from catneuro.training.metrics import CLASS_METRICS, inverse_temperature, judge, measure

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (4000, 3)).astype("f4")
WEIGHTS = RNG.uniform(0.1, 2, 4000)
LABELS = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(1)
CHANCES = softmax(LOGITS.astype(float), 1)
CLASSES = Rows.of(LOGITS, np.eye(3, dtype="f4")[LABELS], WEIGHTS)


def test_class_metrics_are_scikit_learns():
    guesses = LOGITS.argmax(1)
    weighted = {"sample_weight": WEIGHTS}
    assert {
        name: measure(name, LOGITS, CLASSES) for name in CLASS_METRICS
    } == pytest.approx(
        {
            "log_loss": metrics.log_loss(LABELS, CHANCES, **weighted),
            "accuracy": metrics.accuracy_score(LABELS, guesses, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(
                LABELS, guesses, **weighted
            ),
            "f1": metrics.f1_score(LABELS, guesses, average="macro", **weighted),
            "roc_auc": metrics.roc_auc_score(
                LABELS, CHANCES, multi_class="ovr", **weighted
            ),
        }
    )


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ],
)
def test_value_metrics_are_scikit_learns_in_the_targets_units(name, reference):
    truth = LOGITS + np.random.default_rng(1).normal(size=LOGITS.shape).astype("f4")
    scales = (1.0, 10.0, 0.5)
    expected = reference(truth * scales, LOGITS * scales, sample_weight=WEIGHTS)
    assert measure(
        name, LOGITS, Rows.of(LOGITS, truth, WEIGHTS), scales
    ) == pytest.approx(expected)


@pytest.mark.parametrize("confidence", [0.5, 1, 3])
def test_calibration_undoes_false_confidence(confidence):
    assert inverse_temperature(
        LOGITS * confidence, CLASSES
    ) * confidence == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", CLASS_METRICS)
def test_a_better_network_is_judged_lower_and_a_diverged_one_is_never_a_number(name):
    assert 0 < judge(name, LOGITS, CLASSES) < judge(name, LOGITS[::-1], CLASSES)
    assert np.isnan(judge(name, LOGITS * np.nan, CLASSES))
