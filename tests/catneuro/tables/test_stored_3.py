"""Run folders of format 3 and table models of format 2, as release 0.3.0 wrote them.

Never remake these samples. Their table has an identifier, a category `NA`, gaps, dates,
amounts and free text.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catneuro import load
from catneuro.exports import export_member
from catneuro.kinds import resume
from catneuro.reports import report
from catneuro.runs.folder import RunFolder

STORED = Path(__file__).parent / "stored/3"
TABLE = pd.read_csv(STORED / "t.csv", dtype=str, keep_default_na=False)
EXPECTED = pd.read_parquet(STORED / "predictions.parquet")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_predicts_as_it_did(model, name):
    chances = load(model).predict_proba(TABLE)
    np.testing.assert_allclose(chances[:, 0], EXPECTED[name], atol=1e-5)


def test_stored_models_predict_as_they_did():
    assert_predicts_as_it_did(STORED / "finished", "finished")
    assert_predicts_as_it_did(STORED / "int8.onnx", "int8")
    values = load(STORED / "linear.onnx").predict(TABLE)
    np.testing.assert_allclose(values, EXPECTED["linear"], atol=1e-5)


def test_a_finished_run_is_reported_and_exported(stored):
    run = stored / "finished"
    assert report([run], [], None)["runs"][0]["finished"]
    floats = export_member(run, stored / "floats.onnx", float_inputs=True)["model"]
    assert_predicts_as_it_did(floats, "finished")


@pytest.mark.parametrize(
    ("stage", "generations"), [("searching", 2), ("tuning", 2), ("finished", 3)]
)
def test_a_stored_run_goes_on_with_its_candidates_and_rows(stored, stage, generations):
    run = stored / stage
    journal = (run / "search/records.jsonl").read_text()
    parts = pd.read_parquet(run / "rows.parquet")
    assert report([run], [], None)["report"].is_file()
    result = resume(run, generations=3 if stage == "finished" else None)
    assert result["generations"] == generations
    assert (run / "search/records.jsonl").read_text().startswith(journal)
    pd.testing.assert_frame_equal(pd.read_parquet(run / "rows.parquet"), parts)
    assert RunFolder(run).began_in_format == 3
    assert np.mean(load(result["model"]).predict(TABLE) == TABLE["risk"]) > 0.8


def test_the_trials_of_a_stored_tuning_are_kept(stored):
    run = RunFolder(stored / "tuning")
    before = json.loads(run.load("finalists.safetensors")[1]["tuning"])
    resume(run.path)
    after = json.loads(run.load("finalists.safetensors")[1]["tuning"])
    assert 0 < len(before) < len(after)
    assert after[: len(before)] == before
