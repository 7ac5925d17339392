"""One session of a run, from its start or its resumption to its result or its
interruption.
"""

import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from catneuro.runs.config import TrackingSettings
from catneuro.runs.folder import MODEL, RESULT, Run
from catneuro.runs.progress import console
from catneuro.runs.reporting import ensure_report
from catneuro.runs.stopping import before_stopping
from catneuro.runs.tracking import Tracker

Result = dict[str, Any]


def resume_command(run: Run) -> str:
    return f"catneuro resume {shlex.quote(run.path.as_posix())}"


@contextmanager
def resumable(
    run: Run,
    close: Callable[[str], object] = lambda status: None,
    how: str | None = None,
) -> Iterator[None]:
    """If the block is cut short, say `how` to go on, and `close` with MLflow's word for
    the cause.
    """
    turn = threading.Lock()
    said = threading.Event()

    def farewell(status: str = "KILLED") -> None:
        with turn:
            if not said.is_set():
                said.set()
                kept = (
                    f" The best model so far is {run / MODEL}."
                    if (run / MODEL).exists()
                    else ""
                )
                try:
                    console.show_cursor()  # a progress bar may still be hiding it
                    console.print(
                        f"Stopped.{kept} To go on: {how or resume_command(run)}"
                    )
                finally:
                    close(status)

    before_stopping(farewell)
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        farewell("FAILED" if isinstance(error, OSError) else "KILLED")
        raise
    except Exception:
        close("FAILED")
        raise


def session(
    run: Run,
    tracking: TrackingSettings,
    model_name: str,
    work: Callable[[Tracker], None],
    how: str | None = None,
) -> Result:
    """Call `work`, which must deliver a result, unless the run has one.

    Then see to its report and to MLflow.
    """
    tracker = Tracker(run, tracking, model_name)
    with resumable(run, tracker.abandon, how):
        tracker.start()
        if run.read(RESULT) is None:
            work(tracker)
        report = ensure_report(run)
        problem = tracker.finish()
    if problem:
        console.print(
            f"The result is safe, but it is not in MLflow: {problem}\nTo log it later:"
            f" {resume_command(run)}"
        )
    return {
        "run": run.path,
        "model": run / MODEL,
        "report": report,
        **(run.read(RESULT) or {})["summary"],
    }
