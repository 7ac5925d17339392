"""Runs that earlier versions wrote must go on opening.

Add samples of each new format; never remake old ones.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catneuro import load
from catneuro.kinds import resume
from catneuro.reports import report
from catneuro.tasks.table.models import export_member

STORED = Path(__file__).parent / "stored"
TABLE = pd.read_csv(STORED / "1/t.csv")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.mark.parametrize(
    "run",
    sorted(str(path.parent.relative_to(STORED)) for path in STORED.rglob("run.json")),
)
def test_a_stored_run_resumes_beside_its_table(stored, run):
    shutil.copy(stored / "1/t.csv", stored)
    assert report([stored / run], [], None)["report"].is_file()
    result = resume(stored / run)
    assert (result["generations"], result["report"].is_file()) == (2, True)
    assert np.mean(load(result["model"]).predict(TABLE) == TABLE["risk"]) > 0.9


def test_a_stored_model_predicts_as_it_did_in_either_form(stored):
    run = stored / "1/finished"
    expected = pd.read_parquet(stored / "1/predictions.parquet")
    for model in (
        run / "model.onnx",
        export_member(run, 1, True, stored / "floats.onnx")["model"],
    ):
        np.testing.assert_allclose(
            load(model).predict_proba(TABLE), expected.iloc[:, 1:], atol=1e-5
        )


def test_a_stored_search_can_be_extended(stored):
    assert resume(stored / "1/finished", generations=3)["generations"] == 3
    assert pd.read_parquet(stored / "1/finished/trials.parquet")[
        "generation"
    ].unique().tolist() == [0, 1, 2]
