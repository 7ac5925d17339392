"""Which of a column's categories are told apart, and under which spellings."""

import numpy as np
import pandas as pd

from catneuro.data.limits import MAX_CATEGORIES
from catneuro.data.personal import (
    contacts_among,
    digest,
    holds_full_names,
    is_free_text,
    names_free_text,
)
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, NONE, is_code_among, plainly, slips
from catneuro.data.text.recognising import word_count

_PERSONAL_SHARE = 0.2
_FEW_VALUES = 4
_PHRASE_WORDS = 4


def _counted(values: pd.Categorical) -> pd.Series:
    """How many rows have each spelling, just as it was typed."""
    rows = np.bincount(values.codes, minlength=len(values.categories))
    return pd.Series(rows, values.categories)[rows > 0]


def merged_counts(values: pd.Categorical, usual: dict[str, str]) -> pd.Series:
    """How many rows have each category, commonest first. `usual` maps its spellings."""
    counts = _counted(values).groupby(usual).sum()
    return counts.sort_values(ascending=False, kind="stable")


def spelling_counts(values: pd.Categorical) -> pd.Series:
    """How many rows have each plain spelling, commonest first."""
    return merged_counts(values, {each: plainly(each) for each in values.categories})


def fewest_rows(total: int) -> int:
    """How many of so many rows a category needs, to be told apart."""
    return min(5, 2 + total // 2000)


def fit_codes(
    name: str, values: pd.Categorical, most: int, may_be_stored: bool
) -> dict[str, int]:
    """The codes of the common categories by spelling, or none if nothing varies.

    Args:
        name: The column's name.
        values: Its cells.
        most: How many categories may be told apart.
        may_be_stored: Whether the user named it as a category, so that personal text
            is stored as any other is.
    """
    fewest = fewest_rows(len(values))
    usual = _usual_spellings(values, fewest)
    counts = merged_counts(values, usual)
    if len(counts) > MAX_CATEGORIES:
        raise DataError(
            f"The column {name!r} has {len(counts):,} categories, and the limit is"
            f" {MAX_CATEGORIES:,}. Leave it out with --ignore."
        )
    if len(counts) < 2:
        return {}
    common = counts.index[counts >= fewest][:most].tolist()
    stored = {text: text for text in common}
    if not may_be_stored:
        stored = _without_personal_text(name, common)

    numbers = dict.fromkeys(stored.values())
    codes = {key: code for code, key in enumerate(numbers, 1)}
    # ONNX Runtime alone matches text exactly, so the table's own spellings are kept.
    for spelling, text in usual.items():
        if stored.get(text) == text:
            codes[spelling] = codes[text]
    # pandas reads such words as gaps, so a gap may be meant as the commonest of them.
    for text in common:
        if text in codes and text in MISSING + NONE and not is_code_among(text, common):
            codes.setdefault("", codes[text])
    return codes


def _usual_spellings(values: pd.Categorical, fewest: int) -> dict[str, str]:
    """For each spelling, that of its category.

    A word such as NA is a category of its own, unless it is too rare to be learned.
    """
    counts = spelling_counts(values).to_dict()
    usual = slips(counts)
    usual |= {text: "" for text in MISSING if counts.get(text, fewest) < fewest}
    plain = {each: plainly(each) for each in _counted(values).index}
    return {each: usual.get(text, text) for each, text in plain.items()}


def _holds_phrases(name: str, texts: list[str]) -> bool:
    """Whether someone may have written the values, however few they are."""
    lengths = [word_count(text) for text in texts if text not in MISSING]
    if not lengths:
        return False
    if names_free_text(name):
        return len(texts) > _FEW_VALUES or max(lengths) > 1
    return bool(np.median(lengths) >= _PHRASE_WORDS)


def _without_personal_text(name: str, texts: list[str]) -> dict[str, str]:
    """What is stored for each category: its text, a digest of it, or nothing.

    Where much of a column is personal, the rest may be so in ways that no rule sees.
    """
    contacts = contacts_among(name, texts)
    prose = set(filter(is_free_text, texts))
    hides_all = len(contacts | prose) > _PERSONAL_SHARE * len(texts)
    hides_all |= holds_full_names(name, texts) or _holds_phrases(name, texts)
    stored = {}
    for text in texts:
        is_hidden = text in prose or (hides_all and text not in MISSING)
        if text not in contacts:
            stored[text] = digest(text) if is_hidden else text
    return stored
