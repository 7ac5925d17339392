import contextlib
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from catneuro import CATNeuroRegressor, load
from catneuro.cli.app import main
from catneuro.runs.evolve import Search
from catneuro.runs.mlflow_store import QUIET
from catneuro.tasks.table.tuning import Tuning

SETTINGS = {
    "search": {"population": 6, "space": {"widths": [4, 48]}},
    "training": {"epochs": 9},
    "finalists": {"trials": 6, "folds": 1, "networks": 3},
}
SEARCH = [
    "search",
    "t.csv",
    "--target",
    "Risk",
    "--generations",
    "3",
    "--workers",
    "1",
    "--json",
]


def catneuro(*arguments):
    out = io.StringIO()
    err = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["catneuro", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return ended.value.code, out.getvalue(), err.getvalue()


def customers(rows=500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(rows),
            "age": rng.integers(18, 90, rows),
            "plan": rng.choice(["a", "b"], rows),
        }
    )
    frame["debt"] = np.where(
        rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(4)
    )
    return frame.assign(
        risk=np.where((frame["age"] > 50) ^ (frame["plan"] == "a"), "=high", "low")
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder in which one search has run, with MLflow on."""
    folder = tmp_path_factory.mktemp("search")
    customers().to_csv(folder / "t.csv", index=False)
    (folder / "tracked.yaml").write_text(json.dumps(SETTINGS))
    (folder / "quiet.yaml").write_text(
        json.dumps(SETTINGS | {"tracking": {"enabled": False}})
    )
    with contextlib.chdir(folder), mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=""):
        code, out, err = catneuro(*SEARCH, "--config", "tracked.yaml", "--out", "run")
    assert code == 0, err
    return folder, json.loads(out), err


@pytest.fixture
def result(finished, tmp_path, monkeypatch):
    """Its result, in a copy of that folder."""
    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    return finished[1]


def test_a_search_states_its_decisions_and_hands_over_the_best_of_a_front(
    finished, result
):
    assert "Task: classification of 'risk' into 2 classes" in finished[2]
    assert "Dropped as identifiers: 'id'" in finished[2]
    assert "not in MLflow" not in finished[2]
    assert (result["run"], result["model"], result["generations"]) == (
        "run",
        str(Path("run/model.onnx")),
        3,
    )
    assert result["test_loss"] < 0.2
    sizes, losses = (
        [each[key] for each in result["front"]]
        for key in ("weights", "validation_loss")
    )
    assert len(sizes) > 1
    assert (sizes, losses) == (sorted(sizes, reverse=True), sorted(losses))
    assert "Member 2: " in catneuro("resume", "run")[1]


def test_predictions_line_up_with_the_table_and_labels_stay_text(result):
    customers().assign(plan=["new", *customers()["plan"][1:]]).iloc[:, -2::-1].to_csv(
        "new.csv", index=False, sep=";"
    )
    code, out, err = catneuro("predict", "run/model.onnx", "new.csv")
    shown = pd.read_csv(io.StringIO(out))
    assert (code, list(shown)) == (
        0,
        ["prediction", "probability_=high", "probability_low", "row"],
    )
    assert (
        shown["prediction"] == customers()["risk"].replace("=high", "'=high")
    ).mean() > 0.95
    assert "'new'" in err
    customers().assign(plan="new").to_csv("strange.csv", index=False)
    for command in ("predict", "evaluate"):
        assert "'plan'" in catneuro(command, "run", "strange.csv")[2]
    assert (
        json.loads(catneuro("predict", "run", "t.csv", "--json")[1])["prediction"]
        == load("run").predict(customers()).tolist()
    )
    for _ in range(2):
        assert catneuro("predict", "run", "t.csv", "--out", "p.parquet")[0] == 0
    assert (
        pd.read_parquet("p.parquet")["prediction"].tolist()
        == load("run").predict(customers()).tolist()
    )


def test_any_member_exports_in_either_form(result):
    for number, member in enumerate(result["front"], 1):
        code, out, _ = catneuro(
            "export", "run", "--member", number, "--out", f"{number}.onnx", "--json"
        )
        assert (code, json.loads(out)["weights"], json.loads(out)["opset"]) == (
            0,
            member["weights"],
            17,
        )
        assert (
            catneuro(
                "export",
                "run",
                "--member",
                number,
                "--float-inputs",
                "--out",
                f"f{number}.onnx",
            )[0]
            == 0
        )
        raw, floats = (
            load(name).predict_proba(customers())
            for name in (f"{number}.onnx", f"f{number}.onnx")
        )
        np.testing.assert_allclose(raw, floats, atol=1e-5)
    assert [
        each["name"]
        for each in json.loads(Path("f1.inputs.json").read_text())["columns"]
    ] == [
        "age",
        "plan",
        "debt",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("search t.csv", "--target"),
        ("search t.csv --target rsk", "Did you mean 'risk'"),
        ("search none.csv --target risk", "no table none.csv"),
        ("search t.csv --target risk --metric auc", "roc_auc"),
        ("search t.csv --target risk --metric mae", "not for classification"),
        ("search t.csv --target risk --character ZEN", "is for a fighter"),
        ("search t.csv --target risk --group plan --time age", "only one of"),
        ("search t.csv --target risk --out run", "already exists"),
        ("search t.csv --target risk --max-weights 5", "weights"),
        ("predict t.csv t.csv", "not an ONNX model"),
        ("predict run quiet.yaml", "is JSON"),
        ("predict run t.csv --out t.csv", "already exists"),
        ("export run --member 99 --out m.onnx", "no member 99"),
        ("export run --out t.csv", "already exists"),
        ("export . --out m.onnx", "not a run folder"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_harms_nothing(result, arguments, cause):
    before = sorted(Path().rglob("*")), Path("t.csv").read_bytes()
    code, out, err = catneuro(*arguments.split())
    assert (code, out) == (2, "")
    assert cause in err
    assert (sorted(Path().rglob("*")), Path("t.csv").read_bytes()) == before


@pytest.mark.parametrize(
    ("owner", "step"), [(Search, "generation"), (Tuning, "_run_wave")]
)
def test_a_resumed_search_matches_an_unbroken_one_and_other_data_is_named(
    result, owner, step
):
    real = getattr(owner, step)
    calls = iter(range(2))

    def interrupted(*given):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        real(*given)

    with mock.patch.object(owner, step, interrupted):
        code, _, err = catneuro(*SEARCH, "--config", "quiet.yaml", "--out", "cut")
    assert (code, len(load("cut").predict(customers()))) == (130, 500)
    assert "catneuro resume cut" in err

    customers(499).to_csv("t.csv", index=False)
    assert (
        "t.csv is not the table that this run began with: it has 499 rows, not 500"
        in catneuro("resume", "cut")[2]
    )
    Path("moved").mkdir()
    Path("cut").rename("moved/cut")
    customers().to_csv("moved/t.csv", index=False)
    assert catneuro("resume", "moved/cut", "--workers", 3)[0] == 0
    assert (
        Path("moved/cut/model.onnx").read_bytes() == Path("run/model.onnx").read_bytes()
    )


def test_an_extended_search_matches_one_that_was_longer_from_the_start(result):
    shorter = json.loads(
        catneuro(
            *SEARCH, "--generations", 2, "--config", "quiet.yaml", "--out", "short"
        )[1]
    )
    first = Path("short/model.onnx").read_bytes()
    assert (
        "has finished, with 2 generations"
        in catneuro("resume", "short", "--generations", 1)[2]
    )
    assert (
        "--budget is the total"
        in catneuro("resume", "short", "--budget", shorter["seconds"] / 2)[2]
    )
    assert (
        "no device"
        in catneuro("resume", "short", "--generations", 3, "--device", "tpu")[2]
    )
    assert Path("short/model.onnx").read_bytes() == first
    for _ in range(2):
        assert catneuro("resume", "short", "--generations", 3)[0] == 0
    assert Path("short/model.onnx").read_bytes() == Path("run/model.onnx").read_bytes()
    assert [
        path.read_bytes() for path in Path("short").glob("earlier-*/model.onnx")
    ] == [first]


def test_an_estimator_that_was_cut_short_goes_on_with_the_same_data(result):
    X = customers()[["plan", "debt"]]
    y = customers()["age"]
    settings = SETTINGS | {"finalists": {"trials": 0, "folds": 1}}
    model = CATNeuroRegressor(generations=3, settings=settings, out="cut")
    real = Search.generation
    calls = []

    def counted(*given):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        real(*given)

    with mock.patch.object(Search, "generation", counted):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert "with out='cut'" in catneuro("resume", "cut")[2]
        with pytest.raises(ValueError, match="cells differ in 'debt'"):
            model.fit(X.assign(debt=-X["debt"]), y)
        with pytest.raises(ValueError, match="metric is 'rmse', not 'mae'"):
            clone(model).set_params(metric="mae").fit(X, y)
        model.fit(X, y)
    assert len(calls) == 4
    seed = json.loads(Path("cut/run.json").read_text())["config"]["seed"]
    assert (
        clone(model).set_params(out=None, random_state=seed).fit(X, y).model_.content
        == model.model_.content
    )
    assert model.fit(X, y).run_ == Path("cut-2")


def logged_model(folder, name):
    from mlflow import MlflowClient

    client = MlflowClient(*[f"sqlite:///{(folder / 'runs/mlflow.db').as_posix()}"] * 2)
    return client.get_model_version_by_alias(name, "champion").source


def test_the_logged_model_loads_with_pyfunc(finished, result):
    import mlflow.pyfunc

    frame = customers().assign(plan=[None, *customers()["plan"][1:]])
    answer = mlflow.pyfunc.load_model(
        logged_model(finished[0], "catneuro-risk")
    ).predict(frame)
    assert answer["label"].tolist() == load("run").predict(frame).tolist()


def test_the_logged_model_answers_over_http(finished, result):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        "-m",
        logged_model(finished[0], "catneuro-risk"),
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "mlflow", "models", "serve", *options]
    frame = customers()[:30]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    body = (
        f'{{"dataframe_split": {frame.to_json(orient="split", index=False)}}}'.encode()
    )
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations",
        body,
        {"Content-Type": "application/json"},
    )
    with subprocess.Popen(
        command, env=os.environ | QUIET | path, start_new_session=True
    ) as server:
        try:
            while server.poll() is None and socket.socket().connect_ex(
                ("127.0.0.1", port)
            ):
                time.sleep(0.2)
            answer = json.load(direct.open(request, timeout=120))["predictions"]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert answer["label"] == load("run").predict(frame).tolist()
    np.testing.assert_allclose(
        answer["probabilities"], load("run").predict_proba(frame), atol=1e-5
    )


def test_an_estimator_keeps_a_run_and_tracks_it_when_asked(result):
    from mlflow import MlflowClient

    settings = SETTINGS | {"finalists": {"trials": 0}}
    tracking = {"experiment": "ages", "tags": {"by": "test"}}
    model = CATNeuroRegressor(
        generations=1, settings=settings, tracking=tracking, out="kept", random_state=0
    )
    model.fit(customers()[["plan", "risk"]], customers()["age"])
    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').resolve().as_posix()}")
    (run,) = client.search_runs(
        [client.get_experiment_by_name("ages").experiment_id],
        "tags.mlflow.runName = 'kept'",
    )
    assert (run.data.tags["by"], run.data.metrics["weights"]) == (
        "test",
        model.n_weights_,
    )
    assert load(model.run_).content == model.model_.content
