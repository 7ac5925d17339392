"""Columns that name a row or a person, and so are not read; and those of text."""

import re

import numpy as np
import pandas as pd

from catneuro.data.cells import Form, Values
from catneuro.data.personal import holds_contacts, names_contacts
from catneuro.data.preparation.categories import fewest_rows, spelling_counts
from catneuro.data.table import Table
from catneuro.data.text.recognising import holds_text

_JUDGED_CATEGORIES = 1000
_SHORTEST_PHONE = 1e6
_LONG_PHONE = 1e8
_IDENTIFIERS_FROM_ROWS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid)$|^id[\W_]|^unnamed)|[a-z]I[dD]$"
)


def text_columns(table: Table, rows: np.ndarray) -> list[str]:
    """The inputs that hold text in those rows, or that the user says do."""

    def is_text(name: str) -> bool:
        if told := table.told(name):
            return told == "text"
        if table.forms[name].kind != "category":
            return False
        return holds_text(name, table.values[name][rows], fewest_rows(len(rows)))

    return list(filter(is_text, table.inputs))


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
    """Text that hardly ever repeats is one.

    So are whole numbers that never do, if they are named as keys or count the rows.
    """
    if len(values) < _IDENTIFIERS_FROM_ROWS or form.kind not in ("category", "number"):
        return False
    if form.kind == "category":
        return len(np.unique(values.codes)) > 0.9 * len(values)
    if (form.unit and not form.version_1) or not (
        _never_repeat(values[:999]) and _never_repeat(values)
    ):
        return False
    counts_rows = values.min() >= 0 and values.max() < 2 * len(values)
    return bool(_IDENTIFIER_NAME.search(name) or counts_rows)


def _never_repeat(numbers: np.ndarray) -> bool:
    are_whole = (numbers == numbers.round()).all()
    return bool(are_whole) and len(pd.unique(numbers)) == len(numbers)


def is_personal(table: Table, name: str) -> bool:
    """Whether it holds people's names, addresses or numbers, and the user is silent."""
    values = table.values[name]
    if table.told(name) or name == table.roles.time:
        return False
    if table.forms[name].kind == "number" and names_contacts(name):
        known = values[np.isfinite(values)]
        is_whole = len(known) and (known == known.round()).all()
        if not is_whole:
            return False
        # Phone numbers are long and of about one length, unlike sales by phone.
        low, high = np.quantile(known, [0.1, 0.9])
        return bool(low >= _SHORTEST_PHONE and (high < 10 * low or low > _LONG_PHONE))
    if table.forms[name].kind != "category":
        return False
    texts = [
        text for text in spelling_counts(values).index[:_JUDGED_CATEGORIES] if text
    ]
    return holds_contacts(name, texts)
