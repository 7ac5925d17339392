"""A search on a prepared table: evolve architectures, tune the finalists, choose a
model, refit it and export it.
"""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

import catneuro.training.torch_step  # noqa: F401  (checks the export; loaded first, so that the budget sees its cost)
from catneuro.data.dataset import Dataset
from catneuro.data.rows import Loss, Rows
from catneuro.export.encoder import inputs_of
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_model import TableModel
from catneuro.genome.lowering import Lowering
from catneuro.runs.budget import Budget
from catneuro.runs.delivery import Entry
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL, Run
from catneuro.runs.progress import Report
from catneuro.runs.verify import require_agreement, torch_outputs
from catneuro.runs.workers import worker_count
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.members import (
    FinalistTrainer,
    Member,
    Model,
    front_of,
    size_of,
)
from catneuro.tasks.table.tuning import CHECKPOINT, Tuning
from catneuro.training.metrics import Metric, resolve_metric
from catneuro.training.problem import Problem
from catneuro.training.trainer import Engine

Progress = Callable[[str], AbstractContextManager[Report]]

_FRONT_MEMBERS = 6
# of the budget
_REFIT_ENSEMBLE_SHARE = 0.32
_REFIT_SINGLE_SHARE = 0.12
_REFIT_FROM_SHARE = 0.09  # of the rows: fewer validation rows would add too little


def silent(title: str) -> AbstractContextManager[Report]:
    return nullcontext(lambda fraction, status="": None)


@dataclass(frozen=True)
class Found:
    """A member of the Pareto front."""

    model: Model
    entry: Entry


def metric_for(config: TableConfig, dataset: Dataset) -> Metric:
    held = dataset.rows.take(dataset.splits[0].validation)
    return resolve_metric(config.metric, dataset.schema.target, held)


def require_room(dataset: Dataset, max_weights: int | None) -> None:
    """The smallest network that reads every column has one unit, and embeds each
    category in one number.
    """
    target = dataset.schema.target
    inputs = [unit for unit in inputs_of(dataset.schema.encoding) if not unit.ordered]
    reading = sum(unit.fitted + unit.width + sum(unit.levels) for unit in inputs)
    if (smallest := reading + 1 + 2 * target.outputs + 2 * len(target.scales)) > (
        max_weights or smallest
    ):
        raise RunError(
            f"No candidate fits in {max_weights:,} weights: the smallest needs"
            f" {smallest:,}."
        )


def task_of(dataset: Dataset, config: TableConfig) -> Problem:
    metric = metric_for(config, dataset)
    target = dataset.schema.target
    rows = dataset.rows
    split = dataset.splits[0]
    # its best guess is that of a model to which all classes weigh the same
    if metric.name == "balanced_accuracy":
        weights = rows.sample_weight.prod(1)
        weights = weights * (
            rows.targets
            @ (1 / np.maximum(weights[split.train] @ rows.targets[split.train], 1))
        )
        rows = Rows.of(rows.dense, rows.targets, weights / weights.mean())
    inputs = inputs_of(dataset.schema.encoding)
    edges = 32 * (sum(unit.width for unit in inputs) + target.outputs) + 4 * sum(
        sum(unit.levels) for unit in inputs
    )
    # wide tables need their first and last layers on top
    limit = config.useful_weights(len(split.train)) + edges
    limit = (
        min(limit, config.max_weights - 2 * len(target.scales))
        if config.max_weights
        else limit
    )
    lowering = Lowering(
        inputs, target.outputs, config.search.space.concatenate_up_to, limit
    )
    loss: Loss = (
        "divergence"
        if target.classes
        else "absolute"
        if metric.name == "mae"
        else "squared"
    )
    return Problem(rows, split, loss, lowering, metric.loss)


def _spread(items: Sequence[object], count: int) -> list[int]:
    """The places of at most `count` of them, with the first and the last."""
    return (
        np.linspace(0, len(items) - 1, min(count, len(items)))
        .round()
        .astype(int)
        .tolist()
    )


