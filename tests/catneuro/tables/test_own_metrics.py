"""`metric=` and `--metric` with scikit-learn's scorers and a user's own functions."""

import json
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer, make_scorer, median_absolute_error
from typer.testing import CliRunner

from catneuro import CATNeuroClassifier, CATNeuroError, CATNeuroRegressor
from catneuro.cli.app import app
from catneuro.kinds import resume
from catneuro.runs.evolve import Search

FILE = Path(__file__).parent / "stored/1/t.csv"
TABLE = pd.read_csv(FILE)
X = TABLE[["age", "debt"]]
LABELS = TABLE["risk"]
VALUES = 100 * TABLE["debt"].fillna(0) + TABLE["age"]
SETTINGS = {
    "search": {"population": 4, "space": {"widths": [8, 16]}},
    "training": {"epochs": 12},
    "finalists": {"trials": 2, "folds": 1, "networks": 1},
    "tracking": {"enabled": False},
}


def worst_miss(y_true, y_pred):
    return np.abs(y_true - y_pred).max()


def estimator(kind, metric, **options):
    return kind(
        metric=metric, generations=2, random_state=0, settings=SETTINGS, **options
    )


@pytest.mark.parametrize(
    ("kind", "y", "metric", "scorer"),
    [
        (CATNeuroClassifier, LABELS, "f1_macro", get_scorer("f1_macro")),
        (CATNeuroClassifier, LABELS, "neg_log_loss", get_scorer("neg_log_loss")),
        (CATNeuroRegressor, VALUES, worst_miss, make_scorer(worst_miss)),
        (
            CATNeuroRegressor,
            VALUES,
            make_scorer(median_absolute_error, greater_is_better=False),
            get_scorer("neg_median_absolute_error"),
        ),
    ],
)
def test_the_validation_score_is_what_scikit_learn_measures(kind, y, metric, scorer):
    held = (X[140:], y[140:])
    model = clone(estimator(kind, metric)).fit(X[:140], y[:140], validation=held)
    model = pickle.loads(pickle.dumps(model))
    assert model.validation_score_ == pytest.approx(scorer(model, *held), rel=1e-3)
    assert model.score(*held) > 0.75


def test_a_fit_with_a_function_goes_on_to_the_same_model(tmp_path):
    unbroken = estimator(CATNeuroRegressor, worst_miss).fit(X, VALUES)
    model = estimator(CATNeuroRegressor, worst_miss, out=tmp_path)
    generation = Search.generation

    def cut_short(*given):
        generation(*given)
        raise KeyboardInterrupt

    with (
        mock.patch.object(Search, "generation", cut_short),
        pytest.raises(KeyboardInterrupt),
    ):
        model.fit(X, VALUES)
    with pytest.raises(CATNeuroError, match="metric is 'worst_miss', not 'rmse'"):
        clone(model).set_params(metric=None).fit(X, VALUES)
    assert model.fit(X, VALUES).model_.content == unbroken.model_.content
    assert "worst_miss" in resume(tmp_path).text
    assert (tmp_path / "report.html").is_file()


def test_the_command_takes_a_scorers_name_and_extends_the_search(tmp_path):
    (tmp_path / "t.yaml").write_text(json.dumps(SETTINGS))
    search = ["search", str(FILE), "--config", str(tmp_path / "t.yaml")]
    search += ["--target", "risk", "--generations", "1", "--out", str(tmp_path / "run")]
    refused = CliRunner().invoke(app, [*search, "--metric", "neg_brier"])
    assert "Did you mean 'neg_brier_score'?" in str(refused.exception)
    ended = CliRunner().invoke(app, [*search, "--metric", "neg_brier_score"])
    assert "neg_brier_score: -0." in ended.stdout
    extended = resume(tmp_path / "run", generations=2)
    assert extended["metric"] == "neg_brier_score"
    assert -0.15 < extended["test_score"] < 0
