"""Runs and models on signals that earlier versions wrote must go on opening.

Add samples of each new format; never remake old ones.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from catneuro import load
from catneuro.kinds import resume
from catneuro.reports import report

STORED = Path(__file__).parent / "stored/3"
WAVES = dict(np.load(STORED / "waves.npz"))
EXPECTED = dict(np.load(STORED / "predictions.npz"))


def test_stored_models_predict_as_they_did():
    waves = load(STORED / "finished").predict_proba(WAVES["x"])
    np.testing.assert_allclose(waves, EXPECTED["waves"], atol=1e-5)
    sound = load(STORED / "sound.onnx").predict_proba(EXPECTED["tones"])
    np.testing.assert_allclose(sound, EXPECTED["sound"], atol=1e-4)


@pytest.mark.parametrize(
    ("stage", "generations"), [("searching", 2), ("finalists", 2), ("finished", 3)]
)
def test_a_stored_run_is_reported_and_goes_on(tmp_path, stage, generations):
    run = shutil.copytree(STORED, tmp_path / "stored") / stage
    journal = (run / "search/records.jsonl").read_text()
    finished = stage == "finished"
    assert report([run], [], None)["runs"][0]["finished"] == finished
    result = resume(run, generations=3 if finished else None)
    assert result["generations"] == generations
    assert (run / "search/records.jsonl").read_text().startswith(journal)
    assert np.mean(load(result["model"]).predict(WAVES["x"]) == WAVES["y"]) > 0.9
