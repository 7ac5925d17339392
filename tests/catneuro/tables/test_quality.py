"""What a search says of its model, and the floors that the model never falls below."""

import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from joblib import parallel_config
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

from catneuro import CATNeuroClassifier, CATNeuroError, CATNeuroRegressor, load
from catneuro.assessment.record import read_assessment
from catneuro.cli.app import app
from catneuro.kinds import resume
from catneuro.runs.evolve import Search
from catneuro.runs.folder import RunFolder
from catneuro.tasks.table import assessment as table_assessment
from catneuro.tasks.table import task as table_task
from catneuro.training.kernel.step import KernelStep

STORED = Path(__file__).parent / "stored/1"
SETTINGS = {
    "search": {"population": 4, "space": {"widths": (8, 24)}},
    "training": {"epochs": 12},
    "finalists": {"count": 1, "trials": 2, "folds": 1, "networks": 2},
    "tracking": {"enabled": False},
}
TUNED = {"finalists": {"count": 1, "trials": 5, "folds": 1, "networks": 2}}


def quick(kind, settings=None, **options):
    options = {"generations": 1, "random_state": 0} | options
    return kind(settings=SETTINGS | (settings or {}), **options)


def inputs(rows, columns=3, seed=0):
    matrix = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(matrix).add_prefix("x")


def run(*arguments):
    ended = CliRunner().invoke(app, list(map(str, arguments)))
    if ended.exception:
        raise ended.exception
    return ended.stdout


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    """A finished search on a target in large units, and its table."""
    folder = tmp_path_factory.mktemp("prices")
    frame = inputs(900)
    frame["price"] = 1e5 * (frame["x0"].abs() + 0.3 * frame["x2"] - 1)
    frame.to_csv(folder / "t.csv", index=False)
    (folder / "t.yaml").write_text(json.dumps(SETTINGS | TUNED))
    search = ["search", folder / "t.csv", "--target", "price", "--generations", 1]
    run(*search, "--config", folder / "t.yaml", "--out", folder / "run")
    return folder / "run", frame


def test_the_result_holds_the_model_against_three_baselines(prices):
    folder, _ = prices
    result = resume(folder)
    assessment = read_assessment(folder)
    rmse = {name: each.figures["rmse"] for name, each in assessment.scores.items()}
    assert rmse["model"].value == pytest.approx(result["test_loss"], rel=1e-4)
    assert rmse["model"].high < rmse["linear"].low
    assert rmse["boosting"].value < rmse["linear"].value < rmse["constant"].value
    assert rmse["constant"].value == pytest.approx(67_000, rel=0.25)
    assert result["assessment"] == assessment.summary().model_dump(mode="json")
    assert [each.name for each in assessment.importances] == ["x0", "x2"]
    assert load(folder).columns == ["x0", "x2"]
    assert assessment.cost.bytes == (folder / "model.onnx").stat().st_size
    assert "candidates in 1 generation." in result.text
    assert f"On the {assessment.rows} test rows" in result.text
    assert "better than a constant guess" in result.text
    assert result["tuned"]


def test_the_losses_of_trials_convert_to_the_targets_units(prices):
    stored = RunFolder(prices[0]).read("result.json")
    assert stored["summary"]["loss_scale"] == pytest.approx(67_000, rel=0.1)


def test_evaluate_gives_scikit_learns_figures_on_the_rows_with_a_target(
    prices, tmp_path
):
    folder, frame = prices
    frame = frame[:200].assign(w=np.arange(200) % 3 + 1)
    given = frame.assign(price=frame["price"].mask(frame.index < 7))
    given.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["evaluate", folder, tmp_path / "new.csv", "--weight", "w"]
    result = json.loads(run(*arguments, "--json"))
    frame = frame[7:]
    pair = (frame["price"], load(folder).predict(frame))
    rmse = metrics.root_mean_squared_error(*pair, sample_weight=frame["w"])
    r2 = metrics.r2_score(*pair, sample_weight=frame["w"])
    assert result["rows"] == 193
    assert (result["loss"], result["r2"]) == pytest.approx((rmse, r2))
    assert result["baseline_loss"] == pytest.approx(rmse / np.sqrt(1 - r2))
    assert "Left out 7 rows without a target." in run(*arguments)


