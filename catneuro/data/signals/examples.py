"""Examples as every reader gives them, and what the user says of how to read them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.signals.schema import Layout, SignalForm
from catneuro.data.targets import TaskName

LABEL = "label"
"""The name of a target that comes without one, as the names of folders do."""

TRAIN, VALIDATION, TEST = range(3)
PART_NAMES = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
    "testing": TEST,
}

MAX_EXAMPLES = 5_000_000
MAX_EXAMPLE_VALUES = 1_000_000
MAX_BYTES = 8_000_000_000


class SignalReading(BaseModel):
    """What the data does not say of itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    window: int | None = Field(
        None, ge=2, description="Cut a long table into windows of this many rows."
    )
    stride: int | None = Field(
        None, ge=1, description="Rows from one window to the next. Default: half."
    )
    sample_rate: int | None = Field(
        None,
        ge=1,
        le=384_000,
        description="Makes arrays sound. Files are resampled to it.",
    )
    seconds: float | None = Field(
        None, gt=0, description="The length of clips. Default: so that 95% are whole."
    )
    size: int = Field(
        48, ge=4, le=512, description="Larger picture files are shrunk to this side."
    )
    channels: Layout | None = Field(
        None, description="Where arrays have their channels: first, last or none."
    )


@dataclass(frozen=True)
class Request:
    """How a reader is to read.

    Attributes:
        roles: What the columns of a table are for.
        reading: The settings for signals.
        form: A finished model's form, to which the examples are brought. Without it
            the form is decided from the data.
        encoding: That of a text file, if the user gave it.
    """

    roles: Roles = field(default_factory=lambda: Roles(targets=(LABEL,)))
    reading: SignalReading = field(default_factory=SignalReading)
    form: SignalForm | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Examples:
    """Examples of one shape, with whatever is known of each.

    Attributes:
        values: An array of the shape (examples, *form.shape), in its own type.
        form: What each example is.
        labels: The targets as they were given, if they were.
        task: What the kind of file says of the task.
        parts: For each example TRAIN, VALIDATION or TEST, if the data says so.
        groups: Equal for examples of one speaker or subject.
        weights: How much each example counts.
        starts: Where each window starts on one long time line. Windows overlap if
            their starts are less than their length apart.
        names: Columns that tell a reader of predictions which example each is for.
        notes: Sentences on what was decided or left out.
    """

    values: np.ndarray
    form: SignalForm
    labels: pd.DataFrame | None = None
    task: TaskName | None = None
    parts: np.ndarray | None = None
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    starts: np.ndarray | None = None
    names: pd.DataFrame | None = None
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Examples":
        taken = {}
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray):
                taken[name] = column[rows]
            elif isinstance(column, pd.DataFrame):
                taken[name] = column.iloc[rows]
        return replace(self, **taken)

    def tested(self) -> "Examples":
        """The examples of the test part; or all, if the data has no such part."""
        if self.parts is None or not 0 < (self.parts == TEST).sum() < len(self):
            return self
        taken = self.take(np.flatnonzero(self.parts == TEST))
        note = f"Took only the {len(taken):,} examples that the data keeps for testing."
        return replace(taken, notes=[*self.notes, note])

    def with_validation(self, held: "Examples") -> "Examples":
        """These examples, followed by those that the user gave to choose on."""
        if self.labels is None or held.labels is None:
            raise DataError("The validation data has no labels.")
        labels = pd.concat(
            [self.labels, held.labels.set_axis(self.labels.columns, axis=1)]
        )
        labels.attrs = self.labels.attrs
        own_parts = np.full(len(self), TRAIN) if self.parts is None else self.parts
        weights = None
        if self.weights is not None:
            weights = np.concatenate([self.weights, np.ones(len(held))])
        groups = None
        if self.groups is not None:
            groups = np.concatenate([self.groups.astype(str), np.full(len(held), "")])
        starts = None
        if self.starts is not None and held.starts is not None:
            later = held.starts + self.starts.max() + self.form.shape[1]
            starts = np.concatenate([self.starts, later])
        return replace(
            self,
            values=np.concatenate([self.values, held.values]),
            labels=labels,
            parts=np.concatenate([own_parts, np.full(len(held), VALIDATION)]),
            groups=groups,
            weights=weights,
            starts=starts,
            names=None,
        )


def text_labels(
    labels: Sequence[str], name: str, places: Sequence[str]
) -> pd.DataFrame:
    """Labels that were read as text, with the place of each for messages."""
    frame = pd.DataFrame({name: list(labels)}, index=list(places), dtype=object)
    frame.attrs["skipped_rows"] = 0  # as in the frame of a text file
    return frame


def require_size(count: int, shape: Sequence[int], item_bytes: int) -> None:
    """Refuse examples beyond the limits, before they are read."""
    values = math.prod(shape)
    if count > MAX_EXAMPLES:
        raise DataError(
            f"There are {count:,} examples, and the limit is {MAX_EXAMPLES:,}. Use a"
            " part of them, or a longer --stride."
        )
    if values > MAX_EXAMPLE_VALUES:
        raise DataError(
            f"An example of the shape {tuple(shape)} has {values:,} numbers, and the"
            f" limit is {MAX_EXAMPLE_VALUES:,}. Make them shorter or smaller."
        )
    needed = count * values * item_bytes
    if needed > MAX_BYTES:
        raise DataError(
            f"The {count:,} examples of the shape {tuple(shape)} would take"
            f" {needed / 1e9:,.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB. Use"
            " fewer or smaller ones."
        )
