"""Requests in CSV to a model that MLflow serves."""

import json

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroRegressor
from catneuro.export.served import save_served_model
from catneuro.runs.mlflow_client import MlflowException, mlflow

REGIONS = {"EU": 0, "NA": 5, "SA": 2, "": -5}
TABLE = pd.DataFrame(
    {"region": list(REGIONS) * 30, "rent": [f"1.{row:03},5" for row in range(120)]}
)
REQUEST = "region,rent\nNA,1.046\n,1.046\nEU,1.100\n"
MEANT = {"region": ["NA", None, "EU"], "rent": [1046, 1046, 1100]}


@pytest.fixture(scope="module")
def fitted():
    settings = {"search": {"population": 4}, "finalists": {"trials": 0, "folds": 1}}
    model = CATNeuroRegressor(generations=1, settings=settings, random_state=0)
    return model.fit(TABLE, TABLE["region"].map(REGIONS) + np.arange(120) / 20)


@pytest.fixture(scope="module")
def served(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    save_served_model(fitted.export(folder / "model.onnx"), folder / "model")
    return mlflow.pyfunc.load_model(str(folder / "model"))


def post(model, text):
    from mlflow.pyfunc.scoring_server import invocations

    answer = invocations(text.encode(), "text/csv", model, None)
    return json.loads(answer.response)["predictions"]["prediction"]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_cells_are_read_as_in_training(fitted, served, start):
    expected = fitted.predict(MEANT)
    assert expected[0] - expected[1] > 5
    np.testing.assert_allclose(post(served, start + REQUEST), expected, rtol=1e-6)


def test_a_row_that_is_longer_than_the_header_is_refused(served):
    with pytest.raises(MlflowException, match="Expected 2 fields"):
        post(served, "region,rent\nEU,NA,1.046\n")


def test_a_file_is_parsed_for_other_models_as_before(fitted, served, tmp_path):
    from mlflow.pyfunc.scoring_server import parse_csv_input

    path = tmp_path / "request.csv"
    path.write_text(REQUEST)
    frame = parse_csv_input(str(path))
    pd.testing.assert_frame_equal(frame, pd.read_csv(path))
    answers = served.predict(frame)["prediction"]
    np.testing.assert_allclose(answers, fitted.predict(MEANT), rtol=1e-6)
