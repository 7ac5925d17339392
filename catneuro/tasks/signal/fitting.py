"""A search on arrays, for the estimators."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples
from catneuro.data.signals.examples import Examples, Request
from catneuro.runs.budget import Budget
from catneuro.tasks.fitting import Fitted, fit_task, keeps_run
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.kind import SignalKind
from catneuro.tasks.signal.task import outline_of, signal_task
from catneuro.tasks.table.arguments import as_columns


def _one_for_each(values: Any, rows: int, what: str) -> np.ndarray | None:
    if values is None:
        return None
    if np.ndim(values) != 1:
        raise DataError(f"{what} must have one value for each row of X.")
    return as_columns(values, rows, what).iloc[:, 0].to_numpy()


def _labelled(X: Any, y: Any, request: Request) -> Examples:
    examples = array_examples(X, request)
    labels = as_columns(y, len(examples), "y")
    missing = labels.isna().all(axis=1)
    if missing.any():
        raise DataError(
            f"y contains NaN: {missing.sum():,} rows have no target. Leave them out of"
            " X and y."
        )
    names = ["y"]
    if labels.shape[1] > 1 or isinstance(labels.columns[0], str):
        names = [name if isinstance(name, str) else f"y{name}" for name in labels]
    return replace(examples, labels=labels.set_axis(names, axis=1))


def examples_of(
    config: SignalConfig,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    validation: Any = None,
) -> Examples:
    """The arguments of an estimator's `fit` as examples."""
    examples = _labelled(X, y, config.request)
    examples = replace(
        examples,
        weights=_one_for_each(sample_weight, len(examples), "sample_weight"),
        groups=_one_for_each(groups, len(examples), "groups"),
    )
    if validation is None:
        return examples
    held_x, held_y = validation
    request = replace(config.request, form=examples.form)
    return examples.with_validation(_labelled(held_x, held_y, request))


def fit_examples(
    config: SignalConfig,
    examples: Examples,
    budget: Budget,
    out: Path | None,
    verbose: bool,
    metric: Any = None,
) -> Fitted:
    """`metric` is a function or scorer to use in place of the name in `config`."""
    given = {"training": outline_of(examples)} if keeps_run(config, out) else {}
    task = signal_task(config, examples, given, metric)
    return fit_task(SignalKind(task), given, lambda run: task, budget, out, verbose)
