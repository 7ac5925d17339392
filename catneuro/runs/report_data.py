"""Reading a run folder, finished or not, into the data that its page is made from."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from catneuro.genome.lowering import Assembly
from catneuro.network.values import Weights
from catneuro.report.architecture import Architecture
from catneuro.report.search.data import ReportData
from catneuro.runs.evolve import TRIALS, saved_search
from catneuro.runs.folder import RESULT, RunFolder
from catneuro.runs.migrations import format_1

Describe = Callable[[ReportData, RunFolder], ReportData]
"""Adds what only the task knows, such as the inputs of the winner's architecture."""

_NO_TRIALS = pd.DataFrame(
    columns=["number", "generation", "trained_as", "size", "loss"]
)


def _widths(weights: Weights) -> dict[str, int]:
    """The widths of the dense layers that have these weights."""
    return {
        key.partition("/")[0]: array.shape[-1]
        for key, array in weights.items()
        if not key.endswith("/table")
    }


def _so_far(run: RunFolder) -> tuple[pd.DataFrame, Architecture | None]:
    """The trials of an unfinished search, and its best candidate if it has one."""
    trials, best, weights = saved_search(run) or (_NO_TRIALS, [], {})
    if not best:
        return trials, None
    return trials, Architecture(best[0].assembly, (), _widths(weights[best[0].number]))


def _finished(
    run: RunFolder, winner: Mapping[str, Any]
) -> tuple[pd.DataFrame, Architecture]:
    """The trials of a finished search, and its winner."""
    trials = pd.read_parquet(run / TRIALS) if (run / TRIALS).is_file() else None
    widths = winner.get("widths", {})
    if trials is None or format_1.lacks_widths(winner):
        saved_trials, _, weights = saved_search(run) or (_NO_TRIALS, [], {})
        trials = saved_trials if trials is None else trials
        widths = widths or _widths(weights.get(winner["candidate"], {}))
    assembly = TypeAdapter(Assembly).validate_python(winner["assembly"])
    return trials, Architecture(assembly, (), widths, winner.get("kept"))


def _data_key(run: RunFolder, about: Mapping[str, Any]) -> str:
    """A text that two runs share only if they have the same data and the same split."""
    given = [each.get("sha256", each) for each in about["given"].values()]
    split = [about["config"][key] for key in ("seed", "validation_share", "test_share")]
    return f"{given or run.path} {split}"


def read_report_data(run: RunFolder, name: str, describe: Describe) -> ReportData:
    """Read a search for its page. This takes no lock, so the search may be running."""
    about = run.read_about()
    result = run.read(RESULT) or {"summary": {}, "finalists": []}
    finalists = result["finalists"]
    trials, architecture = _finished(run, finalists[0]) if finalists else _so_far(run)
    figures = [each["metrics"] | {"candidate": each["candidate"]} for each in finalists]
    data = ReportData(
        name,
        about["config"],
        result["summary"],
        about["spent_s"],
        trials,
        pd.DataFrame(figures),
        architecture,
        _data_key(run, about),
    )
    return describe(data, run)
