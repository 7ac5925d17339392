"""A table's fitted encoding as the first operations of a network.

Training runs these operations once over the rows, and every export writes them in front
of the searched network. So each encoding is defined only in `catneuro/ops/encode.py`.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from catneuro.data.encoding import LARGEST, Column, Encoding
from catneuro.data.rows import Rows
from catneuro.export.table_inputs import (
    BINS,
    CATEGORIES,
    CROSSES,
    NUMBERS,
    bin_counts,
    category_levels,
    groups_of,
    inputs_of,
)
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input, Weights
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cross import CrossPairs
from catneuro.ops.encode import (
    Bin,
    FlagMissing,
    Impute,
    KnownCodes,
    Phases,
    Select,
    Standardise,
)

RAW = "raw"
"""The value that holds `Encoding.matrix`: a float for each column that is read."""


_CHUNK_CELLS = 1_000_000


class TableBuilder(Builder):
    """Builds a whole model, in which each operation comes with its arrays."""

    def __init__(self, *sources: Input) -> None:
        super().__init__(sources)
        self.weights: Weights = {}

    def add_fitted(self, op: Op, **arrays: np.ndarray) -> Parts:
        self.weights |= {op.key(part): array for part, array in arrays.items()}
        return self.add(op)

    def add_network(self, network: Network, weights: Weights) -> Parts:
        """Its inputs must be there already."""
        self.weights |= weights
        for op in network.ops:
            value = self.add(op)
        return value

    def _select(self, name: str, source: Parts, columns: Sequence[int]) -> Parts:
        if list(columns) == list(range(self.size(source))):
            return source
        return self.add(Select(name, source, tuple(columns)))

    def add_encoder(self, encoding: Encoding) -> None:
        """From the value `RAW` to each of `inputs_of(encoding)`."""
        matrices = {}
        for name, columns in raw_matrices(encoding).items():
            places = [encoding.places[column.name] for column in columns]
            matrices[name] = self._select(f"raw_{name}", (RAW,), places)
        self.add_encodings(encoding, matrices)

    def add_encodings(self, encoding: Encoding, matrices: Mapping[str, Parts]) -> None:
        """From the values that hold `raw_matrices` to each of `inputs_of(encoding)`."""
        for prefix, group in groups_of(encoding).items():
            if group.numbers:
                self._add_numbers(group, matrices[prefix + NUMBERS], prefix)
            name = prefix + CATEGORIES
            if group.categories and name not in self.types:
                self.add(KnownCodes(name, matrices[name], category_levels(group)))
        if sides := [side for cross in encoding.crosses for side in cross.edges]:
            crossing = CrossPairs(CROSSES, matrices[CROSSES], tuple(map(len, sides)))
            self.add_fitted(crossing, edges=np.concatenate(sides, dtype=np.float32))

    def _add_numbers(self, group: Encoding, raw: Parts, prefix: str) -> None:
        centres, scales = group.scaling
        imputing = Impute(f"{prefix}filled", raw, LARGEST)
        filled = self.add_fitted(imputing, centres=centres)
        dates, speeds, shifts = group.waves
        name = prefix + ("standard" if group.flagged or dates else NUMBERS)
        parts = self.add_fitted(
            Standardise(name, filled), centres=centres, scales=scales
        )
        if group.flagged:
            gappy = self._select(f"{prefix}with_gaps", raw, group.flagged)
            parts += self.add(FlagMissing(f"{prefix}missing", gappy))
        if dates:
            seconds = self._select(f"{prefix}seconds", filled, dates)
            phases = Phases(f"{prefix}phases", seconds)
            parts += self.add_fitted(phases, speeds=speeds, shifts=shifts)
        self.whole(prefix + NUMBERS, parts)
        if group.binned:
            numbers = self._select(f"{prefix}to_bin", filled, group.binned)
            edges = [group.numbers[place].edges for place in group.binned]
            bins = Bin(prefix + BINS, numbers, bin_counts(group))
            self.add_fitted(bins, edges=np.concatenate(edges, dtype=np.float32))


def raw_matrices(encoding: Encoding) -> dict[str, list[Column]]:
    """The columns that each input is made of, by its name. Bins use the numbers'."""
    matrices = {}
    for prefix, group in groups_of(encoding).items():
        matrices[prefix + NUMBERS] = group.numbers
        matrices[prefix + CATEGORIES] = group.categories
    matrices[CROSSES] = encoding.crossed
    return {name: columns for name, columns in matrices.items() if columns}


def _encoder(encoding: Encoding) -> TableBuilder:
    builder = TableBuilder(Input(RAW, (len(encoding.columns),)))
    builder.add_encoder(encoding)
    return builder


def with_encoder(
    encoding: Encoding, network: Network, weights: Weights
) -> tuple[Network, Weights]:
    """One network from `RAW` to the outputs. Encodings that it does not read go."""
    builder = _encoder(encoding)
    builder.add_network(network, weights)
    return builder.network(network.kept), builder.weights


def from_raw_matrices(
    encoding: Encoding, network: Network, weights: Weights
) -> tuple[Network, Weights]:
    """As `with_encoder`, but with an input for each of `raw_matrices`, in their order.

    Categories' codes must be sound already, and are not checked.
    """
    sources = {
        name: Input(
            name if name.endswith(CATEGORIES) else f"raw_{name}", (len(columns),)
        )
        for name, columns in raw_matrices(encoding).items()
    }
    builder = TableBuilder(*sources.values())
    builder.add_encodings(
        encoding, {key: (each.name,) for key, each in sources.items()}
    )
    builder.add_network(network, weights)
    return builder.network(network.kept), builder.weights


def encoded(encoding: Encoding, rows: Rows) -> Rows:
    """Rows that hold `Encoding.matrix`, as the inputs of the searched network."""
    import torch

    from catneuro.network.module import NetworkModule

    builder = _encoder(encoding)
    builder.whole("encoded", tuple(each.name for each in inputs_of(encoding)))
    network = builder.network()
    module = NetworkModule(network, builder.weights)
    dense = np.empty((rows.size, *network.output_shape), np.float32)
    step = max(1, _CHUNK_CELLS // dense.shape[1])
    for start in range(0, rows.size, step):
        chunk = slice(start, start + step)
        dense[chunk] = module(torch.from_numpy(rows.dense[chunk])).numpy()
    return rows._replace(dense=dense)
