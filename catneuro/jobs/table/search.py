"""A search on a prepared table: evolve architectures, tune the finalists, choose a model, refit it and export it."""

import functools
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
from catneuro.export.table_graph import inputs_of, table_onnx
from catneuro.export.table_model import TableModel
from catneuro.genome.lowering import Lowering
from catneuro.jobs.budget import Budget
from catneuro.jobs.errors import JobError
from catneuro.jobs.evolve import Search, Trained
from catneuro.jobs.files import write_bytes
from catneuro.jobs.progress import Report
from catneuro.jobs.run.delivery import Entry
from catneuro.jobs.run.folder import MODEL, Run
from catneuro.jobs.table.config import TableConfig
from catneuro.jobs.table.members import Member, Model, Workshop, front_of, size_of
from catneuro.jobs.table.tuning import CHECKPOINT, Tuning
from catneuro.jobs.verify import require_agreement, torch_outputs
from catneuro.jobs.workers import worker_count
from catneuro.training.metrics import CLASS_METRICS, VALUE_METRICS, Metric, judge, measure
from catneuro.training.task import Task
from catneuro.training.trainer import Engine

Progress = Callable[[str], AbstractContextManager[Report]]

_FRONT_MEMBERS = 6
_REFIT_ENSEMBLE_SHARE, _REFIT_SINGLE_SHARE = 0.32, 0.12  # of the budget
_REFIT_FROM_SHARE = 0.09  # of the rows: fewer validation rows would add too little


def silent(title: str) -> AbstractContextManager[Report]:
    return nullcontext(lambda fraction, status="": None)


@dataclass(frozen=True)
class Found:
    """A member of the Pareto front."""

    model: Model
    entry: Entry


def metric_for(config: TableConfig, dataset: Dataset) -> Metric:
    target = dataset.schema.target
    allowed = CLASS_METRICS if target.classes else VALUE_METRICS
    if config.metric not in (None, *allowed):
        raise JobError(f"The metric {config.metric} is not for {target.describe()}. Choose from: {', '.join(allowed)}.")
    return config.metric or allowed[0]


def require_room(dataset: Dataset, max_weights: int | None) -> None:
    """The smallest network that reads every column has one unit, and embeds each category in one number."""
    target, inputs = dataset.schema.target, [unit for unit in inputs_of(dataset.schema.encoding) if not unit.ordered]
    reading = sum(unit.fitted + unit.width + sum(unit.levels) for unit in inputs)
    if (smallest := reading + 1 + 2 * target.outputs + 2 * len(target.scales)) > (max_weights or smallest):
        raise JobError(f"No candidate fits in {max_weights:,} weights: the smallest needs {smallest:,}.")


def task_of(dataset: Dataset, config: TableConfig) -> Task:
    metric, target, rows, split = metric_for(config, dataset), dataset.schema.target, dataset.rows, dataset.splits[0]
    if metric == "balanced_accuracy":  # its best guess is that of a model to which all classes weigh the same
        weights = rows.emphasis.prod(1)
        weights = weights * (rows.targets @ (1 / np.maximum(weights[split.train] @ rows.targets[split.train], 1)))
        rows = Rows.of(rows.dense, rows.targets, weights / weights.mean())
    inputs = inputs_of(dataset.schema.encoding)
    edges = 32 * (sum(unit.width for unit in inputs) + target.outputs) + 4 * sum(sum(unit.levels) for unit in inputs)
    limit = config.useful_weights(len(split.train)) + edges  # wide tables need their first and last layers on top
    limit = min(limit, config.max_weights - 2 * len(target.scales)) if config.max_weights else limit
    lowering = Lowering(inputs, target.outputs, config.search.space.concatenate_up_to, limit)
    loss: Loss = "divergence" if target.classes else "absolute" if metric == "mae" else "squared"
    return Task(rows, split, loss, lowering, functools.partial(judge, metric))


