"""ONNX Runtime as this package uses it: on one thread, and without reporting usage."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from catneuro.data.rows import DataError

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


def opened(content: bytes, source: str) -> tuple[Any, dict[str, str]]:
    """The session and the metadata of a user's file, which messages call `source`."""
    try:
        session = session_of(content)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise DataError(f"{source} is not an ONNX model, or is damaged.") from error
    return session, session.get_modelmeta().custom_metadata_map


def model_file(path: str | os.PathLike[str]) -> Path:
    """The ONNX file at that path, or in the run folder there."""
    file = Path(path, "model.onnx") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise DataError(f"There is no model {file}.")
    return file
