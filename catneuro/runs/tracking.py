"""Keeps MLflow up to date from a thread of its own, so that a slow, locked or absent
store never holds up a search.
"""

import threading

from catneuro.runs.config import TrackingSettings
from catneuro.runs.folder import MLFLOW_LINK, Run

_SILENCE_S = 60.0
_ABANDON_S = 1.5
_PAUSE_S = 3.0  # between batches, however short the generations are


class Tracker:
    """Each update carries all the generations so far, so one that succeeds makes up for
    any that failed.
    """

    def __init__(self, run: Run, settings: TrackingSettings, model_name: str) -> None:
        self._run = run
        self._settings = settings
        self._model_name = model_name
        self._by_generation: list[dict[str, float]] = []
        self._status = "RUNNING"
        self._closed = threading.Event()
        self._connected = False
        self._problem: str | None = None
        self._thread = threading.Thread(
            target=self._serve, name="catneuro-mlflow", daemon=True
        )

    def start(self) -> None:
        if self._settings.enabled:
            # Here, since the filters of warnings that it sets while it loads are undone
            # by a compile in another thread.
            import catneuro.runs.mlflow_view  # noqa: F401

            self._thread.start()

    def generations(self, by_generation: list[dict[str, float]]) -> None:
        self._by_generation = by_generation

    def finish(self) -> str | None:
        """Log the run folder's result, for as long as that gets anywhere.

        Return what went wrong, if anything did.
        """
        self._close("FINISHED")
        seen = None
        while self._thread.is_alive() and seen != (
            seen := (self._connected, self._run.read(MLFLOW_LINK))
        ):
            self._thread.join(_SILENCE_S)
        return (
            f"the store did not answer in {_SILENCE_S:.0f} s"
            if self._thread.is_alive()
            else self._problem
        )

    def abandon(self, status: str) -> None:
        self._close(status)
        if self._connected:
            self._thread.join(_ABANDON_S)

    def _close(self, status: str) -> None:
        self._status = status
        self._closed.set()

    def _serve(self) -> None:
        from catneuro.runs.mlflow_view import View, connect

        view = None
        status = "RUNNING"
        while True:
            try:
                if view is None:
                    client = connect()
                    self._connected = True
                    # a run that is opened now might not be closed
                    if self._status not in ("RUNNING", "FINISHED"):
                        return
                    view = View(client, self._run, self._settings, self._model_name)
                view.update(self._by_generation, status)
                self._problem = None
            # whatever a store does wrong, the run folder has it all
            except Exception as error:
                view = None
                self._problem = f"{type(error).__name__}: {error}".splitlines()[0][:300]
            if status != "RUNNING":
                return
            self._closed.wait(_PAUSE_S)
            status = self._status
