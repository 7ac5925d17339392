"""The best networks, the linear model and boosted trees, as one model to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from catneuro.data.outputs import as_targets, row_losses
from catneuro.data.rows import Rows
from catneuro.tasks.table.members import FinalistTrainer, Member
from catneuro.training.ensemble import blend
from catneuro.training.flat_features import features_of
from catneuro.training.trees.boosting import BoostingPlan, Trees
from catneuro_base import clock

# The shares of the networks, the trees and the linear model, before any row is seen.
_USUAL_SHARES = (0.45, 0.45, 0.1)
# What it costs, in log-likelihood, to move a share by 1.
_SHARE_PENALTY = 5.0
_MOST_STACKED_CELLS = 40_000
# More rows bear more trees.
_REFIT_ROUNDS = 1.15


@dataclass(frozen=True)
class Teacher:
    """A weighted sum of logits or values. It is never handed over.

    Attributes:
        trainer: Runs the networks.
        networks: The ensemble, whose members count alike.
        trees: The boosted trees.
        linear: The linear model, if there is one.
        shares: The factors on those three.
    """

    trainer: FinalistTrainer
    networks: Sequence[Member]
    trees: Trees
    linear: Sequence[Member]
    shares: Sequence[float]

    @cached_property
    def _target_range(self) -> tuple[np.ndarray, np.ndarray]:
        targets = self.trainer.problem.data.targets[self.trainer.known_rows]
        known = np.nan_to_num(targets)
        return known.min(0), known.max(0)

    def targets(self, rows: Rows) -> np.ndarray:
        """Its probabilities or values for some encoded rows."""
        problem = self.trainer.problem
        of_networks, of_trees, of_linear = self.shares
        parts = [
            (each.trained.network, each.trained.weights, each.factor)
            for each in self.networks
        ]
        outputs = self.trainer.predict(*blend(parts), rows) / np.float32(len(parts))
        if not self.trainer.metric.classifies:
            # One network that runs wild on a strange row would spoil the lessons.
            outputs = outputs.clip(*self._target_range)
        outputs *= np.float32(of_networks)
        for each in self.linear:
            linear = each.trained
            by_linear = self.trainer.predict(linear.network, linear.weights, rows)
            outputs += np.float32(of_linear) * by_linear
        if of_trees:
            features = features_of(problem.lowering.inputs, rows.dense)
            outputs += np.float32(of_trees) * self.trees.predict(features)
        return as_targets(problem.loss, outputs)

    def with_refitted_trees(self, plan: BoostingPlan, deadline: float) -> "Teacher":
        """Its trees grown again on the validation rows too, if time suffices."""
        if not self.shares[1]:
            return self
        trainer = self.trainer
        booster = plan.booster(trainer.problem, trainer.known_rows, len(trainer.splits))
        for _ in range(round(_REFIT_ROUNDS * len(self.trees.trees))):
            if clock.now() > deadline:
                return self
            booster.grow()
        return replace(self, trees=booster.model)


def fold_teachers(
    trainer: FinalistTrainer,
    networks: Sequence[Member],
    trees: Sequence[Trees],
    linear: Sequence[Member],
) -> list[Teacher]:
    """For each fold, a teacher whose parts were not trained on its validation rows."""
    problem = trainer.problem
    by_trees = []
    for model, split in zip(trees, trainer.splits, strict=False):
        dense = problem.data.dense[split.validation]
        by_trees.append(model.predict(features_of(problem.lowering.inputs, dense)))
    by_networks = np.mean([each.factor * each.outputs for each in networks], axis=0)
    by_linear = linear[0].outputs if linear else np.zeros_like(by_networks)
    outputs = np.stack([by_networks, np.vstack(by_trees), by_linear])
    shares = _stacked_shares(trainer, outputs)
    return [
        Teacher(
            trainer,
            [each.on_fold(fold) for each in networks],
            trees[fold],
            [each.on_fold(fold) for each in linear],
            shares,
        )
        for fold in range(len(trainer.splits))
    ]


def _stacked_shares(trainer: FinalistTrainer, outputs: np.ndarray) -> list[float]:
    """The factors on some models' validation outputs that give the lowest loss.

    Few rows leave them near the usual ones.
    """
    every = 1 + outputs[0].size // _MOST_STACKED_CELLS
    outputs = outputs[:, ::every].astype(float)
    targets = trainer.held.targets[::every]
    weights = trainer.held.sample_weight[::every].prod(1, dtype=float)

    def cost(shares: np.ndarray) -> float:
        joint = np.einsum("m,mro->ro", shares, outputs)
        losses = row_losses(trainer.problem.loss, joint, targets)
        mean = np.average(losses, weights=weights)
        penalty = _SHARE_PENALTY * np.sum((shares - _USUAL_SHARES) ** 2)
        return float(len(losses) / 2 * np.log(mean + 1e-12) + penalty)

    bounds = [(0, None)] * len(outputs)
    found = minimize(cost, _USUAL_SHARES, bounds=bounds, options={"ftol": 1e-7})
    return found.x.tolist()
