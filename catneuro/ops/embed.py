"""Learned vectors for categories, and for the bins of numbers."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import CWriter
from catneuro.network.int8 import Coding, Grid
from catneuro.network.onnx_writer import OnnxWriter, integers
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights

_CATEGORY_DEVIATION = 0.2
_BIN_DEVIATION = 0.02


_C_EMBED = Routine(
    "embed",
    fields="""
    const void *table;
    const float *scales; /* if the table is of bytes */
    const int32_t *levels;
    int columns;
    int width;
    int step; /* 0 for categories */
    """,
    code="""
    /* A category has one row. A number has the rows between the middle and itself. */
    ROUTINE void embed(const embed_args *a, const float *x, float *y)
    {
        for (int i = 0, first = 0; i < a->columns; first += a->levels[i++]) {
            const float position = a->step ? x[i] / (float)a->step : x[i];
            const int middle = a->levels[i] / 2, last = a->levels[i] - 1;
            const int own = (int)position < last ? (int)position : last;
            const int low = a->step && middle < own ? middle : own;
            const int high = a->step && middle > own ? middle - 1 : own;
            for (int j = 0; j < a->width; j++) {
                float sum = 0;
                for (int row = low; row <= high; row++) {
                    const int at = (first + row) * a->width + j;
                    float share = row == own && a->step ? position - (float)own : 1;
                    if (a->step && row < middle) share = row == own ? share - 1 : -1;
                    if (a->scales) {
                        share *= a->scales[j] * (float)((const int8_t *)a->table)[at];
                    } else {
                        share *= ((const float *)a->table)[at];
                    }
                    sum += share;
                }
                *y++ = sum;
            }
        }
    }
    """,
)


@dataclass(frozen=True)
class Embed(Op):
    """A vector for each column of an input, side by side.

    Attributes:
        width: The length of one column's vector.
        levels: How many rows of the table each column has.
        step: 0 if the columns hold categories' codes. Otherwise they hold positions
            among bins, and this many bins are merged into one.
        int8: Whether its table is rounded, and so is stored in bytes.
    """

    kind = "embed"
    resizable = True

    width: int
    levels: tuple[int, ...]
    step: int = 0
    int8: bool = False

    @property
    def first_rows(self) -> list[int]:
        return list(itertools.accumulate(self.levels[:-1], initial=0))

    def output(self, inputs: Types) -> ValueType:
        columns = len(self.levels)
        return ValueType((columns * self.width,), active=columns)

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return {"table": Parameter((sum(self.levels), self.width))}

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        deviation = _BIN_DEVIATION if self.step else _CATEGORY_DEVIATION
        shape = (sum(self.levels), self.width)
        table = deviation * rng.standard_normal(shape, np.float32)
        table[self.first_rows] = 0  # a category that training never saw says nothing
        return {"table": table}

    def macs(self, inputs: Types) -> int:
        return self.output(inputs).size if self.step else 0

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.embeddings import (
            BinEmbedding,
            CategoryEmbedding,
        )

        arguments = {"levels": self.levels, "width": self.width}
        if self.step:
            return TorchForm(BinEmbedding, arguments | {"step": self.step})
        return TorchForm(CategoryEmbedding, arguments)

    def in_int8(self, arrays: Weights, source: Coding | None) -> tuple[Op, Weights]:
        return replace(self, int8=True), {"table": Grid.of(arrays["table"], 1).floats}

    def write_c(self, code: CWriter) -> None:
        table = code.array(self, "table")
        scales = None
        if self.int8:
            table, scales = Grid.of(table, 1)
        code.call(
            _C_EMBED,
            code.source(*self.sources),
            code.target(self),
            table=table,
            scales=scales,
            levels=np.array(self.levels, np.int32),
            columns=len(self.levels),
            width=self.width,
            step=self.step,
        )

    def write_onnx(self, graph: OnnxWriter) -> None:
        (x,) = self.sources
        key = self.key("table")
        if self.int8:
            table = graph.stored_in_int8(key, graph.weights[key], 1)
        else:
            table = graph.stored(key)
        if self.step:
            self._write_bins(graph, x, table)
            return
        rows = graph.cast(x, np.int64)
        if any(self.first_rows):
            rows = graph.node("Add", rows, integers(*self.first_rows))
        graph.node("Flatten", graph.node("Gather", table, rows), name=self.name, axis=1)

    def _passed_bins(self, graph: OnnxWriter, x: str) -> tuple[str, int]:
        """As in `OnnxWriter.passed_bins`, from the positions if need be."""
        if x in graph.passed_bins:
            return graph.passed_bins[x]
        count = max(self.levels) * self.step
        positions = graph.node("Unsqueeze", graph.node("Transpose", x), integers(2))
        beyond = graph.node("Sub", positions, np.arange(count, dtype=np.float32))
        return graph.clip(beyond, 0, 1), count

    def _write_bins(self, graph: OnnxWriter, x: str, table: str) -> None:
        """Each bin's slope times the share of it that is passed, less the middle's.

        Runtimes work out the slopes and the middles once, when they load the file.
        """
        passed, count = self._passed_bins(graph, x)
        levels = integers(*self.levels)
        firsts = integers(*self.first_rows)
        bins = graph.node("Range", *integers(0, count, 1))
        merged = graph.node("Div", bins, np.int64(self.step))
        merged = graph.node("Min", merged, levels[:, None] - 1)
        slopes = graph.node("Gather", table, graph.node("Add", merged, firsts[:, None]))
        slopes = graph.node("Div", slopes, np.float32(self.step))
        sums = graph.node("CumSum", table, np.int64(0), exclusive=1)
        middles = graph.node("Gather", sums, firsts + levels // 2)
        middles = graph.node("Sub", middles, graph.node("Gather", sums, firsts))

        vectors = graph.node("MatMul", passed, slopes)
        by_row = graph.node("Transpose", vectors, perm=[1, 0, 2])
        graph.node(
            "Flatten", graph.node("Sub", by_row, middles), name=self.name, axis=1
        )
