"""Kills small searches at random moments of every stage, resumes them, and compares
them with unbroken ones.

python benchmarks/kills.py --kills 50
python benchmarks/kills.py --interrupts 4     # how long Ctrl-C takes, with nothing
    compiled yet
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd

FIGHTER = {
    "max_weights": 3000,
    "learn": {
        "rows": 6000,
        "table_rows": 4000,
        "episodes": 2,
        "teacher": [32],
        "value": [16],
    },
    "search": {"generations": 4, "population": 6},
    "training": {"sample_rows": 2000, "epochs": 2, "racing_epochs": 1},
    "finalists": {
        "count": 2,
        "epochs": 2,
        "rounds": 8,
        "tuning_rows": 4000,
    },
}
TABLE = {
    "search": {"generations": 4, "population": 6, "space": {"widths": [4, 48]}},
    "training": {"epochs": 9},
    "finalists": {"trials": 6, "folds": 1, "networks": 3},
}
COMMANDS = {
    "fighter": "search ../fighter.yaml",
    "table": "search ../t.csv --target y --config ../table.yaml",
}

# Each stage, by the file whose appearance begins it.
STAGES = {
    "start-up": "log",
    "learner, or first generation": "run/run.json",
    "search": "run/search.safetensors",
    "finalists": "run/trials.parquet",
    "delivery": "run/finalists",
    "report": "run/result.json",
    "MLflow": "run/report.html",
}
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT]

# The commands are forked from a process that has imported these, which would take half
# of each one's time.
PRELOADED = [
    "catneuro.cli.app",
    "catneuro.tasks.fighter.task",
    "catneuro.tasks.table.task",
    "catneuro.runs.mlflow_view",
]
PRELOADED += [
    f"mlflow.store.{kind}.sqlalchemy_store" for kind in ("tracking", "model_registry")
] + ["mlflow.pyfunc"]
FORKS = multiprocessing.get_context("forkserver")
POLLING = threading.Lock()  # starting one process reads the exit status of the others


def write_inputs(folder: Path) -> None:
    x = np.random.default_rng(0).normal(size=(600, 4)).round(3)
    pd.DataFrame(x, columns=list("abcd")).assign(y=x[:, 0] * x[:, 1] > x[:, 2]).to_csv(
        folder / "t.csv", index=False
    )
    for name, config in (("fighter", FIGHTER), ("table", TABLE)):
        (folder / f"{name}.yaml").write_text(json.dumps(config))


def command(folder: Path, arguments: str) -> None:
    from catneuro.cli.app import main

    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (1, 2):
        os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    sys.argv = ["catneuro", *arguments.split()]
    main()


def start(folder: Path, arguments: str) -> multiprocessing.Process:
    folder.mkdir(exist_ok=True)
    process = FORKS.Process(target=command, args=(folder, arguments))
    with POLLING:
        process.start()
    return process


def running(
    process: multiprocessing.Process, until: Callable[[], bool] = lambda: False
) -> bool:
    """Wait for that, or for the end of the process."""
    while True:
        with POLLING:
            alive = process.is_alive()
        if not alive or until():
            return alive
        time.sleep(0.01)


def reached(folder: Path, stage: str, process: multiprocessing.Process) -> float:
    running(process, (folder / STAGES[stage]).exists)
    return time.monotonic()


def outcome(folder: Path) -> dict[str, object]:
    """All that must be the same: the files, and what MLflow holds."""
    queries = {
        "runs": "SELECT name, status FROM runs",
        "models": "SELECT name, status FROM logged_models",
        "versions": "SELECT name, version FROM model_versions",
        "aliases": "SELECT alias, version FROM registered_model_aliases",
        "history": "SELECT step, value FROM metrics WHERE key = 'best_loss'",
    }
    with closing(sqlite3.connect(folder / "runs/mlflow.db")) as store:
        logged = {key: sorted(store.execute(query)) for key, query in queries.items()}
    run = folder / "run"
    files = {
        str(path.relative_to(run)): path.read_bytes() for path in run.rglob("*.onnx")
    }
    trials = pd.read_parquet(run / "trials.parquet").to_json()
    scraps = list(run.rglob("*.part"))
    return (
        logged
        | files
        | {
            "trials": trials,
            "scraps": scraps,
            "report": (run / "report.html").exists(),
        }
    )


def unbroken(folder: Path, search: str) -> dict[str, float]:
    """How long each stage takes."""
    process = start(folder, search)
    times = [reached(folder, stage, process) for stage in STAGES]
    running(process)
    assert process.exitcode == 0, (folder / "log").read_text()
    return dict(zip(STAGES, np.diff([*times, time.monotonic()]), strict=True))


def kill_and_resume(
    folder: Path, search: str, stage: str, delay_s: float, number: signal.Signals
) -> str | None:
    """The stage that the signal fell in. None if it came too late."""
    process = start(folder, search)
    due = reached(folder, stage, process) + delay_s
    if running(process, lambda: time.monotonic() >= due):
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)
    running(process)
    if process.exitcode == 0:
        return None
    hit = [name for name, marker in STAGES.items() if (folder / marker).exists()][-1]
    # at first, there is no run to resume
    running(start(folder, search if hit == "start-up" else "resume run"))
    return hit


def kills(root: Path, count: int, seed: int, jobs: int) -> None:
    searches = {kind: f"{search} --out run" for kind, search in COMMANDS.items()}
    plan = [(kind, stage) for stage in STAGES for kind in searches]

    def attempt(place: int) -> tuple[str, bool]:
        kind, stage = plan[place % len(plan)]
        rng = random.Random(f"{seed} {place}")
        hit = None
        while not hit:
            number = rng.choice(SIGNALS)
            search = f"{searches[kind]} --workers {rng.randint(1, 3)}"
            folder = Path(tempfile.mkdtemp(dir=root))
            hit = kill_and_resume(
                folder, search, stage, rng.uniform(0, lengths[kind][stage]), number
            )
        wanted = outcome(root / kind)
        got = outcome(folder) if (folder / "run/result.json").exists() else {}
        wrong = [key for key in wanted | got if got.get(key) != wanted.get(key)]
        verdict = (
            f"DIFFERS in {wrong}\n{(folder / 'log').read_text()}" if wrong else "equal"
        )
        print(f"{kind}, {number.name} in {hit}: {verdict}", flush=True)
        return hit, not wrong

    with ThreadPoolExecutor(jobs) as pool:
        # which compiles
        list(
            pool.map(
                lambda kind: unbroken(root / f"first-{kind}", searches[kind]), searches
            )
        )
        timed = pool.map(
            lambda kind: unbroken(root / kind, f"{searches[kind]} --workers 1"),
            searches,
        )
        lengths = dict(zip(searches, timed, strict=True))
        hits, equal = zip(*pool.map(attempt, range(count)), strict=True)
    print(
        f"{sum(equal)} of {count} equal the unbroken run. By stage:"
        f" {dict(Counter(hits))}"
    )
    sys.exit(not all(equal))


def interrupts(root: Path, count: int, rng: random.Random) -> None:
    for number in range(count):
        kind = list(COMMANDS)[number % 2]
        folder = Path(tempfile.mkdtemp(dir=root))
        arguments = [
            sys.executable,
            "-m",
            "catneuro",
            *COMMANDS[kind].split(),
            "--out",
            "run",
        ]
        cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
        with subprocess.Popen(
            arguments, cwd=folder, env=cold, stderr=subprocess.PIPE, text=True
        ) as process:
            process.stderr.readline()
            time.sleep(delay_s := rng.uniform(0.1, 6))
            process.send_signal(signal.SIGINT)
            sent = time.monotonic()
            said = process.communicate()[1].splitlines()[-1]
        print(
            f"{kind}, after {delay_s:.1f} s: exit {process.returncode} in"
            f" {time.monotonic() - sent:.2f} s. {said}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--interrupts", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="searches at a time")
    arguments = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    # a job in the background would hand on "ignore"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    FORKS.set_forkserver_preload(PRELOADED)
    with tempfile.TemporaryDirectory() as root:
        write_inputs(Path(root))
        if arguments.interrupts:
            interrupts(Path(root), arguments.interrupts, random.Random(arguments.seed))
        else:
            kills(Path(root), arguments.kills, arguments.seed, arguments.jobs)


if __name__ == "__main__":
    main()
