import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

from catneuro.data.rows import Rows
from catneuro.data.targets import Target
from catneuro.training.metrics import resolve_metric
from catneuro.training.thresholds import steadied, with_fitted_offsets


def rare(classes, seed=0, rows=3000):
    """A target whose later classes are rare, its true logits, and its rows."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(rows, classes)) - 4
    logits[:, 0] = 0
    labels = (rng.random((rows, 1)) > softmax(logits, 1).cumsum(1)).sum(1)
    target = Target(("y",), "classification", tuple(range(classes)))
    targets = np.eye(classes, dtype=np.float32)[labels]
    return target, logits.astype(np.float32), Rows.of(np.empty((rows, 0)), targets)


@pytest.mark.parametrize(
    ("asked", "classes"),
    [("f1", 2), ("f1", 3), (f1_score, 2), ("matthews_corrcoef", 2)],
)
def test_a_fitted_rule_scores_better_on_new_rows(asked, classes):
    target, logits, rows = rare(classes)
    metric = resolve_metric(asked, target, rows)
    fitted = with_fitted_offsets(metric, logits, rows)
    _, *unseen = rare(classes, seed=1, rows=20_000)
    assert fitted.measure(*unseen) > metric.measure(*unseen) + 0.05


def test_a_few_rare_rows_still_give_a_good_threshold():
    target, *unseen = rare(2, seed=99, rows=20_000)
    metric = resolve_metric(f1_score, target)
    best = with_fitted_offsets(metric, *unseen).measure(*unseen)
    for seed in range(8):
        _, *few = rare(2, seed, rows=200)
        assert with_fitted_offsets(metric, *few).measure(*unseen) > best - 0.05


def test_with_few_rare_rows_the_truer_probabilities_rank_first():
    for seed in range(8):
        target, logits, rows = rare(2, seed, rows=600)
        metric = with_fitted_offsets(resolve_metric("f1", target), logits, rows)
        metric = steadied(metric, logits, rows)
        noise = np.random.default_rng(seed).normal(size=logits.shape)
        assert metric.loss(logits, rows) < metric.loss(logits + noise, rows)


def test_a_users_costs_give_the_threshold_of_decision_theory():
    def cost(y_true, y_pred):
        return np.mean(9 * (y_true > y_pred) + (y_true < y_pred))

    target, logits, rows = rare(2, rows=20_000)
    fitted = with_fitted_offsets(resolve_metric(cost, target, rows), logits, rows)
    assert expit(-fitted.offsets[1]) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    "asked", ["accuracy", "neg_log_loss", "average_precision", "precision", "recall"]
)
def test_other_metrics_keep_the_likeliest_class(asked):
    target, logits, rows = rare(2)
    metric = resolve_metric(asked, target, rows)
    assert with_fitted_offsets(metric, logits, rows).offsets == ()
