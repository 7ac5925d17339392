"""Holding an exported model to the PyTorch network that it stands for."""

import os

import numpy as np

from catneuro.data.rows import Rows
from catneuro.genome.program import Program, Weights
from catneuro.training.trainer import Engine

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

TOLERANCE = 1e-4


def verify_export(model: bytes, program: Program, weights: Weights, rows: Rows) -> float:
    """The largest difference in any output, relative to the largest output. Past TOLERANCE it is a bug, and raised."""
    expected = Engine(fused=False).step(program, weights, "squared").predict(rows)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (given,) = session.get_inputs()
    (actual,) = session.run(None, {given.name: rows.matrix(given.shape[1])})
    difference = float(np.abs(actual - expected).max() / max(np.abs(expected).max(), 1.0))
    if not difference <= TOLERANCE:
        raise RuntimeError(f"The exported model differs from its PyTorch network by a relative {difference:.1e}.")
    return difference
