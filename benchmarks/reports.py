"""CPU seconds for a search's report, as it is and with many more candidates.

    python benchmarks/reports.py [RUN...]

Without a run folder, it first makes a small one on a table.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from catneuro import CATNeuroClassifier
from catneuro.report.network.drawing import picture
from catneuro.report.search.data import ReportData
from catneuro.report.search.html import search_page
from catneuro.runs.folder import RunFolder
from catneuro.runs.report_data import read_report_data
from catneuro.tasks.registry import search_kind

CANDIDATES = 15_000
GENERATIONS = 500
COLUMNS = 2_000


def cpu_s(work: Callable[[], object]) -> float:
    """The least of three."""
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def enlarged(data: ReportData) -> ReportData:
    """With made-up trials, in which each candidate's parent is a generation older."""
    rng = np.random.default_rng(0)
    numbers = np.arange(CANDIDATES)
    population = CANDIDATES // GENERATIONS
    parents = pd.Series(numbers - population, dtype="Int64")
    sample = data.trials.sample(CANDIDATES, replace=True, random_state=0)
    trials = sample.reset_index(drop=True).assign(
        number=numbers,
        trained_as=numbers,
        generation=numbers // population,
        donor=parents.where(parents >= 0),
        size=np.exp(rng.uniform(6, 13, CANDIDATES)).astype(int),
        loss=0.2 + rng.exponential(0.1, CANDIDATES) + 1 / np.sqrt(numbers + 10),
    )
    names = [f"column {place}" for place in range(COLUMNS)]
    return replace(data, trials=trials, columns={"Read as number": names})


def measure(run: Path) -> None:
    folder = RunFolder(run)
    describe = search_kind(folder.read_about()["kind"]).describe
    read = partial(read_report_data, folder, run.name, describe)
    data = read()
    print(f"{run.name}: reading and playing {cpu_s(read):.3f} s")
    drawing_s = cpu_s(partial(picture, data.architecture, ""))
    print(f"  picture of the winner {drawing_s:.3f} s")
    for each in (data, enlarged(data)):
        seconds = cpu_s(partial(search_page, each))
        size = len(search_page(each).encode())
        print(
            f"  page of {len(each.trials):,} candidates {seconds:.3f} s,"
            f" {size / 1000:.0f} kB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        runs = [Path(each) for each in sys.argv[1:]]
        if not runs:
            model = CATNeuroClassifier(
                budget_s=12, random_state=0, out=Path(scratch, "digits")
            )
            runs = [model.fit(*load_digits(return_X_y=True)).run_]
        for run in runs:
            measure(run)
