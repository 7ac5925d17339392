"""A table with messages, from the search to every way of using its model."""

import io
import json

import mlflow.pyfunc
import numpy as np
import onnxruntime
import pandas as pd
import pytest

from catneuro import CATNeuroClassifier, DriftWarning, load
from catneuro.data.rows import DataError
from catneuro.export.served import save_served_model
from tests.catneuro.data.text.messages import WORDS, messages
from tests.catneuro.tables.test_commands import catneuro
from tests.catneuro.tables.test_multi_label import SETTINGS

ODD = ["", "  ", None, '#1, "so"\nbroken', "REFUND " * 20_000, "\N{SNOWMAN}", "NA"]


def tickets(rows, seed):
    """Half of them are told by their wording, and the others by a number."""
    frame = pd.concat(
        [messages(rows // 2, seed, each) for each in ("english", "chinese")]
    )
    rng = np.random.default_rng(seed)
    late = rng.normal(size=rows).round(3)
    label = np.where(late > 0.5, "late", np.where(frame.label, "happy", "angry"))
    emails = [f"user{seed}{at}@example.org" for at in range(rows)]
    return frame.assign(late=late, who=emails, label=label).reset_index(drop=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    tickets(700, 0).to_csv(folder / "t.csv", index=False)
    (folder / "c.yaml").write_text(json.dumps(SETTINGS))
    code, _, err = catneuro(
        *("search", folder / "t.csv", "--config", folder / "c.yaml", "--target=label"),
        *(
            "--max-weights=900",
            "--generations=1",
            "--workers=1",
            "--out",
            folder / "run",
        ),
    )
    assert code == 0, err
    return folder / "run"


def test_text_and_numbers_are_both_learned_from(run, tmp_path):
    tickets(200, 1).to_csv(tmp_path / "new.csv", index=False)
    _, out, _ = catneuro("evaluate", run, tmp_path / "new.csv", "--json")
    assert json.loads(out)["accuracy"] > 0.9
    assessment = json.loads((run / "assessment.json").read_text())
    assert assessment["scores"]["linear"]["figures"]["accuracy"]["value"] > 0.85
    rises = {each["name"]: each["rise"]["value"] for each in assessment["importances"]}
    assert rises.keys() == {"x1", "late"} and min(rises.values()) > 0.3
    assert 200 < assessment["cost"]["weights"] <= 900


def test_no_word_is_stored(run):
    words = " ".join([*WORDS["english"][1], *WORDS["chinese"][1]]).split()
    for file in filter(lambda each: each.is_file(), run.rglob("*")):
        content = file.read_bytes()
        assert not [word for word in [*words, "@example"] if word.encode() in content]
    assert "退".encode() not in (run / "model.onnx").read_bytes()


def test_every_way_of_predicting_agrees_on_odd_cells(run, tmp_path):
    frame = pd.DataFrame({"x1": [*tickets(20, 1).x1, *ODD], "late": 0.0})
    model = load(run)
    expected = model.predict_proba(frame)
    assert model.predict({"x1": ODD[4], "late": 0}) == ["angry"]
    for row, each in zip(frame.to_dict("records"), expected, strict=True):
        assert model.predict_proba(row)[0] == pytest.approx(each, abs=1e-6)

    feed = {"x1": frame.x1.fillna("").to_numpy(object), "late": frame.late.to_numpy()}
    _, alone = onnxruntime.InferenceSession(run / "model.onnx").run(None, feed)
    assert alone == pytest.approx(expected, abs=1e-5)

    save_served_model(run / "model.onnx", tmp_path / "served")
    served = mlflow.pyfunc.load_model(tmp_path / "served").predict(frame)
    assert served["probabilities"] == pytest.approx(expected)

    frame.to_csv(tmp_path / "odd.csv", index=False)
    _, out, _ = catneuro("predict", run, tmp_path / "odd.csv")
    printed = pd.read_csv(io.StringIO(out)).filter(like="probability_")
    assert printed.to_numpy() == pytest.approx(expected, abs=1e-5)
    with pytest.warns(DriftWarning, match="Wholly empty: 'x1'"):
        model.predict(frame.assign(x1=None))


@pytest.mark.parametrize("form", ["--format=c", "--format=torch", "--float-inputs"])
def test_forms_that_take_only_numbers_are_refused(run, tmp_path, form):
    code, _, err = catneuro("export", run, form, "--out", tmp_path / "out")
    assert code == 2
    assert "reads the text in 'x1'" in " ".join(err.split())
    assert not (tmp_path / "out").exists()


def test_an_estimator_takes_a_list_of_texts_and_several_targets():
    frame = messages(300)
    y = np.column_stack([frame.label, frame.x1.str.contains("parcel")])
    model = CATNeuroClassifier(generations=1, settings=SETTINGS, random_state=0)
    model.fit(frame.x1.tolist(), y)
    said = model.predict(["thanks for the parcel today", "the order was BROKEN again"])
    assert said.tolist() == [[1, 1], [0, 0]]
    assert model.score(frame.x1, y) > 0.9
    with pytest.raises(DataError, match="take only numbers"):
        model.to_torch()
