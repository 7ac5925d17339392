"""The two ends of a table's PyTorch model: from the user's units, and back to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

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


@dataclass(frozen=True)
class ReadColumns(TracedOp):
    """From a table's numbers in their own units to what its encoding takes."""

    kind = "read_columns"

    places: tuple[int, ...]

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(RawColumns, {"offered": inputs[0].size, "places": self.places})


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


@dataclass(frozen=True)
class LookUpCodes(TracedOp):
    """For a column whose `count` categories are numbers, such as shops' numbers."""

    kind = "look_up_codes"

    column: int
    count: int

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(NumbersToCodes, {"column": self.column, "count": self.count})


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


@dataclass(frozen=True)
class Rescale(TracedOp):
    """A regression's outputs in the targets' own units."""

    kind = "rescale"

    def weight_count(self, inputs: Types) -> int:
        return 2 * inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(TargetUnits, {"targets": inputs[0].size})
