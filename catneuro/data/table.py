"""A user's table with its roles: its inputs, targets and weights, read on demand."""

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form, Values
from catneuro.data.copies import numbered, row_keys
from catneuro.data.frames import find_columns, is_text_file
from catneuro.data.roles import Roles, resolved
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.data.targets import Target, read_known_targets

_LONG_FILE_ROWS = 50_000


class Table:
    """The rows of a table, followed by those of its validation table.

    The frame of a long text file is emptied as its inputs are read.
    """

    def __init__(
        self, frame: pd.DataFrame, roles: Roles, validation: pd.DataFrame | None = None
    ) -> None:
        if sum((validation is not None, bool(roles.group), bool(roles.time))) > 1:
            raise DataError(
                "Give only one of a validation table, a group column and a time column."
            )
        self.roles = resolved(frame, roles)
        self.own_rows = len(frame)
        self.frame = frame if validation is None else _joined(frame, validation)
        self.cells = Cells(self.frame, roles.decimal, roles.dates)
        other_roles = (*self.roles.targets, self.roles.weight, self.roles.group)
        self.offered = tuple(name for name in frame if name not in other_roles)
        self.inputs = [name for name in self.offered if name not in self.roles.ignore]
        self.forms: dict[str, Form] = {}
        self.values: dict[str, Values] = {}

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def has_validation(self) -> bool:
        return self.own_rows < len(self)

    def told(self, name: str) -> Form | None:
        """The form that the user gave that column."""
        if name in self.roles.categorical:
            return Form("category")
        return Form("number") if name in self.roles.numeric else None

    def read(self, name: str, form: Form | None = None) -> Values:
        """An input's cells, read once: in that form, or as told, or as they look."""
        if name not in self.values:
            known = form or self.told(name)
            self.forms[name], self.values[name] = self.cells.read(name, known)
            is_long = is_text_file(self.frame) and len(self) > _LONG_FILE_ROWS
            if is_long and name != self.roles.time:
                self.cells.release(name)
        return self.values[name]

    def targets(self, target: Target) -> pd.DataFrame:
        return read_known_targets(self.frame, self.cells, target)

    def weights(self) -> np.ndarray:
        if not self.roles.weight:
            return np.ones(len(self))
        weights = self.cells.read(self.roles.weight, Form("number"))[1].astype(float)
        bad = ~(np.isfinite(weights) & (weights >= 0))
        if bad.any():
            row = bad.argmax()
            raise DataError(
                "Sample weights must be numbers from 0 up, but row"
                f" {self.frame.index[row]} has {weights[row]}."
            )
        if not weights.any():
            raise DataError(
                "All sample weights are zero. At least one weight must be above zero."
            )
        return weights

    def fingerprints(self, schema: Schema, wanted: pd.DataFrame) -> np.ndarray:
        """A hash for each row, of its targets and the cells that the model reads."""
        columns = schema.encoding.columns
        names = find_columns(self.offered, [column.name for column in columns])
        inputs = [
            self.read(name, column.form)
            for name, column in zip(names, columns, strict=True)
        ]
        targets = [wanted[name].to_numpy() for name in wanted]
        return numbered(row_keys([*inputs, *targets], np.arange(len(self))))


def _joined(frame: pd.DataFrame, validation: pd.DataFrame) -> pd.DataFrame:
    if validation.empty:
        raise DataError("The validation table has no rows.")
    names = find_columns(validation, list(frame.columns), "The validation table")
    other = validation[names].set_axis(frame.columns, axis=1)
    other = other.set_axis([f"{row} of the validation table" for row in other.index])
    categorical = frame.select_dtypes("category").columns
    both = pd.concat([frame, other]).astype(dict.fromkeys(categorical, "category"))
    both.attrs = frame.attrs if is_text_file(frame) == is_text_file(validation) else {}
    return both
