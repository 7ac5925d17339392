"""A trained network as a finalist: exported, checked against PyTorch, and assessed."""

import math
import statistics
import timeit
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from catneuro.assessment.assess import assess
from catneuro.assessment.record import Assessment, Cost
from catneuro.assessment.truth import at_most
from catneuro.data.rows import Rows
from catneuro.data.signals.dataset import SignalDataset
from catneuro.export.onnx_graph import INPUT, to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.signal_graph import signal_onnx
from catneuro.export.signal_model import SignalModel
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.runs.device import device_figures
from catneuro.runs.task import Finalist
from catneuro.runs.verify import require_agreement, torch_outputs
from catneuro.tasks.signal.baselines import baselines_of
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.contenders import Contender
from catneuro.tasks.signal.models import whole_of
from catneuro.tasks.signal.truth import truth_of
from catneuro.tasks.table.limits import scaling_weights
from catneuro.training.ensemble import scaled_outputs
from catneuro.training.metrics import Metric, in_units, resolve_metric
from catneuro.training.signal_problem import SignalProblem
from catneuro.training.thresholds import with_fitted_offsets
from catneuro.training.trainer import Engine

_CHECKED_ROWS = 16
_AGREEING_INT8_SHARE = 0.25
_CHUNK_ROWS = 128
_TIMED_CALLS = 5


class Measurer:
    """Makes finalists of a search's trained networks.

    Args:
        dataset: The examples and their folds.
        problem: What the networks trained on.
        metric: What the search aimed at.
        engine: Runs the networks.
        config: The settings, sized to the data.
    """

    def __init__(
        self,
        dataset: SignalDataset,
        problem: SignalProblem,
        metric: Metric,
        engine: Engine,
        config: SignalConfig,
    ) -> None:
        self._dataset = dataset
        self._problem = problem
        self._metric = metric
        self._engine = engine
        self._config = config

    def _handed_over(
        self, network: Network, weights: Weights, factor: float
    ) -> tuple[Network, Weights]:
        """With its outputs times that factor, and in int8 if that is wanted."""
        weights = scaled_outputs(network, weights, factor)
        if not self._config.int8:
            return network, weights
        from catneuro.training.int8 import CALIBRATION_ROWS, quantised

        rows = at_most(self._dataset.division.folds[0].train, CALIBRATION_ROWS)
        rows = np.random.default_rng(0).permutation(rows)
        return quantised(
            network, weights, self._dataset.values(rows).astype(np.float32)
        )

    def _outputs(
        self, network: Network, weights: Weights, rows: np.ndarray
    ) -> np.ndarray:
        """A model in int8 is scored by ONNX Runtime, which rounds as its file does."""
        data = self._dataset.rows.take(rows)
        if not self._config.int8:
            return self._problem.step(self._engine, network, weights).predict(data)
        session = session_of(to_onnx(network, weights, {}))
        values = data.dense.reshape(-1, *network.input_shape)
        chunks = np.array_split(values, math.ceil(len(rows) / _CHUNK_ROWS))
        feeds = ({INPUT: chunk.astype(np.float32)} for chunk in chunks)
        return np.concatenate([session.run(None, feed)[0] for feed in feeds])

    def finalist(self, contender: Contender, assessed: bool) -> Finalist:
        """Calibrate it, fit any threshold of its metric, export it and measure it.

        Its validation figures are of weights that had not seen those rows.
        """
        dataset = self._dataset
        folds = dataset.division.folds[: len(contender.weights)]
        held = np.concatenate([fold.validation for fold in folds])
        factor = self._metric.calibration(contender.outputs, dataset.labels(held))
        outputs = contender.outputs * np.float32(factor)
        searched = contender.trained.network
        final = contender.final or contender.weights[0]
        network, weights = self._handed_over(searched, final, factor)
        if self._config.int8:
            held = folds[0].validation
            unseen = (network, weights)
            if contender.final:
                unseen = self._handed_over(searched, contender.weights[0], factor)
            outputs = self._outputs(*unseen, held)
        metric = with_fitted_offsets(self._metric, outputs, dataset.labels(held))
        target = replace(dataset.schema.target, offsets=metric.offsets)
        schema = replace(dataset.schema, target=target)
        content = signal_onnx(schema, network, weights)
        figures: dict[str, Any] = {
            "weights": searched.weight_count + scaling_weights(target),
            "networks": 1,
            "bytes": len(content),
            **device_figures(whole_of(schema, network, weights)),
        }
        parts = [("validation", held, outputs)]
        if len(test := folds[0].test):
            parts.append(("test", test, self._outputs(network, weights, test)))
        usual = resolve_metric(None, target)
        for part, rows, outputs in parts:
            figures[f"{part}_loss"] = usual.measure(outputs, dataset.labels(rows))
            # A user's metric may be undefined on these rows, and JSON has no NaN.
            score = metric.measure(outputs, dataset.labels(rows))
            figures[f"{part}_score"] = score if math.isfinite(score) else None
        trained = replace(contender.trained, loss=contender.loss)
        finalist = Finalist(trained, network, weights, content, figures)
        figures["export_difference"] = self._export_difference(finalist, held)
        if not assessed:
            return finalist
        return replace(finalist, assessment=self._assess(finalist, *parts[-1][1:]))

    def _export_difference(self, finalist: Finalist, held: np.ndarray) -> float:
        target = self._dataset.schema.target
        values = self._dataset.values(at_most(held, _CHECKED_ROWS)).astype(np.float32)
        rows = Rows.of(values.reshape(len(values), -1))
        expected = torch_outputs(finalist.network, finalist.weights, rows)
        actual = SignalModel(finalist.model).run(values).reshape(expected.shape)
        if target.classes:
            expected = softmax(expected, 1)
        else:
            actual = (actual - np.array(target.centres)) / target.scales
        if self._config.int8:  # a sum halfway between two bytes may fall either way
            differences = np.abs(actual - expected).max(1)
            usual = differences <= np.quantile(differences, _AGREEING_INT8_SHARE)
            return require_agreement(actual[usual], expected[usual])
        return require_agreement(actual, expected)

    def _assess(
        self, winner: Finalist, rows: np.ndarray, outputs: np.ndarray
    ) -> Assessment:
        dataset = self._dataset
        model = SignalModel(winner.model)
        target = model.schema.target
        folds = [each for each in dataset.division.folds if each.validation[0] in rows]
        folds = folds or dataset.division.folds[:1]
        features = partial(self._problem.features.of, winner.trained.network)
        name = self._metric.name
        assessment = assess(
            truth_of(self._dataset, rows),
            in_units(target, outputs),
            baselines_of(dataset, folds, features, self._config.planned_s),
            "test" if len(folds[0].test) else "validation",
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
