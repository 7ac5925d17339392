"""Several yes/no targets, from the table's cells to every form of the model."""

import io
import json

import mlflow.pyfunc
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.model_selection import cross_val_predict

from catneuro import CATNeuroClassifier, load
from catneuro.data.dataset import prepare
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError, Rows
from catneuro.data.splits import Holdout
from catneuro.data.targets import Target
from catneuro.export.served import save_served_model
from catneuro.tasks.table.evaluation import evaluate_model
from catneuro.training.metrics import resolve_metric
from catneuro.training.thresholds import with_fitted_offsets
from tests.catneuro.tables.test_commands import catneuro

SETTINGS = {
    "search": {"population": 4, "space": {"widths": [8, 32]}},
    "training": {"epochs": 20},
    "finalists": {"trials": 0, "folds": 1, "networks": 2},
    "tracking": {"enabled": False},
}
NAMES = ["late", "damaged", "rare"]


def parcels(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=["a", "b", "c"])
    logits = np.column_stack([4 * X.a, 4 * (X.b - X.a), 2 * X.c - 4])
    answers = logits + rng.logistic(size=logits.shape) > 0
    return X, pd.DataFrame(answers.astype(int), columns=NAMES)


def as_typed(X, y):
    late = y.late.map({0: "no", 1: "yes"}).mask(np.arange(len(y)) % 9 == 0)
    return X.assign(late=late, damaged=y.damaged == 1, rare=y.rare)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parcels")
    as_typed(*parcels(900, 0)).to_csv(folder / "t.csv", index=False)
    as_typed(*parcels(500, 1)).to_csv(folder / "new.csv", index=False)
    (folder / "c.yaml").write_text(json.dumps(SETTINGS))
    code, out, err = catneuro(
        *("search", folder / "t.csv", "--config", folder / "c.yaml"),
        *(f"--target={name}" for name in NAMES),
        *("--metric=f1", "--generations=1", "--workers=1", "--out", folder / "run"),
    )
    assert code == 0, err
    assert "multi-label classification of 'late'" in out + err
    return folder / "run"


def test_predictions_are_spelt_as_the_table_had_them(run):
    _, out, _ = catneuro("predict", run, run.with_name("new.csv"))
    result = pd.read_csv(io.StringIO(out))
    _, y = parcels(500, 1)
    assert (result.prediction_late == y.late.map({0: "no", 1: "yes"})).mean() > 0.8
    assert result.prediction_damaged.dtype == bool
    assert (result.prediction_damaged == y.damaged).mean() > 0.8
    # The rare target's fitted threshold is below a half.
    assert result.probability_rare[result.prediction_rare == 1].min() < 0.45


def test_the_figures_are_scikit_learns(run):
    X, y = parcels(500, 1)
    model = load(run)
    chances = model.predict_proba(X)
    said = model.schema.target.decide(chances)
    assessment, _ = evaluate_model(model, X.join(y))
    expected = {
        "exact_match": metrics.accuracy_score(y, said),
        "accuracy": 1 - metrics.hamming_loss(y, said),
        "f1": metrics.f1_score(y, said, average="macro"),
        "roc_auc": metrics.roc_auc_score(y, chances),
        "log_loss": metrics.log_loss(y.to_numpy().ravel(), chances.ravel()),
    }
    figures = assessment.scores["model"].figures
    assert {name: figures[name].value for name in expected} == pytest.approx(expected)
    matrices = metrics.multilabel_confusion_matrix(y, said).tolist()
    assert [each.counts for each in assessment.answers] == matrices


def test_the_run_has_baselines_and_a_report(run):
    scores = json.loads((run / "assessment.json").read_text())["scores"]
    losses = {key: each["figures"]["log_loss"]["value"] for key, each in scores.items()}
    for name in ("model", "linear", "boosting"):
        assert losses[name] < 0.75 * losses["constant"]
    assert list(scores["model"]["by_target"]) == NAMES
    assert "False alarms" in (run / "report.html").read_text("utf-8")


