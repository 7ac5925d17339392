"""The store and the registry, on real MLflow, with a kind of run that costs nothing."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.runs import tracking
from catneuro.runs.config import TrackingSettings
from catneuro.runs.errors import RunError
from catneuro.runs.folder import MODEL, RESULT, existing_run, new_run
from catneuro.runs.mlflow_client import MlflowException, connect, mlflow, prepare
from catneuro.runs.mlflow_logging import as_markdown
from catneuro.runs.mlflow_names import require_valid_names
from catneuro.runs.mlflow_promote import promote
from catneuro.runs.mlflow_store import QUIET, Store
from catneuro.runs.tracked import Challenge, TrackedKind


class Toy(TrackedKind):
    """Its model is a file that names its task and its strength."""

    def model_name(self, run):
        return "toy"

    def save_model(self, model, folder):
        folder.mkdir()
        shutil.copy(model, folder / MODEL)

    def same_task(self, run, other):
        return read(run.path)["task"] == read(other.folder)["task"]

    def challenge(self, run, holder):
        lead = read(run.path)["strength"] - read(holder.folder)["strength"]
        return Challenge(lead > 0, f"Its lead is {lead}.")


def read(folder):
    return json.loads((folder / MODEL).read_text())


def track(run):
    settings = TrackingSettings(**run.about["config"]["tracking"])
    tracker = tracking.Tracker(run, settings, Toy())
    tracker.start()
    tracker.finish()


def finish(run, strength, task):
    (run / MODEL).write_text(json.dumps({"task": task, "strength": strength}))
    figures = {"test_loss": 1 / strength, "weights": 9}
    finalist = {"model": MODEL, "picture": "", "candidate": 0, "metrics": figures}
    result = {
        "summary": figures | {"evaluated": 1},
        "finalists": [finalist],
        "by_generation": [{"evaluated": 1, "best_loss": 2.0}],
    }
    run.write(RESULT, result)


def begin(folder, task="a", **settings):
    config = {
        "budget_s": None,
        "search": {"generations": 1},
        "table": f"{task}.csv",
        "tracking": TrackingSettings(**settings).model_dump(),
    }
    about = {"kind": "toy", "config": config, "given": {"table": {"sha256": task}}}
    return new_run(Path(folder), "", about)


def search(folder, strength=1, task="a", **settings):
    with begin(folder, task, **settings) as run:
        finish(run, strength, task)
        track(run)


def log_again(folder):
    with existing_run(Path(folder)) as run:
        track(run)


def client():
    return connect(Store.choose())


def champion(name="toy"):
    version = client().get_model_version_by_alias(name, "champion")
    return read(Path(mlflow.artifacts.download_artifacts(version.source)))


def runs(experiment="catneuro"):
    number = client().get_experiment_by_name(experiment).experiment_id
    return {run.info.run_name: run for run in client().search_runs([number])}


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("empty") / "mlflow.db"
    prepare(Store(f"sqlite:///{file.as_posix()}", file, is_local=True))
    return file


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, empty_store):
    """The working folder, whose name means something else in an address."""
    folder = tmp_path / "my%20project #1"
    (folder / "runs").mkdir(parents=True)
    shutil.copy(empty_store, folder / "runs")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return folder


def test_the_alias_moves_only_to_a_better_model_or_by_hand(capsys, project):
    search("runs/middle", 2)
    search("runs/the weak", 1)
    said = capsys.readouterr().err
    assert "The alias champion stays with version 1. Its lead is -1." in said
    assert "catneuro promote 'runs/the weak'" in said
    assert champion()["strength"] == 2
    search("runs/strong", 3)
    assert "It takes the alias champion from version 1." in capsys.readouterr().err
    assert champion()["strength"] == 3
    assert "is now version 2. It was version 3" in promote(Path("runs/the weak")).text
    assert champion()["strength"] == 1
    assert list(project.parent.iterdir()) == [project]


def test_each_task_has_a_name_and_a_champion_of_its_own(capsys):
    for number, task in enumerate("abab", 1):
        search(f"runs/{number}", number, task)
    assert champion("toy") == {"task": "a", "strength": 3}
    assert champion("toy-b") == {"task": "b", "strength": 4}
    search("runs/forced", 9, "b", registered_name="toy")
    assert "The holder is for another task." in capsys.readouterr().err
    assert champion("toy")["task"] == "a"


def test_a_holder_whose_files_are_gone_keeps_the_alias(capsys):
    search("runs/first")
    shutil.rmtree("runs/mlflow-artifacts")
    search("runs/second", 2)
    assert "stays with version 1. The holder's file is gone" in capsys.readouterr().err


def test_a_renamed_project_keeps_its_files_and_leaves_the_old_folder_alone(
    project, monkeypatch
):
    search("runs/first", 2)
    renamed = project.rename(project.with_name("renamed"))
    monkeypatch.chdir(renamed)
    search("runs/second", 1)
    assert champion()["strength"] == 2
    assert all(
        run.info.artifact_uri.startswith(renamed.as_uri()) for run in runs().values()
    )
    assert not project.exists()


def test_files_that_were_logged_to_a_former_folder_are_gathered(project, monkeypatch):
    search("runs/first", 2)
    moved = project.with_name("moved")
    shutil.copytree(project, moved, ignore=shutil.ignore_patterns("models"))
    monkeypatch.chdir(moved)
    prepare(Store.choose())
    shutil.rmtree(project)
    assert champion()["strength"] == 2


def test_a_deleted_experiment_stays_deleted_and_blocks_nothing(capsys):
    search("runs/first")
    deleted = client().get_experiment_by_name("catneuro").experiment_id
    client().delete_experiment(deleted)
    search("runs/second", 2)
    assert "not in MLflow" not in capsys.readouterr().err
    assert sorted(runs()) == ["second", "second-finalist-1"]
    assert client().get_experiment(deleted).lifecycle_stage == "deleted"
    assert champion()["strength"] == 2


def test_a_run_resumed_elsewhere_keeps_its_store_and_shows_its_new_limits(
    project, tmp_path, monkeypatch
):
    with begin(tmp_path / "far" / "run") as run:
        track(run)
    with monkeypatch.context() as patch, existing_run(run.path) as resumed:
        patch.chdir(tmp_path / "far")
        resumed.about["config"]["search"]["generations"] = 7
        finish(resumed, 1, "a")
        track(resumed)
    assert not (tmp_path / "far/runs").exists()
    shown = runs()
    assert sorted(shown) == ["run", "run-finalist-1"]
    assert {each.data.params["search.generations"] for each in shown.values()} == {"7"}


def test_a_run_whose_parameters_hold_old_limits_is_replaced():
    with begin("runs/old") as run:
        track(run)
        client().log_param(runs()["old"].info.run_id, "search.generations", "1")
        run.about["config"]["search"]["generations"] = 7
        finish(run, 1, "a")
        track(run)
    found = client().search_runs(["1"], "attributes.run_name = 'old'")
    limits = {
        each.info.status: each.data.params["search.generations"] for each in found
    }
    assert limits == {"KILLED": "1", "FINISHED": "7"}


@pytest.mark.parametrize(
    "step",
    [
        "create_run",
        "create_logged_model",
        "log_outputs",
        "set_terminated",
        "create_model_version",
        "set_registered_model_alias",
    ],
)
def test_logging_that_is_cut_short_makes_nothing_twice(monkeypatch, capsys, step):
    real = getattr(mlflow.MlflowClient, step)

    def unheard(*given, **named):
        real(*given, **named)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(mlflow.MlflowClient, step, unheard)
        search("runs/cut")
    assert "catneuro resume runs/cut" in capsys.readouterr().err
    log_again("runs/cut")
    assert "not in MLflow" not in capsys.readouterr().err
    found = [client().get_run(each.info.run_id) for each in client().search_runs(["1"])]
    assert [each.info.status for each in found] == ["FINISHED"] * 2
    assert [len(each.outputs.model_outputs) for each in found] == [1, 1]
    assert [each.status for each in client().search_logged_models(["1"])] == ["READY"]
    assert len(client().search_model_versions()) == 1
    assert champion()["strength"] == 1


def test_a_store_that_was_never_completed_is_not_left_behind(monkeypatch, capsys):
    Path("runs/mlflow.db").unlink()
    monkeypatch.setattr("mlflow.store.db.utils._upgrade_db", lambda engine: 1 / 0)
    search("runs/first")
    assert "not in MLflow" in capsys.readouterr().err
    assert not Path("runs/mlflow.db").exists()


def test_a_server_that_hangs_is_given_up_and_its_password_is_not_shown(
    monkeypatch, capsys
):
    monkeypatch.setattr(tracking, "_PATIENCE_S", 1.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
        search("runs/first")
    assert "the store did not answer in 1 s" in capsys.readouterr().err
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    log_again("runs/first")
    said = capsys.readouterr().err
    assert "not in MLflow" in said
    assert "secret" not in said


def test_a_long_comparison_is_not_held_against_the_store(monkeypatch, capsys):
    search("runs/first")
    watches = []
    real = tracking.Watch

    def keep(patience_s):
        watches.append(real(patience_s))
        return watches[0]

    def challenge(*_):
        return Challenge(True, f"Overdue at {watches[0].overdue_at}.")

    monkeypatch.setattr(tracking, "Watch", keep)
    monkeypatch.setattr(Toy, "challenge", challenge)
    search("runs/second")
    assert "Overdue at inf." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("address", "registry"),
    [("databricks", "databricks-uc"), ("databricks://me", "databricks-uc://me")],
)
def test_mlflow_chooses_the_registry_of_another_store(monkeypatch, address, registry):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    # Without these two, the client is only its addresses.
    for name in ("TrackingServiceClient", "TracingClient"):
        monkeypatch.setattr(f"mlflow.tracking.client.{name}", lambda uri: None)
    assert client()._registry_uri == registry


@pytest.fixture
def server_with_passwords(tmp_path, empty_store):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shutil.copy(empty_store, tmp_path)
    (tmp_path / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///users.db\n"
        "admin_username = admin\nadmin_password = a long password\n"
        "auth_cache_ttl_seconds = 600\n"
    )
    secrets = {
        "MLFLOW_AUTH_CONFIG_PATH": "auth.ini",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "for this test",
    }
    command = [sys.executable, "-m", "mlflow", "server", "--app-name", "basic-auth"]
    command += ["--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | QUIET | secrets
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while True:
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def test_a_shared_server_with_passwords(server_with_passwords, monkeypatch, capsys):
    monkeypatch.setattr(tracking, "_PATIENCE_S", 120.0)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server_with_passwords)
    search("runs/first", 2)
    assert "Set MLFLOW_TRACKING_USERNAME" in capsys.readouterr().err

    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "a long password")
    log_again("runs/first")
    assert "no alias moves without tracking.alias" in capsys.readouterr().err
    assert not client().get_registered_model("toy").aliases
    promote(Path("runs/first"))

    client().delete_experiment(runs()["first"].info.experiment_id)
    search("runs/second", 3, alias="champion")
    said = capsys.readouterr().err
    assert "is deleted, so the run is in 'catneuro-2'" in said
    assert "from version 1. Its lead is 1." in said
    assert sorted(runs("catneuro-2")) == ["second", "second-finalist-1"]
    files = [each for each in Path("runs").rglob("*.*") if each.is_file()]
    assert not any(b"a long password" in each.read_bytes() for each in files)


def is_refused(call, *arguments, error):
    try:
        call(*arguments)
    except error:
        return True
    return False


def test_the_names_that_are_refused_early_are_those_that_mlflow_refuses():
    search("runs/first")
    store = client()
    run_id = runs()["first"].info.run_id
    pieces = ["a", "V", "1", "é", "-", "_", " ", ".", "/", ":", "@", "latest", "\n"]
    names = st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join)

    def register(name):
        store.delete_registered_model(store.create_registered_model(name).name)

    @given(names)
    def check(name):
        trials = [
            ({"alias": name}, store.set_registered_model_alias, "toy", name, "1"),
            ({"registered_name": name}, register, name),
            ({"tags": {name: ""}}, store.set_tag, run_id, name, ""),
        ]
        for fields, *call in trials:
            settings = TrackingSettings(**fields)
            ours = is_refused(require_valid_names, settings, error=RunError)
            assert ours == is_refused(*call, error=MlflowException), fields

    check()


def test_a_users_text_is_no_markup_in_a_description():
    text = as_markdown(["![x](y) <b> *my_file* _a_"])
    assert text == r"!\[x\](y) &lt;b&gt; \*my_file\* \_a\_"


def test_only_a_registered_winner_is_promoted():
    with pytest.raises(RunError, match="not a run folder"):
        promote(Path("runs"))
    with begin("runs/unfinished"), pytest.raises(RunError, match="is not registered"):
        promote(Path("runs/unfinished"))
    with pytest.raises(RunError, match="refuses the alias 'v2'"):
        promote(Path("runs/unfinished"), "v2")
