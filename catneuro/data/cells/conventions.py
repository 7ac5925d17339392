"""Settling a column's decimal mark, or its order of day and month."""

import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from catneuro.data.cells.date_text import DATE_ORDERS
from catneuro.data.cells.forms import Form
from catneuro.data.cells.number_text import DECIMALS
from catneuro.data.cells.one_cell import Readings, only_value

_FEWEST_BARE = 5
_FEWEST_MARKED = 10
_PLAIN = re.compile(r"\s*[+-]?\d+\.\d+\s*")


class Question(NamedTuple):
    """What text may leave open. `field` names it in a `Form` and as an option."""

    field: str
    answers: tuple[str, str]
    doubt: str

    @property
    def way_on(self) -> str:
        first, second = self.answers
        return f"Say which with --{self.field} {first} or --{self.field} {second}"


QUESTIONS = {
    "number": Question(
        "decimal", DECIMALS, "may have a decimal mark or a thousands separator"
    ),
    "date": Question("dates", DATE_ORDERS, "may have the day or the month first"),
}


class CellProblem(Exception):
    """Why a cell is refused. Whoever knows the cell's row words the `DataError`."""

    def __init__(self, cell: Any, problem: str) -> None:
        super().__init__(problem)
        self.cell = cell


@dataclass(frozen=True)
class Context:
    """What is known of a column's text, apart from the text itself.

    Attributes:
        told: The user's answers, by the questions' fields.
        elsewhere: Gives the answer that the table's other columns prove, if any.
        semicolons: Whether the file separates its cells as those with commas do.
        is_file: Whether one program wrote all rows, so that one speaks for another.
    """

    told: dict[str, str | None]
    elsewhere: Callable[[Question], str | None]
    semicolons: bool
    is_file: bool


def proofs(readings: Sequence[Readings]) -> list[int]:
    """How many cells can be read only in the first way, and only in the second."""
    counts = [0, 0]
    for first, second in readings:
        if math.isnan(first) != math.isnan(second):
            counts[math.isnan(first)] += 1
    return counts


def settle(
    cells: Sequence[Any],
    readings: Sequence[Readings],
    form: Form,
    context: Context,
    is_trained: bool,
) -> tuple[str | None, list[float]]:
    """The column's answer to its kind's question, and each cell's value under it.

    `is_trained` says that the form is a model's, and not the guess for a new table.
    """
    question = QUESTIONS[form.kind]
    counts = proofs(readings)
    doubtful = [
        cell
        for cell, (first, second) in zip(cells, readings, strict=True)
        if first < second or first > second
    ]
    answer = context.told[question.field]
    if not answer and is_trained and not form.version_1:
        if not doubtful:
            return None, [only_value(each) for each in readings]
        if not context.is_file:
            answer = _as_trained(question, doubtful, counts, form, context)
    if not answer and any(counts):
        answer = question.answers[counts[1] > counts[0]]
    if not answer and doubtful:
        answer = context.elsewhere(question)
    if not answer and doubtful:
        answer = _by_default(question, cells, doubtful, form, context, is_trained)

    side = question.answers.index(answer) if answer else 0
    if counts[1 - side]:
        for cell, each in zip(cells, readings, strict=True):
            if math.isnan(each[side]) and not math.isnan(each[1 - side]):
                raise CellProblem(
                    cell,
                    f"does not fit --{question.field} {answer} as the column is read."
                    " Write all of its cells in one way.",
                )
    return answer, [each[side] for each in readings]


def _usual_mark(doubtful: Sequence[str], form: Form, context: Context) -> str | None:
    """A point, if the numbers are written as a program writes them."""
    if form.kind != "number" or context.semicolons:
        return None
    return "." if all(map(_PLAIN.fullmatch, doubtful)) else None


def _as_trained(
    question: Question,
    doubtful: Sequence[str],
    counts: Sequence[int],
    form: Form,
    context: Context,
) -> str | None:
    """Rows that are sent to a model get the answer that each would get alone.

    If their neighbours show that answer to be wrong, they are refused.
    """
    expected = getattr(form, question.field) or _usual_mark(doubtful, form, context)
    if not expected:
        return None
    side = question.answers.index(expected)
    other = question.answers[1 - side]
    if counts[1 - side] or (not counts[side] and context.elsewhere(question) == other):
        raise CellProblem(
            doubtful[0],
            f"{question.doubt}, and other cells are not written as the model's table"
            f' was. Write them alike, or pass {question.field}="{other}" to predict.',
        )
    return expected


def _by_default(
    question: Question,
    cells: Sequence[Any],
    doubtful: Sequence[str],
    form: Form,
    context: Context,
    is_trained: bool,
) -> str:
    """The answer where no cell of the table proves one."""
    trained = getattr(form, question.field)
    usual = _usual_mark(doubtful, form, context)
    answer = usual or trained if form.version_1 else trained or usual
    if form.kind == "number" and not is_trained and (bare := _below_thousand(cells)):
        # As in 988 beside 1.846. Fixed decimals would have given 988.000.
        is_sure = len(bare) >= _FEWEST_BARE and len(doubtful) >= _FEWEST_MARKED
        answer = None
        if is_sure and statistics.median(bare) >= 100:
            answer = "," if "." in doubtful[0] else "."
    if not answer:
        raise CellProblem(doubtful[0], f"{question.doubt}. {question.way_on}")
    return answer


def _below_thousand(cells: Sequence[Any]) -> list[int]:
    """The sizes of the numbers without a mark, but for 0. None if any needed a mark."""
    texts = (cell for cell in cells if isinstance(cell, str))
    found = (re.fullmatch(r"\D*?(\d{1,20})[^\d.,]*", text) for text in texts)
    sizes = [int(each[1]) for each in found if each and int(each[1])]
    return sizes if max(sizes, default=0) < 1000 else []
