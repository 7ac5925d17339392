"""Weighting rows so that rare classes count as much as common ones."""

import numpy as np

from catneuro.data.rows import Rows


def with_equal_classes(rows: Rows, train: np.ndarray) -> Rows:
    """The rows, weighted so that every class weighs the same among those of `train`.

    The best guess of a model trained on them has the best balanced accuracy.
    """
    weights = rows.sample_weight.prod(1)
    class_weights = np.maximum(weights[train] @ rows.targets[train], 1)
    weights = weights * (rows.targets @ (1 / class_weights))
    return Rows.of(rows.dense, rows.targets, weights / weights.mean())
