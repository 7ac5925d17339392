"""Test loss of the table search and of its peers, on 80/20 splits.

    python benchmarks/tables.py RESULTS.jsonl TABLE... [--entrants NAME...]

The target is each table's last column: text is classes, scored by log-loss, and numbers
are values, scored by RMSE. Results are appended as they come, and those already there
are kept. Everyone runs on one thread and is timed by the process's CPU clock, so that a
busy machine favours nobody.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import table_peers
import torch
from cpu_clock import cpu_clock
from sklearn.model_selection import train_test_split
from table_peers import Problem
from threadpoolctl import threadpool_limits

from catneuro import CATNeuroClassifier, CATNeuroRegressor

Result = dict[str, Any]


def problem_of(table: Path, seed: int) -> Problem:
    inputs = pd.read_csv(table)
    column = inputs.pop(inputs.columns[-1])
    if pd.api.types.is_numeric_dtype(column):
        classes = 0
        targets = column.to_numpy(float)
    else:
        classes = column.nunique()
        targets = column.factorize(sort=True)[0]
    strata = targets if classes else None
    x, test_x, y, test_y = train_test_split(
        inputs, targets, test_size=0.2, random_state=seed, stratify=strata
    )
    return Problem(x, y, test_x, test_y, classes, seed)


def peer(predict: Callable[[Problem], np.ndarray], problem: Problem) -> Result:
    return {"loss": problem.loss(predict(problem))}


def tuned_mlp(problem: Problem) -> Result:
    best = table_peers.tuned_mlps(problem, budget_s=60)[0]
    return {"loss": problem.loss(best.predictions), "weights": best.weights}


def ours(problem: Problem, **options: Any) -> Result:
    kind = CATNeuroClassifier if problem.classes else CATNeuroRegressor
    model = kind(random_state=problem.seed, **options)
    with cpu_clock():
        began = time.monotonic()
        model.fit(problem.x, problem.y)
        took_s = time.monotonic() - began
    return {
        "loss": problem.loss(problem.predictions(model, problem.test_x)),
        "weights": model.n_weights_,
        "networks": model.n_networks_,
        "evaluated": model.n_evaluated_,
        "overrun_s": took_s - options["budget_s"],
    }


_ACCURATE = {"finalists": {"most_accurate": True}}
ENTRANTS: dict[str, Callable[[Problem], Result]] = {
    "linear": partial(peer, table_peers.linear),
    "boosting": partial(peer, table_peers.boosting),
    "catboost": partial(peer, table_peers.catboost),
    "autogluon-60": partial(peer, partial(table_peers.autogluon, budget_s=60)),
    "optuna": tuned_mlp,
    "ours-12": partial(ours, budget_s=12),
    "ours-12-accurate": partial(ours, budget_s=12, settings=_ACCURATE),
    "ours-12-1k": partial(ours, budget_s=12, max_weights=1000),
    "ours-60": partial(ours, budget_s=60),
}
_USUAL = ["linear", "boosting", "ours-12"]


def _geometric_means(results: pd.DataFrame, key: str) -> pd.DataFrame:
    """Over the seeds, with a row for each table and a column for each entrant."""
    logarithms = results.assign(value=np.log(results[key]))
    return np.exp(logarithms.pivot_table("value", "table", "entrant"))


def report(results: pd.DataFrame) -> None:
    losses = _geometric_means(results, "loss")
    print("Loss", losses.to_string(float_format="{:.5g}".format), sep="\n")
    own = [name for name in losses if name.startswith("ours")]
    if not own:
        return
    weights = _geometric_means(results, "weights")
    print("\nWeights", weights.to_string(float_format="{:.0f}".format), sep="\n")
    medians = results.groupby("entrant")["weights"].median().dropna()
    print("\nMedian weights", medians.to_string(float_format="{:.0f}".format), sep="\n")
    print("\nRatio of losses: geometric mean over the tables, and the worst")
    for first, second in itertools.product(own, losses):
        ratios = (losses[first] / losses[second]).dropna()
        if first != second and len(ratios):
            mean = np.exp(np.log(ratios).mean())
            print(f"{first} / {second}: {mean:.3f}, {ratios.max():.3f}")
    print(f"\nLargest overrun: {results['overrun_s'].max():.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=_USUAL)
    arguments = parser.parse_args()
    arguments.results.touch()
    results = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    torch.set_num_threads(1)
    # This compiles the kernel, or loads it.
    CATNeuroRegressor(generations=1).fit(np.eye(20), np.arange(20.0))

    for seed, table in itertools.product(range(arguments.seeds), arguments.tables):
        problem = problem_of(table, seed)
        for entrant in arguments.entrants:
            name = table.name.partition(".")[0]
            key = {"table": name, "seed": seed, "entrant": entrant}
            if any(key.items() <= each.items() for each in results):
                continue
            results.append(key | ENTRANTS[entrant](problem))
            with arguments.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    report(pd.DataFrame(results))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
