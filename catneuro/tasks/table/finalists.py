"""The last stage of a search on a table: tune, distil, choose, refit and export."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from catneuro.assessment.verdicts import with_verdict
from catneuro.data.dataset import Dataset
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_inputs import CROSSES
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.short_search import time_verdicts
from catneuro.runs.task import Context, Finalist
from catneuro.tasks.table.assessment import RawRows, TableAssessor
from catneuro.tasks.table.choice import choose, front_of
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.distillation import Distillation
from catneuro.tasks.table.lessons import LessonWriter
from catneuro.tasks.table.limits import model_lowering
from catneuro.tasks.table.linear import LinearFinalist
from catneuro.tasks.table.measuring import Finisher
from catneuro.tasks.table.members import FinalistTrainer, Member, size_of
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
_RANKED_ON_FOLDS = 5
_RETRAINING_STREAM = 1 << 30  # beyond the number of every tuning trial
_LINEAR_SHARE = 0.03  # of the budget
# Of the time that is left until the refit, the trees take at most this share, and the
# tuning this share of what they leave.
_TREES_SHARE = 0.3
_TUNING_SHARE = 0.52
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
        matrix: Its rows before their encoding.
        problem: What the search trained on.
        metric: What the members are chosen by.
        config: The settings, sized to the table.
        context: The engine, the threads and the run folder.
    """

    def __init__(
        self,
        dataset: Dataset,
        matrix: np.ndarray,
        problem: Problem,
        metric: Metric,
        config: TableConfig,
        context: Context,
    ) -> None:
        self._dataset = dataset
        self._matrix = matrix
        self._problem = problem
        self._metric = metric
        self._config = config
        self._context = context
        self._fits = model_lowering(config, dataset.schema).fits
        self._trainer = self._new_trainer(len(dataset.splits))
        self._distillation: Distillation | None = None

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
        # These come first, so that the tuning gives way if they take long.
        planned_s = min(config.planned_s, max(span.seconds, _LEAST_PLAN_S))
        optional = [
            each.name for each in self._problem.lowering.inputs if each.optional
        ]
        linear = self._linear(planned_s, unread=optional)
        assessor = self._assessor(linear, planned_s) if context.run else None
        (leader,) = search.best(1)
        self._fit_threshold(leader)
        refit = Refit(self._trainer, linear, config, context.pool)
        refit_share = refit.share(leader, span.seconds)
        members = self._members(search, linear, span.at(1 - refit_share))

        trainer = self._trainer
        chosen = choose(trainer, members, config, self._fits)
        smaller = self._smaller(members, size_of(chosen)) if assessor else []
        unrefitted = trainer.model(chosen)
        best = unrefitted
        if refit_share:
            twins, smaller = self._refitted(refit, chosen, smaller, span.end)
            # Its validation figures stay those of networks that had not seen the rows.
            best = replace(trainer.model(twins), outputs=best.outputs)
        finisher = Finisher(self._dataset, trainer, self._fits, config.int8)
        if assessor is None:
            return [finisher.finalist(best)]
        winner = finisher.winner(best, unrefitted, assessor)
        others = [finisher.finalist(trainer.model([each])) for each in smaller]
        return [self._with_verdict_on_time(winner, search), *others]

    def _linear(self, planned_s: float, unread: Sequence[str]) -> LinearFinalist:
        seconds = _LINEAR_SHARE * planned_s
        return LinearFinalist(self._problem, self._dataset.splits, seconds, unread)

    def _assessor(self, linear: LinearFinalist, planned_s: float) -> TableAssessor:
        """Its baselines read the table as it is: every column, and no cross."""
        dataset = self._dataset
        if dataset.schema.encoding.spare:
            linear = self._linear(planned_s, unread=[CROSSES])
        raw = RawRows.of(dataset, self._matrix)
        return TableAssessor(dataset, raw, linear, self._metric, planned_s)

    def _members(
        self, search: Search, linear: LinearFinalist, deadline: float
    ) -> list[Member]:
        """The networks to choose from, the linear model, and their students."""
        config = self._config
        trainer = self._trainer
        tuned_by = deadline
        if config.distils and clock.now() < deadline:
            writer = LessonWriter(
                self._dataset.schema.encoding, self._matrix, self._problem.data
            )
            end = Span.until(deadline).at(_TREES_SHARE)
            self._distillation = Distillation(
                trainer, writer, config, self._context, end
            )
            tuned_by = Span.until(deadline).at(_TUNING_SHARE)
        members = self._networks(search, tuned_by)
        if member := linear.member(self._trainer, self._fits):
            members.append(member)
        if self._distillation and self._trainer is trainer:
            with self._context.progress("Distilling"):
                members += self._distillation.students(members, deadline)
        return members

    def _refitted(
        self,
        refit: Refit,
        chosen: Sequence[Member],
        smaller: Sequence[Member],
        deadline: float,
    ) -> tuple[list[Member], list[Member]]:
        """The twins of the model's members, and of the smaller models."""
        students = [each for each in (*chosen, *smaller) if each.is_student]
        twins = {id(each): refit.linear_twin(each) for each in smaller if each.linear}
        with self._context.progress("Refitting") as report:
            if not chosen[0].is_student:
                most = self._config.finalists.networks if len(chosen) > 1 else 1
                chosen = refit.run(chosen, most, self._fits, deadline, report)
            elif self._distillation:
                taught = self._distillation.refitted(students, refit, deadline, report)
                twins |= dict(zip(map(id, students), taught, strict=True))
        return (
            [twins.get(id(each), each) for each in chosen],
            [twins.get(id(each), each) for each in smaller],
        )

    def _fit_threshold(self, best: Trained) -> None:
        """Judge all members at one threshold. It suits them, as all are calibrated."""
        if not self._metric.classifies:
            return
        rows = self._dataset.rows.take(self._problem.split.validation)
        outputs = self._trainer.predict(best.network, best.weights, rows)
        outputs = outputs * self._metric.calibration(outputs, rows)
        self._metric = with_fitted_offsets(self._metric, outputs, rows)
        self._trainer.metric = steadied(self._metric, outputs, rows)

    def _smaller(self, members: Sequence[Member], size: int) -> list[Member]:
        """Members of the Pareto front that have fewer weights than that."""
        if any(each.is_student for each in members):
            # The search's small networks have had only a few epochs.
            members = [each for each in members if each.is_student or each.linear]
        front = front_of(members, self._problem.lowering.limits)
        smaller = [each for each in front if size_of([each]) < size]
        return _spread(smaller, _FRONT_MEMBERS - 1)

    def _with_verdict_on_time(self, winner: Finalist, search: Search) -> Finalist:
        assessment = winner.assessment
        assert assessment is not None
        for verdict in time_verdicts(search, self._config):
            verdicts = with_verdict(assessment, verdict)
            assessment = assessment.model_copy(update={"verdicts": verdicts})
        return replace(winner, assessment=assessment)

    def _networks(self, search: Search, deadline: float) -> list[Member]:
        """The search's own networks, and those of the tuning."""
        candidates = search.best(self._config.finalists.count)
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
            return trainer.member(trained, epochs_of(trained), [trained.weights])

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
            best = search.best(_RANKED_ON_FOLDS if self._config.distils else 0)
            others = _spread(front, _RETRAINED_MEMBERS)
            distinct = {each.number: each for each in (*best, *others)}
            members = pool.map(train, distinct.values())
        return [member for member in members if member]
