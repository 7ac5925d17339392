"""Keeps MLflow up to date from a thread of its own, so that a slow, locked or absent store never holds up a search."""

import queue
import threading
from typing import NamedTuple

from catneuro.jobs.config import TrackingSettings
from catneuro.jobs.run_folder import Run

_FINISH_S = 60.0
_ABANDON_S = 1.5


class _Update(NamedTuple):
    by_generation: list[dict[str, float]]
    status: str = "RUNNING"


class Tracker:
    """Each update carries all the generations so far, so one that succeeds makes up for any that failed."""

    def __init__(self, run: Run, settings: TrackingSettings, model_name: str) -> None:
        self._run, self._settings, self._model_name = run, settings, model_name
        self._updates: queue.SimpleQueue[_Update] = queue.SimpleQueue()
        self._latest = _Update([])
        self._problem: str | None = None
        self._thread = threading.Thread(target=self._serve, name="catneuro-mlflow", daemon=True)
        if settings.enabled:
            self._updates.put(self._latest)
            self._thread.start()

    def generations(self, by_generation: list[dict[str, float]]) -> None:
        self._latest = _Update(by_generation)
        if self._settings.enabled:
            self._updates.put(self._latest)

    def finish(self) -> str | None:
        """Log the run folder's result. Return what went wrong, if anything did."""
        return self._close("FINISHED", _FINISH_S)

    def abandon(self, status: str) -> None:
        self._close(status, _ABANDON_S)

    def _close(self, status: str, patience_s: float) -> str | None:
        if self._settings.enabled:
            self._updates.put(self._latest._replace(status=status))
            self._thread.join(patience_s)
        return f"the store did not answer in {patience_s:.0f} s" if self._thread.is_alive() else self._problem

    def _serve(self) -> None:
        view = None
        while True:
            update = self._updates.get()
            while not self._updates.empty() and update.status == "RUNNING":
                update = self._updates.get()
            try:
                from catneuro.jobs.mlflow_view import View  # takes over a second

                view = view or View(self._run, self._settings, self._model_name)
                view.update(*update)
                self._problem = None
            except Exception as error:  # whatever a store does wrong, the run folder has it all
                view, self._problem = None, f"{type(error).__name__}: {str(error)[:300]}"
            if update.status != "RUNNING":
                return
