"""The run folder, which is the truth about a search.

It holds no path to itself, so it can be moved.
"""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors
import safetensors.numpy

from catneuro.runs.budget import Budget
from catneuro.runs.errors import RunError
from catneuro.runs.files import (
    LOCK,
    RUNS,
    is_unused,
    new_folder,
    remove_scraps,
    write_bytes,
)
from catneuro.runs.files import RUN as RUN
from catneuro.runs.migrations import lifted_fields, lifted_texts
from catneuro_base.files import remove, unless_in_use
from catneuro_base.formats import require_format

FORMAT_VERSION = 4

RESULT = "result.json"
MODEL = "model.onnx"
MLFLOW_LINK = "mlflow.json"
LEARNER = "learner.safetensors"
NETWORKS = "front.safetensors"
FINALISTS = "finalists"
PICTURE = "architecture.png"
REPORT = "report.html"

_NOTE_EVERY_S = 1.0


class RunFolder:
    """Every file is written whole or not at all, and carries the format's version."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def write(self, name: str, fields: Mapping[str, Any]) -> None:
        text = json.dumps(
            {"version": FORMAT_VERSION, **fields}, indent=1, allow_nan=False
        )
        write_bytes(self / name, text.encode())

    def read(self, name: str) -> dict[str, Any] | None:
        if not (self / name).is_file():
            return None
        try:
            fields = json.loads((self / name).read_bytes())
            version = int(fields.pop("version"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RunError(
                f"{self / name} is damaged, or is not CATNeuro's ({error!r})."
            ) from error
        require_format(self / name, "run", version, FORMAT_VERSION, RunError)
        return lifted_fields(name, fields, version)

    def read_about(self) -> dict[str, Any]:
        """What `run.json` says, if it is there.

        `given` describes each piece of data that the run was given.
        """
        return self.read(RUN) or {}

    @property
    def began_in_format(self) -> int:
        """The format of the release that began the run, whichever has resumed it."""
        return self.read_about().get("began_in_format", FORMAT_VERSION)

    @property
    def report_page(self) -> Path | None:
        """The run's report, if it has one."""
        return self / REPORT if (self / REPORT).is_file() else None

    def save(
        self, name: str, arrays: dict[str, np.ndarray], texts: Mapping[str, str]
    ) -> None:
        """Write arrays and texts in one file, so that they cannot fall out of step."""
        metadata = {"version": str(FORMAT_VERSION), **texts}
        write_bytes(self / name, safetensors.numpy.save(arrays, metadata))

    def load(self, name: str) -> tuple[dict[str, np.ndarray], dict[str, str]] | None:
        if not (self / name).is_file():
            return None
        try:
            with safetensors.safe_open(self / name, "np") as file:
                texts = file.metadata()
                names = file.keys()
                version = int(texts["version"])
                require_format(self / name, "run", version, FORMAT_VERSION, RunError)
                arrays = {key: file.get_tensor(key) for key in names}
                return arrays, lifted_texts(texts, version)
        except safetensors.SafetensorError as error:
            raise RunError(
                f"The checkpoint {self / name} is damaged: {error}."
            ) from error


class Run(RunFolder):
    """A run folder that this process holds.

    `about` says what the run is: its kind, its config and its data.
    """

    def __init__(self, path: Path, about: dict[str, Any], spent_s: float) -> None:
        super().__init__(path)
        self.about = about
        self.budget = Budget(
            about["config"]["budget_s"], about.get("spent_s", 0.0) + spent_s
        )
        self._noted_s = -math.inf

    def write_about(self) -> None:
        self._noted_s = self.budget.spent_s
        self.write(RUN, self.about | {"spent_s": round(self._noted_s, 2)})

    def discard(self) -> None:
        """Remove the folder of a job that has put its result elsewhere.

        Windows keeps the lock, which is still open.
        """
        remove(self / RUN)
        shutil.rmtree(self.path, ignore_errors=True)

    def note_time(self) -> None:
        """Record the time spent.

        Call it when progress is saved, so that a resumed run has the rest of its
        budget.
        """
        if self.budget.spent_s - self._noted_s >= _NOTE_EVERY_S:
            with unless_in_use():
                self.write_about()


@contextmanager
def _held(path: Path) -> Iterator[None]:
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunError(f"{path} is in use by another process.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def new_run(
    out: Path | None,
    name: str,
    about: dict[str, Any],
    spent_s: float = 0.0,
    parent: Path = RUNS,
) -> Iterator[Run]:
    path = new_folder(out, name, parent)
    with _held(path):
        if (path / RUN).exists():
            raise RunError(
                f"{path} has just been taken by another run. Choose another --out."
            )
        run = Run(path, {"began_in_format": FORMAT_VERSION, **about}, spent_s)
        run.write_about()
        yield run


@contextmanager
def existing_run(path: Path, spent_s: float = 0.0) -> Iterator[Run]:
    if not (path / RUN).is_file():
        message = f"{path} is not a run folder: it has no {RUN}."
        if is_unused(path):
            message += (
                " If a search was stopped while it started, nothing is lost: give its"
                " command again."
            )
        raise RunError(message)
    with _held(path):
        about = RunFolder(path).read_about()
        config = about.get("config")
        if not (
            "kind" in about
            and isinstance(config, dict)
            and config.keys() >= {"budget_s", "search"}
        ):
            raise RunError(f"{path / RUN} does not describe a search.")
        remove_scraps(path)
        yield Run(path, about, spent_s)