def test_evaluate_counts_unknown_labels_as_mistakes_for_a_released_model(tmp_path):
    frame = pd.read_csv(STORED / "t.csv")
    stored = pd.read_parquet(STORED / "predictions.parquet")
    labels = ["medium"] * 10 + [""] * 5 + frame["risk"][15:].tolist()
    frame.assign(risk=labels).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["evaluate", STORED / "finished/model.onnx", tmp_path / "t.csv"]
    result = json.loads(run(*arguments, "--json"))
    right = (stored["prediction"] == frame["risk"])[15:].sum()
    loss = metrics.log_loss(frame["risk"][15:], stored.iloc[15:, 1:])
    assert (result["rows"], result["accuracy"]) == (195, pytest.approx(right / 195))
    assert result["loss"] == pytest.approx(loss, rel=1e-3)
    assert "does not know the label of 10 rows: 'medium'" in run(*arguments)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.drop(columns="risk"), "no column 'risk'"),
        (lambda frame: frame.assign(risk=None), "No row has a value"),
        (lambda frame: frame.assign(risk=1), "the model has 'high', 'low'"),
    ],
)
def test_evaluate_refuses_rows_that_it_cannot_score(tmp_path, change, cause):
    change(pd.read_csv(STORED / "t.csv")).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(CATNeuroError, match=cause):
        run("evaluate", STORED / "finished", tmp_path / "t.csv")


def test_a_search_on_noise_with_too_little_time_says_both(tmp_path, monkeypatch):
    """The clock moves only as rows are trained."""
    clock = [0.0]
    train = KernelStep.train

    def slow(step, data, batches, *rest):
        clock[0] += 1e-3 * batches.size
        train(step, data, batches, *rest)

    monkeypatch.setattr(KernelStep, "train", slow)
    monkeypatch.setattr("catneuro_base.clock.now", lambda: clock[0])
    labels = np.random.default_rng(1).random(600) < 0.3
    options = {"generations": None, "budget_s": 3, "out": tmp_path}
    model = quick(CATNeuroClassifier, {"test_share": 0.25}, **options)
    model.fit(inputs(600), labels)
    codes = [each.code for each in read_assessment(tmp_path).verdicts if each.warning]
    assert codes == ["no_better_than_constant", "too_little_time"]
    result = resume(tmp_path)
    assert not result["tuned"]
    assert result["test_loss"] < 0.63


