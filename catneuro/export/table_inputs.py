"""The inputs that a table's encoding gives to the searched network."""

from catneuro.data.encoding import Encoding
from catneuro.network.values import Input

NUMBERS = "numbers"
BINS = "bins"
CATEGORIES = "categories"


def bin_counts(encoding: Encoding) -> tuple[int, ...]:
    return tuple(len(encoding.numbers[place].edges) - 1 for place in encoding.binned)


def category_levels(encoding: Encoding) -> tuple[int, ...]:
    return tuple(column.levels for column in encoding.categories)


def inputs_of(encoding: Encoding) -> tuple[Input, ...]:
    """The inputs of the searched network, which are the encoder's outputs."""
    bins = bin_counts(encoding)
    levels = category_levels(encoding)
    edges = sum(bins) + len(bins)
    inputs = (
        Input(NUMBERS, (encoding.number_width,), fitted=2 * len(encoding.numbers)),
        Input(BINS, (len(bins),), levels=bins, ordered=True, fitted=edges),
        Input(CATEGORIES, (len(levels),), levels=levels),
    )
    return tuple(each for each in inputs if each.width)
