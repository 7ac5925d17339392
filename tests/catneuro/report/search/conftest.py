"""Small real searches, made once for all the tests of their pages."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from catneuro.cli.app import app

NAMES = ["<script>alert(1)</script>", "$\\frac{x}$ & {{ y }}", "年齢層", "דירוג"]
LABELS = ["</svg><img src=x onerror=alert(1)>", "低い", '" onload="x', "W" * 200]
SETTINGS = {
    "workers": 1,
    "test_share": 0.25,
    "search": {"population": 4, "space": {"widths": [8, 16]}},
    "training": {"epochs": 12},
    "finalists": {"trials": 0, "folds": 1, "networks": 1},
    "tracking": {"enabled": False},
}
ROWS = 400


@pytest.fixture(scope="package")
def project(tmp_path_factory):
    """The folder that the searches are started in."""
    return tmp_path_factory.mktemp("my project")


@pytest.fixture(scope="package")
def search(project):
    """Runs `catneuro search` on a frame, and returns the run folder."""

    def run(frame, name, target, *options, file="", encoding="utf-8", **settings):
        file = file or f"{name}.csv"
        frame.to_csv(project / file, index=False, encoding=encoding)
        (project / "tiny.yaml").write_text(json.dumps(SETTINGS | settings))
        arguments = ["--target", target, "--out", f"runs/{name}", "--generations", "2"]
        arguments += ["--config", "tiny.yaml", *options]
        with contextlib.chdir(project):
            ended = CliRunner().invoke(app, ["search", *arguments, "--", file])
        assert ended.exit_code == 0, (ended.output, ended.exception)
        return project / "runs" / name

    return run


@pytest.fixture(scope="package")
def numbers():
    values = np.random.default_rng(0).normal(size=(ROWS, 3)).round(3)
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.fixture(scope="package")
def hostile_names():
    return {"columns": NAMES, "labels": LABELS, "target": "<b>risk</b>"}


@pytest.fixture(scope="package")
def hostile(search, hostile_names):
    """A good classifier, whose names and paths would break careless markup or shell."""
    rng = np.random.default_rng(0)
    columns = [*NAMES, "long" * 500, "turn\u202ed\x07"]
    frame = pd.DataFrame(rng.normal(size=(ROWS, 6)).round(3), columns=columns)
    frame["city"] = rng.choice(["Secretville", "Hiddenham"], ROWS)
    frame["salary"] = rng.choice([731_234, 731_238], ROWS)
    target = hostile_names["target"]
    frame[target] = np.take(LABELS, np.digitize(frame[NAMES[0]], [-0.7, 0, 0.7]))
    name = 'it\'s a "run" $HOME `date`'
    file = "-the <data>; & more.csv"
    options = ("--encoding", "gb18030")
    return search(frame, name, target, *options, file=file, encoding="gb18030")


@pytest.fixture(scope="package")
def prices(numbers):
    return numbers.assign(y=(3e5 + 1e5 * np.sin(2 * numbers.a)).round())


@pytest.fixture(scope="package")
def regression(search, prices):
    return search(prices, "prices", "y")


@pytest.fixture(scope="package")
def noise(search, numbers):
    labels = np.random.default_rng(1).choice(["yes", "no"], ROWS)
    return search(numbers.assign(y=labels), "noise", "y")
