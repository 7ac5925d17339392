"""This code beside an earlier release: test losses on tables, and a fighter's strength.

    python benchmarks/release.py CHECKOUT TABLE... [--fighters N]

CHECKOUT is a folder with the earlier release's source. The target is each table's last
column. Both versions run on one thread, by the process's CPU clock, and on the same
80/20 splits. The fighters are of `catneuro search quick`, which does not depend on the
clock; each of ours plays each of theirs.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model

HERE = Path(__file__).resolve().parents[1]
ROUNDS = 400

FIT = """
import json, sys, time
time.monotonic = time.perf_counter = time.process_time
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from catneuro import CATNeuroClassifier, CATNeuroRegressor

table, seed, budget_s = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
x = pd.read_csv(table)
y = x.pop(x.columns[-1])
x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, random_state=seed)
if pd.api.types.is_numeric_dtype(y) and y.nunique() > 20:
    model = CATNeuroRegressor(budget_s=budget_s, random_state=seed).fit(x, y)
    loss = root_mean_squared_error(test_y, model.predict(test_x))
else:
    model = CATNeuroClassifier(budget_s=budget_s, random_state=seed).fit(x, y)
    loss = log_loss(test_y, model.predict_proba(test_x), labels=model.classes_)
print(json.dumps([loss, model.n_weights_]))
"""


def python(checkout: Path, folder: str, *arguments: object) -> str:
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def compare_tables(earlier: Path, tables: list[Path], seeds: int, folder: str) -> None:
    for checkout in (HERE, earlier):  # so that no budget goes on compiling
        python(checkout, folder, "-c", FIT, tables[0].resolve(), 0, 1)
    ratios = []
    for table, seed in itertools.product(tables, range(seeds)):
        ours, theirs = (
            json.loads(python(checkout, folder, "-c", FIT, table.resolve(), seed, 12))
            for checkout in (HERE, earlier)
        )
        ratios.append(ours[0] / theirs[0])
        print(
            f"{table.name}, seed {seed}: {ratios[-1]:.3f} of its loss, with"
            f" {ours[1]:,} weights against {theirs[1]:,}",
            flush=True,
        )
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.3f}")


def compare_fighters(earlier: Path, seeds: int, folder: str) -> None:
    models: dict[Path, list[Model]] = {HERE: [], earlier: []}
    for seed, checkout in itertools.product(range(seeds), models):
        search = ["search", "quick", "--seed", seed, "--workers", 1, "--json"]
        with tempfile.TemporaryDirectory(dir=folder) as own:
            result = json.loads(python(checkout, own, "-m", "catneuro", *search))
            models[checkout].append(Model(Path(own, result["model"])))
    shares = []
    for pair in itertools.product(*models.values()):
        matchup = pair[0].matchup
        match = Match(pair, (matchup.character, matchup.opponent), matchup.rules)
        shares.append(match.score(ROUNDS, 0).wins / ROUNDS)
    print(
        f"Our fighters win {statistics.mean(shares):.0%} of their rounds, and from"
        f" {min(shares):.0%} to {max(shares):.0%} by pair."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--fighters", type=int, default=0, metavar="N")
    options = parser.parse_args()
    earlier = options.checkout.resolve()
    with tempfile.TemporaryDirectory() as folder:
        if options.tables:
            compare_tables(earlier, options.tables, options.seeds, folder)
        if options.fighters:
            compare_fighters(earlier, options.fighters, folder)


if __name__ == "__main__":
    main()
