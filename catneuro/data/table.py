"""A user's table with its roles: its inputs, targets and weights, read on demand."""

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form, Kind, Values
from catneuro.data.cells.forms import TEXT, Texts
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

    Args:
        frame: The table, with its targets.
        roles: What the user says of its columns.
        validation: A second table with the same columns.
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
        self.unnamed = bool(frame.attrs.get("unnamed"))
        self.frame = frame if validation is None else _joined(frame, validation)
        self.cells = Cells(self.frame, roles.decimal, roles.dates, roles.missing)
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

    def told(self, name: str) -> Kind | None:
        """The kind that the user gave that column."""
        if name in self.roles.categorical:
            return "category"
        if name in self.roles.text:
            return "text"
        return "number" if name in self.roles.numeric else None

    def read(self, name: str, form: Form | None = None) -> Values:
        """An input's cells, read once: in that form, or as told, or as they look."""
        if name in self.values:
            return self.values[name]
        if form:
            form, values = self.cells.read(name, form)
        else:
            form, values = self.cells.infer(name, self.told(name))
        self.forms[name] = form
        self.values[name] = values
        is_long = is_text_file(self.frame) and len(self) > _LONG_FILE_ROWS
        is_read_again = name == self.roles.time or form.words or form.words_of
        if is_long and not is_read_again:
            self.cells.release(name)
        return values

    def take_as_text(self, name: str) -> None:
        """Have a column that was read as categories be one of text."""
        cells = self.values[name]
        self.values[name] = Texts.from_codes(cells.codes, dtype=cells.dtype)
        self.forms[name] = TEXT

    def read_words(self, name: str) -> str | None:
        """Read the words among a column's values as categories, and name that input.

        One kind of gap needs no such input: the flag of a missing cell says it all.
        """
        if not self.forms[name].words:
            return None
        form = Form("category", phrases=self.forms[name].phrases, words_of=name)
        words = self.cells.read(name, form)[1]
        if len(words[np.isnan(self.values[name])].unique()) < 2:
            return None
        new_name = f"{name} (word)"
        while new_name in self.offered or new_name in self.values:
            new_name += "_"
        self.forms[new_name] = form
        self.values[new_name] = words
        return new_name

    def targets(self, target: Target) -> pd.DataFrame:
        return read_known_targets(self.frame, self.cells, target)

    def weights(self) -> np.ndarray:
        if not self.roles.weight:
            return np.ones(len(self))
        cells = Cells(self.frame, self.roles.decimal)  # no weight is a missing code
        weights = cells.infer(self.roles.weight, "number")[1].astype(float)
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
        columns = [each for each in schema.encoding.columns if not each.form.words_of]
        forms = {column.source: column.form for column in columns}
        names = find_columns(self.offered, list(forms))
        inputs = [
            self.read(name, form)
            for name, form in zip(names, forms.values(), strict=True)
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
