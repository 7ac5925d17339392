"""Pairs of a table's columns as categories."""

from dataclasses import dataclass

import numpy as np

from catneuro.network.c.basics import FLOAT_BITS
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import CWriter
from catneuro.network.onnx_writer import OnnxWriter
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType

_C_CROSS = Routine(
    "cross_pairs",
    needs=(FLOAT_BITS,),
    fields="const float *edges;\nconst uint16_t *counts;\nint pairs;",
    code="""
    ROUTINE void cross_pairs(const cross_pairs_args *a, const float *x, float *y)
    {
        const float *edges = a->edges;
        int code = 0;
        for (int i = 0; i < 2 * a->pairs; edges += a->counts[i++]) {
            code = i % 2 ? code * (a->counts[i] + 1) : 0;
            for (int j = 0; j < a->counts[i]; j++) {
                code += !is_missing(x[i]) && x[i] > edges[j];
            }
            y[i / 2] = (float)code;
        }
    }
    """,
)


@dataclass(frozen=True)
class CrossPairs(Op):
    """A code for the cell of a grid in which each two successive columns lie.

    A column's place in the grid is the number of its edges that are below it, or 0 for
    NaN. The edges are fitted to the table, and lie end to end.

    Attributes:
        counts: How many edges each column has.
    """

    kind = "cross"

    counts: tuple[int, ...]

    @property
    def columns(self) -> np.ndarray:
        """The column of each edge."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def steps(self) -> np.ndarray:
        """For each edge and pair, what passing that edge adds to the pair's code."""
        by_column = np.zeros((len(self.counts), len(self.counts) // 2), np.int64)
        for pair, second in enumerate(self.counts[1::2]):
            by_column[2 * pair : 2 * pair + 2, pair] = (second + 1, 1)
        return by_column[self.columns]

    def output(self, inputs: Types) -> ValueType:
        return ValueType((len(self.counts) // 2,))

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return {"edges": Parameter((sum(self.counts),), learned=False)}

    def weight_count(self, inputs: Types) -> int:
        return sum(self.counts)

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import GridCodes

        return TorchForm(GridCodes, {"counts": self.counts})

    def write_onnx(self, graph: OnnxWriter) -> None:
        x = graph.node("Gather", *self.sources, self.columns, axis=1)
        passed = graph.node("Greater", x, graph.stored(self.key("edges")))
        steps = graph.cast(graph.constant(f"{self.name}.steps", self.steps), np.float32)
        graph.node("MatMul", graph.cast(passed, np.float32), steps, name=self.name)

    def write_c(self, code: CWriter) -> None:
        code.call(
            _C_CROSS,
            code.source(*self.sources),
            code.target(self),
            edges=code.array(self, "edges"),
            counts=np.array(self.counts, np.uint16),
            pairs=len(self.counts) // 2,
        )
