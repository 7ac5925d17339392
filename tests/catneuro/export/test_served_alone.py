"""The model that MLflow stores, where CATNeuro is not installed."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroRegressor
from catneuro.export.served import save_served_model

SERVE = """
import json, os, sys
sys.path = [each for each in sys.path if not os.path.isdir(f"{each}/catneuro_base")]
sys.modules.update(torch=None, numba=None)
import mlflow.pyfunc
model = mlflow.pyfunc.load_model("served")
assert "catneuro.zip" in sys.modules["catneuro"].__file__
print(json.dumps(model.predict(json.loads(sys.argv[1]))["prediction"].tolist()))
"""


def test_it_carries_its_own_reader_and_asks_no_index_for_catneuro(tmp_path):
    rng = np.random.default_rng(0)
    mass = rng.uniform(1, 9, 80)
    frame = pd.DataFrame(
        {
            "mass": [f"{each:.2f} kg" for each in mass],
            "plan": rng.choice(["basic", "plus"], 80),
            "day": [f"{day}/03/2021" for day in rng.integers(1, 29, 80)],
        }
    )
    settings = {"search": {"population": 4}, "finalists": {"trials": 0, "folds": 1}}
    model = CATNeuroRegressor(generations=1, settings=settings, random_state=0)
    model.fit(frame, mass + (frame["plan"] == "plus"))
    save_served_model(model.export(tmp_path / "model.onnx"), tmp_path / "served")
    assert "catneuro" not in (tmp_path / "served/requirements.txt").read_text()
    command = [sys.executable, "-c", SERVE, frame.to_json(orient="records")]
    printed = subprocess.check_output(command, cwd=tmp_path)
    assert json.loads(printed) == pytest.approx(model.predict(frame))
