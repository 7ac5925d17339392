import pickle
import random
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from catneuro import CATNeuroClassifier, CATNeuroRegressor, load
from catneuro.runs.errors import RunError
from catneuro.tasks.table.members import FinalistTrainer
from catneuro.training.kernel.step import KernelStep
from catneuro.training.scorers import MetricError

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.normal(size=400),
        "b": RNG.normal(size=400),
        "kind": RNG.choice(list("pqr"), 400),
    }
)
VALUE = X["a"] * X["b"] + (X["kind"] == "q") * 2
LABEL = np.where(VALUE > 0.5, "high", "low")


def quick(kind, finalists=None, space=None, **options):
    search = {"population": 4, "space": {"widths": (16, 32)} | (space or {})}
    settings = {
        "search": search,
        "training": {"epochs": 12},
        "finalists": {"trials": 2, "folds": 1, "networks": 2} | (finalists or {}),
    }
    return kind(**{"generations": 1, "random_state": 0, "settings": settings} | options)


@parametrize_with_checks(
    [quick(kind, {"trials": 0}) for kind in (CATNeuroClassifier, CATNeuroRegressor)]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), quick(CATNeuroClassifier))
    assert cross_val_score(pipeline, *load_wine(return_X_y=True), cv=2).mean() > 0.9


def test_fitting_writes_nothing_and_leaves_the_callers_state_alone(
    tmp_path, monkeypatch, capfd
):
    def state():
        generators = (
            random.getstate(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            torch.get_rng_state().tolist(),
        )
        return (
            generators,
            torch.get_num_threads(),
            threadpool_info(),
            X.to_dict(),
            X.attrs,
        )

    monkeypatch.chdir(tmp_path)
    before = state()
    quick(CATNeuroClassifier, {"trials": 6}, random_state=None).fit(X, LABEL)
    on_torch = quick(
        CATNeuroClassifier, {"trials": 0}, {"recipes": {"dropouts": [0.1]}}
    )
    on_torch.settings["training"] = {"engine": "torch", "epochs": 8, "racing": False}
    assert on_torch.fit(X, LABEL).score(X, LABEL) > 0.8
    assert state() == before
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


def test_the_export_and_a_pickle_are_the_model(tmp_path):
    model = quick(CATNeuroClassifier).fit(X[:300], LABEL[:300])
    assert model.score(X[300:], LABEL[300:]) > 0.85
    for same in (
        load(model.export(tmp_path / "m.onnx")),
        pickle.loads(pickle.dumps(model)),
    ):
        assert np.array_equal(
            same.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X)
        )
    assert (
        load(model.export(tmp_path / "f.onnx", float_inputs=True)).predict(X).tolist()
        == model.predict(X).tolist()
    )


def test_without_a_budget_the_workers_change_nothing():
    one, three = (
        quick(
            CATNeuroRegressor, {"trials": 7, "folds": 2}, generations=2, n_jobs=n
        ).fit(X, VALUE)
        for n in (1, 3)
    )
    assert one.model_.content == three.model_.content


def test_soft_labels_are_learned():
    chances = pd.DataFrame(
        softmax(X[["a", "b"]].assign(c=0).to_numpy(), 1), columns=["x", "y", "z"]
    )
    model = quick(CATNeuroClassifier).fit(X, chances)
    assert np.abs(model.predict_proba(X) - chances.to_numpy()).mean() < 0.02
    assert model.classes_.tolist() == ["x", "y", "z"]


def test_several_outputs_with_gaps_keep_their_units():
    wanted = np.column_stack([1e9 + VALUE, 1e-6 * X["a"]])
    given = np.where(np.arange(400)[:, None] % 5 == [0, 1], np.nan, wanted)
    assert quick(CATNeuroRegressor).fit(X, given).score(X, wanted) > 0.9


def test_weights_and_the_metric_decide_what_is_learned():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(1500, 1))
    rare = rng.random(1500) < 0.2
    weighted = quick(CATNeuroClassifier).fit(
        noise, rare, sample_weight=np.where(rare, 16, 1)
    )
    balanced = quick(CATNeuroClassifier, metric="balanced_accuracy").fit(noise, rare)
    assert [
        each.predict_proba(noise)[:, 1].mean() for each in (weighted, balanced)
    ] == pytest.approx([0.8, 0.5], abs=0.1)
    medians, means = (
        quick(CATNeuroRegressor, metric=name).fit(noise, rare * 1.0)
        for name in ("mae", "rmse")
    )
    assert [each.predict(noise).mean() for each in (medians, means)] == pytest.approx(
        [0, 0.2], abs=0.05
    )
    with pytest.raises(MetricError, match="rmse is not for classification"):
        quick(CATNeuroClassifier, metric="rmse").fit(noise, rare)


