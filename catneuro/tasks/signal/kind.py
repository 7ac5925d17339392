"""A search on signals as a kind of run: resuming it, its report and its result."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx

from catneuro.data.signals.schema import METADATA_KEY, SignalSchema
from catneuro.report.search.data import ReportData
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.fingerprints import places_of
from catneuro.runs.folder import MODEL, RESULT, Run, RunFolder
from catneuro.runs.pipeline import SearchKind
from catneuro.runs.tracked import Challenge, Registered
from catneuro.tasks.fitting import how_to_fit_again
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.supervised_task import loss_scale
from catneuro.tasks.table.text import result_text

if TYPE_CHECKING:
    from catneuro.tasks.signal.task import SignalTask

_LONGEST_NAME = 100


def _schema(model: Path) -> SignalSchema | None:
    """None if the file is a model of another task."""
    for entry in onnx.load(model).metadata_props:
        if entry.key == METADATA_KEY:
            return SignalSchema.from_json(entry.value, str(model))
    return None


class SignalKind(SearchKind[SignalConfig]):
    """The task is imported late, since it loads PyTorch and a report does not.

    Args:
        task: The task of an estimator, whose data is in no file.
    """

    name = "signal"
    config_type = SignalConfig

    def __init__(self, task: "SignalTask | None" = None) -> None:
        self._task = task

    def new_task(self, config: SignalConfig) -> "SignalTask":
        from catneuro.tasks.signal.files import read_task

        return read_task(config)

    def stored_task(self, run: Run) -> "SignalTask":
        """It refuses data other than the run began with."""
        if self._task:
            return self._task
        config = self.config_of(run)
        if config.data is None:
            raise RunError(
                f"{run.path} was begun by an estimator, on data that is in no file. To"
                f" go on: {how_to_fit_again(run)}"
            )
        found = {key: places_of(at, run.path)[0] for key, at in config.files.items()}
        config = config.model_copy(update=found)
        task = self.new_task(config)
        if task.given != run.about["given"]:
            raise RunError(
                f"{config.data} no longer holds the examples that this run began with."
                " Put those back, or say where they are with --table."
            )
        return task

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """The config must be sound, and the data the same."""
        fields = run.about["config"]
        if "table" in fields:  # where `catneuro resume` says that the data is now
            fields["data"] = fields.pop("table")
        resolve_device(self.config_of(run).device)
        self.stored_task(run)

    def model_name(self, run: Run) -> str:
        data = run.about["config"]["data"]
        name = Path(data).name.partition(".")[0] if data else "signals"
        return "catneuro-" + re.sub(r"\W", "-", name[:_LONGEST_NAME])

    def same_task(self, run: Run, other: Registered) -> bool:
        """It takes the other's input, and has all of its classes or targets."""
        ours = _schema(run / MODEL)
        theirs = _schema(other.folder / MODEL)
        if ours is None or theirs is None:
            return False
        return (
            ours.form.shape == theirs.form.shape
            and ours.form.sample_rate == theirs.form.sample_rate
            and ours.target.names == theirs.target.names
            and ours.target.task == theirs.target.task
            and set(theirs.target.classes) <= set(ours.target.classes)
        )

    def challenge(self, run: Run, holder: Registered) -> Challenge:
        from catneuro.tasks.signal.evaluation import challenge

        ours = run.read(RESULT) or {}
        theirs = RunFolder(holder.folder).read(RESULT) or {}
        tested_on = ours["summary"]["tested_on"]
        if not tested_on:
            return Challenge(False, "This search has no test examples.")
        if tested_on != theirs.get("summary", {}).get("tested_on"):
            return Challenge(
                False, "The holder had other data, and may have seen its test examples."
            )
        return challenge(self.stored_task(run).dataset, run / MODEL, holder)

    def loss_scale(self, run: Run) -> float:
        schema = _schema(run / MODEL) if (run / MODEL).is_file() else None
        scale = schema and loss_scale(run.about["config"]["metric"], schema.target)
        return scale or 1.0

    def describe(self, data: ReportData, run: RunFolder) -> ReportData:
        """Add the classes, which only the model knows."""
        schema = _schema(run / MODEL) if (run / MODEL).is_file() else None
        if schema is None:
            return replace(data, architecture=None)
        windows = schema.form.windows
        return replace(
            data,
            columns={"Channels": list(windows.columns)} if windows else {},
            classes=[str(each) for each in schema.target.classes],
            loss_scale=loss_scale(data.config["metric"], schema.target),
        )

    def text(self, fields: Mapping[str, Any]) -> str:
        return result_text(fields).removesuffix("TABLE") + "DATA"


KIND = SignalKind()
