"""Going on with a run that was cut short, or with a finished search that is given more
time or generations.
"""

import importlib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catneuro.runs import checkpoint
from catneuro.runs.budget import Budget
from catneuro.runs.config import overlaid, with_limits
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.folder import LEARNER, MLFLOW_LINK, RESULT, Run, existing_run
from catneuro.runs.progress import console
from catneuro.runs.session import Result

# Each has `check(run, began_with)`, which holds the run's config and data to what it
# began with, and `carry_on(run)`.
_JOBS = {
    "fighter": "tasks.fighter.job",
    "learn": "tasks.fighter.learn",
    "table": "tasks.table.job",
    "compare": "studies.compare.job",
    "cones": "studies.cones",
}

_DELIVERED = ("*.onnx", "*.png", "*.html", "finalists", "trials.parquet")


def _limits(config: Mapping[str, Any]) -> tuple[float | None, int | None]:
    return config["budget_s"], config["search"]["generations"]


def _require_more(run: Run, summary: Mapping[str, Any]) -> None:
    budget_s, generations = _limits(run.about["config"])
    if generations and generations <= summary["generations"]:
        raise RunError(
            f"{run.path} has finished, with {summary['generations']} generations. Ask"
            " for more than that."
        )
    if budget_s and budget_s <= summary["seconds"]:
        raise RunError(
            f"{run.path} has finished, in {summary['seconds']:.0f} s. --budget is the"
            " total: give more."
        )


def _reopen(run: Run, finished: bool) -> None:
    """Take the run back to the end of its last generation.

    A result is kept, in a folder of its own.

    The result goes first and the new limits come last, so that a kill in between leaves
    a run that ends as before.
    """
    # what came later is given back
    if (saved := run.load(checkpoint.CHECKPOINT)) and "spent_s" in saved[1]:
        run.budget = Budget(
            None, run.budget.spent_s - run.about["spent_s"] + float(saved[1]["spent_s"])
        )
    later = [
        path
        for path in run.path.glob("*.safetensors")
        if path.name not in (checkpoint.CHECKPOINT, LEARNER)
    ]
    if not finished:
        for path in later:
            path.unlink()
        return
    kept = next(
        run / f"earlier-{count}"
        for count in itertools.count(1)
        if not (run / f"earlier-{count}").exists()
    )
    kept.mkdir()
    delivered = [
        path
        for pattern in (RESULT, MLFLOW_LINK, *_DELIVERED)
        for path in run.path.glob(pattern)
    ]
    for path in (*delivered, *later):
        path.rename(kept / path.name)
    console.print(f"The earlier result is kept in {kept}.")


def _usable(device: str) -> str:
    try:
        resolve_device(device)
    except RunError:
        console.print(
            f"This run began on {device}, which this computer lacks. It goes on with"
            " --device auto."
        )
        return "auto"
    return device


def resume(
    path: Path,
    spent_s: float = 0.0,
    options: Mapping[str, Any] | None = None,
    budget_s: float | None = None,
    generations: int | None = None,
) -> Result:
    """`options` change where it runs and where its data is.

    Limits are totals, and replace the run's own.

    For a finished run with no new limits, this only logs it to MLflow, if that is still
    to do.
    """
    with existing_run(path, spent_s) as run:
        if run.about["kind"] not in _JOBS:
            raise RunError(
                f"{path} is a run of the kind {run.about['kind']!r}, which needs a"
                " newer CATNeuro."
            )
        job = importlib.import_module(f"catneuro.{_JOBS[run.about['kind']]}")
        began_with = run.about["config"]
        result = run.read(RESULT)
        config = with_limits(overlaid(began_with, options or {}), budget_s, generations)
        if config["budget_s"] == began_with["budget_s"] and generations in (
            None,
            _limits(began_with)[1],
        ):
            config["search"] = began_with["search"]
        new_limits = _limits(config) != _limits(began_with)
        if new_limits or result is None:
            device = (options or {}).get("device") or _usable(config["device"])
            run.about["config"] = config | {"device": device}
            if result:
                _require_more(run, result["summary"])
            job.check(run, began_with)
            if new_limits and (result or generations):
                _reopen(run, result is not None)
            run.budget.total_s = config["budget_s"]
            run.write_about()
        return job.carry_on(run)
