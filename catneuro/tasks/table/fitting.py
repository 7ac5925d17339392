"""A search on data frames, for the estimators."""

from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.runs.budget import Budget
from catneuro.runs.fingerprints import outline
from catneuro.runs.folder import RunFolder
from catneuro.tasks.fitting import Fitted, fit_task, keeps_run
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.kind import TableKind
from catneuro.tasks.table.task import TableTask, table_task


def fit_frame(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    budget: Budget,
    out: Path | None,
    verbose: bool,
    metric: Any = None,
) -> Fitted:
    """`metric` is a function or scorer to use in place of the name in `config`."""
    given = {}
    if keeps_run(config, out):
        frames = {"training": frame, "validation": validation}
        given = {key: outline(each) for key, each in frames.items() if each is not None}

    def make_task(run: RunFolder | None) -> TableTask:
        return table_task(config, frame, validation, given, metric, run)

    return fit_task(TableKind(frame), given, make_task, budget, out, verbose)
