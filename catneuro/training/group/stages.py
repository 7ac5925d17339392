"""Stages: operations of one kind, from any members of a group, done by the same few
kernels.

A stage never mixes the numbers of two operations, so a member that diverges harms no
other. The common kinds have their gradients written out, which halves their kernels.
The others leave that to autograd.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from catneuro.ops.activation import LEAKY_SLOPE, Activate
from catneuro.ops.norm import NORM_EPSILON, NORM_MOMENTUM
from catneuro.training.group.layout import ONES, Block, Buffers, Layout, Place

_aten = torch.ops.aten
# Each function from z into y, and its derivative from the error e at y into the error d
# at z.
ACTIVATIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "elu": (
        lambda z, y: _aten.elu.out(z, out=y),
        lambda z, y, e, d: _aten.elu_backward.grad_input(
            e, 1, 1, 1, False, z, grad_input=d
        ),
    ),
    "relu": (
        lambda z, y: torch.clamp_min(z, 0, out=y),
        lambda z, y, e, d: _aten.threshold_backward.grad_input(e, z, 0, grad_input=d),
    ),
    "leaky_relu": (
        lambda z, y: _aten.leaky_relu.out(z, LEAKY_SLOPE, out=y),
        lambda z, y, e, d: _aten.leaky_relu_backward.grad_input(
            e, z, LEAKY_SLOPE, False, grad_input=d
        ),
    ),
    "sigmoid": (
        lambda z, y: torch.sigmoid(z, out=y),
        lambda z, y, e, d: _aten.sigmoid_backward.grad_input(e, y, grad_input=d),
    ),
    "tanh": (
        lambda z, y: torch.tanh(z, out=y),
        lambda z, y, e, d: _aten.tanh_backward.grad_input(e, y, grad_input=d),
    ),
    "silu": (
        lambda z, y: _aten.silu.out(z, out=y),
        lambda z, y, e, d: _aten.silu_backward.grad_input(e, z, grad_input=d),
    ),
}


class Node(NamedTuple):
    """One operation of one member.

    A linear one comes with its activation, if that is all that reads it.
    """

    member: int
    op: Any
    width: int
    activation: Activate | None = None


def _sources(layout: Layout, node: Node) -> list[np.ndarray]:
    return [layout.rows[node.member][name] for name in node.op.sources]


def _name_rows(layout: Layout, nodes: Sequence[Node]) -> slice:
    """New rows for the nodes' values, end to end."""
    start = layout.height
    for node in nodes:
        layout.rows[node.member][node.op.name] = layout.new_rows(node.width)[1]
    return slice(start, layout.height)


