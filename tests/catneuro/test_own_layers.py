"""A user's layer, from their own file to a model that runs without CATNeuro."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

from catneuro import CATNeuroClassifier, CATNeuroError, CATNeuroRegressor, load
from catneuro.cli.app import app
from catneuro.ops import layer_classes

LAYER_FILE = """
import torch
from torch import nn

FREQUENCY = 2.0


class Ripple(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.inner = nn.Linear(in_shape[0], width)

    def forward(self, x):
        return torch.sin(FREQUENCY * self.inner(x))
"""
FINE_TUNE = """
import json, sys
sys.modules["catneuro"] = None
import torch
from model import load

model = load()
x = torch.tensor(json.loads(sys.argv[1]))
before = model(x)
optimiser = torch.optim.SGD(model.parameters(), 1e-5)
(before - before.detach() - 1).square().mean().backward()
optimiser.step()
print(json.dumps([before.tolist(), model(x).tolist()]))
"""
SETTINGS = {
    "search": {"population": 4, "space": {"widths": [4, 8], "layer_probability": 1}},
    "training": {"epochs": 30},
    "finalists": {"trials": 0, "folds": 1, "networks": 1},
    "tracking": {"enabled": False},
}
X = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, (300, 2)), columns=["a", "b"])
Y = 50 + 10 * np.cos(2 * X["a"])


def catneuro(*arguments):
    """As in a new process, which has met no layer."""
    layer_classes._classes.clear()
    sys.modules.pop("ripples", None)
    ended = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    if ended.exception:
        raise ended.exception
    return json.loads(ended.stdout)


def test_a_layer_is_searched_resumed_drawn_and_exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    layer_file = tmp_path / "ripples.py"
    layer_file.write_text(LAYER_FILE)
    X.assign(y=Y).to_csv("t.csv", index=False)
    (tmp_path / "quick.yaml").write_text(json.dumps(SETTINGS))
    search = ["search", "t.csv", "--target", "y", "--config", "./quick.yaml"]
    catneuro(*search, "--layer", "ripples:Ripple", "--generations", 1, "--out", "run")

    layer_file.write_text(LAYER_FILE.replace("2.0", "30.0"))
    with pytest.raises(CATNeuroError, match="Ripple has changed"):
        catneuro("resume", "run", "--generations", 2)
    layer_file.unlink()
    with pytest.raises(CATNeuroError, match=r"--layer FILE\.py:Ripple"):
        catneuro("resume", "run", "--generations", 2)
    (tmp_path / "moved.py").write_text(f"# Moved here.{LAYER_FILE}")
    moved = ["--layer", "moved.py:Ripple"]
    assert catneuro("resume", "run", "--generations", 2, *moved)["generations"] == 2
    assert "Ripple" in (tmp_path / "run/report.html").read_text()

    export = ["export", "run", "--format", "torch", "--out", "source", *moved]
    catneuro(*export)
    source = tmp_path / "source/model.py"
    assert "class Ripple" in source.read_text()
    rows = json.dumps(X.head().to_numpy().tolist())
    command = [sys.executable, "-c", FINE_TUNE, rows]
    before, after = json.loads(subprocess.check_output(command, cwd="source"))
    expected = load("run/model.onnx").predict(X.head())
    assert np.ravel(before) == pytest.approx(expected, rel=1e-4)
    assert np.mean(after) > np.mean(before)

    catneuro(*export)  # an unchanged export is replaced
    source.write_text("# my edits")
    with pytest.raises(CATNeuroError, match="not an unchanged export"):
        catneuro(*export)
    assert source.read_text() == "# my edits"

    finalist = tmp_path / "run/finalists/1.onnx"
    finalist.write_bytes(finalist.read_bytes()[:-20])
    with pytest.raises(CATNeuroError, match="cut short"):
        catneuro("export", "run", "--out", "cut.onnx")
    assert not (tmp_path / "cut.onnx").exists()


class Square(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.inner = nn.Linear(in_shape[0], width)

    def forward(self, x):
        return self.inner(x).square()


def test_to_torch_agrees_with_the_estimator_after_pickling(tmp_path):
    frame = X.assign(town=np.resize(["Ayr", "Ely", "Rye"], len(X)))
    frame.loc[::7, "b"] = np.nan
    labels = np.where((X["a"].abs() > 1) ^ (frame["town"] == "Ely"), "far", "near")
    model = CATNeuroClassifier(
        generations=1, layers=[Square], settings=SETTINGS, random_state=0
    ).fit(frame, labels)
    assert "Square" in [op.label for op in model.network_.ops]
    model = pickle.loads(pickle.dumps(model))
    layer_classes._classes.clear()

    module = model.to_torch()
    codes = module.description["columns"][2]["codes"]
    x = torch.tensor(frame.assign(town=frame["town"].map(codes)).to_numpy(np.float32))
    probabilities = module(x).softmax(1).detach().numpy()
    assert probabilities == pytest.approx(model.predict_proba(frame), abs=1e-4)

    notes = tmp_path / "small.inputs.json"
    notes.write_text("mine")
    with pytest.raises(CATNeuroError, match="already exists"):
        model.export(tmp_path / "small.onnx", float_inputs=True)
    assert notes.read_text() == "mine"
    with pytest.raises(CATNeuroError, match="no format 'keras'"):
        model.export(tmp_path / "small", format="keras")


class Bessel(Square):
    def forward(self, x):
        return torch.special.i0(self.inner(x))


class CountsRows(Square):
    def forward(self, x):
        return torch.stack([self.inner(row) for row in x])


@pytest.mark.parametrize("layer", [Bessel, CountsRows])
def test_a_layer_that_cannot_be_exported_is_refused_at_once(layer, tmp_path):
    model = CATNeuroRegressor(generations=1, layers=[layer], out=tmp_path / "run")
    with pytest.raises(CATNeuroError, match=f"{layer.__name__} cannot be exported"):
        model.fit(X, Y)
    assert not (tmp_path / "run").exists()
