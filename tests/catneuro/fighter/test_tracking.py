import json
import re
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from catneuro.runs.files import digest
from catneuro.runs.mlflow_client import MlflowClient, connect, mlflow
from catneuro.runs.mlflow_store import Store
from catneuro.tasks.fighter import yardstick
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.model import Model

NAME = "catneuro-TABBY-vs-TABBY"
DIGESTS = {
    "GARNET": "e8185aa60edf",
    "LUD": "8cc823dcc705",
    "TABBY": "3ef1e3414aa6",
    "ZEN": "80c815b062e2",
}


@pytest.fixture
def store(searched):
    uri = f"sqlite:///{(searched.folder / 'runs' / 'mlflow.db').as_posix()}"
    return MlflowClient(uri, uri)


def runs_of(client):
    runs = client.search_runs([client.get_experiment_by_name("catneuro").experiment_id])
    return {run.info.run_name: run for run in runs}


def steps(client, run, key):
    return [metric.step for metric in client.get_metric_history(run.info.run_id, key)]


def files_of(client, run):
    return {each.path for each in client.list_artifacts(run.info.run_id)}


def test_mlflow_shows_the_learning_each_generation_and_each_finalist(searched, store):
    runs = runs_of(store)
    name = searched.run.name
    search = runs.pop(name)
    metrics = search.data.metrics
    assert (search.info.status, search.data.tags["team"]) == ("FINISHED", "blue")
    assert search.data.params["search.distribution"] == "stag-hunt"
    assert metrics["test_loss"] == searched.result["test_loss"]
    assert metrics["yardstick_hp"] == searched.result["yardstick_hp"]
    shares = [metrics[key] for key in metrics if key.startswith("share/")]
    assert sum(shares) == pytest.approx(1)
    for key in ("best_loss", "best_size", "share/domain"):
        assert steps(store, search, key) == [1, 2, 3]
    assert steps(store, search, "policy/yardstick_hp")[0] == 1
    assert files_of(store, search) >= {"model.onnx", "report.html", "architecture.png"}
    assert sorted(runs) == [f"{name}-finalist-1", f"{name}-finalist-2"]
    for name, run in runs.items():
        assert run.data.tags["mlflow.parentRunId"] == search.info.run_id
        assert run.data.params["max_weights"] == "3000"
        assert run.data.metrics.keys() >= {"weights", "test_loss", "yardstick_hp"}
        assert len(run.inputs.dataset_inputs) == 1
        assert f"{name[-1]}.png" in files_of(store, run)
        model = store.get_logged_model(run.outputs.model_outputs[0].model_id)
        assert model.status == "READY"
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


def test_the_stronger_of_two_fighters_wins_whichever_holds_the_alias(model_file):
    weak = Model(model_file)
    strong = yardstick.yardstick_for(weak.matchup)
    assert yardstick.challenge(strong, weak).won
    assert not yardstick.challenge(weak, strong).won
    assert "draw" in yardstick.challenge(weak, weak).reason


def test_fighters_against_another_character_meet_the_yardstick(make_model, tabby):
    model = Model(make_model(tabby, replace(tabby, name="ZEN")))
    assert not yardstick.same_game(model.matchup, Model(make_model(tabby)).matchup)
    reason = yardstick.challenge(model, model).reason
    assert "each played the yardstick" in reason
    assert "+0 ± 0 HP" in reason


def test_the_yardsticks_are_fixed_and_hold_no_characters(model_file, tabby):
    digests = {}
    for file in yardstick.NETWORKS.iterdir():
        assert [each.key for each in onnx.load(file).metadata_props] == ["layout"]
        digests[file.stem] = digest(file)[:12]
    assert digests == DIGESTS
    stranger = replace(Model(model_file).matchup, opponent=replace(tabby, name="OWN"))
    assert yardstick.yardstick_for(stranger) is BuiltIn.NO_DELAY


def test_a_name_that_mlflow_would_refuse_stops_the_search_at_once(
    catneuro, tiny_config
):
    ended = catneuro("search", tiny_config(tracking={"alias": "the best"}))
    assert ended.status == 2
    assert "MLflow refuses 'the best' in tracking.alias" in ended.err
    assert not Path("runs").exists()


def test_an_extended_search_is_a_new_run_that_must_win_its_match(searched, catneuro):
    shutil.copytree(searched.folder / "runs", "project/runs")
    run = Path("project/runs", searched.run.name)
    ended = catneuro("resume", run, "--generations", 4)
    assert "of 600 rounds against the holder" in ended.err
    assert "against the yardstick" in ended.out
    assert not Path("runs").exists()
    client = connect(Store.choose(Path("project/runs/mlflow.db")))
    runs = runs_of(client)
    extended = runs[f"{run.name}-extended-1"]
    assert extended.data.params["search.generations"] == "4"
    assert extended.data.tags["extends"] == runs[run.name].info.run_id
    assert catneuro("promote", run, "--alias", "mine", "--json").json["version"] == 2
    assert int(client.get_model_version_by_alias(NAME, "mine").version) == 2


def test_in_a_browser_the_figures_the_loss_and_the_champions_file_are_at_hand(
    searched, catneuro, serve_ui, port, chromium
):
    shutil.copytree(searched.folder / "runs", "runs")
    shutil.copy(Path(__file__).parents[1] / "tables/stored/1/t.csv", ".")
    settings = {"search": {"population": 4}, "finalists": {"trials": 0, "folds": 1}}
    Path("t.yaml").write_text(json.dumps(settings))
    options = ("--config", "t.yaml", "--generations", 1, "--out", "runs/risk")
    assert catneuro("search", "t.csv", "--target", "risk", *options).status == 0

    server = serve_ui()
    home = f"http://127.0.0.1:{port}/"
    page = chromium.new_page(viewport={"width": 2400, "height": 900})
    page.set_default_timeout(180_000)
    page.goto(re.search(r"http://\S+", server.stderr.readline())[0])
    for column in ("yardstick_hp", "test_accuracy"):
        page.get_by_role("columnheader").get_by_text(column, exact=True).wait_for()

    page.get_by_role("link", name="risk", exact=True).click()
    page.get_by_text("Boosted trees: Accuracy").wait_for()
    page.get_by_role("tab", name="Model metrics").click()
    first_section = page.get_by_text(re.compile(r"^(loss|result|share)\b")).first
    assert first_section.inner_text().startswith("loss")

    page.goto(f"{home}#/models/{NAME}")
    page.get_by_text("yardstick_hp").wait_for()
    page.get_by_role("link", name="Version 1").click()
    link = page.get_by_role("link", name="Download model.onnx").get_attribute("href")
    downloaded = page.request.get(home + link).body()
    assert downloaded == (searched.run / "model.onnx").read_bytes()

    server.terminate()
    server.wait(60)
    socket.create_server(("127.0.0.1", port)).close()


def test_the_ui_needs_a_store(catneuro):
    assert "Run a search in this folder first" in catneuro("ui").err
