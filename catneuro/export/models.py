"""Loading a finished model of any task that predicts."""

import os
from contextlib import suppress

from catneuro.data.signals.schema import METADATA_KEY
from catneuro.export.runtime import model_file
from catneuro.export.signal_model import NoSignalModelError, SignalModel
from catneuro.export.table_model import TableModel


def model_of(content: bytes, source: str = "The model") -> TableModel | SignalModel:
    """The model in an ONNX file's bytes."""
    if METADATA_KEY.encode() in content:  # which a table's labels might hold too
        with suppress(NoSignalModelError):
            return SignalModel(content, source)
    return TableModel(content, source)


def load(path: str | os.PathLike[str]) -> TableModel | SignalModel:
    """A model from its ONNX file, or from the run folder that holds it."""
    file = model_file(path)
    return model_of(file.read_bytes(), str(file))
