"""Test loss of the table search and of its peers, on 80/20 splits: log-loss for
classes, RMSE for values.

    python benchmarks/tables.py RESULTS.jsonl TABLE...

The target is each table's last column. Results are appended as they come, and those
already there are kept. Everyone runs on one thread and is timed by the process's CPU
clock, so that a busy machine favours nobody.
"""

import argparse
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from table_peers import ENSEMBLE_TRIALS, boosting, tuned_mlps
from threadpoolctl import threadpool_limits

from catneuro import CATNeuroClassifier, CATNeuroRegressor

Result = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    x: pd.DataFrame
    y: np.ndarray
    test_x: pd.DataFrame
    test_y: np.ndarray
    classes: int
    seed: int

    def loss(self, predictions: np.ndarray) -> float:
        if self.classes:
            return log_loss(self.test_y, predictions, labels=range(self.classes))
        return root_mean_squared_error(self.test_y, predictions)


def problem_of(table: Path, seed: int) -> Problem:
    x = pd.read_csv(table)
    y = x.pop(x.columns[-1])
    classes = 0 if pd.api.types.is_numeric_dtype(y) else y.nunique()
    y = y.factorize(sort=True)[0] if classes else y.to_numpy(float)
    x, test_x, y, test_y = train_test_split(
        x, y, test_size=0.2, random_state=seed, stratify=y if classes else None
    )
    return Problem(x, y, test_x, test_y, classes, seed)


def peers(problem: Problem) -> Iterator[Result]:
    given = problem.x, problem.y, problem.test_x, problem.classes, problem.seed
    yield {"entrant": "boosting", "loss": problem.loss(boosting(*given))}
    trials = tuned_mlps(*given, budget_s=60)
    for name, best in (
        ("optuna", trials[:1]),
        ("optuna-ensemble", trials[:ENSEMBLE_TRIALS]),
    ):
        loss = problem.loss(np.mean([each.predictions for each in best], axis=0))
        yield {
            "entrant": name,
            "loss": loss,
            "weights": sum(each.weights for each in best),
            "evaluated": len(trials),
        }


def ours(problem: Problem, **options: Any) -> Result:
    model = (CATNeuroClassifier if problem.classes else CATNeuroRegressor)(
        random_state=problem.seed, **options
    )
    with mock.patch("time.monotonic", time.process_time):
        began = time.monotonic()
        model.fit(problem.x, problem.y)
        overrun_s = time.monotonic() - began - options["budget_s"]
    loss = problem.loss(
        (model.predict_proba if problem.classes else model.predict)(problem.test_x)
    )
    sizes = {
        "weights": model.n_weights_,
        "networks": model.n_networks_,
        "evaluated": model.n_evaluated_,
    }
    return {"loss": loss, **sizes, "overrun_s": overrun_s}


def entrants(peer_weights: int) -> dict[str, dict[str, Any]]:
    """`starts` is `small` kept to its first generation.

    The time that this saves goes to tuning.
    """
    small = {"budget_s": 60, "max_weights": peer_weights // 10}
    return {
        "ours-12": {"budget_s": 12},
        "ours-60": {"budget_s": 60},
        "small": small,
        "starts": small | {"generations": 1},
    }


def report(results: pd.DataFrame) -> None:
    by = {
        key: results.pivot(index=["table", "seed"], columns="entrant", values=key)
        for key in ("loss", "weights")
    }
    for key, figures in by.items():
        print(f"\n{key}, geometric mean over seeds")
        print(
            np.exp(np.log(figures).groupby("table").mean()).to_string(
                float_format="{:.6g}".format
            )
        )
    pairs = [
        ("ours-12", "optuna"),
        ("ours-12", "optuna-ensemble"),
        ("ours-60", "optuna-ensemble"),
    ]
    pairs += [("ours-60", "boosting"), ("small", "starts"), ("small", "optuna")]
    logs = np.log(by["loss"]).groupby("table").mean()
    ratios = pd.DataFrame(
        {f"{a} / {b}": logs[a] - logs[b] for a, b in pairs if a in logs and b in logs}
    )
    overall = pd.DataFrame(
        {"geometric mean": np.exp(ratios.mean()), "median": np.exp(ratios).median()}
    )
    print("\n", pd.concat([np.exp(ratios).T, overall], axis=1).round(3).to_string())
    print(f"\nlargest overrun: {results['overrun_s'].max():.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.results.touch()
    results = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    torch.set_num_threads(1)
    # compiles the kernel, or loads it
    CATNeuroRegressor(generations=1).fit(np.eye(20), np.arange(20.0))

    for seed, table in itertools.product(range(arguments.seeds), arguments.tables):
        key = {"table": table.name.partition(".")[0], "seed": seed}
        problem = problem_of(table, seed)

        def known(key: Result = key) -> dict[str, Result]:
            return {
                each["entrant"]: each for each in results if key.items() <= each.items()
            }

        def keep(*new: Result, key: Result = key) -> None:
            results.extend(key | each for each in new)
            with arguments.results.open("a") as file:
                file.writelines(json.dumps(key | each) + "\n" for each in new)

        if not known():
            keep(*peers(problem))
        for name, options in entrants(known()["optuna"]["weights"]).items():
            if name not in known():
                keep({"entrant": name, **ours(problem, **options)})
    report(pd.DataFrame(results))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
