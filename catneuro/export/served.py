"""A table's model as MLflow loads and serves it: raw rows, read as `load` reads them.

Stored models import `_load_pyfunc` from this module, so both must keep their places.
"""

import functools
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from catneuro.data.rows import DataError
from catneuro.data.targets import Target
from catneuro.export.ports import LABEL, PREDICTION, PROBABILITIES
from catneuro.export.served_csv import as_sent, keep_text_of_requests
from catneuro.export.table_model import TableModel, load

_LOADER_NAME = "catneuro_model"
_LOADER = '''\
"""Loads the model with the installed CATNeuro, or else with the copy beside this."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("catneuro.zip")))

from catneuro.export.served import _load_pyfunc
'''
# What predicting needs of our own source, and of others' packages.
_SOURCES = (
    "catneuro/__init__.py",
    "catneuro/errors.py",
    "catneuro/data/**/*.py",
    "catneuro/export/*.py",
    "catneuro/network/*.py",
    "catneuro_base/*.py",
)
_REQUIREMENTS = ["lazy-loader", "onnx", "onnxruntime", "pandas", "pyarrow", "pydantic"]


class ServedModel:
    """What `mlflow.pyfunc.load_model` wraps.

    Args:
        model: The loaded ONNX file.
    """

    def __init__(self, model: TableModel) -> None:
        self._model = model

    def predict(
        self, data: Any, params: dict[str, Any] | None = None
    ) -> dict[str, np.ndarray]:
        """Labels and probabilities, or else predictions, with a row for each given."""
        from mlflow.exceptions import MlflowException

        try:
            outputs = self._model.outputs(_unwrapped(as_sent(data)))
        except DataError as error:
            # The server passes on the message of no other exception.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        target = self._model.schema.target
        if not target.classes:
            return {PREDICTION: outputs}
        return {LABEL: target.labels(outputs), PROBABILITIES: outputs}


def _unwrapped(data: Any) -> Any:
    """MLflow makes an array of every value in a request's `inputs` and `instances`."""
    if isinstance(data, dict):
        return {name: _unwrapped(each) for name, each in data.items()}
    if isinstance(data, np.ndarray) and (data.ndim == 0 or data.dtype == object):
        return _unwrapped(data.tolist())
    if isinstance(data, list):
        return [_unwrapped(each) for each in data]
    return data


def _load_pyfunc(path: str) -> ServedModel:
    keep_text_of_requests()
    return ServedModel(load(path))


@functools.cache
def _zipped_sources() -> bytes:
    root = Path(__file__).parents[2]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for pattern in _SOURCES:
            for file in sorted(root.glob(pattern)):
                archive.writestr(file.relative_to(root).as_posix(), file.read_bytes())
    return content.getvalue()


def save_served_model(model: Path, folder: Path) -> None:
    """Write a table's ONNX file into a new folder, as an MLflow model.

    The signature has no inputs. MLflow would cast each request to their types, which
    turns a null into the text "None", and refuses dates and numbers with units. The
    columns and their kinds are in the model's metadata instead.
    """
    import mlflow.onnx
    from mlflow.models import Model, ModelSignature

    schema = load(model).schema
    description = Model()
    mlflow.onnx.save_model(
        onnx.load(model),
        folder,
        mlflow_model=description,
        signature=ModelSignature(outputs=_output_schema(schema.target)),
        metadata={"columns": schema.kinds},
        pip_requirements=_REQUIREMENTS,
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
    # The model carries the code that reads rows, so that it serves where CATNeuro is
    # not installed, and MLflow never looks for that name on a package index.
    code = folder / "code"
    code.mkdir()
    (code / f"{_LOADER_NAME}.py").write_text(_LOADER, "utf-8")
    (code / "catneuro.zip").write_bytes(_zipped_sources())
    flavor = description.flavors["python_function"]
    flavor |= {"loader_module": _LOADER_NAME, "code": code.name}
    description.save(folder / "MLmodel")


def _output_schema(target: Target) -> Any:
    from mlflow.types import Schema, TensorSpec

    doubles = np.dtype(float)
    if target.classes:
        example = target.labels(np.zeros((1, target.outputs)))
        label_type = np.dtype(type(example.item(0)))
        label = TensorSpec(label_type, (-1, *example.shape[1:]), LABEL)
        return Schema([label, TensorSpec(doubles, (-1, target.outputs), PROBABILITIES)])
    shape = (-1, target.outputs) if target.outputs > 1 else (-1,)
    return Schema([TensorSpec(doubles, shape, PREDICTION)])
