"""Columns that name a row, and say nothing about it."""

import re

import numpy as np
import pandas as pd

from catneuro.data.cells import Form, Values
from catneuro.data.table import Table

_IDENTIFIERS_FROM_ROWS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid)$|^id[\W_]|^unnamed)|[a-z]I[dD]$"
)


def without_identifiers(table: Table, names: list[str], rows: np.ndarray) -> list[str]:
    """Numbers stay if nothing else would."""
    kept = [
        name
        for name in names
        if table.told(name)
        or name == table.roles.time
        or not _is_identifier(name, table.forms[name], table.values[name][rows])
    ]
    return kept or [name for name in names if table.forms[name].kind != "category"]


def _is_identifier(name: str, form: Form, values: Values) -> bool:
    """Text that hardly ever repeats; or whole numbers that never do, and are named as
    keys or count the rows.
    """
    if len(values) < _IDENTIFIERS_FROM_ROWS or form.kind not in ("category", "number"):
        return False
    if form.kind == "category":
        return len(np.unique(values.codes)) > 0.9 * len(values)
    if not all(
        (part == part.round()).all() and len(pd.unique(part)) == len(part)
        for part in (values[:999], values)
    ):
        return False
    return bool(
        _IDENTIFIER_NAME.search(name)
        or (values.min() >= 0 and values.max() < 2 * len(values))
    )
