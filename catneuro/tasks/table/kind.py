"""A search on a table as a kind of run: resuming it, its report and its result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
import pandas as pd

from catneuro.data.recipe import Recipe
from catneuro.data.schema import METADATA_KEY, Schema
from catneuro.export.table_inputs import inputs_of
from catneuro.report.search.data import ReportData
from catneuro.runs.config import validated
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.folder import MODEL, RUN, Run, RunFolder
from catneuro.runs.pipeline import SearchKind
from catneuro.runs.task import Task
from catneuro.runs.tracked import Challenge, Registered
from catneuro.tasks.fitting import how_to_fit_again
from catneuro.tasks.supervised_task import loss_scale
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.preparation import RECIPE
from catneuro.tasks.table.text import result_text

if TYPE_CHECKING:
    from catneuro.tasks.table.champion import TableContest

_LONGEST_NAME = 100


class TableKind(SearchKind[TableConfig]):
    """The task is imported late, since it loads PyTorch and a report does not.

    Args:
        frame: An estimator's table, on which its model is compared with the champion.
    """

    name = "table"
    config_type = TableConfig
    evidence = (RECIPE,)

    def __init__(self, frame: pd.DataFrame | None = None) -> None:
        self._frame = frame

    def new_task(self, config: TableConfig) -> Task[TableConfig]:
        from catneuro.tasks.table.files import read_task

        return read_task(config)

    def stored_task(self, run: Run) -> Task[TableConfig]:
        from catneuro.tasks.table.files import read_task

        return read_task(self.config_of(run), run)

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """The config must be sound, and the tables the same."""
        from catneuro.tasks.table.files import find_table

        if not began_with["table"]:
            raise RunError(
                f"{run.path} was begun by an estimator, on data that is in no file. To"
                f" go on: {how_to_fit_again(run)}"
            )
        fields = run.about["config"]
        if fields["budget_s"] != began_with["budget_s"]:
            # The saved weights fit the sizes that were chosen for the first budget.
            first = validated(TableConfig, began_with, str(run / RUN))
            fields["sized_for_s"] = first.planned_s
        if (fields["budget_s"] is None) != (began_with["budget_s"] is None):
            fields["finalists"] = fields["finalists"] | {"trials": None}
        config = self.config_of(run)
        resolve_device(config.device)
        given = run.about["given"]
        for key, path in config.files.items():
            if key not in given:
                raise RunError(
                    f"{run.path} began with no {key} table, and cannot be given one."
                )
            fields[key] = str(find_table(config, path, given[key], run.path))

    def model_name(self, run: Run) -> str:
        target = run.about["config"]["roles"]["targets"][0][:_LONGEST_NAME]
        plain = "".join(letter if letter.isalnum() else "-" for letter in target)
        return f"catneuro-{plain}"

    def _contest(self, run: Run, other: Registered) -> "TableContest":
        from catneuro.tasks.table.champion import TableContest

        return TableContest(run, self.config_of(run), other, self._frame)

    def same_task(self, run: Run, other: Registered) -> bool:
        return self._contest(run, other).same_task()

    def challenge(self, run: Run, holder: Registered) -> Challenge:
        return self._contest(run, holder).challenge()

    def save_model(self, model: Path, folder: Path) -> None:
        from catneuro.export.served import save_served_model

        save_served_model(model, folder)

    def loss_scale(self, run: Run) -> float:
        from catneuro.export.table_model import load

        # A run that an older release finished has no recipe.
        source = (
            Recipe.read(run / RECIPE) if (run / RECIPE).is_file() else load(run.path)
        )
        return loss_scale(run.about["config"]["metric"], source.schema.target) or 1.0

    def describe(self, data: ReportData, run: RunFolder) -> ReportData:
        """Add the columns and the classes, which only the model knows.

        Of all that the model took from the rows, the page gets the classes alone.
        """
        if not (run / MODEL).is_file():
            return replace(data, architecture=None)
        properties = onnx.load(run / MODEL).metadata_props
        metadata = {each.key: each.value for each in properties}
        schema = Schema.from_json(metadata[METADATA_KEY], str(run / MODEL))
        columns: dict[str, list[str]] = {}
        read = schema.kinds
        for name, kind in read.items():
            columns.setdefault(f"Read as {kind}", []).append(name)
        columns["Not read"] = [name for name in schema.offered if name not in read]
        architecture = data.architecture
        if architecture and not architecture.inputs:
            architecture = replace(architecture, inputs=inputs_of(schema.encoding))
        classes = [str(each) for each in schema.target.classes]
        return replace(
            data,
            architecture=architecture,
            columns=columns,
            classes=classes,
            loss_scale=loss_scale(data.config["metric"], schema.target),
        )

    def text(self, fields: Mapping[str, Any]) -> str:
        return result_text(fields)


KIND = TableKind()
