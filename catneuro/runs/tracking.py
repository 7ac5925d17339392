"""Keeps MLflow up to date from a thread of its own.

A store that is slow, locked or absent therefore never holds up a search.
"""

import threading
from typing import TYPE_CHECKING

from catneuro.runs.config import TrackingSettings
from catneuro.runs.folder import Run
from catneuro.runs.mlflow_store import Link, Store, local_file_of, without_passwords
from catneuro.runs.mlflow_watch import Watch
from catneuro.runs.progress import console
from catneuro.runs.session import resume_command
from catneuro.runs.tracked import TrackedKind
from catneuro_base import clock

if TYPE_CHECKING:
    from catneuro.runs.mlflow_view import View

_PATIENCE_S = 15.0
_ABANDON_S = 1.5
_PAUSE_S = 3.0  # between batches, however short the generations are
_POLL_S = 0.1
_LONGEST_PROBLEM = 300

_ADVICE = {
    401: "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or a token.",
    403: "Ask the server's owner for leave to edit the experiment and the model.",
}


class Tracker:
    """Logs one session of a run.

    Each update carries all the generations so far, so one that succeeds makes up for
    any that failed.

    Args:
        run: The run, which this process holds.
        settings: What to call it in MLflow, and whether to log it at all.
        kind: Names, describes and compares its models.

    Example:
        >>> tracker = Tracker(run, config.tracking, kind)
        >>> tracker.start()
        >>> run_task(task, run.budget, run, tracker)
        >>> tracker.finish()
    """

    def __init__(self, run: Run, settings: TrackingSettings, kind: TrackedKind) -> None:
        self._run = run
        self._settings = settings
        self._kind = kind
        self._by_generation: list[dict[str, float]] = []
        self._status = "RUNNING"
        self._closed = threading.Event()
        self._watch = Watch(_PATIENCE_S)
        self._thread: threading.Thread | None = None
        self._connected = False
        self._problem: str | None = None
        self._news: list[str] = []

    def start(self) -> None:
        if not self._settings.enabled:
            return
        # Loaded here, since the filters of warnings that MLflow sets while it loads are
        # undone by a compile in another thread.
        import catneuro.runs.mlflow_view  # noqa: F401

        store = Store.choose(local_file_of(self._run))
        if store.file and store.is_local:
            Link(self._run).note_store(store.file)
        self._thread = threading.Thread(
            target=self._serve, args=[store], name="catneuro-mlflow", daemon=True
        )
        self._thread.start()

    def generations(self, by_generation: list[dict[str, float]]) -> None:
        """Take the figures of all the generations so far."""
        self._by_generation = by_generation

    def finish(self) -> None:
        """Log the run's result while the store answers, and say what came of it."""
        self._close("FINISHED")
        problem = self._wait()
        for sentence in self._news:
            console.print(sentence)
        if problem:
            console.print(
                f"The result is safe, but it is not in MLflow: {problem}\n"
                f"To log it later: {resume_command(self._run)}"
            )

    def abandon(self, status: str) -> None:
        """Close the MLflow run as KILLED or FAILED, if that can be done at once."""
        self._close(status)
        if self._thread and self._connected:
            self._thread.join(_ABANDON_S)

    def _close(self, status: str) -> None:
        self._status = status
        self._closed.set()

    def _wait(self) -> str | None:
        """Wait for the thread, and return what went wrong, if anything did."""
        watch = self._watch
        while self._thread and self._thread.is_alive():
            if clock.now() > watch.overdue_at:
                watch.give_up()
                return f"the store did not answer in {watch.patience_s:.0f} s."
            self._thread.join(_POLL_S)
        return self._problem

    def _serve(self, store: Store) -> None:
        view = None
        status = "RUNNING"
        while True:
            try:
                view = view or self._open(store)
                if view is None:
                    return
                status = self._status
                view.update(self._by_generation, status)
                self._problem = None
            except Exception as error:  # the run folder has it all
                view = None
                self._problem = _describe(error)
            if status != "RUNNING" or self._watch.given_up:
                return
            self._closed.wait(_PAUSE_S)
            status = self._status

    def _open(self, store: Store) -> "View | None":
        """None if the run is being abandoned: one opened now might not be closed."""
        from catneuro.runs.mlflow_client import connect, prepare
        from catneuro.runs.mlflow_logging import Logging
        from catneuro.runs.mlflow_view import View

        prepare(store)
        client = self._watch.watching(self._watch.call(connect, store))
        self._connected = True
        if self._status not in ("RUNNING", "FINISHED"):
            return None
        logging = Logging(
            client=client,
            watch=self._watch,
            store=store,
            run=self._run,
            link=Link(self._run),
            settings=self._settings,
            kind=self._kind,
            tell=self._news.append,
        )
        return View(logging)


def _describe(error: Exception) -> str:
    """The first line of an error, with advice if the server refused the user."""
    line = without_passwords(f"{type(error).__name__}: {error}").splitlines()[0]
    status = getattr(error, "get_http_status_code", lambda: 0)()
    return f"{line[:_LONGEST_PROBLEM]} {_ADVICE.get(status, '')}".strip()
