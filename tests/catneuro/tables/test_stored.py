"""Runs that earlier versions wrote must go on opening.

Add samples of each new format; never remake old ones.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroClassifier, load
from catneuro.exports import export_member
from catneuro.kinds import resume
from catneuro.reports import report
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RunFolder

STORED = Path(__file__).parent / "stored"
TABLE = pd.read_csv(STORED / "1/t.csv")
SEARCHES = [
    f"{version}/{stage}"
    for version in (1, 2)
    for stage in ("searching", "tuning", "finished")
]


@pytest.fixture
def stored(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "stored")
    shutil.copy(copy / "1/t.csv", copy)
    return copy


@pytest.mark.parametrize("run", SEARCHES)
def test_a_stored_run_resumes_beside_its_table(stored, run):
    assert report([stored / run], [], None)["report"].is_file()
    result = resume(stored / run)
    assert (result["generations"], result["report"].is_file()) == (2, True)
    assert np.mean(load(result["model"]).predict(TABLE) == TABLE["risk"]) > 0.9


def test_a_stored_model_predicts_as_it_did_in_either_form(stored):
    run = stored / "1/finished"
    expected = pd.read_parquet(stored / "1/predictions.parquet")
    for model in (
        run / "model.onnx",
        export_member(run, stored / "floats.onnx", float_inputs=True)["model"],
    ):
        np.testing.assert_allclose(
            load(model).predict_proba(TABLE), expected.iloc[:, 1:], atol=1e-5
        )


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_search_can_be_extended(stored, version):
    run = stored / f"{version}/finished"
    assert resume(run, generations=3)["generations"] == 3
    trials = pd.read_parquet(run / "trials.parquet")
    assert trials["generation"].unique().tolist() == [0, 1, 2]
    assert RunFolder(run).began_in_format == version


@pytest.mark.parametrize("version", [1, 2])
def test_the_trials_of_a_stored_tuning_are_kept(stored, version):
    run = RunFolder(stored / f"{version}/tuning")
    before = json.loads(run.load("tuning.safetensors")[1]["attempts"])
    resume(run.path)
    after = json.loads(run.load("finalists.safetensors")[1]["tuning"])
    assert 0 < len(before) < len(after)
    assert after[: len(before)] == before


def test_an_estimators_stored_run_goes_on_when_it_is_fitted_again(stored):
    run = stored / "2/estimator"
    assert not report([run], [], None)["runs"][0]["finished"]
    with pytest.raises(RunError, match="begun by an estimator"):
        resume(run)
    journal = run / "search/records.jsonl"
    first_generation = journal.read_text()
    settings = {
        "max_weights": 500,
        "search": {"population": 6, "keep_best": 2, "space": {"widths": [4, 8]}},
        "training": {"epochs": 9},
        "finalists": {"count": 2, "trials": 4, "epochs": 30, "folds": 1, "networks": 2},
    }
    model = CATNeuroClassifier(generations=2, settings=settings, out=run)
    inputs = TABLE.drop(columns="risk")
    assert model.fit(inputs, TABLE["risk"]).score(inputs, TABLE["risk"]) > 0.9
    assert journal.read_text().startswith(first_generation)
    assert model.n_generations_ == 2


def test_a_stored_comparison_keeps_its_searches_and_ends(stored):
    run = stored / "2/compare"
    saved = {path: path.read_bytes() for path in run.glob("searches/*")}
    result = resume(run)
    assert (result["runs"], result["finished"]) == (2, True)
    assert {path: path.read_bytes() for path in saved} == saved
    assert report([run], [], None)["results"] == result["results"]
