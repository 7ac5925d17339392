"""A model as a finalist: quantised if asked, exported, checked and scored."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catneuro.assessment.truth import at_most
from catneuro.data.dataset import Dataset
from catneuro.data.rows import Rows
from catneuro.data.schema import Schema
from catneuro.export.encoder import encoded
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_inputs import as_read_by
from catneuro.export.table_model import TableModel
from catneuro.runs.device import device_figures
from catneuro.runs.task import Finalist
from catneuro.runs.verify import require_agreement, torch_outputs
from catneuro.tasks.table.assessment import TableAssessor
from catneuro.tasks.table.floor import floors_of, with_floor
from catneuro.tasks.table.limits import outer_weights
from catneuro.tasks.table.members import FinalistTrainer, Fits, Model
from catneuro.tasks.table.models import whole_of
from catneuro.training.int8 import CALIBRATION_ROWS, quantised
from catneuro.training.metrics import in_units, resolve_metric
from catneuro.training.thresholds import with_fitted_offsets


@dataclass(frozen=True)
class Finisher:
    """Makes finalists of models. This is where a network becomes final.

    Args:
        dataset: The encoded table.
        trainer: Runs networks, and knows the validation rows and the metric.
        fits: Whether a model keeps to the limits.
        int8: Whether models are quantised.
    """

    dataset: Dataset
    trainer: FinalistTrainer
    fits: Fits
    int8: bool

    def finalist(self, model: Model) -> Finalist:
        return self._measured(model)[0]

    def winner(
        self, model: Model, unrefitted: Model, assessor: TableAssessor
    ) -> Finalist:
        """With its assessment. `unrefitted` has not seen the validation rows."""
        finalist, outputs = self._measured(model)
        probed = model if assessor.part == "test" else unrefitted
        assessment = assessor.assess(finalist, outputs[assessor.part], probed)
        return replace(finalist, assessment=assessment)

    def _measured(self, model: Model) -> tuple[Finalist, dict[str, np.ndarray]]:
        """The finalist, and its outputs for the validation rows and any test rows."""
        dataset = self.dataset
        trainer = self.trainer
        target = dataset.schema.target
        # What turns the final network's outputs into those that were trained.
        origin = np.zeros(target.outputs, np.float32)
        floors = floors_of(dataset, trainer.known_rows)
        if floors is not None and self.fits(with_floor(model, floors).network):
            model = with_floor(model, floors)
            target = replace(target, centres=(0.0,) * target.outputs)
            origin = floors
        if self.int8:
            model = self._in_int8(model)
        rows = {"validation": dataset.rows.take(trainer.held_rows)}
        outputs = {"validation": model.outputs}
        if len(dataset.splits[0].test):
            rows["test"] = dataset.rows.take(dataset.splits[0].test)
            final = trainer.predict(model.network, model.weights, rows["test"])
            outputs["test"] = origin + final
        metric = with_fitted_offsets(trainer.metric, model.outputs, rows["validation"])
        target = replace(target, offsets=metric.offsets)
        encoding, network = as_read_by(dataset.schema.encoding, model.network)
        model = replace(model, network=network)
        schema = replace(dataset.schema, encoding=encoding, target=target)
        content = table_onnx(schema, model.network, model.weights)
        figures = self._figures(model, schema, content)
        usual = resolve_metric(None, target)
        for part in rows:
            figures[f"{part}_loss"] = usual.measure(outputs[part], rows[part])
            # A user's metric may be undefined on these rows, and JSON has no NaN.
            score = metric.measure(outputs[part], rows[part])
            figures[f"{part}_score"] = score if math.isfinite(score) else None
        # An ensemble is drawn by its best network.
        shown = min(model.members, key=lambda each: (each.linear, each.loss)).trained
        return Finalist(shown, model.network, model.weights, content, figures), outputs

    def _in_int8(self, model: Model) -> Model:
        """The quantised model. Its validation outputs get the error that this adds."""
        trainer = self.trainer
        sample = at_most(self.dataset.splits[0].train, CALIBRATION_ROWS)
        inputs = self.dataset.rows.dense[sample]
        network, weights = quantised(model.network, model.weights, inputs)
        before = trainer.predict(model.network, model.weights, trainer.held)
        after = trainer.predict(network, weights, trainer.held)
        return Model(model.members, network, weights, model.outputs + after - before)

    def _figures(self, model: Model, schema: Schema, content: bytes) -> dict[str, Any]:
        costs = {}
        # Text has no C form, and the work on it depends on its length.
        if not schema.encoding.texts:
            costs = device_figures(whole_of(schema, model.network, model.weights))
        return {
            "weights": model.network.weight_count + outer_weights(schema),
            "networks": len(model.members),
            "tuned": any(each.tuned for each in model.members),
            "linear": all(each.linear for each in model.members),
            "bytes": len(content),
            **costs,
            "export_difference": self._export_difference(model, schema, content),
        }

    def _export_difference(self, model: Model, schema: Schema, content: bytes) -> float:
        """Hold the ONNX file to the network, on a sample of the raw rows."""
        dataset = self.dataset
        target = schema.target
        places = np.arange(len(dataset.sampled))
        raw = Rows.of(schema.encoding.matrix(dataset.sample, places))
        rows = encoded(schema.encoding, raw)
        expected = torch_outputs(model.network, model.weights, rows)
        actual = TableModel(content).run(dataset.sample).reshape(expected.shape)
        if target.classes:
            expected = in_units(target, expected)
        else:
            actual = (actual - np.array(target.centres)) / target.scales
        return require_agreement(actual, expected)
