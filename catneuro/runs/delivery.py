"""The end of a search: its finalists, its model and its result, written to the run
folder.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from catneuro.report.architecture import Architecture, picture
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL, RESULT, Run
from catneuro.runs.reporting import REPORT, at_no_risk

FINALISTS = "finalists"
PICTURE = "architecture.png"


@dataclass(frozen=True)
class Entry:
    """A finalist, with its checked ONNX file.

    `metrics` has at least `test_loss`, if there are test rows.

    For an ensemble, `trained` is its best network, and `metrics` has the `weights` and
    the count of `networks`.
    """

    trained: Trained
    model: bytes
    metrics: dict[str, float]


def _finalist(run: Run, place: int, entry: Entry) -> dict[str, Any]:
    """Write its files, and describe it."""
    trained = entry.trained
    network = entry.trained.network
    stem = f"{FINALISTS}/{place}"
    write_bytes(run / f"{stem}.onnx", entry.model)
    metrics = {"weights": network.weight_count, **entry.metrics}
    widths = network.widths
    kept = network.kept and network.kept / network.connection_count
    with at_no_risk(f"the picture of finalist {place}"):
        networks = metrics.get("networks", 1)
        title = (
            f"The first of {networks} networks, with " * (networks > 1)
            + f"{metrics['weights']:,} weights"
        )
        title += " in all" * (networks > 1) + (
            f", pruned to {kept:.0%}" if kept else ""
        )
        content = picture(Architecture(trained.assembly, network.inputs, widths), title)
        for name in (f"{stem}.png", PICTURE)[: 1 + (place == 1)]:
            write_bytes(run / name, content)
    files = {"model": f"{stem}.onnx", "picture": f"{stem}.png"}
    shape = {"assembly": trained.assembly.to_json(), "widths": widths, "kept": kept}
    return files | {"candidate": trained.number, "metrics": metrics} | shape


def deliver(
    run: Run, search: Search, entries: Sequence[Entry], about: Mapping[str, Any]
) -> None:
    """The winner comes first.

    The result is written last, so a run that has one lacks at most its report.
    """
    (run / FINALISTS).mkdir(exist_ok=True)
    finalists = [_finalist(run, place, entry) for place, entry in enumerate(entries, 1)]
    write_bytes(run / MODEL, entries[0].model)
    (run / REPORT).unlink(missing_ok=True)  # of the search while it was unfinished
    counts = {"evaluated": search.evaluated, "generations": search.evolution.generation}
    summary = {
        **about,
        **finalists[0]["metrics"],
        **counts,
        "seconds": round(run.budget.spent_s, 1),
    }
    run.write(
        RESULT,
        {"summary": summary, "finalists": finalists, "by_generation": search.metrics},
    )
