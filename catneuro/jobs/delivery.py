"""The end of a search: its finalists, its model and its result, written to the run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from catneuro.jobs.evolve import Search, Trained
from catneuro.jobs.files import write_bytes
from catneuro.jobs.run_folder import MODEL, RESULT, Run
from catneuro.report.architecture import draw_architecture
from catneuro.report.page import png

FINALISTS, PICTURE = "finalists", "architecture.png"


@dataclass(frozen=True)
class Entry:
    """A finalist, with its checked ONNX file. `metrics` has at least `test_loss`, if there are test rows.

    For an ensemble, `trained` is its best network, and `metrics` has the `weights` and the count of `networks`.
    """

    trained: Trained
    model: bytes
    metrics: dict[str, float]


def deliver(run: Run, search: Search, entries: Sequence[Entry], about: Mapping[str, Any]) -> None:
    """The winner comes first. The result is written last, so a run that has one is complete."""
    (run / FINALISTS).mkdir(exist_ok=True)
    finalists: list[dict[str, Any]] = []
    for place, entry in enumerate(entries, 1):
        trained, stem = entry.trained, f"{FINALISTS}/{place}"
        write_bytes(run / f"{stem}.onnx", entry.model)
        write_bytes(
            run / f"{stem}.png",
            png(draw_architecture(trained.assembly, trained.program, int(entry.metrics.get("networks", 1)))),
        )
        files = {"model": f"{stem}.onnx", "picture": f"{stem}.png"}
        metrics = {"weights": trained.program.weight_count, **entry.metrics}
        finalists.append(
            files | {"candidate": trained.number, "metrics": metrics, "assembly": asdict(trained.assembly)}
        )
    write_bytes(run / MODEL, entries[0].model)
    write_bytes(run / PICTURE, (run / finalists[0]["picture"]).read_bytes())
    counts = {"evaluated": search.evaluated, "generations": search.evolution.generation}
    summary = {**about, **finalists[0]["metrics"], **counts, "seconds": round(run.budget.spent_s, 1)}
    run.write(RESULT, {"summary": summary, "finalists": finalists, "by_generation": search.metrics})
