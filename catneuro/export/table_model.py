"""Loading a table's model, and predicting with it in ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from catneuro.data.cells import Values
from catneuro.data.encoding import LARGEST, Column
from catneuro.data.raw_rows import Inputs, RowReader
from catneuro.data.rows import DataError
from catneuro.data.schema import FORM_KEY, METADATA_KEY, Schema
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.export.runtime import model_file, opened

_CHUNK_ROWS = 2048
_TEXT_CHUNK_ROWS = 128  # since the graph pads each cell to the longest
# With whole vectors of rows, not even the rounding of one row's result depends on the
# others.
_ROW_BLOCK = 16
# The runtime's sigmoid is good to about this, and beyond it gives exactly 0 or 1.
_LEAST_PROBABILITY = 1e-7


class TableModel:
    """A table's model, on ONNX Runtime alone. `load` makes one.

    Its methods take a data frame, a list of records, one record, a dictionary of
    columns or an array. Columns are found by name, in any order and among any others.
    An array must have the original columns. They also take these options:

    - `decimal` and `dates`, if the text is written otherwise than in training.
    - `missing`, further words and numbers that stand for a missing cell.

    Args:
        content: The ONNX file.
        source: What messages call it.

    Example:
        >>> model = load("runs/churn")  # doctest: +SKIP
        >>> model.predict({"age": 41, "plan": "basic"})  # doctest: +SKIP
        array(['no'], dtype='<U3')
    """

    def __init__(self, content: bytes, source: str = "The model") -> None:
        self.content = content
        self._session, metadata = opened(content, source)
        if METADATA_KEY not in metadata:
            raise DataError(
                f"{source} is not CATNeuro's model of a table. A fighter's is for"
                " `catneuro play`."
            )
        self.schema = Schema.from_json(metadata[METADATA_KEY], source)
        self._takes_floats = metadata[FORM_KEY] == "floats"
        self._reader = RowReader(self.schema)
        self._output = self._session.get_outputs()[-1]
        columns = self.schema.encoding.without_text.columns
        self._names = [column.name for column in columns]
        self._origins = np.array([column.origin for column in columns])
        self._spellings = {
            place: _spelling_of_each_code(column)
            for place, column in enumerate(columns)
            if column.codes
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return TableModel, (self.content,)

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return list(self.schema.kinds)

    @property
    def classes_(self) -> np.ndarray:
        """In the order of the probabilities: the classes, or the yes/no targets."""
        return np.array(self.schema.target.classes)

    def predict(self, data: Any, **options: Any) -> np.ndarray:
        """The labels, or the values in the targets' units.

        Several targets give a matrix with a column for each.
        """
        outputs = self.outputs(data, **options)
        if not self.schema.target.classes:
            return outputs
        return self.schema.target.labels(outputs)

    def predict_proba(self, data: Any, **options: Any) -> np.ndarray:
        """A probability for each of `classes_`."""
        if not self.schema.target.classes:
            raise DataError(
                "The model is a regression, so it has no probabilities. Use predict."
            )
        return self.outputs(data, **options)

    def outputs(
        self,
        data: Any,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        missing: Sequence[str] = (),
    ) -> np.ndarray:
        """Probabilities or values."""
        return self._run(self._reader.read(data, decimal, dates, missing))

    def unknown_categories(self, data: Any, missing: Sequence[str] = ()) -> list[str]:
        """A sentence on each column in which a few rows have an unknown category."""
        return self._reader.unknown_categories(data, missing)

    def read(
        self,
        data: Any,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        missing: Sequence[str] = (),
    ) -> dict[str, Values]:
        """The first half of `outputs`: each input's numbers, codes or texts."""
        matrix, texts = self._reader.read(data, decimal, dates, missing)
        return dict(zip(self._names, matrix, strict=True)) | texts

    def run(self, values: Mapping[str, Values]) -> np.ndarray:
        """The second half of `outputs`, from columns that have been read."""
        encoding = self.schema.encoding
        columns = encoding.without_text.columns
        matrix = np.empty((len(columns), len(next(iter(values.values())))))
        for place, column in enumerate(columns):
            matrix[place] = column.as_doubles(values[column.name])
        texts = {name: values[name] for name in encoding.texts}
        return self._run(Inputs(matrix, texts))

    def _run(self, inputs: Inputs) -> np.ndarray:
        matrix, texts = inputs
        count = matrix.shape[1]
        step = _TEXT_CHUNK_ROWS if texts else _CHUNK_ROWS
        outputs = np.empty((count, *self._output.shape[1:]))
        for start in range(0, count, step):
            end = min(start + step, count)
            padded = np.arange(start, end + (start - end) % _ROW_BLOCK)
            feed = self._feed(matrix.take(padded, axis=1, mode="clip"))
            for name, cells in texts.items():
                feed[name] = np.append(cells[start:end], [""] * (padded[-1] + 1 - end))
            (chunk,) = self._session.run([self._output.name], feed)
            outputs[start:end] = chunk[: end - start]
        target = self.schema.target
        if target.is_multi_label:
            return outputs.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        if target.classes:
            outputs /= outputs.sum(1, keepdims=True)
        return outputs

    def _feed(self, matrix: np.ndarray) -> dict[str, np.ndarray]:
        if self._takes_floats:
            floats = (matrix.T - self._origins).clip(-LARGEST, LARGEST)
            name = self._session.get_inputs()[0].name
            return {name: np.ascontiguousarray(floats, np.float32)}
        feed = dict(zip(self._names, matrix, strict=True))
        for place, spellings in self._spellings.items():
            feed[self._names[place]] = spellings[matrix[place].astype(int)]
        return feed


def _spelling_of_each_code(column: Column) -> np.ndarray:
    """Text that the graph takes for each code, and for 0 some that it does not know."""
    unknown = "?"
    while unknown in column.codes:
        unknown += "?"
    spellings = np.full(column.levels, unknown, object)
    for text, code in column.codes.items():
        spellings[code] = text
    return spellings


def load(path: str | os.PathLike[str]) -> TableModel:
    """A model from its ONNX file, or from the run folder that holds it."""
    file = model_file(path)
    return TableModel(file.read_bytes(), str(file))