def _spread(items: Sequence[object], count: int) -> list[int]:
    """The places of at most `count` of them, with the first and the last."""
    return np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int).tolist()


class TableSearch:
    """`config` must be sized to the dataset."""

    def __init__(self, dataset: Dataset, config: TableConfig, engine: Engine, pool: Executor, run: Run | None) -> None:
        self._dataset, self._config, self._engine, self._pool, self._run = dataset, config, engine, pool, run
        self._task, self._metric = task_of(dataset, config), metric_for(config, dataset)
        self._units = 2 * len(dataset.schema.target.scales)
        self._max_weights = (config.max_weights or math.inf) - self._units
        self.search = Search(self._task, config, engine, pool, run)

    def _workshop(self, folds: int | None = None) -> Workshop:
        splits, config = self._dataset.splits[:folds], self._config
        return Workshop(self._task, splits, self._metric, config.training, self._engine, config.seed)

    def export(self, trained: Trained) -> bytes:
        return table_onnx(self._dataset.schema, trained.program, trained.weights)

    def run(self, budget: Budget, progress: Progress, on_generation: Callable[[], object]) -> list[Found]:
        """The Pareto front, the model to hand over first."""
        config, end = self._config, budget.deadline(1, self._closing_s())
        # The stages share what is left now; in a resumed run, they keep their shares of the whole budget.
        began = budget.deadline(0) if self.search.records and config.budget_s else time.monotonic()
        share, tuned = config.search_share or 0.0, self._run and (self._run / CHECKPOINT).exists()
        with progress("Searching") as report:
            self.search.run(-math.inf if tuned else began + share * (end - began), report, on_generation)

        workshop, finalists = self._workshop(), self.search.best(config.finalists.count)
        refit_share = self._refit_share(workshop, finalists[0], end - began)
        deadline = began + (1 - refit_share) * (end - began)
        tuning = Tuning(workshop, finalists, config, self._pool, self._run)
        with progress("Tuning") as report:
            members = self._from_search(workshop, deadline)
            tuning.run(deadline, self._keeping_best(tuning, members, report))
        members += tuning.members.values()
        if not members:
            members = self._from_search(workshop := self._workshop(folds=1), deadline)

        chosen = workshop.choose(members, config.finalists.networks, self._max_weights)
        smaller = [each for each in front_of(members) if size_of([each]) < size_of(chosen)]
        best = workshop.model(chosen)
        if refit_share:  # its validation figures stay those of the networks that had not seen the validation rows
            with progress("Refitting") as report:
                best = replace(workshop.model(self._refit(workshop, chosen, end, report)), outputs=best.outputs)
        shown = _spread(smaller, _FRONT_MEMBERS - 1) if self._run else []
        return [self._found(workshop, model) for model in (best, *(workshop.model([smaller[at]]) for at in shown))]

    def _keeping_best(self, tuning: Tuning, searched: Sequence[Member], report: Report) -> Report:
        """After each wave, so that a run that is cut short leaves the best network so far."""
        lowest = min((each.trained.loss for each in searched), default=math.inf)

        def after_wave(fraction: float, status: str = "") -> None:
            nonlocal lowest
            best = min((each.trained for each in tuning.members.values()), key=lambda each: each.loss, default=None)
            if self._run and best and best.loss < lowest:
                write_bytes(self._run / MODEL, self.export(best))
                lowest = best.loss
            report(fraction, status)

        return after_wave

    def _refit_share(self, workshop: Workshop, finalist: Trained, total_s: float) -> float:
        """Of the budget. There is no refit if it would add few rows, or leave two hurried courses for a sound one."""
        settings, split = self._config.finalists, self._task.split
        if not settings.refit or len(split.validation) < _REFIT_FROM_SHARE * len(split.train):
            return 0.0
        several = settings.networks > 1 and 2 * finalist.program.weight_count <= self._max_weights
        share = (_REFIT_ENSEMBLE_SHARE if several else _REFIT_SINGLE_SHARE) / len(workshop.splits) ** 0.5
        share = min(share, (1 - (self._config.search_share or 0)) / 2)
        return share if total_s == math.inf or 5 * workshop.epoch_s(finalist) < share * total_s else 0.0

    def _closing_s(self) -> float:
        """Kept back for the exports and their checks, the test rows, the pictures, the report and MLflow."""
        exports_s = 0.1 + 0.003 * len(self._dataset.schema.encoding.columns) + 2e-5 * len(self._task.split.test)
        return 2 * exports_s + 0.9 + 1.5 * self._config.tracking.enabled if self._run else exports_s

    def _from_search(self, workshop: Workshop, deadline: float) -> list[Member]:
        """The search's own best and smallest. With several folds they are trained again, to be judged alike."""
        front = self.search.front()
        if len(workshop.splits) == 1:
            trained = {each.number: each for each in (*self.search.best(self._config.finalists.count), *front)}
            return list(filter(None, self._pool.map(workshop.adopt, trained.values())))

        def train(trained: Trained) -> Member | None:
            epochs, number = self._config.training.epochs, (1 << 30) + trained.number
            return workshop.train(trained, epochs, number, deadline) if time.monotonic() < deadline else None

        return list(filter(None, self._pool.map(train, [front[at] for at in _spread(front, 3)])))

    def _refit(self, workshop: Workshop, chosen: Sequence[Member], deadline: float, report: Report) -> list[Member]:
        """Twins of the chosen, in turn while there is time; then the chosen themselves, as far as there is room."""
        split, most = self._task.split, self._config.finalists.networks if len(chosen) > 1 else 1
        wanted = list(itertools.islice(itertools.cycle(chosen), most))
        while size_of(wanted) > self._max_weights:
            wanted.pop()
        growth, wave = 1 + len(split.validation) / len(split.train), worker_count(self._config.workers)
        twins: dict[int, Member] = {}

        def refit(number: int) -> None:
            member, left_s = wanted[number], deadline - time.monotonic()
            affordable = left_s == math.inf or 0.7 * growth * member.epochs * workshop.epoch_s(member.trained) < left_s
            if affordable and (twin := workshop.refitted(member, number, deadline)):
                twins[number] = twin

        for start in range(0, len(wanted), wave):
            list(self._pool.map(refit, range(start, min(start + wave, len(wanted)))))
            report((start + wave) / len(wanted), f"{len(twins)} networks")
        members = [twins[number] for number in sorted(twins)]
        for _, member in sorted(enumerate(chosen), key=lambda pair: pair[0] in twins):
            if len(members) < most and size_of([*members, member]) <= self._max_weights:
                members.append(member)
        return members

    def _found(self, workshop: Workshop, model: Model) -> Found:
        dataset, target = self._dataset, self._dataset.schema.target
        content = table_onnx(dataset.schema, model.program, model.weights)
        expected = torch_outputs(model.program, model.weights, dataset.rows.take(dataset.sampled))
        actual = TableModel(content).run(dataset.sample).reshape(expected.shape)
        if target.classes:
            difference = require_agreement(actual, softmax(expected, 1))
        else:
            difference = require_agreement((actual - target.centres) / target.scales, expected)
        metrics = {"weights": model.program.weight_count + self._units, "networks": len(model.members)}
        figures: dict[str, float] = {**metrics, "bytes": len(content), "export_difference": difference}
        held = np.concatenate([split.validation for split in workshop.splits])
        parts = {"validation": (model.outputs, dataset.rows.take(held))}
        if (test := dataset.rows.take(self._task.split.test)).size:
            parts["test"] = workshop.predict(model.program, model.weights, test), test
        for part, (outputs, rows) in parts.items():
            figures[f"{part}_loss"] = measure("log_loss" if target.classes else "rmse", outputs, rows, target.scales)
            figures[f"{part}_score"] = measure(self._metric, outputs, rows, target.scales)
        return Found(model, Entry(model.members[0].trained, content, figures))
