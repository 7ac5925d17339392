"""The stages whose gradients autograd works out: dropout, norms and embeddings."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from catneuro.ops.constants import NORM_EPSILON, NORM_MOMENTUM
from catneuro.training.group.layout import Block, Buffers, Layout, Place
from catneuro.training.group.stages import Node, Stage, add_values


def _sole_sources(layout: Layout, nodes: Sequence[Node]) -> list[np.ndarray]:
    return [node.source_rows(layout)[0] for node in nodes]


class _AutogradStage(Stage):
    """A subclass gives only `compute`, and sets these attributes.

    Attributes:
        _index: The rows that it reads.
        _out: The rows that it writes.
        _learned: The blocks of its learned arrays.
        _passes_back: Whether the rows that it reads need a gradient.
    """

    _index: Tensor
    _out: slice
    _learned: Sequence[Block] = ()
    _passes_back = True

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, buffers: Buffers) -> tuple[Tensor, list[Tensor]]:
        x = buffers.values.index_select(0, self._index)
        learned = [block.of(buffers.weights).data for block in self._learned]
        leaves = [*learned, x] if self._passes_back else learned
        for leaf in leaves:
            leaf.requires_grad_()
        with torch.enable_grad():
            y = self.compute(buffers, x, learned)
        buffers.values[self._out].view(y.shape).copy_(y)
        return y, leaves

    def backward(self, buffers: Buffers, saved: tuple[Tensor, list[Tensor]]) -> None:
        y, leaves = saved
        by_y = buffers.gradients[self._out].view(y.shape)
        gradients = torch.autograd.grad(y, leaves, by_y, materialize_grads=True)
        for block, gradient in zip(self._learned, gradients, strict=False):
            block.of(buffers.weight_gradients).copy_(gradient)
        if self._passes_back:
            buffers.gradients.index_add_(0, self._index, gradients[-1])


class Dropouts(_AutogradStage):
    """The stage of `Dropout`."""

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._index = layout.indices(np.concatenate(_sole_sources(layout, nodes)))
        self._out = add_values(layout, nodes)
        shares = [1 - node.op.rate for node in nodes]
        widths = [node.width for node in nodes]
        self._kept_shares = layout.floats(np.repeat(shares, widths)[:, None])
        self._draws = slice(layout.draws, layout.draws + sum(widths))
        layout.draws = self._draws.stop

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        draws = buffers.draws[self._draws]
        return x * ((draws < self._kept_shares) / self._kept_shares)


class _Norms(_AutogradStage):
    """Each value is padded to the widest. A subclass names its arrays in `_PARTS`."""

    _PARTS: tuple[str, ...]

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        width = max(node.width for node in nodes)
        self._index = layout.padded(_sole_sources(layout, nodes), width)
        self._out, grid = layout.new_rows(len(nodes), width)
        blocks = {part: layout.new_block(len(nodes), width) for part in self._PARTS}
        self._blocks = blocks
        self._learned = [blocks["gain"], blocks["bias"]]
        for place, node in enumerate(nodes):
            own = (place, slice(node.width))
            layout.rows[node.member][node.op.name] = grid[own]
            for part, block in blocks.items():
                layout.places[node.member][node.op.key(part)] = Place(block, own)


class BatchNorms(_Norms):
    """The stage of `Normalise` over the batch."""

    _PARTS = ("gain", "bias", "mean", "variance")

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        gain, bias = learned
        return functional.batch_norm(
            x[None],
            running_mean=self._blocks["mean"].of(buffers.weights).data.view(-1),
            running_var=self._blocks["variance"].of(buffers.weights).data.view(-1),
            weight=gain.view(-1),
            bias=bias.view(-1),
            training=True,
            momentum=NORM_MOMENTUM,
            eps=NORM_EPSILON,
        )


class LayerNorms(_Norms):
    """The stage of `Normalise` over the layer."""

    _PARTS = ("gain", "bias")

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        super().__init__(layout, nodes)
        widths = np.array([node.width for node in nodes])[:, None, None]
        self._widths = layout.floats(widths)
        self._is_feature = layout.floats(np.arange(widths.max())[:, None] < widths)

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        gain, bias = learned
        x = x.view(len(self._widths), -1, x.shape[1])
        centred = (x - x.sum(1, keepdim=True) / self._widths) * self._is_feature
        variance = centred.square().sum(1, keepdim=True) / self._widths
        standard = centred * (variance + NORM_EPSILON).rsqrt()
        return torch.addcmul(bias[..., None], standard, gain[..., None])


class _Embeddings(_AutogradStage):
    """The tables of all columns of all nodes lie end to end, padded to the widest."""

    _passes_back = False

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._index = layout.indices(np.concatenate(_sole_sources(layout, nodes)))
        levels = np.concatenate([node.op.levels for node in nodes])
        width = max(node.op.width for node in nodes)
        first_rows = np.cumsum(levels) - levels
        tables = layout.new_block(int(levels.sum()), width)
        self._learned = [tables]
        self._out, grid = layout.new_rows(len(levels), width)
        self._levels = layout.indices(levels[:, None])
        self._first_rows = layout.indices(first_rows[:, None])
        column = 0
        for node in nodes:
            op = node.op
            top = first_rows[column]
            part = (slice(top, top + sum(op.levels)), slice(op.width))
            layout.places[node.member][op.key("table")] = Place(tables, part)
            own_rows = grid[column : column + len(op.levels), : op.width]
            layout.rows[node.member][op.name] = own_rows.ravel()
            column += len(op.levels)


class Categories(_Embeddings):
    """The stage of `Embed` for categories."""

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        (tables,) = learned
        rows = (x.long() + self._first_rows).view(-1)
        return tables.index_select(0, rows).unflatten(0, x.shape).mT


class Bins(_Embeddings):
    """The stage of `Embed` for binned numbers: each bin's rise, times the share passed.

    A column with fewer bins than the most gets further ones, which start at infinity.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        super().__init__(layout, nodes)
        most_bins = max(max(node.op.levels) for node in nodes)
        bins = layout.indices(np.arange(most_bins))
        own_bins = torch.minimum(bins, self._levels - 1)
        self._table_rows = (self._first_rows + own_bins).view(-1)
        starts = torch.where(bins < self._levels, bins.float(), math.inf)
        self._starts = starts[..., None]
        self._below_middle = (bins < self._levels // 2).float()[..., None]
        steps = [[node.op.step] for node in nodes for _ in node.op.levels]
        self._steps = layout.floats(steps)

    def compute(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        (tables,) = learned
        positions = (x / self._steps)[:, None]
        shares = (positions - self._starts).clamp_(0, 1).sub_(self._below_middle)
        rises = tables.index_select(0, self._table_rows).unflatten(0, (len(x), -1))
        return torch.bmm(rises.mT, shares)
