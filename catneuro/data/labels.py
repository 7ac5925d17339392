"""A column of class labels."""

import re
from typing import Any

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells
from catneuro.data.cells.inference import CATEGORY, FEW_VALUES
from catneuro.data.cells.number_text import parse_number
from catneuro.data.frames import is_text_file, listed
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, is_code_among, plainly, slips

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DOUBTFUL = (*MISSING, "\\N")


def read_labels(frame: pd.DataFrame, cells: Cells, name: str) -> pd.Series:
    """Labels keep their own type, and are None where missing.

    Those of a text file become numbers or booleans if that loses nothing.
    """
    column = frame[name].astype(object)
    if cells.missing:
        column = column.where(cells.read(name, CATEGORY)[1] != "", None)
    return labels_of(column, is_text_file(frame))


def labels_of(column: pd.Series, from_text: bool = False) -> pd.Series:
    """The cells as plain Python labels of one type."""
    codes, distinct = pd.factorize(column.astype(object))
    labels = [
        each.item() if isinstance(each, np.generic) else each for each in distinct
    ]
    if from_text:
        labels = _typed([plainly(each) for each in labels])
    kinds = {type(each) for each in labels if each is not None}
    if complex in kinds:
        raise DataError("Complex data not supported: the labels are complex numbers.")
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        names = listed(sorted(kind.__name__ for kind in kinds))
        raise DataError(
            "Unknown label type: labels must be all text, all numbers or all booleans,"
            f" but are {names}."
        )
    return pd.Series(np.array([*labels, None], object)[codes], dtype=object)


def _typed(texts: list[str]) -> list[Any]:
    present = [text for text in texts if text]
    if {text.lower() for text in present} <= {"true", "false"}:
        return [text.lower() == "true" if text else None for text in texts]
    if all(map(_WHOLE_NUMBER.fullmatch, present)):
        return [int(text) if text else None for text in texts]
    return [text or None for text in texts]


def require_plain_classes(frame: pd.DataFrame, name: str, labels: pd.Series) -> None:
    """Refuse labels that may not be meant as classes, if the user did not say so."""
    counts = labels.dropna().map(str).value_counts().to_dict()
    texts = list(counts)

    def first(text: str) -> str:
        row = frame.index[(labels.map(str) == text).argmax()]
        return f"The target {name!r} has {quoted(text)} in row {row}"

    for text in texts:
        # Where other cells are empty, the word is not how gaps were written.
        is_class = is_code_among(text, texts) or labels.isna().any()
        if (
            is_text_file(frame)
            and text in _DOUBTFUL
            and not (text == "NA" and is_class)
        ):
            raise DataError(
                f"{first(text)}, which may be missing or may be a class. Say which"
                f" with --missing {text!r} or --task classification."
            )
    # Letter case may well tell short labels apart, such as Aa and AA.
    words = {text: count for text, count in counts.items() if len(text) > 2}
    for rare, usual in (slips(counts) | slips(words, rare=1)).items():
        raise DataError(
            f"{first(rare)}, and mostly {quoted(usual)}. Spell them alike; or, if they"
            " are two classes, give --task classification."
        )
    others = [text for text in texts if not _is_quantity(text)]
    has_codes = any(text.startswith("0") and text.isdigit() for text in others)
    are_mostly_numbers = len(texts) - len(others) > max(FEW_VALUES, len(others))
    if others and are_mostly_numbers and not has_codes:
        raise DataError(
            f"{first(others[0])}, but mostly numbers. Name what stands for no value"
            " with --missing; or, if all are classes, give --task classification."
        )


def _is_quantity(text: str) -> bool:
    number = parse_number(text)
    return number is not None and not number.unit and not re.match(r"0\d", text)
