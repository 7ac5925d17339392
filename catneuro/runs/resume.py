"""Going on with a run that was cut short, or extending a finished search."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from catneuro.assessment.record import ASSESSMENT
from catneuro.runs.budget import Budget
from catneuro.runs.checkpoint import CHECKPOINT
from catneuro.runs.config import overlaid, with_limits
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.folder import FINALISTS, LEARNER, MLFLOW_LINK, RESULT, Run
from catneuro.runs.kind import RunKind
from catneuro.runs.progress import console
from catneuro.runs.result import Result
from catneuro_base.files import remove, when_free

# In the order in which they are moved aside, which begins with the result.
_DELIVERED = (
    RESULT,
    MLFLOW_LINK,
    ASSESSMENT,
    "*.onnx",
    "*.png",
    "*.html",
    FINALISTS,
    "trials.parquet",
)


def _limits(config: Mapping[str, Any]) -> tuple[float | None, int | None]:
    return config["budget_s"], config["search"]["generations"]


def _require_more(run: Run, summary: Mapping[str, Any]) -> None:
    """Refuse limits that a finished search has already reached."""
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


def _refund_later_stages(run: Run) -> None:
    """Give back the time that was spent after the last generation."""
    saved = run.load(CHECKPOINT)
    if not saved:
        return
    _, texts = saved
    if "spent_s" in texts:
        this_session_s = run.budget.spent_s - run.about["spent_s"]
        run.budget = Budget(None, this_session_s + float(texts["spent_s"]))


def _reopen(run: Run, finished: bool) -> None:
    """Take the run back to the end of its last generation.

    A result is kept in a folder of its own. It is moved first, and the caller writes
    the new limits last, so that a kill in between leaves a run that ends as before.
    """
    _refund_later_stages(run)
    later = [
        path
        for path in run.path.glob("*.safetensors")
        if path.name not in (CHECKPOINT, LEARNER)
    ]
    if not finished:
        for path in later:
            remove(path)
        return
    folders = (run / f"earlier-{count}" for count in itertools.count(1))
    kept = next(folder for folder in folders if not folder.exists())
    kept.mkdir()
    delivered = [path for pattern in _DELIVERED for path in run.path.glob(pattern)]
    for path in (*delivered, *later):
        when_free(path, partial(path.rename, kept / path.name))
    console.print(f"The earlier result is kept in {kept}.")


def _usable(device: str) -> str:
    """The device, or `auto` if this computer lacks it."""
    try:
        resolve_device(device)
    except RunError:
        console.print(
            f"This run began on {device}, which this computer lacks. It goes on with"
            " --device auto."
        )
        return "auto"
    return device


def resume_run(
    run: Run,
    kind: RunKind,
    options: Mapping[str, Any],
    budget_s: float | None,
    generations: int | None,
    layers: Sequence[str] = (),
) -> Result:
    """Go on with a run of that kind. `catneuro.kinds.resume` explains the arguments."""
    began_with = run.about["config"]
    result = run.read(RESULT)
    config = with_limits(overlaid(began_with, options), budget_s, generations)
    same_budget = config["budget_s"] == began_with["budget_s"]
    if same_budget and generations in (None, began_with["search"]["generations"]):
        config["search"] = began_with["search"]
    new_limits = _limits(config) != _limits(began_with)
    if new_limits or result is None:
        device = options.get("device") or _usable(config["device"])
        run.about["config"] = config | {"device": device}
        if result:
            _require_more(run, result["summary"])
        if run.about.get("layers") or layers:
            from catneuro.runs.layers import find_layers  # it loads PyTorch

            find_layers(run.about.get("layers", {}), layers)
        kind.check(run, began_with)
        if new_limits and (result or generations):
            _reopen(run, finished=result is not None)
        run.budget.total_s = config["budget_s"]
        run.write_about()
    return kind.carry_on(run)
