"""A table's encoding."""

import numpy as np

from catneuro.data.encoding import CLIP_AT, LINEAR_UP_TO, Encoding
from catneuro.data.rows import Rows
from catneuro.network.values import Input

NUMBERS = "numbers"
BINS = "bins"
CATEGORIES = "categories"


def inputs_of(encoding: Encoding) -> tuple[Input, ...]:
    """The units into which a network's input falls."""
    bins = tuple(len(encoding.numbers[place].edges) - 1 for place in encoding.binned)
    levels = tuple(column.levels for column in encoding.categories)
    units = (
        Input(NUMBERS, (encoding.number_width,), fitted=2 * len(encoding.numbers)),
        Input(
            BINS, (len(bins),), levels=bins, ordered=True, fitted=sum(bins) + len(bins)
        ),
        Input(CATEGORIES, (len(levels),), levels=levels),
    )
    return tuple(unit for unit in units if unit.width)


def _encode_numbers(self: Encoding, raw: np.ndarray) -> np.ndarray:
    """A row of `raw`, and of the result, is a column of the table."""
    centres, scales = (each[:, None] for each in self.scaling)
    missing = np.isnan(raw)
    filled = np.where(missing, centres, raw)
    with np.errstate(over="ignore"):
        standard = ((filled - centres) / scales).clip(-CLIP_AT, CLIP_AT)
    inner = standard.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
    scaled = inner + np.sign(standard) * np.log(1 + np.abs(standard - inner))
    places, speeds, shifts = self.waves
    turns = filled[places] * speeds[:, None]
    waves = np.sin((turns - np.floor(turns) + shifts[:, None]) * np.float32(2 * np.pi))
    edges = {place: self.numbers[place].edges for place in self.binned}
    positions = [
        np.interp(filled[place], each, np.arange(len(each)))
        for place, each in edges.items()
    ]
    return np.vstack(
        [scaled, missing[self.flagged], waves, *positions], dtype=np.float32
    )


def encoded(encoding: Encoding, rows: Rows) -> Rows:
    """Rows of `Encoding.matrix` as the network's inputs."""
    coded = np.array([bool(column.codes) for column in encoding.columns])
    numbers = _encode_numbers(encoding, rows.dense[:, ~coded].T).T
    return rows._replace(
        dense=np.ascontiguousarray(np.hstack([numbers, rows.dense[:, coded]]))
    )