def test_a_fit_that_keeps_no_run_fits_no_baselines(monkeypatch):
    monkeypatch.delattr(table_assessment, "fit_baselines")
    frame = inputs(60)
    assert (
        quick(CATNeuroRegressor).fit(frame, frame["x0"]).score(frame, frame["x0"]) > 0.9
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_with_barely_trained_networks_it_is_as_good_as_a_linear_model(classes):
    rng = np.random.default_rng(classes)
    frame = inputs(5670, 14)
    for name in "abcdef":
        frame[name] = rng.choice(list("pqrs"), len(frame))
    matrix = pd.get_dummies(frame).to_numpy(float)
    logits = matrix @ rng.normal(0, 0.3, (matrix.shape[1], classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    starved = {"training": {"epochs": 1}, "finalists": {"trials": 0}}
    model = quick(CATNeuroClassifier, starved).fit(frame[:670], labels[:670])
    peer = LogisticRegression(C=0.1).fit(matrix[:670], labels[:670])
    ours = metrics.log_loss(labels[670:], model.predict_proba(frame[670:]))
    theirs = metrics.log_loss(labels[670:], peer.predict_proba(matrix[670:]))
    assert ours < 1.02 * theirs


def test_a_threshold_for_f1_reaches_every_way_to_predict(tmp_path):
    frame = inputs(12_000)
    chances = expit(1.5 * frame["x0"] - 4.1)
    labels = np.random.default_rng(1).random(12_000) < chances.to_numpy()
    model = quick(CATNeuroClassifier, metric="f1").fit(frame[:3000], labels[:3000])
    frame = frame[3000:]
    labels = labels[3000:]
    predicted = model.predict(frame)
    best = metrics.f1_score(labels, chances[3000:] > 0.15)
    assert metrics.f1_score(labels, predicted) > best - 0.04
    # The threshold is not folded into the probabilities.
    assert model.predict_proba(frame)[predicted, 1].min() < 0.3
    for float_inputs in (False, True):
        file = model.export(tmp_path / f"{float_inputs}.onnx", float_inputs)
        assert np.array_equal(load(file).predict(frame), predicted)
    frame.assign(y=labels).to_csv(tmp_path / "t.csv", index=False)
    files = [tmp_path / "False.onnx", tmp_path / "t.csv", "--json"]
    assert json.loads(run("predict", *files))["prediction"] == predicted.tolist()
    f1 = json.loads(run("evaluate", *files))["f1"]
    assert f1 == pytest.approx(metrics.f1_score(labels, predicted))


@pytest.mark.parametrize("seed", range(4))
def test_one_far_target_does_not_spoil_a_search_for_the_lowest_mae(seed):
    frame = inputs(2500, seed=seed)
    noise = np.random.default_rng(99).normal(size=2500)
    values = 50 + 10 * frame["x0"] + 4 * frame["x1"].abs() + noise
    given = values[:2000].mask(frame.index[:2000] == 0, 99_999_999)
    model = quick(CATNeuroRegressor, metric="mae", random_state=seed)
    predicted = model.fit(frame[:2000], given).predict(frame[2000:])
    assert metrics.mean_absolute_error(values[2000:], predicted) < 1.2


def test_every_fit_with_the_same_out_keeps_a_run_of_its_own(tmp_path):
    frame = inputs(60)
    model = quick(CATNeuroRegressor, out=tmp_path / "run").fit(frame, frame["x0"])
    first = (tmp_path / "run/model.onnx").read_bytes()
    with parallel_config("threading"):
        scores = cross_val_score(model, frame, frame["x1"], cv=2, n_jobs=2)
    assert scores.min() > 0.9
    assert sorted(each.name for each in tmp_path.iterdir()) == ["run", "run-2", "run-3"]
    assert (tmp_path / "run/model.onnx").read_bytes() == first
    assert read_assessment(tmp_path / "run-3").part == "validation"
    with pytest.raises(CATNeuroError, match="already exists"):
        model.set_params(out=tmp_path).fit(frame, frame["x0"])


@pytest.mark.parametrize("limit", ["max_flash", "max_ram", "max_macs", "max_weights"])
def test_the_least_limit_that_a_refusal_names_is_enough(limit):
    frame = inputs(200).assign(kind=np.arange(200) % 20).astype({"kind": str})
    values = (frame["x0"] * frame["x1"]).to_numpy()
    model = quick(CATNeuroRegressor, **{limit: 1})
    with pytest.raises(CATNeuroError, match="No candidate fits") as refusal:
        model.fit(frame, values)
    least = int(re.search(r"needs ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert (
        len(model.set_params(**{limit: least}).fit(frame, values).predict(frame)) == 200
    )


def test_an_int8_model_keeps_to_its_limits_and_its_figures_are_its_own(tmp_path):
    frame = inputs(500)
    values = (frame["x0"] * frame["x1"]).to_numpy()
    limits = {"max_flash": 6000, "max_ram": 600, "max_macs": 500}
    model = quick(CATNeuroRegressor, int8=True, out=tmp_path, **limits)
    model.fit(frame[:400], values[:400], validation=(frame[400:], values[400:]))
    for member in resume(tmp_path)["front"]:
        assert all(member[key.removeprefix("max_")] <= limits[key] for key in limits)
    rmse = metrics.root_mean_squared_error(values[400:], model.predict(frame[400:]))
    assert model.validation_loss_ == pytest.approx(rmse, rel=1e-3)
    assert rmse < 0.6
    stored = onnx.load_from_string(model.model_.content).graph.initializer
    assert onnx.TensorProto.INT8 in {each.data_type for each in stored}


def test_a_skewed_target_that_is_never_negative_gets_no_negative_prediction(tmp_path):
    frame = inputs(400)
    values = np.exp(frame["x0"] + 0.3 * frame["x1"]).to_numpy() * (frame["x2"] > -1)
    model = quick(CATNeuroRegressor, out=tmp_path / "run")
    model.fit(frame[:300], values[:300], validation=(frame[300:], values[300:]))
    rmse = metrics.root_mean_squared_error(values[300:], model.predict(frame[300:]))
    assert model.validation_loss_ == pytest.approx(rmse, rel=1e-3)
    assert rmse < 0.7 * values[300:].std()
    far = 3 * frame
    assert model.predict(far).min() == 0
    in_torch = model.to_torch()(torch.tensor(far.to_numpy(np.float32))).detach()
    np.testing.assert_allclose(in_torch.ravel(), model.predict(far), atol=1e-3)
    assert quick(CATNeuroRegressor).fit(frame, values - 0.1).predict(far).min() < 0


def test_a_wide_table_is_screened_once_and_a_dense_one_is_not(tmp_path, monkeypatch):
    frame = inputs(900, 150)
    values = (frame["x7"] + frame["x70"].abs() + frame["x1"] * frame["x2"]).to_numpy()
    model = quick(CATNeuroRegressor, out=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Search, "generation", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            model.fit(frame[:700], values[:700])
    with monkeypatch.context() as patch:
        patch.delattr(table_task, "with_columns_searched")
        read = model.fit(frame[:700], values[:700]).model_.columns
    assert {"x1", "x2", "x7", "x70"} <= set(read)
    assert len(read) < 10
    assert model.score(frame[700:][read], values[700:]) > 0.8
    dense = frame.iloc[:300, :40]
    assert (
        len(quick(CATNeuroRegressor).fit(dense, dense.sum(axis=1)).model_.columns) == 40
    )


def test_a_far_smaller_model_is_taken_unless_the_most_accurate_is_asked_for():
    frame = inputs(1500, 4)
    noise = np.random.default_rng(1).normal(size=1500)
    values = (frame["x0"].abs() + frame["x1"] + noise).to_numpy()
    weights = []
    losses = []
    for most_accurate in (False, True):
        finalists = {
            "count": 1,
            "trials": 7,
            "folds": 2,
            "most_accurate": most_accurate,
        }
        settings = {"search": {"population": 4}, "finalists": finalists}
        model = quick(CATNeuroRegressor, settings).fit(frame[:500], values[:500])
        weights.append(model.n_weights_)
        predicted = model.predict(frame[500:])
        losses.append(metrics.root_mean_squared_error(values[500:], predicted))
    assert weights[0] < weights[1] / 3
    assert losses[0] < 1.03 * losses[1]


def test_a_linear_winner_scores_as_the_linear_baseline_does(tmp_path):
    frame = inputs(500, 2)
    labels = (frame["x0"] + frame["x1"] > 0).to_numpy()
    starved = {"training": {"epochs": 1}, "finalists": {"trials": 0}, "test_share": 0.2}
    quick(CATNeuroClassifier, starved, out=tmp_path).fit(frame, labels)
    assert "is a linear model" in resume(tmp_path).text
    scores = read_assessment(tmp_path).scores
    ours, baseline = (scores[name].figures["log_loss"] for name in ("model", "linear"))
    assert ours.value == pytest.approx(baseline.value, rel=1e-3)
    assert scores["linear"].difference.standing == "level"
