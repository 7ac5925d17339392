"""What every stage provides, and the stages that only combine values.

A stage never mixes the numbers of two operations, so a member that diverges harms no
other. The common kinds have their gradients written out, which halves their calls.
Those in `autograd_stages.py` leave that to PyTorch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from catneuro.ops.activation import Activate
from catneuro.training.group.layout import Buffers, Layout


class Node(NamedTuple):
    """One operation of one member.

    Attributes:
        member: The member's place in the group.
        op: The operation.
        width: The width of its value.
        activation: For a linear operation, the activation that is its only reader.
    """

    member: int
    op: Any
    width: int
    activation: Activate | None = None

    def source_rows(self, layout: Layout) -> list[np.ndarray]:
        """The matrix's rows of each of its sources."""
        return [layout.rows[self.member][name] for name in self.op.sources]


def add_values(layout: Layout, nodes: Sequence[Node]) -> slice:
    """Give the nodes' values new rows, end to end."""
    start = layout.height
    for node in nodes:
        _, rows = layout.new_rows(node.width)
        layout.rows[node.member][node.op.name] = rows
    return slice(start, layout.height)


class Stage:
    """Operations of one kind, from any members of a group.

    Args:
        layout: The stage adds its values and its arrays to it.
        nodes: The operations. Their sources are in the layout already.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        raise NotImplementedError

    def forward(self, buffers: Buffers) -> Any:
        """Write its values, and return what `backward` needs as `saved`."""
        raise NotImplementedError

    def backward(self, buffers: Buffers, saved: Any) -> None:
        """Add to the gradients by its sources."""
        raise NotImplementedError


class Products(Stage):
    """The stage of `Multiply`."""

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        pairs = np.hstack([np.stack(node.source_rows(layout)) for node in nodes])
        self._index = layout.indices(pairs.ravel())
        self._swapped = layout.indices(pairs[::-1].ravel())
        self._out = add_values(layout, nodes)

    def forward(self, buffers: Buffers) -> Tensor:
        factors = buffers.values.index_select(0, self._index).unflatten(0, (2, -1))
        torch.mul(factors[0], factors[1], out=buffers.values[self._out])
        return factors

    def backward(self, buffers: Buffers, saved: Tensor) -> None:
        by_other_factor = saved * buffers.gradients[self._out]
        buffers.gradients.index_add_(0, self._swapped, by_other_factor.flatten(0, 1))


class Merges(Stage):
    """The stage of `Merge`. Each source row is added to one of the stage's own rows."""

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._out = add_values(layout, nodes)
        sources = []
        targets = []
        for node in nodes:
            own = layout.rows[node.member][node.op.name] - self._out.start
            parts = zip(node.source_rows(layout), node.op.offsets, strict=True)
            for rows, offset in parts:
                sources.append(rows)
                targets.append(own[offset : offset + len(rows)])
        self._sources = layout.indices(np.concatenate(sources))
        self._targets = layout.indices(np.concatenate(targets))

    def forward(self, buffers: Buffers) -> None:
        terms = buffers.values.index_select(0, self._sources)
        buffers.values[self._out].zero_().index_add_(0, self._targets, terms)

    def backward(self, buffers: Buffers, saved: None) -> None:
        terms = buffers.gradients[self._out].index_select(0, self._targets)
        buffers.gradients.index_add_(0, self._sources, terms)