class Stage:
    """`forward` writes the stage's own values, and returns what the two other passes
    need of it.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        raise NotImplementedError

    def forward(self, buffers: Buffers) -> Any:
        raise NotImplementedError

    def backward(self, buffers: Buffers, saved: Any) -> None:
        """Add to the errors of its sources."""
        raise NotImplementedError


class Linears(Stage):
    """One batched product, padded to the largest.

    Those with the same activation lie side by side.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        def function(node: Node) -> str:
            return node.activation.function if node.activation else ""

        nodes = sorted(nodes, key=function)
        ones = [
            [[ONES.start + at % (ONES.stop - ONES.start)]] * node.op.bias
            for at, node in enumerate(nodes)
        ]
        reads = [
            np.concatenate(_sources(layout, node) + one)
            for node, one in zip(nodes, ones, strict=True)
        ]
        depth, width = (
            -(-most // 4) * 4
            for most in (max(map(len, reads)), max(node.width for node in nodes))
        )
        self._index = layout.padded(reads, depth)
        self._block = layout.new_block(len(nodes), depth, width)
        self._reads_learned = max(rows.max() for rows in reads) >= layout.inputs.stop
        self._out, grid = layout.new_rows(len(nodes), width)
        for at, node in enumerate(nodes):
            op = node.op
            places = layout.places[node.member]
            top = 0
            columns = slice(node.width)
            layout.rows[node.member][op.name] = grid[at, columns]
            for name, rows in zip(op.sources, _sources(layout, node), strict=True):
                places[op.key(name)] = Place(
                    self._block, (at, slice(top, top + len(rows)), columns)
                )
                top += len(rows)
            if op.bias:
                places[op.key("bias")] = Place(self._block, (at, top, columns))
        self._activations: list[tuple[str, slice, slice]] = []
        start = self._out.start
        for name, run in (
            (name, list(run)) for name, run in itertools.groupby(nodes, function)
        ):
            before = slice(start, start + len(run) * width)
            start = start + len(run) * width
            if name:
                after, grid = layout.new_rows(len(run), width)
                self._activations.append((name, before, after))
                for node, rows in zip(run, grid, strict=True):
                    assert node.activation
                    layout.rows[node.member][node.activation.name] = rows[: node.width]

    def _stacked(self, rows: Tensor) -> Tensor:
        return rows.view(self._block.shape[0], -1, rows.shape[1])

    def forward(self, buffers: Buffers) -> Tensor:
        values = buffers.values
        x = self._stacked(values.index_select(0, self._index))
        torch.bmm(
            self._block.of(buffers.weights).mT, x, out=self._stacked(values[self._out])
        )
        for name, before, after in self._activations:
            ACTIVATIONS[name][0](values[before], values[after])
        return x

    def backward(self, buffers: Buffers, saved: Tensor) -> None:
        values = buffers.values
        errors = buffers.errors
        for name, before, after in self._activations:
            ACTIVATIONS[name][1](
                values[before], values[after], errors[after], errors[before]
            )
        if self._reads_learned:
            flowing = torch.bmm(
                self._block.of(buffers.weights), self._stacked(errors[self._out])
            )
            errors.index_add_(0, self._index, flowing.flatten(0, 1))

    def learn(self, buffers: Buffers, saved: Tensor) -> None:
        """The weights' gradients.

        No other stage waits for them, so all stages do this at once, at the end.
        """
        torch.bmm(
            saved,
            self._stacked(buffers.errors[self._out]).mT,
            out=self._block.of(buffers.gradients),
        )


class Products(Stage):
    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        pairs = np.hstack([np.stack(_sources(layout, node)) for node in nodes])
        self._index = layout.tensor(pairs.ravel())
        self._swapped = layout.tensor(pairs[::-1].ravel())
        self._out = _name_rows(layout, nodes)

    def forward(self, buffers: Buffers) -> Tensor:
        x = buffers.values.index_select(0, self._index).unflatten(0, (2, -1))
        torch.mul(x[0], x[1], out=buffers.values[self._out])
        return x

    def backward(self, buffers: Buffers, saved: Tensor) -> None:
        buffers.errors.index_add_(
            0, self._swapped, (saved * buffers.errors[self._out]).flatten(0, 1)
        )


class Merges(Stage):
    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._out = _name_rows(layout, nodes)
        links = [
            np.stack(
                [
                    rows,
                    layout.rows[node.member][node.op.name][at : at + len(rows)]
                    - self._out.start,
                ]
            )
            for node in nodes
            for rows, at in zip(_sources(layout, node), node.op.offsets, strict=True)
        ]
        self._origins, self._ends = map(layout.tensor, np.hstack(links))

    def forward(self, buffers: Buffers) -> None:
        buffers.values[self._out].zero_().index_add_(
            0, self._ends, buffers.values.index_select(0, self._origins)
        )

    def backward(self, buffers: Buffers, saved: None) -> None:
        buffers.errors.index_add_(
            0, self._origins, buffers.errors[self._out].index_select(0, self._ends)
        )


class _Derived(Stage):
    """It gives only its `form`: from the rows at `_index` and the blocks in `_learned`,
    to the rows at `_out`.
    """

    _index: Tensor
    _out: slice
    _learned: Sequence[Block] = ()
    _reads_learned = True

    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, buffers: Buffers) -> tuple[Tensor, list[Tensor]]:
        x = buffers.values.index_select(0, self._index).requires_grad_(
            self._reads_learned
        )
        learned = [
            block.of(buffers.weights).data.requires_grad_() for block in self._learned
        ]
        with torch.enable_grad():
            y = self.form(buffers, x, learned)
        buffers.values[self._out].view(y.shape).copy_(y)
        return y, learned + [x] * self._reads_learned

    def backward(self, buffers: Buffers, saved: tuple[Tensor, list[Tensor]]) -> None:
        y, leaves = saved
        gradients = torch.autograd.grad(
            y, leaves, buffers.errors[self._out].view(y.shape), materialize_grads=True
        )
        for block, gradient in zip(self._learned, gradients, strict=False):
            block.of(buffers.gradients).copy_(gradient)
        if self._reads_learned:
            buffers.errors.index_add_(0, self._index, gradients[-1])


