"""A model as a finalist: exported, checked against its network, and scored."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from catneuro.data.dataset import Dataset
from catneuro.data.targets import Target
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_model import TableModel
from catneuro.runs.task import Finalist
from catneuro.runs.verify import require_agreement, torch_outputs
from catneuro.tasks.table.assessment import TableAssessor
from catneuro.tasks.table.members import FinalistTrainer, Model
from catneuro.training.metrics import resolve_metric
from catneuro.training.thresholds import with_fitted_offsets


def scaling_weights(target: Target) -> int:
    """The learned numbers that put a model's outputs into the targets' own units."""
    return 2 * len(target.scales)


def finalist_of(
    model: Model,
    dataset: Dataset,
    trainer: FinalistTrainer,
    assessor: TableAssessor | None = None,
) -> Finalist:
    """Fit the model's threshold if its metric has one, export it and measure it."""
    held = dataset.rows.take(trainer.held_rows)
    metric = with_fitted_offsets(trainer.metric, model.outputs, held)
    target = replace(dataset.schema.target, offsets=metric.offsets)
    schema = replace(dataset.schema, target=target)
    content = table_onnx(schema, model.network, model.weights)
    figures: dict[str, Any] = {
        "weights": model.network.weight_count + scaling_weights(target),
        "networks": len(model.members),
        "tuned": any(each.tuned for each in model.members),
        "linear": all(each.linear for each in model.members),
        "bytes": len(content),
        "export_difference": _export_difference(model, content, dataset),
    }
    parts = {"validation": (model.outputs, held)}
    test = dataset.rows.take(dataset.splits[0].test)
    if test.size:
        parts["test"] = (trainer.predict(model.network, model.weights, test), test)
    usual = resolve_metric(None, target)
    for part, (outputs, rows) in parts.items():
        figures[f"{part}_loss"] = usual.measure(outputs, rows)
        # A user's metric may be undefined on these rows, and JSON has no NaN.
        score = metric.measure(outputs, rows)
        figures[f"{part}_score"] = score if math.isfinite(score) else None
    # An ensemble is drawn by its best network.
    shown = min(model.members, key=lambda each: (each.linear, each.loss))
    finalist = Finalist(shown.trained, model.network, model.weights, content, figures)
    if assessor is None:
        return finalist
    outputs, _ = parts[assessor.part]
    return replace(finalist, assessment=assessor.assess(finalist, outputs))


def _export_difference(model: Model, content: bytes, dataset: Dataset) -> float:
    """Hold the ONNX file to the network, on a sample of the raw rows."""
    target = dataset.schema.target
    rows = dataset.rows.take(dataset.sampled)
    expected = torch_outputs(model.network, model.weights, rows)
    actual = TableModel(content).run(dataset.sample).reshape(expected.shape)
    if target.classes:
        return require_agreement(actual, softmax(expected, 1))
    standardised = (actual - np.array(target.centres)) / target.scales
    return require_agreement(standardised, expected)