def test_a_class_with_one_row_and_infinite_cells_are_no_obstacle():
    odd = X.assign(a=np.r_[np.inf, -np.inf, X["a"][2:]])
    model = quick(CATNeuroClassifier, {"folds": 3}).fit(odd, ["lone", *LABEL[1:]])
    assert model.classes_.tolist() == ["high", "lone", "low"]
    assert np.isfinite(model.predict_proba(odd)).all()
    assert model.score(X, LABEL) > 0.85


def test_missing_targets_are_refused():
    with pytest.raises(ValueError, match="1 rows have no target"):
        quick(CATNeuroClassifier).fit(X, [None, *LABEL[1:]])


def test_a_validation_pair_is_chosen_on_and_never_trained_on():
    model = quick(CATNeuroRegressor).fit(
        X[:300], VALUE[:300], validation=(X[300:], VALUE[300:].to_numpy() + 3)
    )
    misses = model.predict(X[300:]) - VALUE[300:]
    assert abs(misses.mean()) < 0.5
    assert model.validation_loss_ == pytest.approx(
        np.sqrt(np.mean((misses - 3) ** 2)), rel=1e-4
    )


@pytest.mark.parametrize("limit", [60, 400, 4000])
def test_the_model_is_always_within_max_weights(limit):
    model = quick(
        CATNeuroRegressor, {"trials": 4, "networks": 8}, max_weights=limit
    ).fit(X, VALUE)
    assert limit / 5 < model.n_weights_ <= limit


def test_when_all_candidates_fail_the_cause_is_named():
    with pytest.raises(RunError, match="No candidate fits in 5 weights"):
        quick(CATNeuroRegressor, max_weights=5).fit(X, VALUE)
    with pytest.raises(RunError, match="diverged"):
        quick(CATNeuroRegressor, space={"learning_rates": (1e30, 1e30)}).fit(X, VALUE)


def test_trials_and_refits_that_diverge_are_never_handed_over(monkeypatch):
    fit = FinalistTrainer.fit
    monkeypatch.setattr(
        FinalistTrainer,
        "fit",
        lambda *given: {name: w * np.nan for name, w in fit(*given).items()},
    )
    assert quick(CATNeuroRegressor, {"trials": 6}).fit(X, VALUE).score(X, VALUE) > 0.7


@pytest.mark.parametrize("row_s", [2e-4, 1e-2])
def test_search_tuning_and_refit_all_end_within_the_budget(monkeypatch, row_s):
    """The clock moves only as rows are trained."""
    clock = [0.0]
    train = KernelStep.train

    def slow(step, data, batches, *rest):
        clock[0] += row_s * batches.size
        train(step, data, batches, *rest)

    monkeypatch.setattr(KernelStep, "train", slow)
    monkeypatch.setattr("catneuro_base.clock.now", lambda: clock[0])
    quick(
        CATNeuroRegressor,
        {"trials": 1000, "networks": 8},
        generations=None,
        budget_s=100,
    ).fit(X, VALUE)
    assert 70 < clock[0] <= 105


def test_memory_holds_few_of_hundreds_of_candidates(monkeypatch):
    alive = []
    refs = []
    real = KernelStep.weights

    def remembered(step):
        weights = real(step)
        refs.append(weakref.ref(weights["output/bias"]))
        alive.append(sum(ref() is not None for ref in refs))
        return weights

    monkeypatch.setattr(KernelStep, "weights", remembered)
    model = quick(CATNeuroRegressor, {"trials": 20, "epochs": 1}, generations=50)
    model.settings["training"] = {"epochs": 1}
    model.fit(X[:40], VALUE[:40])
    assert len(alive) > 200
    assert max(alive) < 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_search_on_a_gpu_gives_a_sound_model():
    assert (
        quick(CATNeuroClassifier, device="cuda")
        .fit(X[:300], LABEL[:300])
        .score(X[300:], LABEL[300:])
        > 0.85
    )
