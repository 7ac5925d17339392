"""CPU time and peak memory of every command and Python entry point.

Each gets a small input, and then ten times as much.
Each runs in a process of its own, so imports count. The cold column is the small input
with nothing compiled yet. Searches that take a budget are in table_scale.py and
fighter.py; these go by counts.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CONFIG = """
max_weights: 3000
learn:
  {{rows: {n}0000, table_rows: {n}0000, episodes: 8, teacher: [64, 32], value: [32]}}
search: {{generations: {n}, population: 12}}
training: {{sample_rows: 10000, epochs: 2, racing_epochs: 1}}
finalists: {{count: 1, epochs: 4, tuning_rows: {n}0000, rounds: 40}}
"""
TABLE_CONFIG = "finalists: {trials: 2, epochs: 10, networks: 1, folds: 1}"

FRAME = "import pandas as pd; X = pd.read_csv('t{n}.csv'); y = X.pop('y'); "
# In order, since later ones read what earlier ones wrote. {n} is 1 or 10.
CASES = {
    "`--help`": "--help",
    "`learn`, 10,000 states": "learn --config f{n}.yaml --out table{n}.parquet",
    "`search`, a fighter of 10,000 states and 12 candidates": (
        "search f{n}.yaml --out fighter{n}"
    ),
    "`search`, a table of 5,000 by 20": (
        "search t{n}.csv --target y --generations 2 --config t.yaml --out table{n}"
    ),
    "`resume`, a finished run": "resume fighter{n}",
    "`report`, that fighter": "report fighter{n}",
    "`predict`, 100,000 rows": (
        "predict table1/model.onnx new{n}.csv --out predictions{n}.csv"
    ),
    "`export --float-inputs`": "export table{n} --float-inputs --out exported{n}.onnx",
    "`export --format torch`": "export table{n} --format torch --out torch{n}",
    "`export --format c`": "export table{n} --format c --out c{n}",
    "`evaluate`, 5,000 rows": "evaluate table1/model.onnx t{n}.csv",
    "`search`, 1,000 windows of 3 by 64": (
        "search s{n}.npz --generations 1 --max-weights 1000 --out signal{n}"
    ),
    "`predict`, those": "predict signal1/model.onnx s{n}.npz --out signal{n}.csv",
    "`play`, 200 rounds": "play fighter1/model.onnx --opponent random --rounds 2{z}00",
    "`play --log`, 20 rounds": (
        "play fighter1/model.onnx --opponent random --rounds 2{z}0 --log log{n}.parquet"
    ),
    "`replay --check`, those": "replay log{n}.parquet --check",
    "`replay --gif`, one of them": "replay log{n}.parquet --round 2 --gif round{n}.gif",
    "`bundle`": "bundle fighter{n}/model.onnx --out bundle{n}",
    "`cones`, 1 run of 5 landscapes": "cones --runs {n} --landscapes 5 --out cones{n}",
    "`truth-table`, 1 treatment": (
        "truth-table --state 1 --collection-length 6 --thresholds 70,70,70,70 --out"
        " tt{n}"
    ),
    "`CATNeuroRegressor.fit`, 5,000 by 20": (
        FRAME + "import catneuro, yaml; catneuro.CATNeuroRegressor(generations=2,"
        " settings=yaml.safe_load(open('t.yaml')), random_state=0).fit(X, y)"
    ),
    "`load().predict`, 5,000 rows": (
        FRAME + "import catneuro; catneuro.load('table1/model.onnx').predict(X)"
    ),
    "`NetworkSearch`, 50 candidates": (
        "import catneuro; s = catneuro.NetworkSearch((3,), 1, max_weights=4000); "
        "[s.tell(c := s.ask(), abs(c.weights - 900)) for _ in range(5{z}0)]"
    ),
    "`optimize`, 10,000 evaluations": (
        "import catneuro; catneuro.optimize(lambda x: x @ x, [(-5, 4)] * 9, {n}0000)"
    ),
    "`FightEnv`, 10,000 steps": (
        "import fightingice_bridge as b; e = b.FightEnv(); e.reset(seed=0); "
        "[e.reset() for _ in range({n}0000) if any(e.step(0)[2:4])]"
    ),
    "`Automaton`, 10,000 responses": (
        "from policy.automata import Automaton; a = Automaton(6, seed=0); "
        "[a.evaluate(a.respond(i % 100) == i % 4) for i in range({n}0000)]"
    ),
}


def write_table(path: Path, rows: int) -> None:
    """In another process, since a child's peak memory starts from its parent's."""
    code = f"import table_scale; table_scale.write_table({str(path)!r}, {rows}, 20)"
    subprocess.check_call([sys.executable, "-c", code], cwd=Path(__file__).parent)


def write_signals(path: Path, rows: int) -> None:
    code = (
        "import numpy as np; rng = np.random.default_rng(0); "
        f"y = rng.integers(3, size={rows}); x = rng.normal(size=({rows}, 3, 64)); "
        "x += np.sin(np.arange(64) * (1 + y[:, None, None]) / 4); "
        f"np.savez({str(path)!r}, x=x.astype('f4'), y=y)"
    )
    subprocess.check_call([sys.executable, "-c", code])


def cost(
    case: str, n: int, folder: Path, cache: Path | None = None
) -> tuple[float, float]:
    """CPU seconds, and the peak in MB."""
    case = case.format(n=n, z=str(n)[1:])
    command = ["-c", case] if ";" in case else ["-m", "catneuro", *shlex.split(case)]
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        assert status == 0, output.read()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--warm",
        action="store_true",
        help="use the compiled code that there is, with no cold column",
    )
    cold = not parser.parse_args().warm
    with tempfile.TemporaryDirectory() as name:
        first = Path(name, "cold")
        folder = Path(name, "warm")
        cache = Path(name, "cache") if cold else None
        folder.mkdir()
        (folder / "t.yaml").write_text(TABLE_CONFIG)
        for n in (1, 10):
            (folder / f"f{n}.yaml").write_text(CONFIG.format(n=n))
            write_table(folder / f"t{n}.csv", 5000 * n)
            write_table(folder / f"new{n}.csv", 100_000 * n)
            write_signals(folder / f"s{n}.npz", 1000 * n)
        shutil.copytree(folder, first)
        print(
            "| What | Cold | Warm | Ten times the input | Memory | Ten times |\n"
            + "| --- " * 6
            + "|"
        )
        for title, case in CASES.items():
            if cache:
                shutil.rmtree(cache, ignore_errors=True)
            cold_s = f"{cost(case, 1, first, cache)[0]:.1f} s" if cold else ""
            (small_s, small_mb), (large_s, large_mb) = (
                cost(case, n, folder, cache) for n in (1, 10)
            )
            print(
                f"| {title} | {cold_s} | {small_s:.1f} s | {large_s:.1f} s |"
                f" {small_mb:.0f} MB | {large_mb:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