class TableSearch:
    """`config` must be sized to the dataset."""

    def __init__(
        self,
        dataset: Dataset,
        config: TableConfig,
        engine: Engine,
        pool: Executor,
        run: Run | None,
    ) -> None:
        self._dataset = dataset
        self._config = config
        self._engine = engine
        self._pool = pool
        self._run = run
        self._task = task_of(dataset, config)
        self._metric = metric_for(config, dataset)
        self._units = 2 * len(dataset.schema.target.scales)
        self._max_weights = (config.max_weights or math.inf) - self._units
        self.search = Search(self._task, config, engine, pool, run)

    def _trainer(self, folds: int | None = None) -> FinalistTrainer:
        splits = self._dataset.splits[:folds]
        config = self._config
        return FinalistTrainer(
            self._task, splits, self._metric, config.training, self._engine, config.seed
        )

    def export(self, trained: Trained) -> bytes:
        return table_onnx(self._dataset.schema, trained.network, trained.weights)

    def run(
        self, budget: Budget, progress: Progress, on_generation: Callable[[], object]
    ) -> list[Found]:
        """The Pareto front, the model to hand over first."""
        config = self._config
        end = budget.deadline(1, self._closing_s())
        # The stages share what is left now; in a resumed run, they keep their shares of
        # the whole budget.
        began = (
            budget.deadline(0)
            if self.search.records and config.budget_s
            else time.monotonic()
        )
        share = config.search_share or 0.0
        tuned = self._run and (self._run / CHECKPOINT).exists()
        with progress("Searching") as report:
            self.search.run(
                -math.inf if tuned else began + share * (end - began),
                report,
                on_generation,
            )

        trainer = self._trainer()
        finalists = self.search.best(config.finalists.count)
        refit_share = self._refit_share(trainer, finalists[0], end - began)
        deadline = began + (1 - refit_share) * (end - began)
        tuning = Tuning(trainer, finalists, config, self._pool, self._run)
        with progress("Tuning") as report:
            members = self._from_search(trainer, deadline)
            tuning.run(deadline, self._keeping_best(tuning, members, report))
        members += tuning.members.values()
        if not members:
            members = self._from_search(trainer := self._trainer(folds=1), deadline)

        chosen = trainer.choose(members, config.finalists.networks, self._max_weights)
        smaller = [
            each for each in front_of(members) if size_of([each]) < size_of(chosen)
        ]
        best = trainer.model(chosen)
        # its validation figures stay those of the networks that had not seen the
        # validation rows
        if refit_share:
            with progress("Refitting") as report:
                best = replace(
                    trainer.model(self._refit(trainer, chosen, end, report)),
                    outputs=best.outputs,
                )
        shown = _spread(smaller, _FRONT_MEMBERS - 1) if self._run else []
        return [
            self._found(trainer, model)
            for model in (best, *(trainer.model([smaller[at]]) for at in shown))
        ]

    def _keeping_best(
        self, tuning: Tuning, searched: Sequence[Member], report: Report
    ) -> Report:
        """After each wave, so that a run that is cut short leaves the best network so
        far.
        """
        lowest = min((each.trained.loss for each in searched), default=math.inf)

        def after_wave(fraction: float, status: str = "") -> None:
            nonlocal lowest
            best = min(
                (each.trained for each in tuning.members.values()),
                key=lambda each: each.loss,
                default=None,
            )
            if self._run and best and best.loss < lowest:
                write_bytes(self._run / MODEL, self.export(best))
                lowest = best.loss
            report(fraction, status)

        return after_wave

    def _refit_share(
        self, trainer: FinalistTrainer, finalist: Trained, total_s: float
    ) -> float:
        """Of the budget.

        There is no refit if it would add few rows, or leave two hurried plans for a
        sound one.
        """
        settings = self._config.finalists
        split = self._task.split
        if not settings.refit or len(split.validation) < _REFIT_FROM_SHARE * len(
            split.train
        ):
            return 0.0
        several = (
            settings.networks > 1
            and 2 * finalist.network.weight_count <= self._max_weights
        )
        share = (_REFIT_ENSEMBLE_SHARE if several else _REFIT_SINGLE_SHARE) / len(
            trainer.splits
        ) ** 0.5
        share = min(share, (1 - (self._config.search_share or 0)) / 2)
        return (
            share
            if total_s == math.inf or 5 * trainer.epoch_s(finalist) < share * total_s
            else 0.0
        )

    def _closing_s(self) -> float:
        """Kept back for the exports and their checks, the test rows, the pictures, the
        report and MLflow.
        """
        exports_s = (
            0.1
            + 0.003 * len(self._dataset.schema.encoding.columns)
            + 2e-5 * len(self._task.split.test)
        )
        return (
            2 * exports_s + 0.9 + 1.5 * self._config.tracking.enabled
            if self._run
            else exports_s
        )

    def _from_search(self, trainer: FinalistTrainer, deadline: float) -> list[Member]:
        """The search's own best and smallest.

        With several folds they are trained again, to be judged alike.
        """
        front = self.search.front()
        if len(trainer.splits) == 1:
            trained = {
                each.number: each
                for each in (*self.search.best(self._config.finalists.count), *front)
            }
            return list(filter(None, self._pool.map(trainer.adopt, trained.values())))

        def train(trained: Trained) -> Member | None:
            epochs = self._config.training.epochs
            number = (1 << 30) + trained.number
            return (
                trainer.train(trained, epochs, number, deadline)
                if time.monotonic() < deadline
                else None
            )

        return list(
            filter(None, self._pool.map(train, [front[at] for at in _spread(front, 3)]))
        )

    def _refit(
        self,
        trainer: FinalistTrainer,
        chosen: Sequence[Member],
        deadline: float,
        report: Report,
    ) -> list[Member]:
        """Twins of the chosen, in turn while there is time; then the chosen themselves,
        as far as there is room.
        """
        split = self._task.split
        most = self._config.finalists.networks if len(chosen) > 1 else 1
        wanted = list(itertools.islice(itertools.cycle(chosen), most))
        while size_of(wanted) > self._max_weights:
            wanted.pop()
        growth = 1 + len(split.validation) / len(split.train)
        wave = worker_count(self._config.workers)
        twins: dict[int, Member] = {}

        def refit(number: int) -> None:
            member = wanted[number]
            left_s = deadline - time.monotonic()
            affordable = (
                left_s == math.inf
                or 0.7 * growth * member.epochs * trainer.epoch_s(member.trained)
                < left_s
            )
            if affordable and (twin := trainer.refitted(member, number, deadline)):
                twins[number] = twin

        for start in range(0, len(wanted), wave):
            list(self._pool.map(refit, range(start, min(start + wave, len(wanted)))))
            report((start + wave) / len(wanted), f"{len(twins)} networks")
        members = [twins[number] for number in sorted(twins)]
        for _, member in sorted(enumerate(chosen), key=lambda pair: pair[0] in twins):
            if len(members) < most and size_of([*members, member]) <= self._max_weights:
                members.append(member)
        return members

    def _found(self, trainer: FinalistTrainer, model: Model) -> Found:
        dataset = self._dataset
        target = self._dataset.schema.target
        content = table_onnx(dataset.schema, model.network, model.weights)
        expected = torch_outputs(
            model.network, model.weights, dataset.rows.take(dataset.sampled)
        )
        actual = TableModel(content).run(dataset.sample).reshape(expected.shape)
        if target.classes:
            difference = require_agreement(actual, softmax(expected, 1))
        else:
            difference = require_agreement(
                (actual - target.centres) / target.scales, expected
            )
        metrics = {
            "weights": model.network.weight_count + self._units,
            "networks": len(model.members),
        }
        figures: dict[str, float] = {
            **metrics,
            "bytes": len(content),
            "export_difference": difference,
        }
        held = np.concatenate([split.validation for split in trainer.splits])
        parts = {"validation": (model.outputs, dataset.rows.take(held))}
        if (test := dataset.rows.take(self._task.split.test)).size:
            parts["test"] = trainer.predict(model.network, model.weights, test), test
        for part, (outputs, rows) in parts.items():
            figures[f"{part}_loss"] = resolve_metric(None, target).measure(
                outputs, rows
            )
            figures[f"{part}_score"] = self._metric.measure(outputs, rows)
        return Found(model, Entry(model.members[0].trained, content, figures))
