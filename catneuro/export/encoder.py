"""A table's fitted encoding as the first operations of a network.

Training runs these operations once over the rows, and every export writes them in front
of the searched network. So each encoding is defined only in `catneuro/ops/encode.py`.
"""

from collections.abc import Sequence

import numpy as np

from catneuro.data.encoding import LARGEST, Encoding
from catneuro.data.rows import Rows
from catneuro.export.table_inputs import (
    BINS,
    CATEGORIES,
    NUMBERS,
    bin_counts,
    category_levels,
    inputs_of,
)
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input, Weights
from catneuro.ops.builder import Builder, Parts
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

RAW_NUMBERS = "raw_numbers"
"""Those of its columns that are no categories."""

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
        coded = np.array([bool(column.codes) for column in encoding.columns])
        if encoding.numbers:
            places = np.flatnonzero(~coded).tolist()
            self.add_numbers(encoding, self._select(RAW_NUMBERS, (RAW,), places))
        if encoding.categories:
            codes = self._select("raw_codes", (RAW,), np.flatnonzero(coded).tolist())
            self.add(KnownCodes(CATEGORIES, codes, category_levels(encoding)))

    def add_numbers(self, encoding: Encoding, raw: Parts) -> None:
        """From the columns that are no categories to the inputs made of them."""
        centres, scales = encoding.scaling
        filled = self.add_fitted(Impute("filled", raw, LARGEST), centres=centres)
        dates, speeds, shifts = encoding.waves
        name = "standard" if encoding.flagged or dates else NUMBERS
        parts = self.add_fitted(
            Standardise(name, filled), centres=centres, scales=scales
        )
        if encoding.flagged:
            gappy = self._select("with_gaps", raw, encoding.flagged)
            parts += self.add(FlagMissing("missing", gappy))
        if dates:
            seconds = self._select("seconds", filled, dates)
            phases = Phases("phases", seconds)
            parts += self.add_fitted(phases, speeds=speeds, shifts=shifts)
        self.whole(NUMBERS, parts)
        if encoding.binned:
            numbers = self._select("to_bin", filled, encoding.binned)
            edges = [encoding.numbers[place].edges for place in encoding.binned]
            bins = Bin(BINS, numbers, bin_counts(encoding))
            self.add_fitted(bins, edges=np.concatenate(edges, dtype=np.float32))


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


def with_number_encoder(
    encoding: Encoding, network: Network, weights: Weights
) -> tuple[Network, Weights]:
    """As `with_encoder`, from `RAW_NUMBERS` and from codes that need no check."""
    builder = TableBuilder(
        Input(RAW_NUMBERS, (len(encoding.numbers),)),
        Input(CATEGORIES, (len(encoding.categories),)),
    )
    if encoding.numbers:
        builder.add_numbers(encoding, (RAW_NUMBERS,))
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
