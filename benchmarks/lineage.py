"""Whether a search with inheritance ranks architectures, or only long lineages.

    python benchmarks/lineage.py benchmarks/comparison.yaml POLICY_TABLE

Each seed is searched with and without inheritance. The candidates that finished their
race are then trained again from fresh weights, which shows their architectures' worth.
The best two are also trained for long, as finalists are.
"""

import argparse
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from catneuro.runs.budget import Budget
from catneuro.runs.config import load_config
from catneuro.runs.evolve import Record, Search
from catneuro.runs.folder import new_run
from catneuro.runs.pipeline import open_context
from catneuro.runs.task import Context, Task
from catneuro.search.evolution import Candidate
from catneuro.tasks.registry import search_kind
from catneuro.training.evaluator import Evaluator

TRAININGS = 96
FINALISTS = 2
LONG_TRAINING = {"sample_rows": 100_000, "epochs": 10}


def changed(model: Any, **fields: Any) -> Any:
    return model.model_copy(update=fields)


def lineage_rows(records: Sequence[Record]) -> dict[int, int]:
    """The rows that each candidate and all its ancestors were trained on."""
    rows: dict[int | None, int] = {}
    for record in records:
        rows[record.number] = record.outcome.rows_trained + rows.get(record.donor, 0)
    return {record.number: rows[record.number] for record in records}


def finishers(
    task: Task[Any], context: Context, seed: int, inheritance: bool
) -> pd.DataFrame:
    """One search's fully trained candidates, the best first."""
    config = changed(
        task.config,
        seed=seed,
        search=changed(task.config.search, keep_best=TRAININGS),
        training=changed(task.config.training, inheritance=inheritance),
    )
    problem = task.problem(config)
    search = Search(problem, config, context.engine, context.pool, None, TRAININGS)
    search.run(math.inf, lambda fraction, status="": None)
    own_rows = {each.number: each.outcome.rows_trained for each in search.records}
    most = max(own_rows.values())
    trials = [each for each in search.evolution.best if own_rows[each.number] == most]

    afresh = changed(config.training, racing=False, inheritance=False)
    evaluator = Evaluator(problem, afresh, context.engine, context.pool, seed)
    # New numbers give other starting weights than the search had.
    again = [
        Candidate(10_000 + each.number, each.assembly, None, "") for each in trials
    ]
    lineages = lineage_rows(search.records)
    frame = pd.DataFrame(
        {
            "number": [each.number for each in trials],
            "loss": [each.loss for each in trials],
            "fresh": [outcome.loss for outcome in evaluator.evaluate(again)],
            "lineage": [lineages[each.number] for each in trials],
        }
    )
    frame = frame.sort_values("loss", ignore_index=True)

    long = changed(afresh, inheritance=True, cache=False, **LONG_TRAINING)
    evaluator = Evaluator(problem, long, context.engine, context.pool, seed)
    for place, best in enumerate(search.best(FINALISTS)):
        evaluator.weights[best.number] = best.weights
        for column, donor in (("long_fresh", None), ("long_continued", best.number)):
            finalist = Candidate(20_000 + place, best.assembly, donor, "")
            frame.loc[place, column] = evaluator.evaluate([finalist])[0].loss
    return frame


def figures(frame: pd.DataFrame, population: int) -> dict[str, float]:
    ranks = frame.corr("spearman")
    return {
        "rank correlation with the fresh loss": ranks.loss.fresh,
        "rank correlation with the lineage's training": -ranks.loss.lineage,
        "search loss of the best three": frame.loss[:3].mean(),
        "fresh loss of the best three": frame.fresh[:3].mean(),
        "fresh loss of the first generation's": frame.fresh[
            frame.number < population
        ].mean(),
        "long training from fresh weights": frame.long_fresh.mean(),
        "long training from their own weights": frame.long_continued.mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("table")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    kind = search_kind("fighter")
    options = {"table": arguments.table, "workers": 1}
    task = kind.new_task(load_config(kind.config_type, arguments.config, options))
    rows = []
    with (
        new_run(None, "lineage", task.about()) as run,
        open_context(task.config, Budget(None), run) as context,
    ):
        task.prepare(context)
        for seed in range(arguments.runs):
            for inheritance in (True, False):
                frame = finishers(task, context, seed, inheritance)
                row = figures(frame, task.config.search.population)
                rows.append({"inheritance": inheritance} | row)
    summary = pd.DataFrame(rows).groupby("inheritance").agg(["mean", "sem"])
    print(summary.T.round(4).to_string())
