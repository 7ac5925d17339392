"""Holding an exported model to the PyTorch network that it stands for."""

import numpy as np

from catneuro.data.rows import Rows
from catneuro.export.runtime import session_of
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.trainer import Engine

TOLERANCE = 1e-4


def torch_outputs(network: Network, weights: Weights, rows: Rows) -> np.ndarray:
    step = Engine(fused=False).step(network, weights, "squared")
    return step.predict(rows)


def require_agreement(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference in any output, relative to the largest output.

    A difference past `TOLERANCE` is a bug, so it raises.
    """
    largest_output = max(np.abs(expected).max(), 1.0)
    difference = float(np.abs(actual - expected).max() / largest_output)
    if not difference <= TOLERANCE:
        raise RuntimeError(
            "The exported model differs from its PyTorch network by a relative"
            f" {difference:.1e}."
        )
    return difference


def verify_export(
    model: bytes, network: Network, weights: Weights, rows: Rows
) -> float:
    """Check a model that takes one float matrix, and return its difference."""
    session = session_of(model)
    (given,) = session.get_inputs()
    (actual,) = session.run(None, {given.name: rows.matrix(given.shape[1])})
    return require_agreement(actual, torch_outputs(network, weights, rows))
