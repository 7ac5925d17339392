"""ONNX Runtime as this package uses it: on one thread, and without reporting usage."""

import os
from collections.abc import Iterable
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime


class _Session(onnxruntime.InferenceSession):
    def _validate_input(self, feed_input_names: Iterable[str]) -> None:
        """It looks for each input in a list, which is slow for thousands of columns."""
        super()._validate_input(set(feed_input_names))


def session_of(model: bytes) -> Any:
    """A session on the CPU for that ONNX file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return _Session(model, options, providers=["CPUExecutionProvider"])
