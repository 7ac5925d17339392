"""Several targets that each have two answers, such as yes and no."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells
from catneuro.data.cells.inference import CATEGORY
from catneuro.data.frames import listed
from catneuro.data.labels import read_labels
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.spelling import NO_VALUE, loosely, plainly, spelt

Answers = tuple[Any, Any]
"""A target's labels for no and for yes, as the table has them."""

_PAIRS = (
    *(("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("f", "t"), ("off", "on")),
    *(("nein", "ja"), ("nee", "ja"), ("nej", "ja"), ("non", "oui"), ("no", "sí")),
    *(("no", "si"), ("não", "sim"), ("nie", "tak"), ("нет", "да"), ("否", "是")),
    *(("absent", "present"), ("negative", "positive")),
)
_TRUTHS = {word: truth for pair in _PAIRS for truth, word in enumerate(pair)}


def _key(label: Any) -> str:
    return loosely(spelt(label))


def _usual_labels(frame: pd.DataFrame, cells: Cells, name: str) -> dict[str, Any]:
    """The commonest spelling of each of a column's labels, by its loose spelling."""
    labels = read_labels(frame, cells, name).value_counts().index.tolist()
    known = [each for each in labels if plainly(spelt(each)) not in NO_VALUE]
    if len(known) == 1 and len(labels) == 2 and _key(known[0]) not in _TRUTHS:
        known = labels  # such as "some" and "none"
    return {_key(each): each for each in reversed(known)}


def _opposite(label: Any) -> Any:
    """The answer that a column lacks, written like the one that it has."""
    if not isinstance(label, str):
        return type(label)(label <= 0)
    pair = next(each for each in _PAIRS if _key(label) in each)
    other = pair[1 - pair.index(_key(label))]
    if label.lower() in ("true", "false"):
        other = str(other == "1").lower()
    if label.isupper():
        return other.upper()
    return other.title() if label.istitle() else other


def _answers(usual: dict[str, Any], any_two: bool) -> Answers | None:
    """Of two labels that are not words for yes and no, the later in order is yes."""
    truths = {_TRUTHS.get(key): label for key, label in usual.items()}
    if len(usual) == 1 and None not in truths:
        (label,) = usual.values()
        truths.setdefault(1 - _TRUTHS[_key(label)], _opposite(label))
    if truths.keys() == {0, 1} and len(usual) <= 2:
        return truths[0], truths[1]
    are_words = all(_is_word(each) for each in usual.values())
    if len(usual) == 2 and (any_two or are_words):
        first, second = sorted(usual.values())
        return first, second
    return None


def _is_word(label: Any) -> bool:
    return isinstance(label, str) and not any(map(str.isdigit, label))


def find_answers(
    frame: pd.DataFrame, cells: Cells, names: Sequence[str], is_told: bool
) -> tuple[Answers, ...] | None:
    """Each column's two answers, or None if one of the columns is not of that sort.

    If the user `is_told` that they are, any two numbers will do, and more are refused.
    """
    found = []
    for name in names:
        if not is_told and frame[name].iloc[:1000].nunique() > len(_PAIRS):
            return None
        usual = _usual_labels(frame, cells, name)
        answers = _answers(usual, is_told)
        if answers is None and is_told:
            raise DataError(
                "Several targets can be classified only if each has two answers, such"
                f" as yes and no. But {name!r} has {len(usual):,}:"
                f" {listed(list(usual.values())[::-1], quoted)}. Search for each target"
                " by itself, or, if they are quantities, make it a regression."
            )
        if answers is None:
            return None
        found.append(answers)
    return tuple(found)


def read_answers(
    frame: pd.DataFrame, cells: Cells, name: str, answers: Answers
) -> np.ndarray:
    """1 for yes, 0 for no, and NaN where the answer is missing."""
    column = cells.read(name, CATEGORY)[1]
    truths = _TRUTHS | {_key(label): truth for truth, label in enumerate(answers)}
    values = []
    for code, text in enumerate(column.categories):
        truth = truths.get(loosely(text))
        if truth is None and plainly(text) not in NO_VALUE:
            row = frame.index[(column.codes == code).argmax()]
            raise DataError(
                f"The target {name!r} has {quoted(text)} in row {row}, which is neither"
                f" {quoted(answers[0])} nor {quoted(answers[1])}."
            )
        values.append(truth)
    return np.array(values, float)[column.codes]


def require_noes(wanted: pd.DataFrame) -> None:
    """Refuse a column of ticks and empty cells, whose gaps may be meant as no."""
    for name, values in wanted.items():
        if values.isna().any() and (values.dropna() == 1).all():
            raise DataError(
                f"The target {name!r} is either yes or empty. An empty cell is an"
                " unknown answer, so write no or 0 where that is meant."
            )


def rarest_yes(matrix: np.ndarray) -> np.ndarray:
    """For each row, a number for the rarest target that is yes in it; else 0."""
    is_yes = matrix == 1
    rarest_first = np.argsort(is_yes.sum(0), kind="stable")
    return np.where(is_yes.any(1), 1 + is_yes[:, rarest_first].argmax(1), 0)
