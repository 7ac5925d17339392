"""Series, sound or pictures as a task of the pipeline."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

# The check of the exports needs PyTorch. Loading it now lets the budget see its cost.
import catneuro.training.torch_step  # noqa: F401
from catneuro.assessment.truth import at_most
from catneuro.data.rows import Loss, Split
from catneuro.data.signals.dataset import SignalDataset, digest_of, prepare
from catneuro.data.signals.examples import Examples
from catneuro.export.signal_graph import signal_onnx
from catneuro.genome.limits import Limit
from catneuro.genome.lowering import Assembly
from catneuro.genome.signal_lowering import SignalLowering
from catneuro.network.values import Input
from catneuro.runs.budget import Span
from catneuro.runs.device import device_limits, require_room
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import write_bytes
from catneuro.runs.fingerprints import Outline
from catneuro.runs.folder import MODEL
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.pieces import Pieces
from catneuro.runs.task import Context, Finalist
from catneuro.runs.warm_up import warm_up
from catneuro.tasks.signal.baselines import BASELINE_SHARE
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.finalists import FinalistStage
from catneuro.tasks.signal.measuring import Measurer
from catneuro.tasks.signal.models import whole_of
from catneuro.tasks.supervised_task import SupervisedTask
from catneuro.tasks.table.limits import scaling_weights
from catneuro.training.balance import with_equal_classes
from catneuro.training.cost_model import kernel_nanoseconds, seconds_per_row
from catneuro.training.features import Features
from catneuro.training.metrics import Metric, is_absolute, resolve_metric
from catneuro.training.problem import Problem
from catneuro.training.signal_problem import SignalProblem
from catneuro_base.files import unless_in_use

_REFERENCE_ROWS = 1000
_REFERENCE_VALUES = 4_000_000
# These jump with every example, so networks are ranked by some log-loss as well.
_COUNTING_METRICS = ("accuracy", "balanced_accuracy", "f1")
_LOG_LOSS_SHARE = 0.3
_INT8_S = 3.0
_NOMINAL_RATE = 8000  # for a long series of which no rate is known
# This share of the budget must be able to train any network on so many rows.
_COURSE_SHARE = 0.3
_COURSE_EPOCHS = 300
_COURSE_ROWS = 500_000


@dataclass
class SignalTask(SupervisedTask[SignalConfig]):
    """A search on series, sound or pictures. `signal_task` makes one.

    Attributes:
        config: The settings, sized to the data.
        dataset: The examples and their folds.
        metric: What is optimised.
        given: An outline of the data, by which a resumed run knows it.
    """

    config: SignalConfig
    dataset: SignalDataset
    metric: Metric
    given: Mapping[str, Outline]

    @property
    def title(self) -> str:
        return self.config.data.resolve().name if self.config.data else "signals"

    @property
    def folder_name(self) -> str:
        return self.title.partition(".")[0] or "signals"

    @property
    def notes(self) -> list[str]:
        """The task, the examples' form, and whatever was decided or left out."""
        schema = self.dataset.schema
        return [
            f"Task: {schema.target.describe()}.",
            f"Read as {schema.form.describe()}.",
            *self.dataset.notes,
        ]

    def introduction(self) -> list[str]:
        return [f"{self.dataset.rows.size:,} examples.", *self.notes]

    def check_settings(self, config: SignalConfig) -> None:
        """Some first candidate, with all its widths at 1, must meet every limit."""
        lowering = self._lowering(config)
        smallest = [
            lowering.at_scale(each, 0) for each in self._first(config, lowering)
        ]
        closest = max(smallest, key=lowering.room)
        needed = closest.weight_count + scaling_weights(self.dataset.schema.target)
        if config.max_weights and needed > config.max_weights:
            raise RunError(
                f"No candidate fits in {config.max_weights:,} weights: the smallest"
                f" needs {needed:,}."
            )
        require_room(lowering.limits, closest, config.int8)

    @staticmethod
    def _first(config: SignalConfig, lowering: SignalLowering) -> list[Assembly]:
        evolution = graph_evolution(config.search, lowering, config.seed)
        return [each.assembly for each in evolution.ask_generation()]

    def check_comparable(self) -> None:
        if not len(self.dataset.division.folds[0].test):
            raise RunError(
                "A comparison needs test examples, since the searches choose on the"
                " others. Raise test_share."
            )

    @cached_property
    def _reference(self) -> np.ndarray:
        """The training rows from which levels, means and scales are taken."""
        rows = self.dataset.rows.dense
        count = min(_REFERENCE_ROWS, max(_REFERENCE_VALUES // rows.shape[1], 16))
        return rows[at_most(self.dataset.division.folds[0].train, count)]

    @cached_property
    def _features(self) -> Features:
        return Features(self._reference)

    def _lowering(self, config: SignalConfig) -> SignalLowering:
        schema = self.dataset.schema
        rows = len(self.dataset.division.trainable)
        max_weights = config.default_weights(rows, schema.target.outputs)
        if config.max_weights:
            max_weights = config.max_weights - scaling_weights(schema.target)
        course_rows = min(_COURSE_EPOCHS * rows, _COURSE_ROWS)
        row_ns = 1e9 * _COURSE_SHARE * config.planned_s / course_rows
        level = np.sqrt(np.square(self._reference, dtype=np.float32).mean(dtype=float))
        return SignalLowering(
            inputs=(Input("x", schema.form.shape),),
            outputs=schema.target.outputs,
            concatenate_up_to=config.search.space.concatenate_up_to,
            max_weights=max_weights,
            limits=device_limits(config, partial(whole_of, schema)),
            sample_rate=schema.form.sample_rate or _NOMINAL_RATE,
            level=float(level) or 1.0,
            speed=Limit("time", "nanoseconds", math.ceil(row_ns), kernel_nanoseconds),
        )

    def _training_loss(self) -> Loss:
        if self.dataset.schema.target.classes:
            return "divergence"
        return "absolute" if is_absolute(self.metric.name) else "squared"

    def whole_problem(self, config: SignalConfig) -> SignalProblem:
        """The problem with all of the rows, as the finalists train on it."""
        rows = self.dataset.rows
        split = self.dataset.division.folds[0]
        if self.metric.name == "balanced_accuracy":
            rows = with_equal_classes(rows, split.train)
        lowering = self._lowering(config)
        first = self._first(config, lowering)
        return SignalProblem(
            rows,
            split,
            self._training_loss(),
            lowering,
            self.metric.loss,
            features=self._features,
            candidate_s=config.candidate_s,
            usual_row_s=float(np.median([seconds_per_row(lowering(a)) for a in first])),
        )

    def prepare(self, context: Context) -> Problem:
        problem = self.problem(self.config)
        if context.engine.fused and context.engine.device == "cpu":
            (assembly, *_) = self._first(self.config, self._lowering(self.config))
            warm_up(context.budget, lambda: problem.compile(context.engine, assembly))
        return problem

    def problem(self, config: SignalConfig) -> SignalProblem:
        """For sound, it holds only the rows that candidates see, to spare features."""
        problem = self.whole_problem(config)
        settings = config.training
        train, validation, test = problem.split
        if not config.search.space.bands or len(train) <= settings.sample_rows:
            return problem
        parts = [
            at_most(train, settings.sample_rows),
            at_most(validation, settings.validation_rows),
            at_most(test, settings.validation_rows),
        ]
        ends = np.cumsum([len(part) for part in parts])
        split = Split(*np.split(np.arange(ends[-1]), ends[:-1]))
        return replace(
            problem, data=problem.data.take(np.concatenate(parts)), split=split
        )

    def span(self, context: Context, resumed: bool) -> Span:
        """What is left now. In a resumed run, stages keep their shares of the whole."""
        closing_s = 0.4 + 0.004 * self.config.planned_s + _INT8_S * self.config.int8
        if context.run:
            closing_s += 1.3 + 2 * BASELINE_SHARE * self.config.planned_s
            closing_s += 1.5 * self.config.tracking.enabled
        whole = context.budget.span(closing_s)
        return whole if resumed else Span.until(whole.end)

    def search_deadline(self, context: Context, span: Span) -> float:
        # The ranking of the candidates must not change once the rounds have begun.
        if Pieces.begun(context.run):
            return -math.inf
        return span.at(self.config.search_share)

    def finish(
        self, search: Search, problem: Problem, context: Context, span: Span
    ) -> list[Finalist]:
        config = self.config
        whole = self.whole_problem(config)

        def keep(trained: Trained) -> None:
            if context.run:
                with unless_in_use():
                    write_bytes(context.run / MODEL, self.export(trained))

        division = self.dataset.division
        stage = FinalistStage(whole, division, self.metric, config, context, keep)
        measurer = Measurer(self.dataset, whole, self.metric, context.engine, config)
        return [
            measurer.finalist(each, assessed=bool(context.run) and not place)
            for place, each in enumerate(stage.run(search, span))
        ]

    def export(self, trained: Trained) -> bytes:
        return signal_onnx(self.dataset.schema, trained.network, trained.weights)

    def _tested_on(self) -> str | None:
        """A text that two searches share only if they have the same test examples."""
        test = self.dataset.division.folds[0].test
        if not len(test):
            return None
        return hashlib.sha256(f"{self.given} {test.tolist()}".encode()).hexdigest()

    def summary(self, finalists: Sequence[Finalist]) -> Mapping[str, Any]:
        return {**super().summary(finalists), "tested_on": self._tested_on()}


def outline_of(examples: Examples) -> Outline:
    return {"rows": len(examples), "content": f"of the digest {digest_of(examples)}"}


def signal_task(
    config: SignalConfig,
    examples: Examples,
    given: Mapping[str, Outline],
    metric: Any = None,
) -> SignalTask:
    """Divide the examples, and fit the settings to them.

    Args:
        config: The settings as the user gave them.
        examples: The labelled examples, with any that were given to choose on.
        given: Their outline, if there will be a run folder.
        metric: A function or scorer to use in place of the name in `config`.
    """
    resolve_device(config.device)
    holdout = config.holdout(len(examples))
    if metric is None:
        metric = config.metric
    # One far target would else set the scale, though it hardly moves such a metric.
    robust = metric is not None and is_absolute(metric)
    dataset = prepare(examples, config.roles, holdout, robust)
    target = dataset.schema.target
    held = dataset.rows.take(dataset.division.folds[0].validation)
    resolved = resolve_metric(metric, target, held)
    if resolved.name in _COUNTING_METRICS:
        resolved = replace(resolved, tie_break=_LOG_LOSS_SHARE)
    config = config.sized(dataset.schema.form, holdout)
    config = config.model_copy(update={"metric": resolved.name})
    return SignalTask(config, dataset, resolved, given)
