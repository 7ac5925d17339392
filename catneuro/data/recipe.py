"""All that was decided about a table: its schema, and which rows are for what.

A run stores this, so that it goes on with the same rows and encodings whatever a later
release would decide.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from catneuro.data.rows import DataError, Split
from catneuro.data.schema import Schema
from catneuro.data.text.scorer import TextScorer

VERSION = 2
LEFT_OUT = -1

_DAMAGE = (pa.ArrowException, BadZipFile, OSError, KeyError, TypeError, ValueError)

# In the stored column `fold`, the rows that no fold validates on.
_TRAIN = -1
_TEST = -2
_SCORES = "scores of "


@dataclass(frozen=True)
class Recipe:
    """The rows are those of the table, followed by those of a validation table."""

    schema: Schema
    # For each row, the example that it is, or LEFT_OUT. Copies are one example.
    examples: np.ndarray
    # For each row, a hash of its content, by which another table's rows are known.
    fingerprints: np.ndarray
    splits: list[Split]  # of the examples
    # For each example, a number that its near copies share. None if none has any.
    families: np.ndarray | None = None
    # For each column of text, a matrix with the scores of each row.
    scores: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def tested(self) -> np.ndarray:
        """For each row, whether it is held out for the test."""
        return np.isin(self.examples, self.splits[0].test)

    def to_parquet(self) -> bytes:
        """A row for each row of the table, and none of its cells."""
        folds = np.full(self.examples.max() + 2, _TRAIN, np.int16)
        folds[self.splits[0].test] = _TEST
        for fold, split in enumerate(self.splits):
            folds[split.validation] = fold
        columns = {
            "example": self.examples,
            "fold": folds[self.examples],
            "fingerprint": self.fingerprints,
        }
        if self.families is not None:
            columns["family"] = self.families[self.examples]
        metadata = {"version": "1", "schema": self.schema.to_json()}
        if scorers := self.schema.encoding.scorers:
            stored = {name: scorer.to_text() for name, scorer in scorers.items()}
            metadata |= {"version": str(VERSION), "scorers": json.dumps(stored)}
        for name, matrix in self.scores.items():
            rows = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            columns[_SCORES + name] = rows
        sink = pa.BufferOutputStream()
        pyarrow.parquet.write_table(pa.table(columns, metadata=metadata), sink)
        return sink.getvalue().to_pybytes()

    @staticmethod
    def read(path: Path) -> "Recipe":
        try:
            table = pyarrow.parquet.ParquetFile(path).read()
            version = int(table.schema.metadata[b"version"])
            if version > VERSION:
                raise DataError(
                    f"{path} has format {version}, and this CATNeuro reads up to"
                    f" {VERSION}. Upgrade it."
                )
            schema_text = table.schema.metadata[b"schema"].decode()
            examples = table["example"].to_numpy()
            fold_of_row = table["fold"].to_numpy()
            fingerprints = table["fingerprint"].to_numpy()
            stored = json.loads(table.schema.metadata.get(b"scorers", "{}"))
            scorers = {name: TextScorer.from_text(stored[name]) for name in stored}
            scores = {name: _matrix(table[_SCORES + name]) for name in stored}
        except _DAMAGE as error:
            raise DataError(f"{path} is damaged: {error}") from error
        folds = fold_of_row[first_rows(examples)]
        test = np.flatnonzero(folds == _TEST)
        splits = []
        for fold in range(folds.max() + 1):
            train = np.flatnonzero((folds != fold) & (folds != _TEST))
            splits.append(Split(train, np.flatnonzero(folds == fold), test))
        schema = Schema.from_json(schema_text, str(path))
        schema = replace(schema, encoding=replace(schema.encoding, scorers=scorers))
        families = None
        if "family" in table.column_names:
            families = table["family"].to_numpy()[first_rows(examples)]
        return Recipe(schema, examples, fingerprints, splits, families, scores)


def _matrix(column: pa.ChunkedArray) -> np.ndarray:
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)


def first_rows(examples: np.ndarray) -> np.ndarray:
    """For each example, the first row that is it."""
    numbers, rows = np.unique(examples, return_index=True)
    return rows[numbers != LEFT_OUT]
