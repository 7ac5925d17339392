"""The last stage of a search on a table: tune, choose a model, refit it, export it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from catneuro.assessment.verdicts import too_little_time, with_verdict
from catneuro.data.dataset import Dataset
from catneuro.export.table_graph import table_onnx
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.task import Context, Finalist
from catneuro.tasks.table.assessment import RawRows, TableAssessor
from catneuro.tasks.table.choice import (
    front_of,
    linear_unless_beaten,
    most_accurate,
    smallest_within_noise,
)
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.limits import model_lowering
from catneuro.tasks.table.linear import LinearFinalist
from catneuro.tasks.table.measuring import Finisher
from catneuro.tasks.table.members import FinalistTrainer, Member, Model, size_of
from catneuro.tasks.table.refit import Refit
from catneuro.tasks.table.tuning import Tuning
from catneuro.training.metrics import Metric
from catneuro.training.problem import Problem
from catneuro.training.thresholds import steadied, with_fitted_offsets
from catneuro_base import clock
from catneuro_base.files import unless_in_use

Item = TypeVar("Item")

_FRONT_MEMBERS = 6
_RETRAINED_MEMBERS = 3
_RETRAINING_STREAM = 1 << 30  # beyond the number of every tuning trial
_LINEAR_SHARE = 0.03  # of the budget
# Where reading took most of the budget, the baselines are sized for at least this.
_LEAST_PLAN_S = 10.0


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` evenly spaced items, with the first and the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[place] for place in places.round().astype(int)]


class FinalistStage:
    """Turns a search's best candidates into the models that are handed over.

    Args:
        dataset: The table, with all of its folds.
        raw: Some held-out rows before their encoding.
        problem: What the search trained on.
        metric: What the members are chosen by.
        config: The settings, sized to the table.
        context: The engine, the threads and the run folder.
    """

    def __init__(
        self,
        dataset: Dataset,
        raw: RawRows,
        problem: Problem,
        metric: Metric,
        config: TableConfig,
        context: Context,
    ) -> None:
        self._dataset = dataset
        self._raw = raw
        self._problem = problem
        self._metric = metric
        self._config = config
        self._context = context
        self._fits = model_lowering(config, dataset.schema).fits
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
        config = self._config
        context = self._context
        dataset = self._dataset
        # These come first, so that the tuning gives way if they take long.
        planned_s = min(config.planned_s, max(span.seconds, _LEAST_PLAN_S))
        seconds = _LINEAR_SHARE * planned_s
        linear = LinearFinalist(self._problem, dataset.splits, seconds)
        assessor = None
        if context.run:
            assessor = TableAssessor(
                dataset, self._raw, linear, self._metric, planned_s
            )
        candidates = search.best(config.finalists.count)
        self._fit_threshold(candidates[0])
        refit = Refit(config, linear, context.pool, self._fits)
        refit_share = refit.share(self._trainer, candidates[0], span.seconds)
        members = self._members(search, candidates, span.at(1 - refit_share))
        trainer = self._trainer
        if member := linear.member(trainer, self._fits):
            members.append(member)

        chosen, networks = self._choose(members)
        unrefitted = trainer.model(chosen)
        best = unrefitted
        if refit_share:
            with context.progress("Refitting") as report:
                twins = refit.run(trainer, chosen, networks, span.end, report)
            # Its validation figures stay those of networks that had not seen the rows.
            best = replace(trainer.model(twins), outputs=best.outputs)
        finisher = Finisher(dataset, trainer, self._fits, config.int8)
        if assessor is None:
            return [finisher.finalist(best)]
        winner = finisher.winner(best, unrefitted, assessor)
        others = self._smaller(members, size_of(chosen))
        return [
            self._with_verdict_on_time(winner, search),
            *map(finisher.finalist, others),
        ]

    def _choose(self, members: Sequence[Member]) -> tuple[list[Member], int]:
        """The model's members, and how many networks the refit may make of them."""
        most = self._config.finalists.networks
        best = most_accurate(self._trainer, members, most, self._fits)
        if linear := linear_unless_beaten(self._trainer, members, best):
            return linear, 1
        if self._config.wants_small and (
            small := smallest_within_noise(self._trainer, members, best, most)
        ):
            return small, len(small)
        return best, most if len(best) > 1 else 1

    def _fit_threshold(self, best: Trained) -> None:
        """Judge all members at one threshold. It suits them, as all are calibrated."""
        if not self._metric.classifies:
            return
        rows = self._dataset.rows.take(self._problem.split.validation)
        outputs = self._trainer.predict(best.network, best.weights, rows)
        outputs = outputs * self._metric.calibration(outputs, rows)
        self._metric = with_fitted_offsets(self._metric, outputs, rows)
        self._trainer.metric = steadied(self._metric, outputs, rows)

    def _smaller(self, members: Sequence[Member], size: int) -> list[Model]:
        """Models of the Pareto front that have fewer weights than that."""
        front = front_of(members, self._problem.lowering.limits)
        smaller = [each for each in front if size_of([each]) < size]
        shown = _spread(smaller, _FRONT_MEMBERS - 1)
        return [self._trainer.model([each]) for each in shown]

    def _with_verdict_on_time(self, winner: Finalist, search: Search) -> Finalist:
        """Warn if the clock stopped the search before it had bred any candidate."""
        budget_s = self._config.budget_s
        generations = search.evolution.generation
        first = sum(record.generation == 0 for record in search.records)
        cut_first = first < self._config.search.population
        bred_none = generations < 2 and not search.evolution.finished
        if not (winner.assessment and budget_s and (cut_first or bred_none)):
            return winner
        verdict = too_little_time(search.evaluated, generations, budget_s)
        verdicts = with_verdict(winner.assessment, verdict)
        assessment = winner.assessment.model_copy(update={"verdicts": verdicts})
        return replace(winner, assessment=assessment)

    def _members(
        self, search: Search, candidates: Sequence[Trained], deadline: float
    ) -> list[Member]:
        """The networks to choose from: the search's own, and those of the tuning."""
        context = self._context
        pieces = Pieces(context.run)
        tuning = Tuning(self._trainer, candidates, self._config, context.pool, pieces)
        with context.progress("Tuning") as report:
            members = self._from_search(search, deadline)
            tuning.run(deadline, self._keeping_best(tuning, members, report))
        members += tuning.results()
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
        lowest = min((each.loss for each in searched), default=math.inf)

        def after_wave(fraction: float, status: str = "") -> None:
            nonlocal lowest
            tuned = [each.trained for each in tuning.members.values()]
            best = min(tuned, key=lambda each: each.loss, default=None)
            if run and best and best.loss < lowest:
                model = table_onnx(self._dataset.schema, best.network, best.weights)
                with unless_in_use():
                    write_bytes(run / MODEL, model)
                    lowest = best.loss
            report(fraction, status)

        return after_wave

    def _from_search(self, search: Search, deadline: float) -> list[Member]:
        """The search's own best and smallest networks.

        With several folds a few are trained again, so that all are judged alike.
        """
        trainer = self._trainer
        pool = self._context.pool
        front = search.front()
        rows_trained = {
            each.number: each.outcome.rows_trained for each in search.records
        }

        def epochs_of(trained: Trained) -> int:
            """A candidate that left the race early may owe its rank to that."""
            settings = self._config.training
            sample = min(settings.sample_rows, len(self._problem.split.train))
            had = round(rows_trained[trained.number] / sample)
            return min(max(had, 1), settings.epochs)

        def adopt(trained: Trained) -> Member | None:
            return trainer.adopt(trained, epochs_of(trained))

        def train(trained: Trained) -> Member | None:
            if clock.now() >= deadline:
                return None
            stream = _RETRAINING_STREAM + trained.number
            return trainer.train(trained, epochs_of(trained), stream, deadline)

        if len(trainer.splits) == 1:
            best = search.best(self._config.finalists.count)
            distinct = {each.number: each for each in (*best, *front)}
            members = pool.map(adopt, distinct.values())
        else:
            members = pool.map(train, _spread(front, _RETRAINED_MEMBERS))
        return [member for member in members if member]
