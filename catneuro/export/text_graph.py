"""From a column of strings to its scores, within an ONNX graph.

It follows `catneuro.data.text.ngrams` step by step. Standard ONNX cannot look into a
string, so two of ONNX Runtime's own operators split it into characters and hash each.
All the rest is arithmetic on integers, which gives the same on every machine.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

from catneuro.data.text import ngrams
from catneuro.data.text.scorer import TextScorer
from catneuro.network.onnx_writer import (
    RUNTIME_DOMAIN,
    TEXT_DOMAIN,
    OnnxWriter,
    Operand,
    integers,
)

_PADDING = "padding"  # no character can be taken for it
_PADDING_CODE = 1 << 22
_END = np.iinfo(np.int32).max


class _Items(NamedTuple):
    """Two vectors: characters' codes or n-grams' hashes, and the row of each."""

    values: str
    rows: str


class _TextWriter:
    """Writes the nodes of one column. All rows' items are in one vector."""

    def __init__(self, graph: OnnxWriter, scorer: TextScorer) -> None:
        self._graph = graph
        self._node = graph.node
        self._scorer = scorer

    def _slice(self, x: str, start: int, end: int = _END, axis: int = 0) -> str:
        return self._node("Slice", x, integers(start), integers(end), integers(axis))

    def _shifted(self, x: str, first: int) -> str:
        """The item before each, with `first` before the first."""
        return self._node("Pad", x, integers(1, -1), np.int64(first))

    def _only(self, items: _Items, wanted: str) -> _Items:
        return _Items(*(self._node("Compress", each, wanted) for each in items))

    def _filled(self, shape: Operand, value: np.generic) -> str:
        filling = numpy_helper.from_array(np.array([value]))
        return self._node("ConstantOfShape", shape, value=filling)

    def _added_up(self, zeros: str, places: str, terms: str) -> str:
        return self._node("ScatterElements", zeros, places, terms, reduction="add")

    def _characters(self, cells: str) -> _Items:
        """The codes of each cell's characters, between two spaces."""
        from sklearn.utils import murmurhash3_32

        node = self._node
        codes = self._scorer.alphabet | {_PADDING: _PADDING_CODE}
        by_hash = {murmurhash3_32(each): code for each, code in codes.items()}
        characters = node(
            "Tokenizer",
            cells,
            domain=RUNTIME_DOMAIN,
            mark=0,
            mincharnum=1,
            pad_value=_PADDING,
            separators=[""],
        )
        characters = self._slice(characters, 0, ngrams.LONGEST, axis=1)
        hashes = node("MurmurHash3", characters, domain=RUNTIME_DOMAIN, positive=0)
        matrix = node(
            "LabelEncoder",
            self._graph.cast(hashes, np.int64),
            domain=TEXT_DOMAIN,
            keys_int64s=sorted(by_hash),
            values_int64s=[by_hash[key] for key in sorted(by_hash)],
            default_int64=ngrams.UNKNOWN,
        )
        matrix = node("Pad", matrix, integers(0, 1, 0, 1), np.int64(ngrams.SPACE))
        is_real = node("Less", matrix, np.int64(_PADDING_CODE))
        rows = node("Gather", node("NonZero", is_real), np.int64(0))
        codes_in_line = node("Compress", matrix, node("Reshape", is_real, integers(-1)))
        return _Items(codes_in_line, rows)

    def _with_single_spaces(self, codes: _Items) -> _Items:
        node = self._node
        before = self._shifted(codes.values, ngrams.SPACE)
        sizes = node("Add", node("Abs", codes.values), node("Abs", before))
        new_rows = node("Sub", codes.rows, self._shifted(codes.rows, -1))
        return self._only(codes, self._graph.cast(node("Add", sizes, new_rows), bool))

    def _extended(self, hashes: str, following: str) -> str:
        node = self._node
        moved = node("Mul", hashes, np.int64(ngrams.MULTIPLIER))
        return node("Mod", node("Add", moved, following), np.int64(ngrams.MODULUS))

    def _words(self, codes: _Items) -> _Items:
        node = self._node
        codes_before = self._shifted(codes.values, ngrams.SPACE)
        lowest = node("Min", codes.values, codes_before)
        goes_on = node("Greater", lowest, np.int64(ngrams.SPACE))
        is_in_word = self._graph.cast(codes.values, bool)
        goes_on = node("Compress", goes_on, is_in_word)
        letters = self._only(codes, is_in_word)
        begins = node("Not", goes_on)
        starts = node("Reshape", node("NonZero", begins), integers(-1))
        words = node("Sub", self._running_count(begins), np.int64(1))
        places = self._running_count(node("Or", begins, goes_on))
        along = node("Sub", places, node("Gather", starts, words))
        factors = np.roll(ngrams.PLACE_FACTORS, 1)  # since `along` counts from 1
        along = node("Mod", along, np.int64(len(factors)))
        terms = node("Mul", letters.values, node("Gather", factors, along))
        sums = self._added_up(node("Sub", starts, starts), words, terms)
        hashes = node("Mod", sums, np.int64(ngrams.MODULUS))
        return _Items(hashes, node("Gather", letters.rows, starts))

    def _running_count(self, flags: str) -> str:
        return self._node("CumSum", self._graph.cast(flags, np.int64), np.int64(0))

    def _runs(self, items: _Items, firsts: str, length: int) -> _Items:
        """The hash of each run of so many items that lies within one row."""
        hashes = firsts
        for further in range(1, length):
            following = self._slice(items.values, further)
            hashes = self._extended(self._slice(hashes, 0, -1), following)
        rows = self._slice(items.rows, length - 1)
        is_whole = self._node("Equal", rows, self._slice(items.rows, 0, 1 - length))
        return self._only(_Items(hashes, rows), is_whole)

    def _ngrams(self, cells: str) -> _Items:
        codes = self._with_single_spaces(self._characters(cells))
        words = self._words(codes)
        firsts = self._node("Add", codes.values, np.int64(ngrams.MULTIPLIER))
        pairs = self._runs(words, words.values, 2)
        runs = self._runs(codes, firsts, ngrams.RUN_LENGTH)
        both = zip(words, pairs, runs, strict=True)
        return _Items(*(self._node("Concat", *each, axis=0) for each in both))

    def _table_rows(self, hashes: str) -> str:
        """The table's row for each hash, counted from 1, or else 0.

        Runtimes spread the buckets out once, when they load the file.
        """
        node = self._node
        buckets = self._scorer.buckets
        nothing = self._filled(integers(ngrams.BUCKETS), np.int32(0))
        numbers = node("Range", *np.array([1, len(buckets) + 1, 1], np.int32))
        by_bucket = node("ScatterElements", nothing, self._rising(buckets), numbers)
        return node("Gather", by_bucket, node("Mod", hashes, np.int64(ngrams.BUCKETS)))

    def _rising(self, numbers: np.ndarray) -> str:
        """Rising numbers, stored as the steps between them, which take few bytes."""
        return self._node(
            "CumSum", np.diff(numbers, prepend=0).astype(np.int64), np.int64(0)
        )

    def _table(self) -> str:
        """A row for each bucket, below one of zeros. Zeros are not stored."""
        node = self._node
        table = np.pad(self._scorer.table, [(1, 0), (0, 0)])
        if table.shape[1] == 1:
            return node("Cast", table, to=TensorProto.FLOAT)
        places = np.flatnonzero(table)
        weights = node("Cast", table.flat[places], to=TensorProto.FLOAT)
        zeros = self._filled(integers(table.size), np.float32(0))
        spread = node("ScatterElements", zeros, self._rising(places), weights)
        return node("Reshape", spread, integers(*table.shape))

    def scores(self, cells: str) -> str:
        node = self._node
        bias = self._scorer.bias
        found = self._ngrams(cells)
        rows = node("Shape", cells)
        ones = self._filled(node("Shape", found.rows), np.float32(1))
        lengths = self._added_up(self._filled(rows, np.float32(0)), found.rows, ones)
        lengths = node("Unsqueeze", lengths, integers(1))

        table_rows = self._table_rows(found.values)
        known = self._only(
            _Items(table_rows, found.rows), self._graph.cast(table_rows, bool)
        )
        terms = node("Gather", self._table(), known.values)
        places = node("Unsqueeze", known.rows, integers(1))
        places = node("Expand", places, integers(1, len(bias)))
        zeros = node("Mul", lengths, np.zeros_like(bias))
        sums = self._added_up(zeros, places, terms)
        roots = node("Sqrt", node("Max", lengths, np.float32(1)))
        scores = node("Add", node("Div", sums, roots), bias)
        logarithms = node("Log", node("Add", lengths, np.float32(1)))
        return node("Concat", logarithms, scores, axis=1)


def write_scores(graph: OnnxWriter, scorer: TextScorer, cells: str) -> str:
    """From a vector of strings to a matrix with a row of scores for each."""
    return _TextWriter(graph, scorer).scores(cells)
