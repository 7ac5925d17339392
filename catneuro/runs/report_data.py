"""Reading a run folder, finished or not, into the data that its page is made from.

Nothing here loads PyTorch or a user's code.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from catneuro.assessment.record import read_assessment
from catneuro.report.network.architecture import Architecture
from catneuro.report.search.data import ReportData
from catneuro.runs.architecture_file import read_architecture
from catneuro.runs.evolve import TRIALS, saved_trials
from catneuro.runs.folder import NETWORKS, RESULT, RunFolder
from catneuro.runs.migrations import drawings, format_1

Describe = Callable[[ReportData, RunFolder], ReportData]
"""Adds what only the task knows, such as a table's columns or a fighter's rounds."""

_NO_TRIALS = pd.DataFrame(
    columns=["number", "generation", "trained_as", "size", "loss"]
)


def _trials(run: RunFolder, is_finished: bool) -> pd.DataFrame:
    if is_finished and (run / TRIALS).is_file():
        return pd.read_parquet(run / TRIALS)
    saved = saved_trials(run)
    return saved[0] if saved else _NO_TRIALS


def _older_architecture(
    run: RunFolder, finalists: Sequence[Mapping[str, Any]]
) -> Architecture | None:
    """The winner or the best so far, in a run that stored no description of it."""
    if finalists and not format_1.lacks_widths(finalists[0]):
        winner = finalists[0]
        return drawings.architecture(
            winner["assembly"], winner["widths"], winner["kept"]
        )
    saved = saved_trials(run)
    if not saved:
        return None
    _, checkpoint = saved
    if finalists:
        assembly = finalists[0]["assembly"]
        number = finalists[0]["candidate"]
    elif best := json.loads(checkpoint.evolution)["best"]:
        assembly = best[0]["assembly"]
        number = best[0]["number"]
    else:
        return None
    widths = drawings.widths_of(checkpoint.weights.get(number, {}))
    return drawings.architecture(assembly, widths)


def _data_key(run: RunFolder, given: Mapping[str, Any]) -> str:
    """A text that two runs share only if they were given the same data."""
    outline = given.get("table") or given.get("data", {})
    return repr(outline.get("sha256") or outline or run.path.resolve())


def read_report_data(run: RunFolder, name: str, describe: Describe) -> ReportData:
    """Read a search for its page. This takes no lock, so the search may be running."""
    about = run.read_about()
    result = run.read(RESULT)
    if result is None:
        result = {"summary": {}, "finalists": []}
    summary = result["summary"]
    finalists = result["finalists"]
    architecture = read_architecture(run)
    if architecture is None and run.began_in_format < 3:
        architecture = _older_architecture(run, finalists)
    figures = [each["metrics"] | {"candidate": each["candidate"]} for each in finalists]
    data = ReportData(
        name=name,
        folder=run.path,
        config=about["config"],
        summary=summary,
        spent_s=about["spent_s"],
        trials=_trials(run, is_finished=bool(summary)),
        finalists=pd.DataFrame(figures),
        architecture=architecture,
        # An extended search still holds the assessment of its last model.
        assessment=read_assessment(run.path) if summary else None,
        has_networks=(run / NETWORKS).is_file(),
        data_key=_data_key(run, about["given"]),
        loss_scale=summary.get("loss_scale"),
    )
    return describe(data, run)
