"""The regularised linear model of a table, as a network that can be handed over."""

import sys
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from catneuro.assessment.linear import Coefficients, LinearModel
from catneuro.assessment.truth import Truth
from catneuro.data.rows import Split
from catneuro.genome.graph import Edge, Graph, Recipe
from catneuro.genome.lowering import Assembly, embedded_name
from catneuro.network.values import Weights
from catneuro.runs.evolve import Trained
from catneuro.tasks.table.members import FinalistTrainer, Fits, Member
from catneuro.training.flat_features import features_of
from catneuro.training.problem import Problem

_MOST_WEIGHTS = 2_000_000

LINEAR_NUMBER = -1
"""Stands for the linear model's number among the candidates, since it was not bred."""


class LinearFinalist:
    """Chooses a linear model's penalty on the folds, and makes a member of it.

    Args:
        problem: The encoded rows and the training loss.
        splits: The folds.
        seconds: About how long it may take.
        unread: The names of inputs that it leaves out. To be made a member, it must
            leave out all that are optional.

    Attributes:
        model: What is fitted. The baselines use its features and targets too.
        penalty: The one with the lowest validation loss.
    """

    def __init__(
        self,
        problem: Problem,
        splits: list[Split],
        seconds: float,
        unread: Collection[str],
    ) -> None:
        self._problem = problem
        inputs = problem.lowering.inputs
        self._read = [each for each in inputs if not (each.ordered or each.optional)]
        features = features_of(inputs, problem.data.dense, unread)
        rows = problem.data
        outputs = problem.lowering.outputs
        classifies = problem.loss in ("divergence", "logistic")
        names = tuple(map(str, range(outputs)))
        weights = rows.sample_weight.prod(1)
        multi_label = problem.loss == "logistic"
        truth = Truth(rows.targets, names, classifies, weights, multi_label=multi_label)
        self.model = LinearModel(features, truth, seconds, problem.loss == "absolute")
        # Of two logits only the difference matters, so a category needs one number.
        self._width = 1 if truth.has_one_class and outputs == 2 else outputs
        # More threads would round differently.
        with threadpool_limits(1):
            folds = [(split.train, split.validation) for split in splits]
            self.penalty, self._fits = self.model.tune(folds)

    def _assembly(self) -> Assembly:
        """A blueprint whose inputs go straight to its output."""
        inputs = self._problem.lowering.inputs
        sources = [inputs.index(each) for each in self._read]
        edges = tuple(Edge(source, source, len(inputs)) for source in sources)
        recipe = Recipe(category_width=self._width)
        return Assembly(Graph(len(inputs), {}, edges, recipe=recipe), {})

    def _weights(self, fit: Coefficients) -> Weights:
        """A category's embedding holds its slopes, which the output only adds up."""
        arrays = {"output/bias": fit.intercepts}
        numbers = self.model.features.numbers.shape[1]
        for source in self._read:
            if not source.levels:
                arrays[f"output/{source.name}"] = fit.slopes[:numbers]
                continue
            name = embedded_name(source)
            adding = np.eye(len(fit.intercepts))[-self._width :]
            arrays[f"{name}/table"] = fit.slopes[numbers:, -self._width :]
            arrays[f"output/{name}"] = np.tile(adding, (source.width, 1))
        return {
            key: np.ascontiguousarray(array, np.float32)
            for key, array in arrays.items()
        }

    def member(self, trainer: FinalistTrainer, fits: Fits) -> Member | None:
        """The model on the trainer's folds, or None if it is too large."""
        assembly = self._assembly()
        lowering = replace(
            self._problem.lowering,
            concatenate_up_to=sys.maxsize,
            max_weights=None,
            limits=(),
        )
        network = lowering(assembly)
        if network.weight_count > _MOST_WEIGHTS or not fits(network):
            return None
        by_fold = [self._weights(fit) for fit in self._fits[: len(trainer.splits)]]
        trained = Trained(LINEAR_NUMBER, assembly, network, {}, 0.0)
        return trainer.member(trained, 0, by_fold, linear=True)

    def refitted(self, member: Member, rows: np.ndarray) -> Member:
        """Its twin, fitted to those rows."""
        with threadpool_limits(1):
            fit = self.model.fit(rows, self.penalty)
        return member.with_weights(self._weights(fit))
