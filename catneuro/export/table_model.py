"""Loading a table's model, and predicting with it in ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Values
from catneuro.data.encoding import Column
from catneuro.data.frames import as_frame, find_columns
from catneuro.data.rows import DataError
from catneuro.data.schema import FORM_KEY, METADATA_KEY, Schema
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.export.runtime import session_of

_CHUNK_ROWS = 2048
# with whole vectors of rows, not even the rounding of one row's result depends on the
# others
_ROW_BLOCK = 16


class TableModel:
    """Columns are found by name, in any order and among any others.

    A plain array must have the original columns.
    """

    def __init__(self, content: bytes, source: str = "The model") -> None:
        self.content = content
        try:
            self._session = session_of(content)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise DataError(f"{source} is not an ONNX model, or is damaged.") from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise DataError(
                f"{source} is not CATNeuro's model of a table. A fighter's is for"
                " `catneuro play`."
            )
        self.schema = Schema.from_json(metadata[METADATA_KEY], source)
        self._floats = metadata[FORM_KEY] == "floats"

    def __reduce__(self) -> tuple[Any, ...]:
        return TableModel, (self.content,)

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        return [column.name for column in self.schema.encoding.columns]

    @property
    def classes_(self) -> np.ndarray:
        """In the order of the probabilities. A regression has none."""
        return np.array(self.schema.target.classes)

    def predict(self, data: Any) -> np.ndarray:
        """The most probable labels, or the values in the targets' units."""
        outputs = self.run(self.read(data))
        return (
            self.classes_[self.schema.target.decide(outputs)]
            if self.schema.target.classes
            else outputs
        )

    def predict_proba(self, data: Any) -> np.ndarray:
        if not self.schema.target.classes:
            raise DataError(
                "The model is a regression, so it has no probabilities. Use predict."
            )
        return self.run(self.read(data))

    def read(
        self, data: Any, decimal: Decimal | None = None, dates: DateOrder | None = None
    ) -> dict[str, Values]:
        frame = as_frame(data)
        offered = self.schema.offered
        if frame.attrs["unnamed"]:
            if frame.shape[1] != len(offered):
                raise DataError(
                    f"The data has {frame.shape[1]} unnamed columns, but the model had"
                    f" {len(offered)}."
                )
            frame.columns = pd.Index(offered)
        cells = Cells(frame, decimal, dates)
        names = find_columns(frame, self.columns)
        pairs = zip(self.schema.encoding.columns, names, strict=True)
        return {column.name: cells.read(name, column.form)[1] for column, name in pairs}

    def run(self, values: Mapping[str, Values]) -> np.ndarray:
        """Probabilities or values, from what `read` gives."""
        count = len(values[self.columns[0]])
        chunks = []
        if not count:
            return np.empty((0, *self._session.get_outputs()[-1].shape[1:]))
        for start in range(0, count, _CHUNK_ROWS):
            end = min(start + _CHUNK_ROWS, count)
            rows = np.minimum(
                np.arange(start, end + (start - end) % _ROW_BLOCK), end - 1
            )
            chunks.append(
                self._session.run(None, self._feed(values, rows))[-1][: end - start]
            )
        outputs = np.concatenate(chunks, dtype=float)
        return (
            outputs / outputs.sum(1, keepdims=True)
            if self.schema.target.classes
            else outputs
        )

    def _feed(
        self, values: Mapping[str, Values], rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        columns = self.schema.encoding.columns
        if self._floats:
            return {
                self._session.get_inputs()[0].name: np.column_stack(
                    [column.as_floats(values[column.name][rows]) for column in columns]
                )
            }
        return {
            column.name: _cells(column, values[column.name][rows]) for column in columns
        }


def _cells(column: Column, values: Values) -> np.ndarray:
    if not column.codes:
        return values.astype(float)
    present = values.remove_unused_categories()
    return np.array([column.known_as(each) for each in present.categories], object)[
        present.codes
    ]


def load(path: str | os.PathLike[str]) -> TableModel:
    """A model from its ONNX file, or from the run folder that holds it."""
    file = Path(path, "model.onnx") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise DataError(f"There is no model {file}.")
    return TableModel(file.read_bytes(), str(file))
