"""A trained network as a finalist: exported, checked against PyTorch, and assessed."""

import math
import statistics
import timeit
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from catneuro.assessment.assess import assess
from catneuro.assessment.baselines import fit_baselines
from catneuro.assessment.constant import Baseline
from catneuro.assessment.linear import Features, LinearModel
from catneuro.assessment.record import Assessment, Cost, Predictor
from catneuro.assessment.truth import Truth, at_most
from catneuro.data.rows import Rows
from catneuro.data.signals.dataset import SignalDataset
from catneuro.data.signals.summaries import summaries
from catneuro.export.signal_graph import signal_onnx
from catneuro.export.signal_model import SignalModel
from catneuro.network.network import Network
from catneuro.runs.task import Finalist
from catneuro.runs.verify import require_agreement, torch_outputs
from catneuro.tasks.signal.finalists import Contender
from catneuro.tasks.table.evaluation import class_names
from catneuro.tasks.table.measuring import scaling_weights
from catneuro.training.ensemble import scaled_outputs
from catneuro.training.metrics import Metric, in_units, resolve_metric
from catneuro.training.signal_problem import SignalProblem
from catneuro.training.thresholds import with_fitted_offsets
from catneuro.training.trainer import Engine

BASELINE_SHARE = 0.005
"""The share of the budget for each of the two baselines that learn."""

_CHECKED_ROWS = 16
_TIMED_CALLS = 5
_BASELINE_ROWS = 5000


class Measurer:
    """Makes finalists of a search's trained networks.

    Args:
        dataset: The examples and their folds.
        problem: What the networks trained on.
        metric: What the search aimed at.
        engine: Runs the networks.
        planned_s: The budget that the work is sized for.
    """

    def __init__(
        self,
        dataset: SignalDataset,
        problem: SignalProblem,
        metric: Metric,
        engine: Engine,
        planned_s: float,
    ) -> None:
        self._dataset = dataset
        self._problem = problem
        self._metric = metric
        self._engine = engine
        self._planned_s = planned_s

    def _labels(self, rows: np.ndarray) -> Rows:
        every = self._dataset.rows
        return every._replace(dense=every.values).take(rows)

    def finalist(self, contender: Contender, assessed: bool) -> Finalist:
        """Calibrate it, fit any threshold of its metric, export it and measure it."""
        dataset = self._dataset
        folds = dataset.division.folds[: len(contender.weights)]
        held = np.concatenate([fold.validation for fold in folds])
        factor = self._metric.calibration(contender.outputs, self._labels(held))
        outputs = contender.outputs * np.float32(factor)
        metric = with_fitted_offsets(self._metric, outputs, self._labels(held))
        target = replace(dataset.schema.target, offsets=metric.offsets)
        network = contender.trained.network
        weights = scaled_outputs(network, contender.weights[0], factor)
        content = signal_onnx(replace(dataset.schema, target=target), network, weights)
        figures: dict[str, Any] = {
            "weights": network.weight_count + scaling_weights(target),
            "macs": network.cost.macs,
            "networks": 1,
            "bytes": len(content),
        }
        parts = {"validation": (held, outputs)}
        if len(test := folds[0].test):
            step = self._problem.step(self._engine, network, weights)
            parts["test"] = (test, step.predict(dataset.rows.take(test)))
        usual = resolve_metric(None, target)
        for part, (rows, outputs) in parts.items():
            figures[f"{part}_loss"] = usual.measure(outputs, self._labels(rows))
            # A user's metric may be undefined on these rows, and JSON has no NaN.
            score = metric.measure(outputs, self._labels(rows))
            figures[f"{part}_score"] = score if math.isfinite(score) else None
        trained = replace(contender.trained, loss=contender.loss)
        finalist = Finalist(trained, network, weights, content, figures)
        figures["export_difference"] = self._export_difference(finalist, held)
        if not assessed:
            return finalist
        return replace(finalist, assessment=self._assess(finalist, *parts[part]))

    def _export_difference(self, finalist: Finalist, held: np.ndarray) -> float:
        target = self._dataset.schema.target
        values = self._dataset.values(at_most(held, _CHECKED_ROWS)).astype(np.float32)
        rows = Rows.of(values.reshape(len(values), -1))
        expected = torch_outputs(finalist.network, finalist.weights, rows)
        actual = SignalModel(finalist.model).run(values).reshape(expected.shape)
        if target.classes:
            return require_agreement(actual, softmax(expected, 1))
        standardised = (actual - np.array(target.centres)) / target.scales
        return require_agreement(standardised, expected)

    def _truth(self, rows: np.ndarray, own_units: bool) -> Truth:
        target = self._dataset.schema.target
        labels = self._labels(rows)
        values = labels.targets
        if own_units and not target.classes:
            values = in_units(target, values)
        return Truth(
            values,
            class_names(target) or target.names,
            bool(target.classes),
            labels.sample_weight.prod(1),
            self._dataset.division.units[rows],
        )

    def _baselines(
        self, network: Network, scored: np.ndarray, is_test: bool
    ) -> dict[Predictor, Baseline]:
        """They learn from summaries of what the network reads, such as mean levels."""
        dataset = self._dataset
        target = dataset.schema.target
        folds = dataset.division.folds
        train = at_most(folds[0].train, _BASELINE_ROWS)
        tuning = at_most(folds[0].validation, _BASELINE_ROWS // 4)
        plans = [(np.concatenate([train, tuning]), scored)]
        if not is_test:
            plans = [
                (at_most(fold.train, _BASELINE_ROWS), fold.validation)
                for fold in folds
                if fold.validation[0] in scored
            ]
        used = np.unique(
            np.concatenate([train, tuning, *(r for p in plans for r in p)])
        )
        numbers = summaries(
            self._problem.features.of(network, dataset.rows.dense[used])
        )
        seconds = BASELINE_SHARE * self._planned_s / len(plans)
        linear = LinearModel(Features(numbers), self._truth(used, False), seconds)
        penalty, _ = linear.tune(
            [(used.searchsorted(train), used.searchsorted(tuning))]
        )
        fitted = [
            fit_baselines(linear, penalty, *map(used.searchsorted, plan), seconds)
            for plan in plans
        ]
        baselines = {}
        for name, first in fitted[0].items():
            predictions = np.vstack([each[name].predictions for each in fitted])
            if not target.classes:
                predictions = in_units(target, predictions)
            baselines[name] = Baseline(predictions, first.training_rows)
        return baselines

    def _assess(
        self, winner: Finalist, rows: np.ndarray, outputs: np.ndarray
    ) -> Assessment:
        model = SignalModel(winner.model)
        target = model.schema.target
        is_test = bool(len(self._dataset.division.folds[0].test))
        name = self._metric.name
        assessment = assess(
            self._truth(rows, own_units=True),
            in_units(target, outputs),
            self._baselines(winner.network, rows, is_test),
            "test" if is_test else "validation",
            target.offsets,
            name if name in ("balanced_accuracy", "mae") else None,
        )
        sample = self._dataset.values(rows[: 4 * _CHECKED_ROWS])
        timer = timeit.Timer(lambda: model.run(sample[:1]))
        cost = Cost(
            weights=winner.metrics["weights"],
            networks=1,
            bytes=len(winner.model),
            one_row_s=statistics.median(timer.repeat(_TIMED_CALLS, 1)),
            rows_per_s=len(sample) / timeit.timeit(lambda: model.run(sample), number=1),
        )
        return assessment.model_copy(update={"cost": cost})
