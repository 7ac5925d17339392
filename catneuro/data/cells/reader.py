"""A table's cells as numbers or as categories.

Every cell's value is defined by `one_cell.read_cell`. A long column has each of its
distinct cells read once, and one that holds only plain numbers is converted at once.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from catneuro.data.cells.conventions import (
    QUESTIONS,
    CellProblem,
    Context,
    Question,
    proofs,
    settle,
)
from catneuro.data.cells.forms import Form, Kind, Texts, Values
from catneuro.data.cells.inference import (
    guess_form,
    names_quantities,
    not_of_kind,
    with_words,
)
from catneuro.data.cells.one_cell import GAP, read_cell
from catneuro.data.cells.whole_columns import ODD_CONTENT, converted, kind_of
from catneuro.data.frames import FewRows, is_text_file
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.spelling import (
    NO_VALUE,
    NONE,
    DateOrder,
    Decimal,
    is_word,
    plainly,
    spelt,
)

_SAMPLE_CELLS = 1000
_TABLE_SAMPLE_CELLS = 200_000
_AS_CATEGORY = "If the column holds categories, name it with --categorical."


class CellError(DataError, TypeError):
    """A cell holds something other than one value."""


class Distinct(NamedTuple):
    """A column's cells, and the place of each row's among them. None if in order."""

    cells: list[Any]
    places: np.ndarray | None

    def spread(self, values: Sequence[float]) -> Any:
        """From a value for each of the cells to one for each row."""
        return values if self.places is None else np.array(values, float)[self.places]

    def counts(self, among: Sequence[int]) -> dict[str, int]:
        """How many rows have each of those cells, by its trimmed text."""
        assert self.places is not None
        rows = np.bincount(self.places, minlength=len(self.cells))
        counts: dict[str, int] = {}
        for place in among:
            text = spelt(self.cells[place]).strip()
            counts[text] = counts.get(text, 0) + int(rows[place])
        return counts


class Cells:
    """Reads the columns of one table.

    Args:
        frame: The table.
        decimal: The user's word on the decimal mark.
        dates: The user's word on the order of day and month.
        missing: The user's words and numbers for a missing cell.
        trained: The forms that a model has for these columns, by the table's names.

    Example:
        >>> frame = pd.DataFrame({"mass": ["1.5 kg", "2 kg"]})
        >>> form, values = Cells(frame).read("mass")
        >>> form.unit, values.tolist()
        ('kg', [1.5, 2.0])
    """

    def __init__(
        self,
        frame: pd.DataFrame | FewRows,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        missing: Sequence[str] = (),
        trained: Mapping[str, Form] | None = None,
    ) -> None:
        self._frame = frame
        self.missing = _words_and_numbers(missing)
        self._trained = trained or {}
        self._context = Context(
            told={"decimal": decimal, "dates": dates},
            elsewhere=self._proved_by_table,
            semicolons=bool(frame.attrs.get("semicolons")),
            is_file=is_text_file(frame),
        )
        self.inferred: dict[str, Form] = {}
        self._released: dict[str, list[Any]] = {}
        self._proved: dict[str, str | None] = {}

    def release(self, name: str) -> None:
        """Take a column out of the frame, since text is larger than its numbers."""
        assert isinstance(self._frame, pd.DataFrame)
        self._released[name] = self._frame.pop(name).iloc[:_SAMPLE_CELLS].tolist()
        pa.default_memory_pool().release_unused()

    def read(self, name: str, known: Form | None = None) -> tuple[Form, Values]:
        """The column's form and values: in a model's form, or else as it looks."""
        if known is None:
            return self.infer(name)
        if known.kind in ("category", "text"):
            return known, self._categorical(name, known)
        form, values = self._held_to(name, known)
        return form, np.asarray(values)

    def numbers(self, name: str, form: Form) -> Sequence[float]:
        """The values of a column that is no category, in a model's form."""
        column = self._frame[name]
        is_plain = (
            isinstance(column, list) and form.kind == "number" and not self.missing
        )
        if is_plain and all(type(cell) is float for cell in column):
            return column
        return self._held_to(name, form)[1]

    def spellings(self, name: str, form: Form) -> Distinct:
        """A column's categories as text, which is empty where a cell is missing."""
        distinct = self._distinct(form.words_of or name)
        texts = [spelt(cell) for cell in distinct.cells]
        if self.missing:
            texts = ["" if plainly(text) in self.missing else text for text in texts]
        if form.words_of:
            texts = [_word_in(text.strip(), form) for text in texts]
        return Distinct(texts, distinct.places)

    def infer(self, name: str, kind: Kind | None = None) -> tuple[Form, Values]:
        """The form and values of a new column. `kind` is what the user says it is."""
        self.inferred[name], values = self._infer(name, kind)
        return self.inferred[name], values

    def _infer(self, name: str, kind: Kind | None) -> tuple[Form, Values]:
        column = self._frame[name]
        if kind in ("category", "text"):
            return self.read(name, Form(kind))
        held = kind_of(name, column, kind)
        if held:
            return self.read(name, Form(held))
        may_be_codes = kind is None and not names_quantities(name)
        if plain := self._at_once(column, Form(), may_be_codes):
            return plain
        distinct = self._distinct(name)
        try:
            form = guess_form(name, self._sample(distinct), kind)
            if form.kind == "category":
                return self.read(name, form)
            if form.kind == "date" and (plain := self._at_once(column, form)):
                return plain
            form, values, unread = self._parse(distinct, form, is_trained=False)
            if unread:
                way_on = "" if kind else _AS_CATEGORY
                form = with_words(form, distinct.counts(unread), way_on)
            if unread and np.isnan(values).all():
                raise CellProblem(distinct.cells[unread[0]], f"is not a {form.kind}.")
        except CellProblem as problem:
            raise self._refusal(name, distinct, problem) from None
        return form, distinct.spread(values)

    def _held_to(self, name: str, form: Form) -> tuple[Form, Any]:
        column = self._frame[name]
        if not isinstance(column, list) and (plain := self._at_once(column, form)):
            return plain
        distinct = self._distinct(name)
        try:
            form, values, unread = self._parse(distinct, form, is_trained=True)
            for place in unread:
                cell = distinct.cells[place]
                if not (form.words and _word_in(spelt(cell).strip(), form)):
                    raise CellProblem(cell, not_of_kind(form))
        except CellProblem as problem:
            raise self._refusal(name, distinct, problem) from None
        return form, distinct.spread(values)

    def _at_once(
        self, column: pd.Series, form: Form, may_be_codes: bool = False
    ) -> tuple[Form, np.ndarray] | None:
        mark = self._context.told["decimal"]
        if self.missing and form.kind != "number":
            return None
        result = converted(column, form, mark, may_be_codes)
        if result is None or not self.missing:
            return result
        form, values = result
        numbers = [each for each in self.missing if isinstance(each, float)]
        is_missing = np.isin(values, np.array(numbers, values.dtype))
        return form, np.where(is_missing, np.nan, values)

    def _parse(
        self, distinct: Distinct, form: Form, is_trained: bool
    ) -> tuple[Form, list[float], list[int]]:
        """The settled form, each cell's value, and the places of the unread cells."""
        readings = []
        unread = []
        is_settled = True
        for place, cell in enumerate(distinct.cells):
            each = read_cell(cell, form, self.missing)
            if each is None:
                unread.append(place)
            elif each is not GAP and each[0] != each[1]:
                is_settled = False
            readings.append(each or GAP)
        if is_settled:
            return form, [each[0] for each in readings], unread
        answer, values = settle(
            distinct.cells, readings, form, self._context, is_trained
        )
        field = QUESTIONS[form.kind].field
        if answer and answer != getattr(form, field):
            form = replace(form, **{field: answer})  # type: ignore[arg-type]
        return form, values, unread

    def _distinct(self, name: str) -> Distinct:
        column = self._frame[name]
        if isinstance(column, list):
            self._require_single_values(name, column)
            return Distinct(column, None)
        if pd.api.types.infer_dtype(column).startswith(ODD_CONTENT):
            self._require_single_values(name, column)
        places, cells = pd.factorize(column)
        return Distinct([*cells.tolist(), None], places % (len(cells) + 1))

    def _require_single_values(self, name: str, column: Any) -> None:
        for place, cell in enumerate(column):
            if cell is None or isinstance(cell, str | float | int):
                continue
            if isinstance(cell, complex):
                raise DataError(
                    f"Complex data not supported: the column {name!r} holds complex"
                    " numbers."
                )
            if isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
                raise CellError(
                    f"Row {self._frame.index[place]} of the column {name!r} holds a"
                    f" {type(cell).__name__}. Images and sequences cannot be in a"
                    " table: each cell of the argument must be a string, a number or a"
                    " date."
                )

    def _categorical(self, name: str, form: Form) -> pd.Categorical:
        texts, places = self.spellings(name, form)
        codes, names = pd.factorize(np.array(texts, object))
        kind = Texts if form.kind == "text" else pd.Categorical
        return kind.from_codes(codes[places], pd.Index(names, dtype=object))

    def _sample(self, distinct: Distinct) -> dict[str, int]:
        """Some of the cells that have a value, with all of the common ones."""
        assert distinct.places is not None
        rows = np.bincount(distinct.places)
        spread = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_CELLS), dtype=int)
        common = np.flatnonzero(rows > len(distinct.places) / _SAMPLE_CELLS)
        counts = distinct.counts(np.union1d(spread, common).tolist())
        return {
            text: count
            for text, count in counts.items()
            if (text in NONE or text not in NO_VALUE)
            and plainly(text) not in self.missing
        }

    def _refusal(
        self, name: str, distinct: Distinct, problem: CellProblem
    ) -> DataError:
        text = spelt(problem.cell).strip()
        place = [spelt(cell).strip() for cell in distinct.cells].index(text)
        if distinct.places is not None:
            place = int((distinct.places == place).argmax())
        shown = quoted(text) if isinstance(problem.cell, str) else text
        row = self._frame.index[place]
        return DataError(
            f"{shown} in row {row} of the column {name!r} {problem}".strip()
        )

    def _proved_by_table(self, question: Question) -> str | None:
        """The answer that the table's columns prove, if they agree.

        A column that is written as it was in training says nothing about the others.
        """
        if question.field not in self._proved:
            answers = {self._frame.attrs.get(question.field)}
            for name, cells in self._heads():
                answer = _proved_by(cells, question)
                if answer != getattr(self._trained.get(name), question.field, None):
                    answers.add(answer)
            answers.discard(None)
            self._proved[question.field] = answers.pop() if len(answers) == 1 else None
        return self._proved[question.field]

    def _heads(self) -> Iterator[tuple[str, list[Any]]]:
        """The first cells of each column that may hold text."""
        width = len(self._frame.columns) + len(self._released)
        rows = min(_SAMPLE_CELLS, _TABLE_SAMPLE_CELLS // width)
        for name, cells in self._released.items():
            yield name, cells[:rows]
        for name, column in self._frame.items():
            if isinstance(column, list):
                yield name, column
            elif column.dtype.kind in "OU":
                yield name, column.iloc[:rows].tolist()


def _words_and_numbers(tokens: Sequence[str]) -> frozenset[str | float]:
    """Each token as text, and as a number if it is one, so that -200 is -200.0 too."""
    both: set[str | float] = set()
    for token in tokens:
        both |= {token.strip(), plainly(token)}
        with suppress(ValueError):
            both.add(float(token.replace(",", ".")))
    return frozenset(both)


def _word_in(text: str, form: Form) -> str:
    """The word that a cell has in place of a value, or else nothing."""
    if text in NO_VALUE or text.lstrip("+-").lower() in ("inf", "infinity"):
        return ""
    return text if is_word(text) or text in form.phrases else ""


def _proved_by(cells: Sequence[Any], question: Question) -> str | None:
    """The only answer under which all of those cells can be read."""
    form = Form("number" if question.field == "decimal" else "date")
    readings = []
    for cell in cells:
        each = read_cell(cell, form, ()) if isinstance(cell, str) else GAP
        if each is None:
            return None
        readings.append(each)
    first, second = proofs(readings)
    return question.answers[second > 0] if bool(first) != bool(second) else None
