"""An ONNX file as an MLflow model that takes and gives tensors."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from catneuro.runs.mlflow_client import mlflow


def _spec(value: onnx.ValueInfoProto) -> mlflow.types.TensorSpec:
    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if dtype == np.object_:
        dtype = np.dtype(str)
    shape = tuple(dimension.dim_value or -1 for dimension in tensor.shape.dim)
    return mlflow.types.TensorSpec(dtype, shape, value.name)


def _schema(values: Iterable[onnx.ValueInfoProto]) -> mlflow.types.Schema:
    return mlflow.types.Schema([_spec(value) for value in values])


def save_onnx(file: Path, folder: Path) -> None:
    """Write the model, with its signature, in MLflow's ONNX flavour."""
    model = onnx.load(file)
    inputs = _schema(model.graph.input)
    outputs = _schema(model.graph.output)
    mlflow.onnx.save_model(
        model,
        folder,
        signature=mlflow.models.ModelSignature(inputs, outputs),
        pip_requirements=["onnx", "onnxruntime"],
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
