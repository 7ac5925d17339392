"""The PyTorch forms of `catneuro.ops.embed.Embed`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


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
