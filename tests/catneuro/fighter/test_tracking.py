import json
import shutil
import socket
import threading
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from catneuro.runs import mlflow_view, tracking
from catneuro.runs.config import TrackingSettings
from catneuro.runs.folder import Run
from catneuro.runs.mlflow_view import MlflowClient, mlflow
from fightingice_bridge.model import Model

NAME = "catneuro-TABBY-vs-TABBY"


@pytest.fixture
def store(searched):
    uri = f"sqlite:///{(searched.folder / 'runs' / 'mlflow.db').as_posix()}"
    return MlflowClient(uri, uri)


def runs_of(client, experiment="catneuro"):
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return {run.info.run_name: run for run in runs}


def test_mlflow_shows_each_generation_and_each_finalist(searched, store):
    runs = runs_of(store)
    search = runs.pop(searched.run.name)
    assert (search.info.status, search.data.tags["team"]) == ("FINISHED", "blue")
    assert search.data.params["search.distribution"] == "stag-hunt"
    assert search.data.metrics["test_loss"] == searched.result["test_loss"]
    assert sum(
        value for key, value in search.data.metrics.items() if key.startswith("share/")
    ) == pytest.approx(1)
    for key in ("best_loss", "best_size", "share/domain"):
        assert [
            metric.step for metric in store.get_metric_history(search.info.run_id, key)
        ] == [1, 2, 3]
    assert {each.path for each in store.list_artifacts(search.info.run_id)} >= {
        "report.html",
        "architecture.png",
    }
    assert sorted(runs) == ["finalist-1", "finalist-2"]
    for name, run in runs.items():
        assert run.data.tags["mlflow.parentRunId"] == search.info.run_id
        assert run.data.metrics.keys() >= {"weights", "test_loss", "mean_hp_difference"}
        assert f"{name[-1]}.png" in [
            each.path for each in store.list_artifacts(run.info.run_id)
        ]
        assert (
            store.get_logged_model(run.outputs.model_outputs[0].model_id).status
            == "READY"
        )
    assert [path.name for path in searched.folder.iterdir()] == ["runs"]


def test_the_champion_in_the_registry_is_the_winner(searched, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    champion = mlflow.pyfunc.load_model(f"models:/{NAME}@champion")
    winner = Model(searched.run / "model.onnx")
    ones = np.eye(winner.layout.width, dtype=np.float32)
    expected = winner.logits(
        np.arange(len(ones), dtype=np.int16)[:, None],
        np.ones((len(ones), 1), np.float32),
    )
    np.testing.assert_allclose(
        champion.predict({"input": ones})["logits"], expected, rtol=1e-5, atol=1e-6
    )


def test_a_server_that_is_down_costs_no_result_and_gets_the_run_later(
    searched, catneuro, serve_ui, port, tiny_config, monkeypatch
):
    shutil.copytree(
        searched.folder / "runs", "runs", ignore=shutil.ignore_patterns("tabby-*")
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{port}")
    config = tiny_config(
        tracking={"experiment": "ours", "run_name": "late", "registered_name": "mine"}
    )
    ended = catneuro(
        "search",
        config,
        "--table",
        searched.run / "table.parquet",
        "--out",
        "run",
        "--json",
    )
    assert Path(ended.json["model"]).is_file()
    assert "not in MLflow" in ended.err

    server = serve_ui()
    assert b"MLflow" in urllib.request.urlopen(address).read()
    assert all("not in MLflow" not in catneuro("resume", "run").err for _ in range(2))
    client = MlflowClient(address, address)
    assert sorted(runs_of(client, "ours")) == ["finalist-1", "finalist-2", "late"]
    assert len(client.search_model_versions("name = 'mine'")) == 1
    # a shared store's aliases move only when asked
    assert not client.get_registered_model("mine").aliases
    assert json.loads(Path("run/mlflow.json").read_text())["complete"]

    server.terminate()
    server.wait(30)
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize(
    "step",
    [
        "create_run",
        "create_logged_model",
        "log_outputs",
        "set_terminated",
        "create_model_version",
    ],
)
def test_logging_that_is_cut_short_makes_nothing_twice(
    searched, catneuro, monkeypatch, step
):
    shutil.copytree(searched.folder / "runs", "runs")
    run = Path("runs", searched.run.name)
    about = json.loads((run / "run.json").read_text())
    about["config"]["tracking"] |= {"experiment": "again", "registered_name": "again"}
    (run / "run.json").write_text(json.dumps(about))
    (run / "mlflow.json").unlink()
    real = getattr(MlflowClient, step)

    def unheard(*given, **named):
        real(*given, **named)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, step, unheard)
        assert "not in MLflow" in catneuro("resume", run).err
    assert "not in MLflow" not in catneuro("resume", run).err
    client = MlflowClient(
        *[f"sqlite:///{Path('runs/mlflow.db').resolve().as_posix()}"] * 2
    )
    experiments = [client.get_experiment_by_name("again").experiment_id]
    runs = client.search_runs(experiments)
    assert [each.info.status for each in runs] == ["FINISHED"] * 3
    assert (
        sum(
            len(client.get_run(each.info.run_id).outputs.model_outputs) for each in runs
        )
        == 2
    )
    assert [each.status for each in client.search_logged_models(experiments)] == [
        "READY"
    ] * 2
    assert len(client.search_model_versions("name = 'again'")) == 1


def test_a_store_that_was_never_completed_does_not_block_the_next(
    searched, catneuro, monkeypatch
):
    run = shutil.copytree(searched.run, Path("run"))
    with monkeypatch.context() as patch:
        patch.setattr("mlflow.store.db.utils._upgrade_db", lambda engine: 1 / 0)
        assert "not in MLflow" in catneuro("resume", run).err
    assert not Path("runs/mlflow.db").exists()
    assert "not in MLflow" not in catneuro("resume", run).err


def test_a_slow_store_is_waited_for_and_a_silent_one_is_not(tmp_path, monkeypatch):
    released = threading.Event()

    class Slow:
        def __init__(self, client, run, *_):
            self.run = run

        def update(self, by_generation, status):
            for step in range(self.run.about["steps"] * (status == "FINISHED")):
                self.run.write("mlflow.json", {"step": step})
                released.wait(0.1)
            released.wait(self.run.about["silence_s"])

    monkeypatch.setattr(tracking, "_SILENCE_S", 2.0)
    monkeypatch.setattr(mlflow_view, "View", Slow)
    monkeypatch.setattr(mlflow_view, "connect", lambda: None)
    problems = []
    for steps, silence_s in ((25, 0), (0, 60)):
        run = Run(
            tmp_path,
            {"config": {"budget_s": None}, "steps": steps, "silence_s": silence_s},
            0,
        )
        (tracker := tracking.Tracker(run, TrackingSettings(), "name")).start()
        problems.append(tracker.finish())
    released.set()
    assert problems == [None, "the store did not answer in 2 s"]


def test_the_ui_needs_a_store(catneuro):
    assert "Run a search in this folder first" in catneuro("ui").err
