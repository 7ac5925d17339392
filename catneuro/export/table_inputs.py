"""The inputs that a table's encoding gives to the searched network."""

from dataclasses import replace

from catneuro.data.encoding import Encoding
from catneuro.network.network import Network
from catneuro.network.values import Input

NUMBERS = "numbers"
BINS = "bins"
CATEGORIES = "categories"
CROSSES = "crosses"

SPARE = "spare_"
"""In front of the names of the inputs that hold the spare columns."""


def bin_counts(encoding: Encoding) -> tuple[int, ...]:
    return tuple(len(encoding.numbers[place].edges) - 1 for place in encoding.binned)


def category_levels(encoding: Encoding) -> tuple[int, ...]:
    return tuple(column.levels for column in encoding.categories)


def _inputs_of_group(group: Encoding, prefix: str) -> list[Input]:
    bins = bin_counts(group)
    levels = category_levels(group)
    edges = sum(bins) + len(bins)
    inputs = (
        Input(NUMBERS, (group.number_width,), fitted=2 * len(group.numbers)),
        Input(BINS, (len(bins),), levels=bins, ordered=True, fitted=edges),
        Input(CATEGORIES, (len(levels),), levels=levels),
    )
    return [
        replace(each, name=prefix + each.name, optional=bool(prefix)) for each in inputs
    ]


def groups_of(encoding: Encoding) -> dict[str, Encoding]:
    """The main columns and the spare ones, by the prefix of their inputs' names."""
    return {"": encoding.main, SPARE: encoding.spares}


def inputs_of(encoding: Encoding) -> tuple[Input, ...]:
    """The inputs of the searched network, which are the encoder's outputs."""
    inputs = []
    for prefix, group in groups_of(encoding).items():
        inputs += _inputs_of_group(group, prefix)
    levels = tuple(cross.levels for cross in encoding.crosses)
    edges = sum(len(side) for cross in encoding.crosses for side in cross.edges)
    inputs.append(
        Input(CROSSES, (len(levels),), levels=levels, fitted=edges, optional=True)
    )
    return tuple(each for each in inputs if each.width)


def as_read_by(encoding: Encoding, network: Network) -> tuple[Encoding, Network]:
    """Both without the optional inputs that the network does not read."""
    read = {each.name for each in network.used_inputs}
    unread = set()
    if read.isdisjoint([SPARE + NUMBERS, SPARE + BINS]):
        unread |= {column.name for column in encoding.spares.numbers}
    if SPARE + CATEGORIES not in read:
        unread |= {column.name for column in encoding.spares.categories}
    encoding = replace(
        encoding,
        columns=tuple(each for each in encoding.columns if each.name not in unread),
        spare=tuple(name for name in encoding.spare if name not in unread),
        crosses=encoding.crosses if CROSSES in read else (),
    )
    names = {each.name for each in inputs_of(encoding)}
    inputs = tuple(each for each in network.inputs if each.name in names)
    return encoding, replace(network, inputs=inputs)
