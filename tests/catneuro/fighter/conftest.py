import json
import os
import signal
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from catneuro.cli.app import main

TINY = {
    "max_weights": 3000,
    "learn": {
        "rows": 6000,
        "table_rows": 4000,
        "episodes": 2,
        "policy_epochs": 1,
        "teacher": [32],
        "value": [16],
    },
    "search": {"generations": 3, "population": 6},
    "training": {"sample_rows": 2000, "epochs": 2, "racing_epochs": 1},
    "finalists": {
        "count": 2,
        "epochs": 2,
        "rounds": 8,
        "tuning_rows": 4000,
    },
}


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def catneuro(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["catneuro", *map(str, arguments)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
        monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def start():
    """Starts the command as a process, which is ended with the tests if it is still
    there.
    """
    processes = []

    def run(*arguments, cwd=None):
        environment = {
            key: value
            for key, value in os.environ.items()
            if key != "MLFLOW_TRACKING_URI"
        }
        command = [sys.executable, "-m", "catneuro", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, cwd=cwd, env=environment, **pipes))
        return processes[-1]

    yield run
    for process in processes:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    """Writes a config for a job of a second or two.

    Sections that are given are merged into it.
    """

    def write(**changes):
        changes = {"tracking": {"enabled": False}} | changes
        merged = {
            key: TINY[key] | value
            for key, value in changes.items()
            if isinstance(TINY.get(key), dict)
        }
        path = tmp_path_factory.mktemp("config") / "tiny.yaml"
        path.write_text(yaml.safe_dump(TINY | changes | merged))
        return path

    return write


class Searched(NamedTuple):
    folder: Path  # that it was started in
    run: Path
    result: dict
    err: str


@pytest.fixture(scope="session")
def searched(tmp_path_factory, start, tiny_config):
    """One whole job, run as a user would, with MLflow."""
    folder = tmp_path_factory.mktemp("searched")
    process = start(
        "search", tiny_config(tracking={"tags": {"team": "blue"}}), "--json", cwd=folder
    )
    out, err = process.communicate()
    result = Ended(process.returncode, out, err).json
    return Searched(folder, folder / result["run"], result, err)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def serve_ui(start, port):
    """Starts `catneuro ui` on that port, and waits until it listens."""

    def serve():
        server = start("ui", "--port", port)
        while True:
            assert server.poll() is None, server.communicate()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return server
            time.sleep(0.2)

    return serve
