"""Writing a search's finalists, its model and its result to the run folder."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from catneuro.assessment.record import ASSESSMENT
from catneuro.network.weights import packed
from catneuro.report.network.architecture import architecture_of
from catneuro.report.network.drawing import picture
from catneuro.runs.architecture_file import write_architecture
from catneuro.runs.evolve import Search
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import (
    FINALISTS,
    MODEL,
    NETWORKS,
    PICTURE,
    REPORT,
    RESULT,
    Run,
)
from catneuro.runs.reporting import at_no_risk
from catneuro.runs.task import Finalist
from catneuro_base.files import remove


def _title(metrics: Mapping[str, float], kept: float | None) -> str:
    title = f"{metrics['weights']:,} weights"
    networks = metrics.get("networks", 1)
    if networks > 1:
        title = f"The first of {networks} networks, with {title} in all"
    if kept:
        title += f", pruned to {kept:.0%}"
    return title


def _write_finalist(run: Run, place: int, finalist: Finalist) -> dict[str, Any]:
    """Write its model and its picture, and return its entry in the result."""
    trained = finalist.trained
    network = trained.network
    files = {
        "model": f"{FINALISTS}/{place}.onnx",
        "picture": f"{FINALISTS}/{place}.png",
    }
    write_bytes(run / files["model"], finalist.model)
    metrics = {"weights": network.weight_count, **finalist.metrics}
    widths = network.widths
    kept = network.kept and network.kept / network.connection_count
    with at_no_risk(f"the picture of finalist {place}"):
        architecture = architecture_of(trained.assembly, network)
        if place == 1:
            write_architecture(run, architecture)
        content = picture(architecture, _title(metrics, kept))
        write_bytes(run / files["picture"], content)
        if place == 1:
            write_bytes(run / PICTURE, content)
    return {
        **files,
        "candidate": trained.number,
        "metrics": metrics,
        "assembly": trained.assembly.to_json(),
        "widths": widths,
        "kept": kept,
    }


def _save_networks(run: Run, finalists: Sequence[Finalist]) -> None:
    """Keep each finalist's network and weights, from which other exports are made."""
    weights = {place: each.weights for place, each in enumerate(finalists)}
    networks = [each.network.to_json() for each in finalists]
    run.save(NETWORKS, packed(weights), {"programs": json.dumps(networks)})


def deliver(
    run: Run, search: Search, finalists: Sequence[Finalist], about: Mapping[str, Any]
) -> None:
    """Write the finalists, of which the first is the winner, and then the result.

    The result is written last, so a run that has one lacks at most its report.
    """
    _save_networks(run, finalists)
    (run / FINALISTS).mkdir(exist_ok=True)
    entries = [
        _write_finalist(run, place, finalist)
        for place, finalist in enumerate(finalists, 1)
    ]
    write_bytes(run / MODEL, finalists[0].model)
    # A report that is there now is of the unfinished search.
    remove(run / REPORT)
    summary = {
        **about,
        **entries[0]["metrics"],
        "evaluated": search.evaluated,
        "generations": search.evolution.generation,
        "seconds": round(run.budget.spent_s, 1),
    }
    if assessment := finalists[0].assessment:
        write_bytes(run / ASSESSMENT, assessment.to_json())
        summary["assessment"] = assessment.summary().model_dump(mode="json")
    result = {"summary": summary, "finalists": entries, "by_generation": search.metrics}
    run.write(RESULT, result)
