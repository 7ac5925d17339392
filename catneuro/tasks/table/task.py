"""A user's table as a task of the pipeline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

# The check of the exports needs PyTorch. Loading it now lets the budget see its cost.
import catneuro.training.torch_step  # noqa: F401
from catneuro.data.dataset import Dataset
from catneuro.data.outputs import loss_for
from catneuro.export.encoder import encoded
from catneuro.export.table_graph import table_onnx
from catneuro.runs.budget import Span
from catneuro.runs.config import validated
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.fingerprints import Outline
from catneuro.runs.folder import RUN, RunFolder
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.pieces import Pieces
from catneuro.runs.task import Context, Finalist
from catneuro.tasks.supervised_task import SupervisedTask
from catneuro.tasks.table.assessment import IMPORTANCE_SHARE
from catneuro.tasks.table.columns import with_columns_searched, with_only
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.finalists import FinalistStage
from catneuro.tasks.table.limits import candidate_lowering, encoder_limit, require_room
from catneuro.tasks.table.preparation import dataset_for, store_recipe
from catneuro.training.balance import with_equal_classes
from catneuro.training.metrics import Metric, is_absolute, resolve_metric
from catneuro.training.problem import Problem


@dataclass
class TableTask(SupervisedTask[TableConfig]):
    """A search on a table. `table_task` makes one.

    Attributes:
        config: The settings, sized to the table.
        dataset: The encoded rows and their splits.
        matrix: The same rows before their encoding.
        metric: What is optimised.
        given: An outline of each table, by which a resumed run knows its data.
    """

    config: TableConfig
    dataset: Dataset
    matrix: np.ndarray
    metric: Metric
    given: Mapping[str, Outline]

    @property
    def title(self) -> str:
        return self.config.table.name if self.config.table else "table"

    @property
    def folder_name(self) -> str:
        return self.title.partition(".")[0] or "table"

    @property
    def notes(self) -> list[str]:
        """The task, each column's kind, and whatever was dropped."""
        schema = self.dataset.schema
        task = f"Task: {schema.target.describe()}."
        return [task, schema.describe_columns(), *self.dataset.notes]

    def introduction(self) -> list[str]:
        return [f"{self.dataset.rows.size:,} rows.", *self.notes]

    def check_settings(self, config: TableConfig) -> None:
        require_room(config, self.dataset.schema)
        graph_evolution(config.search, self.problem(config).lowering, config.seed)

    def check_comparable(self) -> None:
        if not len(self.dataset.splits[0].test):
            raise RunError(
                "A comparison needs test rows, since the searches choose on the others."
                " Raise test_share."
            )

    def prepare(self, context: Context) -> Problem:
        if context.run:
            store_recipe(context.run, self.dataset)
        return self.problem(self.config)

    def problem(self, config: TableConfig) -> Problem:
        split = self.dataset.splits[0]
        rows = self.dataset.rows
        if self.metric.name == "balanced_accuracy" and not self.metric.multi_label:
            rows = with_equal_classes(rows, split.train)
        lowering = candidate_lowering(config, self.dataset.schema, len(split.train))
        loss = loss_for(self.dataset.schema.target, is_absolute(self.metric.name))
        return Problem(rows, split, loss, lowering, self.metric.loss)

    def span(self, context: Context, resumed: bool) -> Span:
        """What is left now. In a resumed run, stages keep their shares of the whole."""
        whole = context.budget.span(self._closing_s(context))
        return whole if resumed else Span.until(whole.end)

    def _closing_s(self, context: Context) -> float:
        """The time kept back for the exports, the test rows, the report and MLflow."""
        columns = len(self.dataset.schema.encoding.columns)
        test_rows = len(self.dataset.splits[0].test)
        exports_s = 0.1 + 0.003 * columns + 2e-5 * test_rows
        if context.run is None:
            return exports_s
        tracking_s = 1.5 if self.config.tracking.enabled else 0.0
        outputs = self.dataset.schema.target.outputs
        assessing_s = IMPORTANCE_SHARE * self.config.planned_s
        assessing_s += 0.1 + 2e-6 * test_rows * outputs
        return 2 * exports_s + assessing_s + 0.9 + tracking_s

    def search_deadline(self, context: Context, span: Span) -> float:
        # Tuning knows its finalists by their rank, which must not change once it began.
        if Pieces.begun(context.run):
            return -math.inf
        return span.at(self.config.search_share or 0.0)

    def finish(
        self, search: Search, problem: Problem, context: Context, span: Span
    ) -> list[Finalist]:
        stage = FinalistStage(
            self.dataset, self.matrix, problem, self.metric, self.config, context
        )
        return stage.run(search, span)

    def export(self, trained: Trained) -> bytes:
        return table_onnx(self.dataset.schema, trained.network, trained.weights)


def _as_begun(config: TableConfig, run: RunFolder) -> TableConfig:
    """With what the run chose for itself, whatever would be chosen now."""
    stored = validated(TableConfig, run.read_about()["config"], str(run / RUN))
    folds = config.finalists.folds or stored.finalists.folds
    decided = {
        "finalists": config.finalists.model_copy(update={"folds": folds}),
        "search_share": config.search_share or stored.search_share,
        "screened_columns": stored.screened_columns,
    }
    return config.model_copy(update=decided)


def table_task(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    given: Mapping[str, Outline],
    metric: Any = None,
    run: RunFolder | None = None,
) -> TableTask:
    """Split and encode a table, and fit the settings to it.

    Args:
        config: The settings as the user gave them.
        frame: The table, with its targets.
        validation: A second table to choose on, in place of held-out rows.
        given: The outlines of these tables, if there will be a run folder.
        metric: A function or scorer to use in place of the name in `config`.
        run: The run that is resumed, whose rows and encodings are kept.
    """
    resolve_device(config.device)
    if metric is None:
        metric = config.metric
    # One far target would else set the scale, though it hardly moves such a metric.
    robust = metric is not None and is_absolute(metric)
    if run:
        config = _as_begun(config, run)
    for_encoder = config.model_copy(update={"max_weights": encoder_limit(config)})
    dataset = dataset_for(for_encoder, frame, validation, run, robust_target=robust)
    screened = config.screened_columns
    if not run:
        dataset, screened = with_columns_searched(dataset, config)
    if screened:
        dataset = with_only(dataset, screened)
    matrix = dataset.rows.dense
    dataset = replace(dataset, rows=encoded(dataset.schema.encoding, dataset.rows))
    target = dataset.schema.target
    held = dataset.rows.take(dataset.splits[0].validation)
    resolved = resolve_metric(metric, target, held)
    finalists = {
        "folds": len(dataset.splits),
        "refit": config.finalists.refit and validation is None,
    }
    decided = {
        "metric": resolved.name,
        "screened_columns": screened,
        "finalists": config.finalists.model_copy(update=finalists),
        "roles": config.roles.model_copy(update={"targets": target.names}),
    }
    config = config.model_copy(update=decided).sized(len(dataset.splits[0].train))
    return TableTask(config, dataset, matrix, resolved, given)
