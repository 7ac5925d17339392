"""What the user says of a table's columns."""

from collections import Counter

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from catneuro.data.frames import find_columns
from catneuro.data.rows import DataError
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.data.targets import TaskName


class Roles(BaseModel):
    """What a table's columns are for, and how its text is written."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    targets: tuple[str, ...] = Field(
        min_length=1, description="The columns to predict."
    )
    task: TaskName | None = Field(
        None, description="Default: inferred from the targets."
    )
    weight: str | None = Field(None, description="A column of sample weights.")
    group: str | None = Field(
        None, description="Rows with the same value here are held out together."
    )
    time: str | None = Field(
        None, description="The latest rows by this column are held out."
    )
    categorical: tuple[str, ...] = Field(
        (), description="Columns to read as categories, whatever they hold."
    )
    numeric: tuple[str, ...] = Field(
        (),
        description="Columns to keep as numbers, even if they look like identifiers.",
    )
    text: tuple[str, ...] = Field(
        (), description="Columns to read by their words, whatever they hold."
    )
    ignore: tuple[str, ...] = Field((), description="Columns to leave out.")
    missing: tuple[str, ...] = Field(
        (), description="Words and numbers that stand for a missing cell."
    )
    decimal: Decimal | None = Field(
        None, description="The decimal mark, where the table does not show it."
    )
    dates: DateOrder | None = Field(
        None, description="Day or month first, where the table does not show it."
    )


def resolved(frame: pd.DataFrame, roles: Roles) -> Roles:
    """With every name as the frame spells it."""
    lists = {
        key: tuple(find_columns(frame, getattr(roles, key)))
        for key in ("targets", "categorical", "numeric", "text", "ignore")
    }
    singles = {
        key: find_columns(frame, [name])[0]
        for key in ("weight", "group", "time")
        if (name := getattr(roles, key))
    }
    named = [*lists["targets"], *singles.values()]
    twice = [name for name, count in Counter(named).items() if count > 1]
    if twice:
        raise DataError(
            f"The column {twice[0]!r} can be only one of a target, the weights, the"
            " group and the time."
        )
    return roles.model_copy(update=lists | singles)
