"""Operations that turn a table's raw numbers into what a network learns from.

They learn nothing by gradient. Their arrays are fitted to the table before the search,
so `start` does not give them: `catneuro.export.encoder` does.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catneuro.network.c.basics import FLOAT_BITS, LOGARITHM
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import CWriter
from catneuro.network.onnx_writer import OnnxWriter, integers
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType

LINEAR_UP_TO = 4.0  # standard deviations, beyond which a number grows as its logarithm
CLIP_AT = 1e4  # standard deviations


@dataclass(frozen=True)
class _PerColumn(Op):
    """It has a fitted number for each column under each of `parts`."""

    parts: ClassVar[tuple[str, ...]]

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return dict.fromkeys(self.parts, Parameter(inputs[0].shape, learned=False))

    def _arrays(self, graph: OnnxWriter) -> list[np.ndarray]:
        return [graph.weights[self.key(part)] for part in self.parts]

    def _call(self, code: CWriter, routine: Routine, **fields: float) -> None:
        x = code.source(*self.sources)
        arrays = {part: code.array(self, part) for part in self.parts}
        code.call(routine, x, code.target(self), count=x.size, **arrays, **fields)


_C_SELECT = Routine(
    "pick_columns",
    fields="const uint16_t *columns;\nint count;",
    code="""
    ROUTINE void pick_columns(const pick_columns_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) y[i] = x[a->columns[i]];
    }
    """,
)


@dataclass(frozen=True)
class Select(Op):
    """Some columns of a value, which may repeat."""

    kind = "select"

    columns: tuple[int, ...]

    def output(self, inputs: Types) -> ValueType:
        return ValueType((len(self.columns),))

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import select

        return TorchForm(select, {"columns": self.columns})

    def write_onnx(self, graph: OnnxWriter) -> None:
        columns = integers(*self.columns)
        graph.node("Gather", *self.sources, columns, name=self.name, axis=1)

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        columns = np.array(self.columns, np.uint16)
        code.call(_C_SELECT, x, code.target(self), columns=columns, count=len(columns))


_C_FLAG = Routine(
    "flag_missing",
    needs=(FLOAT_BITS,),
    in_place=True,
    fields="int count;",
    code="""
    ROUTINE void flag_missing(const flag_missing_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) y[i] = (float)is_missing(x[i]);
    }
    """,
)


@dataclass(frozen=True)
class FlagMissing(Op):
    """1 where a number is NaN, and else 0."""

    kind = "flag_missing"

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import is_missing

        return TorchForm(is_missing)

    def write_onnx(self, graph: OnnxWriter) -> None:
        graph.cast(graph.node("IsNaN", *self.sources), np.float32, name=self.name)

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        code.call(_C_FLAG, x, code.target(self), count=x.size)


_C_IMPUTE = Routine(
    "impute",
    needs=(FLOAT_BITS,),
    in_place=True,
    fields="const float *centres;\nfloat largest;\nint count;",
    code="""
    ROUTINE void impute(const impute_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) {
            const float filled = is_missing(x[i]) ? a->centres[i] : x[i];
            y[i] = clamp(filled, -a->largest, a->largest);
        }
    }
    """,
)


@dataclass(frozen=True)
class Impute(_PerColumn):
    """Makes every number finite."""

    kind = "impute"
    parts = ("centres",)

    largest: float

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import Imputer

        return TorchForm(Imputer, {"columns": inputs[0].size, "largest": self.largest})

    def write_onnx(self, graph: OnnxWriter) -> None:
        (x,) = self.sources
        filled = graph.node("Where", graph.node("IsNaN", x), *self._arrays(graph), x)
        graph.clip(filled, -self.largest, self.largest, name=self.name)

    def write_c(self, code: CWriter) -> None:
        self._call(code, _C_IMPUTE, largest=self.largest)


_C_STANDARDISE = Routine(
    "standardise",
    needs=(LOGARITHM,),
    in_place=True,
    fields="const float *centres;\nconst float *scales;\nint count;",
    code=f"""
    ROUTINE void standardise(const standardise_args *a, const float *x, float *y)
    {{
        const float linear_up_to = {LINEAR_UP_TO}f, clip_at = {CLIP_AT}f;
        for (int i = 0; i < a->count; i++) {{
            const float standard = (x[i] - a->centres[i]) / a->scales[i];
            float size = clamp(standard < 0 ? -standard : standard, 0, clip_at);
            if (size > linear_up_to) {{
                size = linear_up_to + logarithm(1 + size - linear_up_to);
            }}
            y[i] = standard < 0 ? -size : size;
        }}
    }}
    """,
)


@dataclass(frozen=True)
class Standardise(_PerColumn):
    """Numbers in standard deviations from their centres."""

    kind = "standardise"
    parts = ("centres", "scales")

    def weight_count(self, inputs: Types) -> int:
        return 2 * inputs[0].size

    def macs(self, inputs: Types) -> int:
        return inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import Standardiser

        limits = {"linear_up_to": LINEAR_UP_TO, "clip_at": CLIP_AT}
        return TorchForm(Standardiser, {"columns": inputs[0].size, **limits})

    def write_onnx(self, graph: OnnxWriter) -> None:
        centres, scales = self._arrays(graph)
        centred = graph.node("Sub", *self.sources, centres)
        standard = graph.clip(graph.node("Div", centred, scales), -CLIP_AT, CLIP_AT)
        inner = graph.clip(standard, -LINEAR_UP_TO, LINEAR_UP_TO)
        beyond = graph.node("Abs", graph.node("Sub", standard, inner))
        logarithm = graph.node("Log", graph.node("Add", beyond, np.float32(1)))
        signed = graph.node("Mul", graph.node("Sign", standard), logarithm)
        graph.node("Add", inner, signed, name=self.name)

    def write_c(self, code: CWriter) -> None:
        self._call(code, _C_STANDARDISE)


_C_PHASES = Routine(
    "phases",
    needs=(FLOAT_BITS,),
    in_place=True,
    fields="const float *speeds;\nconst float *shifts;\nint count;",
    code="""
    /* The sine of a number of turns, by its Taylor series. */
    ROUTINE void phases(const phases_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) {
            float turns = clamp(x[i] * a->speeds[i], -4194303, 4194303);
            turns = turns - (float)nearest(turns) + a->shifts[i];
            const float angle = 6.28318531f * (turns - (float)nearest(turns));
            float sum = 1;
            for (int power = 17; power > 1; power -= 2) {
                sum = 1 - sum * angle * angle / (float)(power * (power - 1));
            }
            y[i] = angle * sum;
        }
    }
    """,
)


@dataclass(frozen=True)
class Phases(_PerColumn):
    """Where a time lies in the day, the week or the year."""

    kind = "phases"
    parts = ("speeds", "shifts")

    def macs(self, inputs: Types) -> int:
        return 2 * inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import PhaseWaves

        return TorchForm(PhaseWaves, {"columns": inputs[0].size})

    def write_onnx(self, graph: OnnxWriter) -> None:
        speeds, shifts = self._arrays(graph)
        turns = graph.node("Mul", *self.sources, speeds)
        fraction = graph.node("Sub", turns, graph.node("Floor", turns))
        phases = graph.node("Add", fraction, shifts)
        angles = graph.node("Mul", phases, np.float32(2 * math.pi))
        graph.node("Sin", angles, name=self.name)

    def write_c(self, code: CWriter) -> None:
        self._call(code, _C_PHASES)


_C_BIN = Routine(
    "bin_positions",
    needs=(FLOAT_BITS,),
    in_place=True,
    fields="const float *edges;\nconst uint16_t *levels;\nint count;",
    code="""
    ROUTINE void bin_positions(const bin_positions_args *a, const float *x, float *y)
    {
        const float *edges = a->edges;
        for (int i = 0; i < a->count; edges += a->levels[i++] + 1) {
            int bin = 0;
            while (bin + 1 < a->levels[i] && x[i] > edges[bin + 1]) bin++;
            const float along = (x[i] - edges[bin]) / (edges[bin + 1] - edges[bin]);
            y[i] = (float)bin + clamp(along, 0, 1);
        }
    }
    """,
)


@dataclass(frozen=True)
class Bin(Op):
    """Positions among bins. `levels` is the number of bins of each column."""

    kind = "bin"

    levels: tuple[int, ...]

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return {"edges": Parameter((self.weight_count(inputs),), learned=False)}

    def weight_count(self, inputs: Types) -> int:
        return sum(self.levels) + len(self.levels)

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import BinPositions

        return TorchForm(BinPositions, {"levels": self.levels})

    def write_onnx(self, graph: OnnxWriter) -> None:
        """It adds up the share of each bin that is passed, for all columns at once."""
        lower, widths = self._write_grid(graph)
        x = graph.node("Unsqueeze", graph.node("Transpose", *self.sources), integers(2))
        passed = graph.clip(
            graph.node("Div", graph.node("Sub", x, lower), widths), 0, 1
        )
        graph.passed_bins[self.name] = (passed, max(self.levels))
        positions = graph.node("ReduceSum", passed, integers(2), keepdims=0)
        graph.node("Transpose", positions, name=self.name)

    def _write_grid(self, graph: OnnxWriter) -> tuple[str, str]:
        """The lower edge and width of each bin, in the shape (columns, 1, bins).

        A column with fewer bins than the most is filled up with infinitely wide ones.
        Runtimes work this out once, when they load the file.
        """
        edges = graph.stored(self.key("edges"))
        levels = integers(*self.levels)[:, None, None]
        firsts = np.cumsum(levels + 1, axis=0) - levels - 1
        bins = graph.node("Range", *integers(0, max(self.levels), 1))
        places = graph.node("Add", firsts, graph.node("Min", bins, levels - 1))
        lower = graph.node("Gather", edges, places)
        upper = graph.node("Gather", edges, graph.node("Add", places, np.int64(1)))
        real = graph.node("Less", bins, levels)
        widths = graph.node("Sub", upper, lower)
        return lower, graph.node("Where", real, widths, np.float32(np.inf))

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        edges = code.array(self, "edges")
        levels = np.array(self.levels, np.uint16)
        code.call(
            _C_BIN, x, code.target(self), edges=edges, levels=levels, count=x.size
        )


_C_KNOWN = Routine(
    "known_codes",
    in_place=True,
    fields="const float *levels;\nint count;",
    code="""
    ROUTINE void known_codes(const known_codes_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) {
            y[i] = x[i] > 0 && x[i] < a->levels[i] ? x[i] : 0;
        }
    }
    """,
)


@dataclass(frozen=True)
class KnownCodes(Op):
    """Categories' codes, made safe to look up. Each is below its column's level."""

    kind = "known_codes"

    levels: tuple[int, ...]

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.encodings import known_codes

        return TorchForm(known_codes, {"levels": self.levels})

    def write_onnx(self, graph: OnnxWriter) -> None:
        (codes,) = self.sources
        above = graph.node("Greater", codes, np.float32(0))
        below = graph.node("Less", codes, np.array(self.levels, np.float32))
        known = graph.node("And", above, below)
        graph.node("Where", known, codes, np.float32(0), name=self.name)

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        levels = np.array(self.levels, np.float32)
        code.call(_C_KNOWN, x, code.target(self), levels=levels, count=x.size)
