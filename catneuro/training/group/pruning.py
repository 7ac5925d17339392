"""Pruning all members of a group at once, on its device.

It cuts as `training/pruning.py` does, which explains the method.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from catneuro.training.group.layout import Layout
from catneuro.training.pruning import LEAST_ROOT, Pruning


class GroupPruner:
    """Holds where the connections lie, with a row for each member that is pruned.

    Args:
        layout: The group's layout.
        offsets: The offsets of those members' connections in the flat buffers.
    """

    def __init__(self, layout: Layout, offsets: Mapping[int, np.ndarray]) -> None:
        self._layout = layout
        self._members = list(offsets)
        counts = np.array([len(each) for each in offsets.values()])
        grid = np.full((len(counts), counts.max()), layout.spare.start)
        for row, own in zip(grid, offsets.values(), strict=True):
            row[: len(own)] = own
        self._offsets = layout.indices(grid)
        self._is_connection = self._offsets != layout.spare.start

    def prune(
        self, weights: Tensor, squares: Tensor, prunings: Mapping[int, Pruning]
    ) -> list[int]:
        """Prune those members in the flat buffers, and list the ones that are done."""
        idle = Pruning(penalty=0.0, due=0, surplus=0)
        by_row = [prunings.get(member, idle) for member in self._members]
        penalties = self._layout.floats([[each.penalty] for each in by_row])
        due = self._layout.indices([[each.due] for each in by_row])
        surplus = self._layout.indices([[each.surplus] for each in by_row])
        is_done = self._cut(weights, squares, penalties, due, surplus)
        pairs = zip(self._members, is_done.view(-1).tolist(), strict=True)
        return [member for member, done in pairs if done and member in prunings]

    def _cut(
        self,
        all_weights: Tensor,
        all_squares: Tensor,
        penalties: Tensor,
        due: Tensor,
        surplus: Tensor,
    ) -> Tensor:
        weights = all_weights[self._offsets]
        squares = all_squares[self._offsets]
        was_cut = (squares == torch.inf) & self._is_connection
        is_open = was_cut.sum(1, keepdim=True) < surplus
        sizes = (weights.abs() - penalties / (squares.sqrt() + LEAST_ROOT)).clamp(min=0)
        saliencies = sizes.square() * squares.pow(11 / 16)
        comes_last = saliencies.isnan() | ~self._is_connection
        saliencies.masked_fill_(comes_last, torch.inf).masked_fill_(was_cut, -1)
        is_cut = was_cut | self._least(saliencies, due)
        changes = is_open & self._is_connection
        pruned = sizes.copysign(weights).masked_fill(is_cut, 0)
        all_weights[self._offsets] = torch.where(changes, pruned, weights)
        all_squares[self._offsets] = squares.masked_fill(changes & is_cut, torch.inf)
        return ~is_open | (due == surplus)

    def _least(self, saliencies: Tensor, due: Tensor) -> Tensor:
        """Mark the `due` least of each row. Ties are taken at even intervals."""
        thresholds = saliencies.sort(1).values.gather(1, (due - 1).clamp(min=0))
        is_below = saliencies < thresholds
        is_tied = (saliencies == thresholds) & self._is_connection
        owed = due - is_below.sum(1, keepdim=True)
        ranks = is_tied.cumsum(1)
        tied = ranks[:, -1:]
        is_taken = ranks * owed // tied > (ranks - 1) * owed // tied
        return is_below | (is_tied & is_taken)
