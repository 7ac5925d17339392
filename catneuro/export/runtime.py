"""ONNX Runtime as this package uses it: on one thread, and without reporting usage."""

import os
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime


def session_of(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"]
    )
