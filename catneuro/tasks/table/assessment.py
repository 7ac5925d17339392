"""How good a search's model is, on the rows that the search held out."""

import statistics
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catneuro.assessment.assess import assess
from catneuro.assessment.baselines import fit_baselines
from catneuro.assessment.constant import Baseline
from catneuro.assessment.importance import MOST_INPUTS, importances
from catneuro.assessment.record import (
    Assessment,
    Cost,
    Importance,
    Part,
    Predictor,
    Verdict,
)
from catneuro.assessment.truth import Truth, at_most
from catneuro.data.dataset import Dataset
from catneuro.data.preparation.decisions import LEAK
from catneuro.data.rows import Split
from catneuro.data.targets import Target
from catneuro.export.runtime import session_of
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_inputs import as_read_by
from catneuro.export.table_model import TableModel
from catneuro.runs.task import Finalist
from catneuro.tasks.table.evaluation import truth_of
from catneuro.tasks.table.linear import LinearFinalist
from catneuro.tasks.table.members import Model
from catneuro.training.metrics import Metric, in_units

# Shares of the budget.
BOOSTING_SHARE = 0.06
IMPORTANCE_SHARE = 0.015

_MOST_SHUFFLED_ROWS = 2000
_FEWEST_SHUFFLED_ROWS = 100
_WEIGHTS_PER_S = 2e10
_COLUMNS_PER_S = 1e7
_TIMED_CALLS = 9


@dataclass(frozen=True)
class RawRows:
    """Some held-out examples: their numbers, and their columns before encoding."""

    numbers: np.ndarray
    matrix: np.ndarray

    @staticmethod
    def of(dataset: Dataset, matrix: np.ndarray) -> "RawRows":
        """`matrix` has all the rows before their encoding."""
        split = dataset.splits[0]
        held = split.test if len(split.test) else split.validation
        numbers = at_most(held, _MOST_SHUFFLED_ROWS)
        return RawRows(numbers, matrix[numbers])


class TableAssessor:
    """Fits the baselines when it is made, and then holds a model against them.

    Without test rows, it scores each fold's validation rows.

    Args:
        dataset: The encoded table.
        raw: The rows whose columns are shuffled to find which matter.
        linear: The linear model, with its penalty.
        metric: What the search aims at.
        planned_s: The budget that the work is sized for.
    """

    def __init__(
        self,
        dataset: Dataset,
        raw: RawRows,
        linear: LinearFinalist,
        metric: Metric,
        planned_s: float,
    ) -> None:
        self._dataset = dataset
        self._raw = raw
        self._planned_s = planned_s
        self._judged_by = None
        if linear.model.absolute:
            self._judged_by = "mae"
        elif metric.name == "balanced_accuracy":
            # Its probabilities are those of a balanced table, so log-loss is unfair.
            self._judged_by = metric.name
        first = dataset.splits[0]
        self.part: Part = "test" if len(first.test) else "validation"
        folds = _folds(dataset.splits)
        self._scored = np.concatenate([scored for _, scored in folds])
        seconds = BOOSTING_SHARE * planned_s / len(folds)
        self._by_fold = [
            fit_baselines(linear.model, linear.penalty, train, scored, seconds)
            for train, scored in folds
        ]

    def _truth(self, rows: np.ndarray) -> Truth:
        dataset = self._dataset
        target = dataset.schema.target
        return truth_of(
            target,
            _unscaled(target, dataset.rows.targets[rows]),
            dataset.rows.sample_weight[rows].prod(1),
            None if dataset.groups is None else dataset.groups[rows],
        )

    def _baselines(self, rows: int) -> dict[Predictor, Baseline]:
        target = self._dataset.schema.target
        baselines = {}
        for name, first in self._by_fold[0].items():
            joined = np.vstack([fold[name].predictions for fold in self._by_fold])
            predictions = _unscaled(target, joined[:rows])
            baselines[name] = Baseline(predictions, first.training_rows)
        return baselines

    def assess(
        self, winner: Finalist, outputs: np.ndarray, probed: Model
    ) -> Assessment:
        """Assess the winner by its `outputs` for the rows of `part`.

        The columns that matter are those of `probed`, which must not have seen them.
        """
        model = TableModel(winner.model)
        assessment = assess(
            self._truth(self._scored[: len(outputs)]),
            in_units(self._dataset.schema.target, outputs),
            self._baselines(len(outputs)),
            self.part,
            model.schema.target.offsets,
            self._judged_by,
            is_linear=winner.metrics["linear"],
        )
        found = {
            "verdicts": [*self._leaks(), *assessment.verdicts],
            "importances": self._importances(probed),
            "cost": self._cost(model, winner),
        }
        return assessment.model_copy(update=found)

    def _leaks(self) -> list[Verdict]:
        """What was said of leaks before the search is said again beside the figures."""
        return [
            Verdict(code="possible_leak", warning=True, text=note)
            for note in self._dataset.notes
            if note.startswith(LEAK)
        ]

    def _importances(self, model: Model) -> list[Importance]:
        whole = self._dataset.schema.encoding
        encoding, network = as_read_by(whole, model.network)
        schema = replace(self._dataset.schema, encoding=encoding)
        read = np.array([whole.places[column.name] for column in encoding.columns])
        names = [column.source for column in encoding.columns]
        content = table_onnx(schema, network, model.weights, float_inputs=True)
        session = session_of(content)

        def predict(matrix: np.ndarray) -> np.ndarray:
            outputs = session.run(None, {session.get_inputs()[0].name: matrix})
            return outputs[-1].reshape(len(matrix), -1).astype(float)

        row_s = (
            model.network.weight_count / _WEIGHTS_PER_S + len(names) / _COLUMNS_PER_S
        )
        passes = 1 + min(len(names), MOST_INPUTS)
        affordable = IMPORTANCE_SHARE * self._planned_s / (passes * row_s)
        places = np.arange(len(self._raw.numbers))
        places = at_most(places, max(affordable, _FEWEST_SHUFFLED_ROWS))
        truth = self._truth(self._raw.numbers[places])
        return importances(
            truth, self._raw.matrix[np.ix_(places, read)], predict, names
        )

    def _cost(self, model: TableModel, winner: Finalist) -> Cost:
        metrics = winner.metrics
        sample = self._dataset.sample
        one_row = {name: cells[:1] for name, cells in sample.items()}

        def seconds(values: Any) -> float:
            began = time.perf_counter()
            model.run(values)
            return time.perf_counter() - began

        return Cost(
            weights=metrics["weights"],
            networks=metrics["networks"],
            bytes=metrics["bytes"],
            macs=metrics.get("macs"),
            one_row_s=statistics.median(seconds(one_row) for _ in range(_TIMED_CALLS)),
            rows_per_s=len(self._dataset.sampled)
            / min(seconds(sample), seconds(sample)),
        )


def _folds(splits: list[Split]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows that baselines are fitted to, and those that they are scored on."""
    first = splits[0]
    if len(first.test):
        return [(np.union1d(first.train, first.validation), first.test)]
    return [(split.train, split.validation) for split in splits]


def _unscaled(target: Target, values: np.ndarray) -> np.ndarray:
    """Probabilities as they are, and standardised values in their own units."""
    return values if target.classes else in_units(target, values)
