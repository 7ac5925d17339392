"""One sitting of a run, from its start or its resumption to its result or its interruption."""

import shlex
from collections.abc import Callable
from typing import Any

from catneuro.jobs.config import TrackingSettings
from catneuro.jobs.progress import console
from catneuro.jobs.reporting import ensure_report
from catneuro.jobs.run_folder import MODEL, RESULT, Run
from catneuro.jobs.tracking import Tracker

Result = dict[str, Any]


def sitting(run: Run, tracking: TrackingSettings, model_name: str, work: Callable[[Tracker], None]) -> Result:
    """Call `work`, which must deliver a result, unless the run has one. Then see to its report and to MLflow."""
    tracker, resume = Tracker(run, tracking, model_name), f"catneuro resume {shlex.quote(run.path.as_posix())}"
    try:
        if run.read(RESULT) is None:
            work(tracker)
        report = ensure_report(run)
        problem = tracker.finish()
    except (KeyboardInterrupt, OSError) as error:
        kept = f" The best model so far is {run / MODEL}." if (run / MODEL).exists() else ""
        console.print(f"Stopped.{kept} To go on: {resume}")
        tracker.abandon("FAILED" if isinstance(error, OSError) else "KILLED")
        raise
    except Exception:
        tracker.abandon("FAILED")
        raise
    if problem:
        console.print(f"The result is safe, but it is not in MLflow: {problem}\nTo log it later: {resume}")
    return {"run": run.path, "model": run / MODEL, "report": report, **(run.read(RESULT) or {})["summary"]}
