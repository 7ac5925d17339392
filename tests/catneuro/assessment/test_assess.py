"""Figures are held to scikit-learn's, and intervals to how often they are right."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from catneuro.assessment.assess import assess, compare
from catneuro.assessment.constant import Baseline, constant_guess
from catneuro.assessment.importance import importances
from catneuro.assessment.record import ASSESSMENT, read_assessment
from catneuro.assessment.text import describe
from catneuro.assessment.truth import Truth
from catneuro_base.errors import CATNeuroError


def classes(rng, rows, count=2, signal=1.5, **options):
    """A truth, and the probabilities that it was drawn from."""
    chances = softmax(signal * rng.normal(size=(rows, count)), 1)
    labels = (rng.random((rows, 1)) > chances.cumsum(1)).sum(1)
    names = tuple(f"c{label}" for label in range(count))
    return Truth(np.eye(count)[labels], names, True, **options), chances


def values_of(assessment):
    figures = assessment.scores["model"].figures
    return {name: figure.value for name, figure in figures.items()}


def against_constant(truth, predictions, **options):
    baselines = {"constant": constant_guess(truth, len(truth))}
    return assess(truth, predictions, baselines, **options)


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_of_classes_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    count = 2 + seed % 3
    weights = rng.uniform(0.2, 3, 700)
    truth, chances = classes(rng, 700, count, weights=weights)
    chances = softmax(np.log(chances).round(), 1)  # with ties
    labels = truth.labels
    guesses = chances.argmax(1)
    weighted = {"sample_weight": weights}
    areas = [
        metrics.roc_auc_score(labels == label, chances[:, label], **weighted)
        for label in ([1] if count == 2 else range(count))
    ]
    average = "binary" if count == 2 else "macro"
    assessment = assess(truth, chances, {})
    assert values_of(assessment) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, guesses, **weighted),
            "roc_auc": np.mean(areas),
            "f1": metrics.f1_score(labels, guesses, average=average, **weighted),
            "log_loss": metrics.log_loss(labels, chances, **weighted),
        }
    )
    matrix = metrics.confusion_matrix(labels, guesses, **weighted) / weights.mean()
    np.testing.assert_allclose(assessment.confusion.counts, matrix, atol=0.01)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1), (0, 1e-34)])
def test_the_figures_of_values_are_scikit_learns_for_each_target(origin, unit):
    rng = np.random.default_rng(0)
    actual = origin + unit * rng.normal(size=(300, 2))
    predicted = actual + unit * rng.normal(size=(300, 2)) * [0.3, 0.6]
    actual[::4, 1] = np.nan
    assessment = assess(Truth(actual, ("a", "b"), False), predicted, {})
    for place, name in enumerate("ab"):
        known = ~np.isnan(actual[:, place])
        pair = (actual[known, place], predicted[known, place])
        figures = assessment.scores["model"].by_target[name]
        assert {key: each.value for key, each in figures.items()} == pytest.approx(
            {
                "r2": metrics.r2_score(*pair),
                "mae": metrics.mean_absolute_error(*pair),
                "rmse": metrics.root_mean_squared_error(*pair),
            },
            abs=0,
            rel=1e-6,
        )
        assert sum(assessment.residuals[place].counts) == known.sum()
    assert "For each target" in describe(assessment)


def test_intervals_hold_the_true_figures_about_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    true = values_of(assess(*classes(rng, 100_000), {}))
    held = []
    for _ in range(60):
        figures = assess(*classes(rng, 120), {}).scores["model"].figures
        held += [each.low <= true[name] <= each.high for name, each in figures.items()]
    assert 0.88 < np.mean(held) < 0.99


def test_copies_in_groups_make_an_interval_no_narrower():
    truth, chances = classes(np.random.default_rng(0), 80)
    rows = np.arange(80).repeat(16)

    def width(groups):
        copied = Truth(truth.values[rows], truth.names, True, groups=groups)
        figure = assess(copied, chances[rows], {}).scores["model"].figures["log_loss"]
        return figure.high - figure.low

    assert width(rows) / width(None) == pytest.approx(4, rel=0.2)


def test_a_perfect_score_on_few_rows_is_not_taken_for_certain():
    values = np.eye(2)[[0, 1] * 6]
    figures = (
        assess(Truth(values, ("a", "b"), True), values, {}).scores["model"].figures
    )
    assert figures["accuracy"].low == pytest.approx(0.76, abs=0.01)
    assert figures["roc_auc"].low is None


@pytest.mark.parametrize("classifies", [True, False])
def test_one_row_gives_figures_without_intervals_and_sound_json(classifies):
    truth = Truth(np.array([[0.0, 1.0]]), ("a", "b"), classifies)
    assessment = against_constant(truth, np.array([[0.2, 0.8]]))
    assert assessment.scores["model"].figures[assessment.loss].low is None
    assert "On the 1 test row," in describe(assessment)
    assert b"NaN" not in assessment.to_json()


def test_a_model_of_noise_is_called_no_better_than_a_constant():
    rng = np.random.default_rng(0)
    truth, _ = classes(rng, 400, signal=0)
    text = describe(against_constant(truth, classes(rng, 400, signal=0.2)[1]))
    assert "Warning: This model is no better than a constant guess" in text
    assert "Do not use it" in text


def test_a_negligible_gap_in_log_loss_is_no_warning():
    truth, _ = classes(np.random.default_rng(0), 500)
    certain = np.eye(len(truth.names))[truth.labels]
    sure = softmax(12 * certain, 1)
    baselines = {
        "constant": constant_guess(truth, 500),
        "linear": Baseline(softmax(14 * certain, 1), 500),
    }
    assert not any(each.warning for each in assess(truth, sure, baselines).verdicts)


def test_the_verdicts_name_each_baseline_by_how_the_model_stands():
    rng = np.random.default_rng(0)
    truth, chances = classes(rng, 2000)
    blurred = softmax(0.4 * np.log(chances), 1)
    baselines = {
        "constant": constant_guess(truth, 2000),
        "linear": Baseline(blurred, 10),
        "boosting": Baseline(chances, 10),
    }
    worse, better, level = assess(truth, blurred, baselines).verdicts
    assert worse.warning and "worse than boosted trees" in worse.text
    assert "better than a constant guess." in better.text
    assert "no better than a linear model" in level.text
    assert compare(truth, chances, blurred).standing == "better"
    assert compare(truth, blurred, chances).standing == "worse"


def test_a_threshold_changes_the_labels_and_not_the_loss():
    truth, chances = classes(np.random.default_rng(0), 300)
    moved = assess(truth, chances, {}, offsets=(0.0, np.log(4)))
    assert moved.threshold == pytest.approx(0.2)
    assert values_of(moved)["f1"] == pytest.approx(
        metrics.f1_score(truth.labels, chances[:, 1] > 0.2)
    )
    loss = metrics.log_loss(truth.labels, chances)
    assert values_of(moved)["log_loss"] == pytest.approx(loss)


def test_calibration_tells_true_probabilities_from_overconfident_ones():
    truth, chances = classes(np.random.default_rng(0), 3000, count=3)
    assert assess(truth, chances, {}).calibration.error < 0.03
    assert assess(truth, softmax(4 * np.log(chances), 1), {}).calibration.error > 0.15


def test_the_columns_that_matter_are_found_among_hundreds():
    inputs = np.random.default_rng(0).normal(size=(300, 400))

    def predict(matrix):
        return 3 * matrix[:, [250]] + matrix[:, [399]]

    names = [f"x{place}" for place in range(400)]
    found = importances(Truth(predict(inputs), ("y",), False), inputs, predict, names)
    assert [each.name for each in found if each.rise.value] == ["x250", "x399"]


def test_a_stored_assessment_reads_back_and_a_newer_one_is_refused(tmp_path):
    assert read_assessment(tmp_path) is None
    assessment = against_constant(*classes(np.random.default_rng(0), 200))
    (tmp_path / ASSESSMENT).write_bytes(assessment.to_json())
    assert read_assessment(tmp_path) == assessment
    assert assessment.metrics()["constant_roc_auc"] == pytest.approx(0.5)
    (tmp_path / ASSESSMENT).write_text(json.dumps({"version": 99}))
    with pytest.raises(CATNeuroError, match="Upgrade CATNeuro"):
        read_assessment(tmp_path)


def test_a_perfect_model_beats_a_constant_though_no_resample_differs():
    values = np.eye(2)[[0, 1] * 30]
    truth = Truth(values, ("a", "b"), True)
    (verdict,) = against_constant(truth, values, judged_by="balanced_accuracy").verdicts
    assert verdict.text == "This model is better than a constant guess."


def test_a_perfect_model_has_no_band_of_residuals():
    values = np.arange(100.0)[:, None]
    (residuals,) = assess(Truth(values, ("y",), False), values, {}).residuals
    assert all(each.low == each.predicted == each.high for each in residuals.bins)


def test_a_good_model_on_two_groups_is_unproven_rather_than_called_useless():
    truth, chances = classes(np.random.default_rng(0), 300, groups=np.arange(300) % 2)
    (verdict,) = against_constant(truth, chances).verdicts
    assert verdict.code == "too_few_rows"
