"""A target that piles up near zero and is never negative gets no negative predictions.

The floor is a ReLU at the end of the network, so every export has it. The outputs then
count from zero rather than from the target's mean.
"""

from dataclasses import replace

import numpy as np

from catneuro.data.dataset import Dataset
from catneuro.ops.activation import Activate
from catneuro.tasks.table.members import Model

_FEWEST_ROWS = 30
_LEAST_SKEW = 0.5
_LEAST_ZEROS = 0.05
# A mean further from zero than this many scales leaves no doubt of the sign.
_FARTHEST_MEAN = 10
_ROUNDING = 1e-6


def floors_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray | None:
    """Each target's zero in standard units, if on those rows all need a floor."""
    target = dataset.schema.target
    if target.classes:
        return None
    floors = -np.array(target.centres) / target.scales
    by_target = dataset.rows.targets[rows].T
    if all(map(_needs_floor, by_target, floors)):
        return floors.astype(np.float32)
    return None


def _needs_floor(values: np.ndarray, floor: float) -> bool:
    heights = values[~np.isnan(values)].astype(float) - floor
    rounding = _ROUNDING * max(abs(floor), 1)
    if len(heights) < _FEWEST_ROWS or heights.min() < -rounding:
        return False
    if floor < -_FARTHEST_MEAN:
        return False
    third_moment = np.mean((heights - heights.mean()) ** 3)
    is_skewed = third_moment > _LEAST_SKEW * heights.std() ** 3
    return bool(is_skewed or np.mean(heights < rounding) >= _LEAST_ZEROS)


def with_floor(model: Model, floors: np.ndarray) -> Model:
    """The model whose network gives the heights above those floors.

    Its validation outputs stay in standard units.
    """
    network = model.network
    total = network.ops[-1]
    # An ensemble's total is the sum of its members' outputs, so one bias moves it.
    last_layer = total.name if len(model.members) == 1 else total.sources[0]
    bias = f"{last_layer}/bias"
    weights = model.weights | {bias: model.weights[bias] - floors}
    floor = Activate("floor", (total.name,), "relu")
    network = replace(network, ops=(*network.ops, floor))
    return Model(model.members, network, weights, np.maximum(model.outputs, floors))
