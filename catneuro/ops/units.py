"""The two ends of a table's whole model: from the user's units, and back to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from catneuro.network.c.basics import FLOAT_BITS
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import CWriter
from catneuro.network.operation import TorchForm, Types
from catneuro.ops.traced import TracedOp


class RawColumns(nn.Module):
    """Picks the columns that the model reads, and takes off their origins.

    It takes all `offered` columns of the table, or only those at `places`. An origin is
    taken off in double precision, since float32 would lose a date's seconds.
    """

    origins: Tensor

    def __init__(self, offered: int, places: Sequence[int]) -> None:
        super().__init__()
        self.offered = offered
        self.places = list(places)
        self.register_buffer("origins", torch.zeros(len(places), dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or x.shape[1] not in (self.offered, len(self.places)):
            raise ValueError(
                f"The model takes (rows, {self.offered}), not {tuple(x.shape)}."
            )
        if x.shape[1] == self.offered:
            x = x[:, self.places]
        return (x.double() - self.origins).float()


_C_READ = Routine(
    "read_columns",
    fields="""
    const uint16_t *places;
    const float *origins;
    const float *remainders; /* what a float cannot hold of each origin */
    int count;
    """,
    code="""
    ROUTINE void read_columns(const read_columns_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) {
            y[i] = x[a->places[i]] - a->origins[i] - a->remainders[i];
        }
    }
    """,
)


@dataclass(frozen=True)
class ReadColumns(TracedOp):
    """From a table's numbers in their own units to what its encoding takes."""

    kind = "read_columns"

    places: tuple[int, ...]

    def macs(self, inputs: Types) -> int:
        return 0

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(RawColumns, {"offered": inputs[0].size, "places": self.places})

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        origins = code.array(self, "origins")
        if not origins.any() and self.places == tuple(range(x.size)):
            code.define(self, x)
            return
        code.call(
            _C_READ,
            x,
            code.target(self),
            places=np.array(self.places, np.uint16),
            origins=origins.astype(np.float32),
            remainders=(origins - origins.astype(np.float32)).astype(np.float32),
            count=len(self.places),
        )


class NumbersToCodes(nn.Module):
    """Replaces the numbers of one column by their categories' codes, or by 0."""

    numbers: Tensor
    codes: Tensor

    def __init__(self, column: int, count: int) -> None:
        super().__init__()
        self.column = column
        self.register_buffer("numbers", torch.zeros(count))
        self.register_buffer("codes", torch.zeros(count))

    def forward(self, x: Tensor) -> Tensor:
        before, cells, after = x.tensor_split([self.column, self.column + 1], dim=1)
        matches = (cells == self.numbers) | (cells.isnan() & self.numbers.isnan())
        codes = (matches * self.codes).amax(1, keepdim=True)
        return torch.cat([before, codes, after], 1)


_C_LOOK_UP = Routine(
    "look_up",
    needs=(FLOAT_BITS,),
    in_place=True,
    fields="""
    const float *numbers;
    const float *codes;
    int count;
    int column;
    int columns;
    """,
    code="""
    ROUTINE void look_up(const look_up_args *a, const float *x, float *y)
    {
        const float cell = x[a->column];
        float code = 0;
        for (int i = 0; i < a->count; i++) {
            const float number = a->numbers[i];
            const int same = is_missing(cell) ? is_missing(number) : cell == number;
            if (same) code = a->codes[i];
        }
        for (int i = 0; i < a->columns; i++) y[i] = i == a->column ? code : x[i];
    }
    """,
)


@dataclass(frozen=True)
class LookUpCodes(TracedOp):
    """For a column whose `count` categories are numbers, such as shops' numbers."""

    kind = "look_up_codes"

    column: int
    count: int

    def macs(self, inputs: Types) -> int:
        return 0

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(NumbersToCodes, {"column": self.column, "count": self.count})

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        code.call(
            _C_LOOK_UP,
            x,
            code.target(self),
            numbers=code.array(self, "numbers"),
            codes=code.array(self, "codes"),
            count=self.count,
            column=self.column,
            columns=x.size,
        )


class TargetUnits(nn.Module):
    """From standard deviations to the targets' own units."""

    centres: Tensor
    scales: Tensor

    def __init__(self, targets: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(targets))
        self.register_buffer("scales", torch.ones(targets))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scales + self.centres


_C_RESCALE = Routine(
    "rescale",
    in_place=True,
    fields="const float *scales;\nconst float *centres;\nint count;",
    code="""
    ROUTINE void rescale(const rescale_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) y[i] = x[i] * a->scales[i] + a->centres[i];
    }
    """,
)


@dataclass(frozen=True)
class Rescale(TracedOp):
    """A regression's outputs in the targets' own units."""

    kind = "rescale"

    def weight_count(self, inputs: Types) -> int:
        return 2 * inputs[0].size

    def macs(self, inputs: Types) -> int:
        return inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(TargetUnits, {"targets": inputs[0].size})

    def write_c(self, code: CWriter) -> None:
        x = code.source(*self.sources)
        arrays = {part: code.array(self, part) for part in ("scales", "centres")}
        code.call(_C_RESCALE, x, code.target(self), count=x.size, **arrays)
