"""Loading a finished model of any task that predicts."""

import os
from pathlib import Path

from catneuro.data.rows import DataError
from catneuro.data.signals.schema import METADATA_KEY
from catneuro.export.runtime import session_of
from catneuro.export.signal_model import SignalModel
from catneuro.export.table_model import TableModel


def model_of(content: bytes, source: str = "The model") -> TableModel | SignalModel:
    """The model in an ONNX file's bytes."""
    if METADATA_KEY.encode() in content:  # which a table's labels might hold too
        try:
            metadata = session_of(content).get_modelmeta().custom_metadata_map
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise DataError(f"{source} is not an ONNX model, or is damaged.") from error
        if METADATA_KEY in metadata:
            return SignalModel(content, source)
    return TableModel(content, source)


def load(path: str | os.PathLike[str]) -> TableModel | SignalModel:
    """A model from its ONNX file, or from the run folder that holds it."""
    file = Path(path, "model.onnx") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise DataError(f"There is no model {file}.")
    return model_of(file.read_bytes(), str(file))
