"""The PyTorch forms of the operations in `catneuro.ops.encode`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


def select(x: Tensor, columns: Sequence[int]) -> Tensor:
    return x[:, list(columns)]


def is_missing(x: Tensor) -> Tensor:
    return x.isnan().to(x.dtype)


class Imputer(nn.Module):
    """Puts each column's centre in place of NaN, and `largest` in place of infinity."""

    centres: Tensor

    def __init__(self, columns: int, largest: float) -> None:
        super().__init__()
        self.largest = largest
        self.register_buffer("centres", torch.zeros(columns))

    def forward(self, x: Tensor) -> Tensor:
        filled = torch.where(x.isnan(), self.centres, x)
        return filled.clamp(-self.largest, self.largest)


class Standardiser(nn.Module):
    """Centres and scales each column, and compresses its far values."""

    centres: Tensor
    scales: Tensor

    def __init__(self, columns: int, linear_up_to: float, clip_at: float) -> None:
        super().__init__()
        self.linear_up_to = linear_up_to
        self.clip_at = clip_at
        self.register_buffer("centres", torch.zeros(columns))
        self.register_buffer("scales", torch.ones(columns))

    def forward(self, x: Tensor) -> Tensor:
        standard = (x - self.centres) / self.scales
        standard = standard.clamp(-self.clip_at, self.clip_at)
        inner = standard.clamp(-self.linear_up_to, self.linear_up_to)
        return inner + standard.sign() * (1 + (standard - inner).abs()).log()


class PhaseWaves(nn.Module):
    """A sine of each column of seconds. `speeds` and `shifts` are in turns."""

    speeds: Tensor
    shifts: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("speeds", torch.zeros(columns))
        self.register_buffer("shifts", torch.zeros(columns))

    def forward(self, seconds: Tensor) -> Tensor:
        turns = seconds * self.speeds
        return torch.sin((turns - turns.floor() + self.shifts) * (2 * math.pi))


class BinPositions(nn.Module):
    """Each number's position among its column's bins: 2.5 is halfway along the third.

    `edges` has the rising edges of all columns, end to end.
    """

    edges: Tensor

    def __init__(self, levels: Sequence[int]) -> None:
        super().__init__()
        self.counts = [bins + 1 for bins in levels]
        self.register_buffer("edges", torch.zeros(sum(self.counts)))

    def forward(self, x: Tensor) -> Tensor:
        positions = []
        columns = x.T.contiguous()
        for column, edges in zip(columns, self.edges.split(self.counts), strict=True):
            bins = torch.bucketize(column, edges[1:-1])
            along = (column - edges[bins]) / edges.diff()[bins]
            positions.append(bins + along.clamp(0, 1))
        return torch.stack(positions, 1)


def known_codes(codes: Tensor, levels: Sequence[int]) -> Tensor:
    """Anything but a known code becomes 0, the code of all unknown categories."""
    return torch.where((codes > 0) & (codes < codes.new_tensor(levels)), codes, 0)


class GridCodes(nn.Module):
    """For each two successive columns, the number of their cell in a grid.

    `edges` has the edges of all columns, end to end.
    """

    edges: Tensor

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.counts = list(counts)
        self.register_buffer("edges", torch.zeros(sum(counts)))

    def forward(self, x: Tensor) -> Tensor:
        by_column = zip(x.T, self.edges.split(self.counts), strict=True)
        places = [(column[:, None] > edges).sum(1) for column, edges in by_column]
        pairs = zip(places[::2], places[1::2], self.counts[1::2], strict=True)
        codes = [first * (count + 1) + second for first, second, count in pairs]
        return torch.stack(codes, 1).to(x.dtype)
