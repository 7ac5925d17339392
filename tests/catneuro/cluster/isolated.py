"""Tests on real `dask scheduler` and `dask worker` processes. test_cluster.py runs
them, in a network of their own.
"""

import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import torch
from distributed import Client
from sklearn.base import clone
from typer.testing import CliRunner

import catneuro
from catneuro import CATNeuroRegressor
from catneuro.cli.app import app
from catneuro.runs import cluster as our_cluster
from catneuro.runs.config import RunConfig
from catneuro.runs.engine import engine_and_pool
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search
from catneuro.runs.workers import Stop, on_cluster, task_pool
from catneuro.training.evaluator import OUT_OF_TIME, Evaluator
from catneuro_base import clock

pytestmark = pytest.mark.skipif(
    [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="the network is not ours",
)

ROOT = Path(catneuro.__file__).parents[1]
ADDRESS = "tcp://127.0.0.1:8786"
PRIVATE = [
    "--host",
    "127.0.0.1",
    "--no-dashboard",
    "--dashboard-address",
    "127.0.0.1:0",
]
X = np.random.default_rng(0).normal(size=(400, 3))
Y = X[:, 0] * X[:, 1]
QUICK = {
    "search": {"population": 6, "space": {"widths": (16, 32)}},
    "training": {"epochs": 6, "inheritance": True},
    "finalists": {"trials": 0, "folds": 1},
    "tracking": {"enabled": False},
}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self.processes = []
        self.workers = {}
        self.scheduler = self._start("scheduler", "--port", "8786")
        self.client = Client(ADDRESS, timeout=60, set_as_default=False)

    def _start(self, *arguments, code=ROOT):
        command = [sys.executable, "-m", "dask", *arguments, *PRIVATE]
        environment = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"}
        self.processes.append(
            subprocess.Popen(
                command, cwd=self._folder, env=environment, stderr=subprocess.DEVNULL
            )
        )
        return self.processes[-1]

    def join(self, code=ROOT):
        process = self._start(
            "worker", ADDRESS, "--nthreads", "1", "--no-nanny", code=code
        )
        until(lambda: len(self.client.nthreads()) > len(self.workers))
        (address,) = self.client.nthreads().keys() - self.workers.keys()
        self.workers[address] = process
        return address

    def kill(self, *addresses):
        for address in addresses:
            self.workers.pop(address).kill()
        until(lambda: len(self.client.nthreads()) == len(self.workers))

    def busy(self):
        return sum(
            self.client.run(lambda dask_worker: len(dask_worker.active_keys)).values()
        )

    def parcels(self):
        """Of ours, on the scheduler and on the workers."""
        names = self.client.run_on_scheduler(
            lambda dask_scheduler: [
                *dask_scheduler.worker_plugins,
                *dask_scheduler.plugins,
            ]
        )
        on_workers = self.client.run(
            lambda dask_worker: list(dask_worker.plugins)
        ).values()
        return [
            name
            for each in (names, *on_workers)
            for name in each
            if name.startswith("catneuro")
        ]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.client.close(timeout=1)
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    while len(running.workers) < 2:
        running.join()
    return running


def command(*arguments):
    result = CliRunner().invoke(
        app, [*map(str, arguments), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout)


def small_table():
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv("table.csv", index=False)
    Path("quick.yaml").write_text(json.dumps(QUICK))
    return "table.csv", "--target", "y", "--config", "quick.yaml"


def estimator(**options):
    return CATNeuroRegressor(generations=3, random_state=0, settings=QUICK, **options)


def test_workers_that_hang_die_and_join_leave_the_model_as_it_is_at_home(
    cluster, monkeypatch
):
    expected = estimator().fit(X, Y).model_.content
    generation = Search.generation
    doomed, slow = cluster.workers
    timers = []

    def eventful(search, deadline):
        # one holds up its candidates for good, and one for a while
        if search.evolution.generation == 1:
            for address in (doomed, slow):
                cluster.workers[address].send_signal(signal.SIGSTOP)

            def relieve():
                assert cluster.client.processing()[doomed]
                cluster.kill(doomed)
                cluster.join()
                cluster.workers[slow].send_signal(signal.SIGCONT)

            timers.append(pool.submit(lambda: time.sleep(0.5) or relieve()))
        generation(search, deadline)

    monkeypatch.setattr(Search, "generation", eventful)
    # none trains in this process
    monkeypatch.setattr("catneuro.training.candidates.CandidateTrainer._train", None)
    with ThreadPoolExecutor() as pool:
        assert estimator(scheduler=cluster.client).fit(X, Y).model_.content == expected
    timers[0].result()
    until(lambda: not cluster.parcels())


def test_workers_get_a_layer_from_a_file_that_they_lack(cluster, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("bends.py").write_text("def bend(x):\n    return x * x.sin()\n")
    Path("bent.py").write_text(
        "from torch import nn\n"
        "from bends import bend\n"
        "class Bent(nn.Linear):\n"
        "    def __init__(self, in_shape, width):\n"
        "        super().__init__(in_shape[0], width)\n"
        "    def forward(self, x):\n"
        "        return bend(super().forward(x))\n"
    )
    space = {"widths": (4, 8), "layer_probability": 1}
    settings = QUICK | {"search": {"population": 4, "space": space}}
    model = CATNeuroRegressor(
        generations=1, random_state=0, settings=settings, layers=["bent:Bent"]
    )
    expected = clone(model).fit(X, Y)
    assert "Bent" in [op.label for op in expected.network_.ops]
    monkeypatch.setattr("catneuro.training.candidates.CandidateTrainer._train", None)
    model.set_params(scheduler=cluster.client).fit(X, Y)
    assert model.model_.content == expected.model_.content


def test_an_estimator_with_a_client_can_be_cloned_and_pickled(cluster):
    model = estimator(scheduler=cluster.client)
    assert clone(model).get_params() == model.get_params()
    assert pickle.loads(pickle.dumps(model)).scheduler == ADDRESS
    assert model.scheduler is cluster.client


def test_data_travels_once_to_each_worker_and_the_client_looks_up_no_address(
    cluster, tmp_path, monkeypatch
):
    class Data:
        def __reduce__(self):
            return eval, (f"open({str(tmp_path / 'arrivals')!r}, 'a').write('x')",)

    reached = set()
    connect = socket.socket.connect
    monkeypatch.setattr(
        socket.socket,
        "connect",
        lambda self, to: reached.add(to[0]) or connect(self, to),
    )
    work = partial(
        lambda data, number: time.sleep(0.02) or (number, os.getpid()), Data()
    )
    with on_cluster(ADDRESS), task_pool(None) as pool:
        numbers, pids = zip(
            *(each for _ in range(3) for each in pool.in_order(work, zip(range(20)))),
            strict=True,
        )
    assert numbers == (*range(20),) * 3
    assert len(set(pids)) == len((tmp_path / "arrivals").read_text()) == 2
    assert reached == {"127.0.0.1"}


def test_a_search_that_lost_its_cluster_says_how_to_go_on_and_needs_it_no_more(
    cluster, monkeypatch, capsys
):
    search = "search", *small_table(), "--generations", 3, "--out"
    expected = command(*search, "home")
    generation = Search.generation
    stopped = []

    def interrupted(self, deadline):
        if self.evolution.generation == len(stopped) + 1:
            stopped.append(self.evolution.generation)
            raise our_cluster.ClusterError("gone")
        generation(self, deadline)

    with monkeypatch.context() as patch:
        patch.setattr(Search, "generation", interrupted)
        patch.setattr("catneuro.training.candidates.CandidateTrainer._train", None)
        for arguments in ((*search, "away"), ("resume", "away")):
            result = CliRunner().invoke(
                app, [*map(str, arguments), "--scheduler", ADDRESS]
            )
            assert isinstance(result.exception, our_cluster.ClusterError)
            assert "catneuro resume away" in result.stderr
    assert stopped == [1, 2]
    assert (
        Path(command("resume", "away")["model"]).read_bytes()
        == Path(expected["model"]).read_bytes()
    )


def test_cones_and_truth_table_give_what_they_give_at_home(cluster):
    from catneuro.studies.cones import plan_from, run_study

    plan = plan_from(
        distributions=["stag-hunt"],
        a_values=[3.9],
        runs=3,
        landscapes=2,
        generations=55,
    )
    with on_cluster(ADDRESS):
        away = run_study(plan)
    for name, table in run_study(plan).items():
        pd.testing.assert_frame_equal(away[name], table)
    home, away = (
        command("truth-table", "--automata", 17, *options)
        for options in ([], ["--scheduler", ADDRESS])
    )
    assert (
        Path(home["run"], "curves.parquet").read_bytes()
        == Path(away["run"], "curves.parquet").read_bytes()
    )


def test_a_comparison_gives_what_it_gives_at_home(cluster):
    Path("line.csv").write_text(
        "x,y\n" + "".join(f"{at % 17},{at % 17 + at % 3 / 7}\n" for at in range(300))
    )
    Path("small.yaml").write_text(
        "{search: {population: 4, space: {widths: [4, 8]}}, training: {epochs: 3}}"
    )
    compare = (
        "compare",
        "line.csv",
        "--target",
        "y",
        "--config",
        "small.yaml",
        "--runs",
        1,
        "--trainings",
        8,
    )
    home, away = (
        command(*compare, *options) for options in ([], ["--scheduler", ADDRESS])
    )
    assert (
        Path(home["run"], "trials.parquet").read_bytes()
        == Path(away["run"], "trials.parquet").read_bytes()
    )


def evaluator_on(engine, pool, config):
    from catneuro.data.rows import Rows, Split
    from catneuro.genome.lowering import Lowering
    from catneuro.network.values import Input
    from catneuro.runs.graph_search import graph_evolution
    from catneuro.training.problem import Problem

    data = Rows.of(X.astype("f4"), Y.astype("f4")[:, None])
    split = Split(*np.split(np.arange(400), [300, 350]))
    task = Problem(data, split, "squared", Lowering((Input("x", (3,)),), 1, 64))
    return Evaluator(task, config.training, engine, pool, 0), graph_evolution(
        config.search, task.lowering, 0
    ).ask_generation()


def test_at_the_deadline_what_is_not_back_is_given_up_and_stopped(cluster):
    config = RunConfig(training={"epochs": 10**7, "racing": False})
    with on_cluster(ADDRESS), engine_and_pool(config) as (engine, pool):
        evaluator, field = evaluator_on(engine, pool, config)
        evaluator.weights[-1] = {}  # as after an earlier generation
        assert {
            each.failure for each in evaluator.evaluate(field, clock.now() + 0.3)
        } == {OUT_OF_TIME}
        until(lambda: not cluster.busy())


@pytest.mark.skipif(torch.cuda.is_available(), reason="the workers have a GPU")
def test_the_device_is_the_workers_own(cluster):
    config = RunConfig(device="cuda")
    with on_cluster(ADDRESS), engine_and_pool(config) as (engine, pool):
        evaluator, field = evaluator_on(engine, pool, config)
        assert (engine.device, engine.cluster.shares(36)) == ("cpu", 2)
        with pytest.raises(
            RunError, match="On a Dask worker: PyTorch finds no device 'cuda'"
        ):
            evaluator.evaluate(field)
    with on_cluster(ADDRESS), engine_and_pool(RunConfig(device="auto")) as (engine, _):
        assert engine.cluster.shares(36) == 36


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_however_the_driver_ends_its_work_stops_and_its_data_goes(cluster, ending):
    script = f"""
import time
from catneuro.runs.workers import Stop, on_cluster, task_pool
def endless():
    stop = Stop()
    while not stop.is_set():
        time.sleep(0.01)
with on_cluster({ADDRESS!r}), task_pool(None) as pool:
    list(pool.finished(endless, [()] * 9))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.DEVNULL
    ) as driver:
        until(lambda: cluster.busy() == 2 and cluster.parcels())
        driver.send_signal(ending)
    until(lambda: not cluster.busy() and not cluster.parcels())


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("tcp://127.0.0.1:1", "No Dask scheduler answers at"),
        *(
            (address, "no scheduler's address")
            for address in ("", "127.0.0.1", ":8786", "ftp://127.0.0.1:1", "a:b")
        ),
        (8786, "an address or a Dask Client"),
    ],
)
def test_a_scheduler_that_cannot_be_used_is_a_clear_error(
    monkeypatch, scheduler, message
):
    monkeypatch.setattr(our_cluster, "_CONNECT_S", 0.2)
    with pytest.raises(RunError, match=message):
        estimator(scheduler=scheduler).fit(X, Y)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "catneuro.runs.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RunError, match=r"\.\[dask\]"), on_cluster(ADDRESS):
        pass


def test_having_no_worker_left_is_an_error(cluster):
    def endless():
        stop = Stop()
        while not stop.is_set():
            time.sleep(0.01)

    threading.Thread(
        target=lambda: until(cluster.busy) or cluster.kill(*cluster.workers)
    ).start()
    patience = dask.config.set({"catneuro.no-workers-timeout": "0.5s"})
    with (
        patience,
        pytest.raises(RunError, match="has had no workers"),
        on_cluster(ADDRESS),
        task_pool(None) as pool,
    ):
        list(pool.finished(endless, [()] * 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [("raise ImportError", "cannot import"), ("#", "another version")],
)
def test_a_worker_without_this_catneuro_is_named(running, tmp_path, change, message):
    for package in ("catneuro", "catneuro_base", "fightingice_bridge", "policy"):
        shutil.copytree(
            ROOT / package,
            tmp_path / package,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    with (tmp_path / "catneuro" / "__init__.py").open("a") as file:
        file.write(change)
    running.kill(*running.workers)
    address = running.join(tmp_path)
    with (
        pytest.raises(RunError, match=f"{address} .*{message}"),
        on_cluster(ADDRESS),
        task_pool(None) as pool,
    ):
        list(pool.finished(abs, [(1,)]))
    running.kill(address)


def test_losing_the_scheduler_is_an_error(running):
    with (
        pytest.raises(RunError, match="was lost"),
        on_cluster(ADDRESS),
        task_pool(None) as pool,
    ):
        list(pool.finished(abs, [(1,)], running.scheduler.kill))
