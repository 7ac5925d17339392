"""What is fitted to each column: its scale, its bins and its categories."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf

from catneuro.data.cells import Form, Values
from catneuro.data.personal import DIGEST_PREFIX, digest
from catneuro.data.spelling import MISSING, loosely, plainly, trimmed
from catneuro.data.text.scorer import TextScorer

LARGEST = 1e30  # anything beyond counts as infinite


@dataclass(frozen=True)
class Column:
    """One input of a model.

    Attributes:
        name: As the table spelt it.
        form: How its cells are read.
        origin: Taken off a number at full precision. All that follows is in float32.
        centre: The usual number, which also stands in for a missing one.
        scale: The usual distance from the centre.
        span: Round figures at or beyond the least and the greatest number seen.
        flagged: Whether an input says that the cell is missing.
        periods_s: The cycles, such as the day, whose phase is an input.
        edges: The edges of its bins.
        codes: Each category's code by its spelling. Rare and unknown ones are 0.
        score_of: If set, it is a score of the text in the column of that name.
        score: Its place among that text's scores.
    """

    name: str
    form: Form = field(default_factory=Form)
    origin: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    span: tuple[float, float] | None = None
    flagged: bool = False
    periods_s: tuple[float, ...] = ()
    edges: tuple[float, ...] = ()
    codes: dict[str, int] = field(default_factory=dict)
    score_of: str | None = None
    score: int = 0

    @property
    def source(self) -> str:
        """The table's column that it is read from."""
        return self.score_of or self.form.words_of or self.name

    @property
    def levels(self) -> int:
        return max(self.codes.values()) + 1

    @cached_property
    def has_digests(self) -> bool:
        """Whether some of `codes` are stored under a digest of their text."""
        return any(each.startswith(DIGEST_PREFIX) for each in self.codes)

    @cached_property
    def _by_loose_spelling(self) -> dict[str, str]:
        return {loosely(each): each for each in reversed(self.codes)}

    def known_as(self, text: str) -> str:
        """The spelling under which `codes` has that category, if it has it."""
        if text in self.codes:
            return text
        for spelling in (trimmed(text), plainly(text)):
            if spelling in self.codes:
                return spelling
        if self.has_digests and (hidden := digest(text)) in self.codes:
            return hidden
        otherwise = "" if trimmed(text) in MISSING else text
        return self._by_loose_spelling.get(loosely(text), otherwise)

    def code_of(self, text: str) -> int:
        return self.codes.get(self.known_as(text), 0)

    def as_doubles(self, values: Values) -> np.ndarray:
        """Numbers as they are, and categories as their codes."""
        if isinstance(values, pd.Categorical):
            codes = [self.code_of(each) for each in values.categories.tolist()]
            return np.array(codes, float)[values.codes]
        return np.asarray(values, float)

    def as_floats(self, values: Values) -> np.ndarray:
        """The column as the first operation of a network takes it."""
        from_origin = self.as_doubles(values) - self.origin
        return from_origin.clip(-LARGEST, LARGEST).astype(np.float32)


@dataclass(frozen=True)
class Cross:
    """Two columns as one category: the cell of a grid in which a row lies.

    Attributes:
        names: Those of two columns, neither of them spare.
        edges: For each, the rising edges of its cells, as values of `Encoding.matrix`.
            A value's cell is the number of edges below it, and NaN is in the first.
    """

    names: tuple[str, str]
    edges: tuple[tuple[float, ...], tuple[float, ...]]

    @property
    def levels(self) -> int:
        return (len(self.edges[0]) + 1) * (len(self.edges[1]) + 1)


@dataclass(frozen=True)
class Encoding:
    """The columns that a model reads.

    They give these inputs, in order: scaled numbers, flags of missing cells, waves of
    dates, positions in bins, and categories. A text's scores are among the numbers.
    The spare columns then give the same, and the crosses come last.

    Attributes:
        columns: In the order of `matrix`.
        scorers: For each column of text. A model's file has them in its graph and not
            in its description, so an encoding that was read from one has none.
        spare: The names of the columns that probably say nothing. A network reads them
            through inputs of their own, or not at all.
        crosses: Pairs of columns that a network may also read as categories.
    """

    columns: tuple[Column, ...]
    scorers: Annotated[dict[str, InstanceOf[TextScorer]], Field(exclude=True)] = field(
        default_factory=dict, compare=False, repr=False
    )
    spare: tuple[str, ...] = ()
    crosses: tuple[Cross, ...] = ()

    @cached_property
    def main(self) -> "Encoding":
        """Only the columns that are not spare."""
        spare = set(self.spare)
        return Encoding(tuple(each for each in self.columns if each.name not in spare))

    @cached_property
    def spares(self) -> "Encoding":
        """Only the spare columns."""
        spare = set(self.spare)
        return Encoding(tuple(each for each in self.columns if each.name in spare))

    @cached_property
    def places(self) -> dict[str, int]:
        """Each column's place by its name."""
        return {column.name: place for place, column in enumerate(self.columns)}

    @cached_property
    def crossed(self) -> list[Column]:
        """The two columns of each cross, one cross after another."""
        names = (name for cross in self.crosses for name in cross.names)
        return [self.columns[self.places[name]] for name in names]

    @cached_property
    def texts(self) -> list[str]:
        """The table's columns that are read as text."""
        sources = (column.score_of for column in self.columns)
        return list(dict.fromkeys(name for name in sources if name is not None))

    @cached_property
    def text_weights(self) -> int:
        """The learned numbers that turn text into scores, before the network."""
        return sum(self.scorers[name].weight_count for name in self.texts)

    @cached_property
    def without_text(self) -> "Encoding":
        columns = tuple(each for each in self.columns if each.score_of is None)
        return replace(self, columns=columns)

    @cached_property
    def numbers(self) -> list[Column]:
        return [column for column in self.columns if not column.codes]

    @cached_property
    def categories(self) -> list[Column]:
        return [column for column in self.columns if column.codes]

    @cached_property
    def flagged(self) -> list[int]:
        """Places among the numbers, as are `binned` and those of `waves`."""
        return [place for place, column in enumerate(self.numbers) if column.flagged]

    @cached_property
    def binned(self) -> list[int]:
        return [place for place, column in enumerate(self.numbers) if column.edges]

    @cached_property
    def waves(self) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The place, the turns in a second and the shift of each wave.

        Each period of each date has a sine and a cosine.
        """
        places = [at for at, each in enumerate(self.numbers) for _ in each.periods_s]
        speeds = [1 / period for each in self.numbers for period in each.periods_s]
        shifts = np.repeat(np.array([0, 0.25], np.float32), len(places))
        return places * 2, np.array(speeds * 2, np.float32), shifts

    @property
    def number_width(self) -> int:
        return len(self.numbers) + len(self.flagged) + len(self.waves[0])

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        centres = np.array([each.centre for each in self.numbers], np.float32)
        scales = np.array([each.scale for each in self.numbers], np.float32)
        return centres, scales

    def matrix(self, values: Mapping[str, Values], rows: np.ndarray) -> np.ndarray:
        """Those rows as floats, with a column for each of `columns`."""
        matrix = np.empty((len(rows), len(self.columns)), np.float32)
        for place, column in enumerate(self.columns):
            matrix[:, place] = column.as_floats(values[column.name][rows])
        return matrix