def test_onnx_runtime_and_mlflow_give_the_same_answers(run, tmp_path):
    X, _ = parcels(200, 1)
    model = load(run)
    session = onnxruntime.InferenceSession(run / "model.onnx")
    said, chances = session.run(None, {name: X[name].to_numpy() for name in X})
    assert chances == pytest.approx(model.predict_proba(X), abs=1e-6)
    assert np.array_equal(said, model.schema.target.decide(chances))
    save_served_model(run / "model.onnx", tmp_path / "served")
    served = mlflow.pyfunc.load_model(tmp_path / "served").predict(X)
    assert np.array_equal(served["label"], model.predict(X))


def test_an_estimator_answers_in_the_shape_and_type_of_y():
    X, y = parcels(500, 0)
    y = y[NAMES[:2]].to_numpy(bool)
    model = CATNeuroClassifier(
        generations=1, metric="f1_micro", settings=SETTINGS, random_state=0
    ).fit(X, y)
    said = model.predict(X)
    assert (said.shape, said.dtype) == (y.shape, y.dtype)
    assert model.score(X, y) > 0.7
    assert metrics.get_scorer("roc_auc")(model, X, y) > 0.9
    assert cross_val_predict(model, X, y, cv=2, method="predict_proba").shape == y.shape
    logits = model.to_torch()(torch.tensor(X.to_numpy()))
    assert logits.sigmoid().detach() == pytest.approx(model.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "has_thresholds"),
    [
        *((name, True) for name in ("f1", "balanced_accuracy", "f1_micro")),
        *((name, False) for name in ("precision_micro", "recall_macro", "accuracy")),
        *((name, False) for name in ("average_precision", "roc_auc")),
    ],
)
def test_thresholds_are_fitted_where_they_help(name, has_thresholds):
    rng = np.random.default_rng(0)
    logits = rng.normal([-2, -3, -4], 1.5, (4000, 3)).astype(np.float32)
    answers = (logits + rng.logistic(size=logits.shape) > 0).astype(np.float32)
    target = Target(tuple(NAMES), "multi-label", tuple(NAMES), answers=((0, 1),) * 3)
    fitting, unseen = (Rows.of(each[:, :0], each) for each in np.split(answers, 2))
    plain = resolve_metric(name, target, fitting)
    fitted = with_fitted_offsets(plain, logits[:2000], fitting)
    gain = fitted.measure(logits[2000:], unseen) - plain.measure(logits[2000:], unseen)
    assert gain > 0.05 if has_thresholds else not fitted.offsets


def target_of(first, second, task=None):
    frame = pd.DataFrame({"x": np.sin(range(60)), "p": first * 20, "q": second * 20})
    roles = Roles(targets=("p", "q"), task=task)
    return prepare(frame, roles, Holdout(0.2, 0.1, 0)).schema.target


@pytest.mark.parametrize(
    ("first", "answers"),
    [
        (["Yes", "no", "Yes"], ("no", "Yes")),
        (["ja", "nein", None], ("nein", "ja")),
        (["spam", "ham", "N/A"], ("ham", "spam")),
        ([1.0, 0.0, np.nan], (0, 1)),
        ([-1, 1, 1], (-1, 1)),
        (["NO", "NO", "NO"], ("NO", "YES")),
    ],
)
def test_two_answers_are_found_however_they_are_written(first, answers):
    assert target_of(first, [1, 1, 0]).answers == (answers, (0, 1))


def test_other_columns_keep_their_tasks():
    assert target_of([1, 0, 0], [0, 1, 1]).task == "soft-labels"
    assert target_of([1, 0, 0], [0, 1, 1], "multi-label").task == "multi-label"
    assert target_of([1, 0, 1], [0, 1, 1], "regression").task == "regression"
    assert target_of([5, 7, 7], [0, 1, 1]).task == "regression"
    assert target_of([0, 1, 2], [0, 1, 1]).task == "regression"


def test_doubtful_answers_are_refused():
    with pytest.raises(DataError, match="'p' has 3: "):
        target_of(["yes", "no", "maybe"], [0, 1, 1], "multi-label")
    with pytest.raises(DataError, match="'p' is either yes or empty"):
        target_of(["yes", None, None], [0, 1, 1])
