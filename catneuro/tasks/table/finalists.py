"""The last stage of a search on a table: tune, choose a model, refit it, export it."""

import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.special import softmax

from catneuro.data.dataset import Dataset
from catneuro.data.targets import Target
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_model import TableModel
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.task import Context, Finalist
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
from catneuro.tasks.table.tuning import Tuning
from catneuro.training.metrics import Metric, resolve_metric
from catneuro.training.problem import Problem

Item = TypeVar("Item")

_FRONT_MEMBERS = 6
_RETRAINED_MEMBERS = 3
_RETRAINING_STREAM = 1 << 30  # beyond the number of every tuning trial

# The refit's share of the budget.
_REFIT_ENSEMBLE_SHARE = 0.32
_REFIT_SINGLE_SHARE = 0.12
# Fewer validation rows than this share of the training rows would add too little.
_REFIT_FROM_SHARE = 0.09
_REFIT_LEAST_EPOCHS = 5


def scaling_weights(target: Target) -> int:
    """The learned numbers that put a model's outputs into the targets' own units."""
    return 2 * len(target.scales)


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` evenly spaced items, with the first and the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[place] for place in places.round().astype(int)]


class FinalistStage:
    """Turns a search's best candidates into the Pareto front that is handed over.

    Args:
        dataset: The table, with all of its folds.
        problem: What the search trained on.
        metric: What the members are chosen by.
        config: The settings, sized to the table.
        context: The engine, the threads and the run folder.
    """

    def __init__(
        self,
        dataset: Dataset,
        problem: Problem,
        metric: Metric,
        config: TableConfig,
        context: Context,
    ) -> None:
        self._dataset = dataset
        self._problem = problem
        self._metric = metric
        self._config = config
        self._context = context
        self._scaling_weights = scaling_weights(dataset.schema.target)
        self._max_weights = (config.max_weights or math.inf) - self._scaling_weights
        self._trainer = self._new_trainer(len(dataset.splits))

    def _new_trainer(self, folds: int) -> FinalistTrainer:
        return FinalistTrainer(
            self._problem,
            self._dataset.splits[:folds],
            self._metric,
            self._config.training,
            self._context.engine,
            self._config.seed,
        )

    def run(self, search: Search, span: Span) -> list[Finalist]:
        """The model to hand over, and with a run folder some smaller ones after it."""
        settings = self._config.finalists
        candidates = search.best(settings.count)
        refit_share = self._refit_share(candidates[0], span.seconds)
        members = self._members(search, candidates, span.at(1 - refit_share))
        trainer = self._trainer
        chosen = trainer.choose(members, settings.networks, self._max_weights)
        best = trainer.model(chosen)
        if refit_share:
            with self._context.progress("Refitting") as report:
                refitted = trainer.model(self._refit(chosen, span.end, report))
            # Its validation figures stay those of networks that had not seen the rows.
            best = replace(refitted, outputs=best.outputs)
        models = [best]
        if self._context.run:
            size = size_of(chosen)
            smaller = [each for each in front_of(members) if size_of([each]) < size]
            shown = _spread(smaller, _FRONT_MEMBERS - 1)
            models += [trainer.model([each]) for each in shown]
        return [self._finalist(model) for model in models]

    def _members(
        self, search: Search, candidates: Sequence[Trained], deadline: float
    ) -> list[Member]:
        """All the networks to choose from: the search's own, and those of the tuning."""
        context = self._context
        pieces = Pieces(context.run)
        tuning = Tuning(self._trainer, candidates, self._config, context.pool, pieces)
        with context.progress("Tuning") as report:
            members = self._from_search(search, deadline)
            tuning.run(deadline, self._keeping_best(tuning, members, report))
        members += tuning.members.values()
        if members:
            return members
        # No network got through all the folds, so those of the first must do.
        self._trainer = self._new_trainer(folds=1)
        return self._from_search(search, deadline)

    def _keeping_best(
        self, tuning: Tuning, searched: Sequence[Member], report: Report
    ) -> Report:
        """Wrap `report`, so that a run that is cut short leaves the best network."""
        run = self._context.run
        lowest = min((each.trained.loss for each in searched), default=math.inf)

        def after_wave(fraction: float, status: str = "") -> None:
            nonlocal lowest
            tuned = [each.trained for each in tuning.members.values()]
            best = min(tuned, key=lambda each: each.loss, default=None)
            if run and best and best.loss < lowest:
                model = table_onnx(self._dataset.schema, best.network, best.weights)
                write_bytes(run / MODEL, model)
                lowest = best.loss
            report(fraction, status)

        return after_wave

    def _refit_share(self, candidate: Trained, total_s: float) -> float:
        """The refit's share of the budget.

        It is 0 if a refit would add few rows, or if it would have too little time.
        """
        settings = self._config.finalists
        split = self._problem.split
        adds_little = len(split.validation) < _REFIT_FROM_SHARE * len(split.train)
        if adds_little or not settings.refit:
            return 0.0
        two_fit = 2 * candidate.network.weight_count <= self._max_weights
        is_ensemble = settings.networks > 1 and two_fit
        share = _REFIT_ENSEMBLE_SHARE if is_ensemble else _REFIT_SINGLE_SHARE
        share /= len(self._trainer.splits) ** 0.5
        share = min(share, (1 - (self._config.search_share or 0)) / 2)
        if total_s == math.inf:
            return share
        least_s = _REFIT_LEAST_EPOCHS * self._trainer.epoch_s(candidate)
        return share if least_s < share * total_s else 0.0

    def _from_search(self, search: Search, deadline: float) -> list[Member]:
        """The search's own best and smallest networks.

        With several folds a few are trained again, so that all are judged alike.
        """
        trainer = self._trainer
        pool = self._context.pool
        front = search.front()

        def train(trained: Trained) -> Member | None:
            if time.monotonic() >= deadline:
                return None
            stream = _RETRAINING_STREAM + trained.number
            return trainer.train(
                trained, self._config.training.epochs, stream, deadline
            )

        if len(trainer.splits) == 1:
            best = search.best(self._config.finalists.count)
            distinct = {each.number: each for each in (*best, *front)}
            members = pool.map(trainer.adopt, distinct.values())
        else:
            members = pool.map(train, _spread(front, _RETRAINED_MEMBERS))
        return [member for member in members if member]

    def _refit(
        self, chosen: Sequence[Member], deadline: float, report: Report
    ) -> list[Member]:
        """Train the chosen again, in turn, on the validation rows too.

        If time runs out first, the chosen themselves fill what room is left.
        """
        trainer = self._trainer
        split = self._problem.split
        most = self._config.finalists.networks if len(chosen) > 1 else 1
        wanted = list(itertools.islice(itertools.cycle(chosen), most))
        while size_of(wanted) > self._max_weights:
            wanted.pop()
        growth = 1 + len(split.validation) / len(split.train)
        refitted: dict[int, Member] = {}

        def refit(number: int) -> None:
            member = wanted[number]
            if deadline < math.inf:
                needed_s = growth * member.epochs * trainer.epoch_s(member.trained)
                if 0.7 * needed_s >= deadline - time.monotonic():
                    return
            if again := trainer.refitted(member, number, deadline):
                refitted[number] = again

        wave = worker_count(self._config.workers)
        for start in range(0, len(wanted), wave):
            numbers = range(start, min(start + wave, len(wanted)))
            list(self._context.pool.map(refit, numbers))
            report((start + wave) / len(wanted), f"{len(refitted)} networks")
        members = [refitted[number] for number in sorted(refitted)]
        # Those that were not refitted come first.
        for number in sorted(range(len(chosen)), key=lambda each: each in refitted):
            joined = [*members, chosen[number]]
            if len(joined) <= most and size_of(joined) <= self._max_weights:
                members = joined
        return members

    def _export_difference(self, model: Model, content: bytes) -> float:
        """Hold the ONNX file to the network, on a sample of the raw rows."""
        dataset = self._dataset
        target = dataset.schema.target
        rows = dataset.rows.take(dataset.sampled)
        expected = torch_outputs(model.network, model.weights, rows)
        actual = TableModel(content).run(dataset.sample).reshape(expected.shape)
        if target.classes:
            return require_agreement(actual, softmax(expected, 1))
        return require_agreement((actual - target.centres) / target.scales, expected)

    def _finalist(self, model: Model) -> Finalist:
        """Export the model and measure it."""
        dataset = self._dataset
        content = table_onnx(dataset.schema, model.network, model.weights)
        figures: dict[str, Any] = {
            "weights": model.network.weight_count + self._scaling_weights,
            "networks": len(model.members),
            "bytes": len(content),
            "export_difference": self._export_difference(model, content),
        }
        held = np.concatenate([split.validation for split in self._trainer.splits])
        parts = {"validation": (model.outputs, dataset.rows.take(held))}
        test = dataset.rows.take(self._problem.split.test)
        if test.size:
            outputs = self._trainer.predict(model.network, model.weights, test)
            parts["test"] = (outputs, test)
        usual = resolve_metric(None, dataset.schema.target)
        for part, (outputs, rows) in parts.items():
            figures[f"{part}_loss"] = usual.measure(outputs, rows)
            # A user's metric may be undefined on these rows, and JSON has no NaN.
            score = self._metric.measure(outputs, rows)
            figures[f"{part}_score"] = score if math.isfinite(score) else None
        trained = model.members[0].trained
        return Finalist(trained, model.network, model.weights, content, figures)