class Dropouts(_Derived):
    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._index = layout.tensor(
            np.concatenate([_sources(layout, node)[0] for node in nodes])
        )
        self._out = _name_rows(layout, nodes)
        kept = np.repeat(
            [1 - node.op.rate for node in nodes], [node.width for node in nodes]
        )
        self._kept = layout.tensor(kept[:, None], torch.float32)

    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        return x * (
            (torch.empty_like(x).uniform_(generator=buffers.noise) < self._kept)
            / self._kept
        )


class _Norms(_Derived):
    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        widths = np.array([node.width for node in nodes])
        self._index = layout.padded(
            [_sources(layout, node)[0] for node in nodes], width := int(widths.max())
        )
        self._out, grid = layout.new_rows(len(nodes), width)
        self._real = layout.tensor(
            (np.arange(width) < widths[:, None])[..., None], torch.float32
        )
        self._widths = layout.tensor(widths[:, None, None], torch.float32)
        parts = (
            ("gain", "bias", "mean", "variance")
            if nodes[0].op.over == "batch"
            else ("gain", "bias")
        )
        blocks = [layout.new_block(len(nodes), width) for _ in parts]
        self._learned = blocks[:2]
        self._statistics = blocks[2:]
        for at, (member, op, own_width, _) in enumerate(nodes):
            layout.rows[member][op.name] = grid[at, :own_width]
            for part, block in zip(parts, blocks, strict=True):
                layout.places[member][op.key(part)] = Place(
                    block, (at, slice(own_width))
                )


class BatchNorms(_Norms):
    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        mean, variance = (
            block.of(buffers.weights).data.view(-1) for block in self._statistics
        )
        gain, bias = (each.view(-1) for each in learned)
        return functional.batch_norm(
            x[None], mean, variance, gain, bias, True, NORM_MOMENTUM, NORM_EPSILON
        )


class LayerNorms(_Norms):
    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        x = x.view(len(self._real), -1, x.shape[1])
        centred = (x - x.sum(1, keepdim=True) / self._widths) * self._real
        scale = (
            centred.square().sum(1, keepdim=True) / self._widths + NORM_EPSILON
        ).rsqrt()
        return torch.addcmul(
            learned[1][..., None], centred * scale, learned[0][..., None]
        )


class _Embeddings(_Derived):
    """The tables lie end to end, padded to the widest.

    Each column of each input gets that many rows.
    """

    _reads_learned = False

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        self._index = layout.tensor(
            np.concatenate([_sources(layout, node)[0] for node in nodes])
        )
        levels = np.concatenate([node.op.levels for node in nodes])
        width = max(node.op.width for node in nodes)
        firsts = np.cumsum(levels) - levels
        self._learned = [layout.new_block(int(levels.sum()), width)]
        self._out, grid = layout.new_rows(len(levels), width)
        column = 0
        for member, op, _, _ in nodes:
            part = (
                slice(firsts[column], firsts[column] + sum(op.levels)),
                slice(op.width),
            )
            layout.places[member][op.key("table")] = Place(self._learned[0], part)
            layout.rows[member][op.name] = grid[
                column : column + len(op.levels), : op.width
            ].ravel()
            column += len(op.levels)
        self._levels = layout.tensor(levels[:, None])
        self._firsts = layout.tensor(firsts[:, None])


class Categories(_Embeddings):
    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        return (
            learned[0]
            .index_select(0, (x.long() + self._firsts).view(-1))
            .unflatten(0, x.shape)
            .mT
        )


class Bins(_Embeddings):
    """A column with fewer bins than the most repeats its last, and never gets into
    them.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        super().__init__(layout, nodes)
        bins = layout.tensor(np.arange(max(max(node.op.levels) for node in nodes)))
        self._slopes = (self._firsts + torch.minimum(bins, self._levels - 1)).view(-1)
        self._edges = torch.where(bins < self._levels, bins.float(), math.inf)[
            ..., None
        ]
        self._below_middle = (bins < self._levels // 2).float()[..., None]
        steps = np.concatenate([[node.op.step] * len(node.op.levels) for node in nodes])
        self._steps = layout.tensor(steps[:, None], torch.float32)

    def form(self, buffers: Buffers, x: Tensor, learned: list[Tensor]) -> Tensor:
        shares = (
            ((x / self._steps)[:, None] - self._edges)
            .clamp_(0, 1)
            .sub_(self._below_middle)
        )
        return torch.bmm(
            learned[0].index_select(0, self._slopes).unflatten(0, (len(x), -1)).mT,
            shares,
        )
