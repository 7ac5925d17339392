"""Learned vectors for categories, and for the bins of numbers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import CWriter
from catneuro.network.int8 import Coding, Grid
from catneuro.network.onnx_writer import OnnxWriter, integers
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights

_CATEGORY_DEVIATION = 0.2
_BIN_DEVIATION = 0.02


class CategoryEmbedding(nn.Module):
    """A vector for each column's category. The columns share one table, end to end."""

    first_rows: Tensor

    def __init__(self, levels: Sequence[int], width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(sum(levels), width))
        first_rows = torch.tensor([0, *levels[:-1]]).cumsum(0)
        self.register_buffer("first_rows", first_rows, persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        rows = codes.long() + self.first_rows
        return nn.functional.embedding(rows, self.table).flatten(1)


class BinEmbedding(nn.Module):
    """A piecewise-linear vector function of each column's position among its bins.

    `step` bins are merged into one. Each row of the table is the slope along one merged
    bin, and the function is zero at the middle edge (after Gorishniy et al. 2022).
    """

    rows: Tensor
    lower_edges: Tensor
    below_middle: Tensor

    def __init__(self, levels: Sequence[int], width: int, step: int) -> None:
        super().__init__()
        self.step = step
        self.table = nn.Parameter(torch.zeros(sum(levels), width))
        # A column with fewer bins than the most repeats its last, and never enters it.
        counts = torch.tensor(levels)[:, None]
        bins = torch.arange(max(levels))
        rows = counts.cumsum(0) - counts + torch.minimum(bins, counts - 1)
        lower_edges = torch.where(bins < counts, bins, torch.inf)
        below_middle = (bins < counts // 2).float()
        self.register_buffer("rows", rows, persistent=False)
        self.register_buffer("lower_edges", lower_edges, persistent=False)
        self.register_buffer("below_middle", below_middle, persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        passed = (positions[:, :, None] / self.step - self.lower_edges).clamp(0, 1)
        slopes = nn.functional.embedding(self.rows, self.table)
        vectors = torch.einsum("ncb,cbw->ncw", passed - self.below_middle, slopes)
        return vectors.flatten(1)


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
            vectors = self._write_bins(graph, x, table)
        else:
            vectors = graph.node("Gather", table, self._write_rows(graph, x))
        graph.node("Flatten", vectors, name=self.name, axis=1)

    def _write_rows(self, graph: OnnxWriter, level: str) -> str:
        codes = graph.cast(level, np.int64)
        return graph.node("Add", codes, integers(*self.first_rows))

    def _write_bins(self, graph: OnnxWriter, x: str, table: str) -> str:
        position = graph.node("Div", x, np.float32(self.step))
        last_bins = np.array(self.levels, np.float32) - 1
        level = graph.node("Min", graph.node("Floor", position), last_bins)
        rows = self._write_rows(graph, level)
        along = graph.node("Unsqueeze", graph.node("Sub", position, level), integers(2))
        rise = graph.node("Mul", graph.node("Gather", table, rows), along)
        # The sums run on through all columns, so each takes off that at its middle.
        # Runtimes work out both once, when they load the file.
        sums = graph.node("CumSum", table, np.int64(0), exclusive=1)
        middle_rows = integers(*self.first_rows) + integers(*self.levels) // 2
        middles = graph.node("Gather", sums, middle_rows)
        heights = graph.node("Sub", graph.node("Gather", sums, rows), middles)
        return graph.node("Add", heights, rise)
