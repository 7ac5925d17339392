"""The stage of dense layers and their activations."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from catneuro.training.group.activations import activate, activate_backward
from catneuro.training.group.layout import ONES, Buffers, Layout, Place
from catneuro.training.group.stages import Node, Stage

_SIZE_MULTIPLE = 4  # a GPU multiplies such matrices faster


class _Activation(NamedTuple):
    """One function, from some of the stage's rows to rows of its own."""

    function: str
    before: slice
    after: slice


def _function_of(node: Node) -> str:
    return node.activation.function if node.activation else ""


def _rows_read(layout: Layout, node: Node, place: int) -> np.ndarray:
    """Its sources' rows, and then one of the rows of ones for its bias."""
    rows = node.source_rows(layout)
    if node.op.bias:
        rows.append(np.array([ONES.start + place % (ONES.stop - ONES.start)]))
    return np.concatenate(rows)


def _rounded_up(size: int) -> int:
    return math.ceil(size / _SIZE_MULTIPLE) * _SIZE_MULTIPLE


class Linears(Stage):
    """One batched matrix product, padded to the largest of its layers.

    Layers with the same activation lie side by side, so each function is one call.
    """

    def __init__(self, layout: Layout, nodes: Sequence[Node]) -> None:
        nodes = sorted(nodes, key=_function_of)
        reads = [_rows_read(layout, node, place) for place, node in enumerate(nodes)]
        depth = _rounded_up(max(map(len, reads)))
        width = _rounded_up(max(node.width for node in nodes))
        self._index = layout.padded(reads, depth)
        self._block = layout.new_block(len(nodes), depth, width)
        self._reads_only_inputs = np.concatenate(reads).max() < layout.inputs.stop
        self._out, grid = layout.new_rows(len(nodes), width)
        for place, node in enumerate(nodes):
            layout.rows[node.member][node.op.name] = grid[place, : node.width]
            self._place_arrays(layout, node, place)
        self._activations = self._add_activations(layout, nodes, width)

    def _place_arrays(self, layout: Layout, node: Node, place: int) -> None:
        """Its matrix has a block of rows for each source, and the bias last."""
        places = layout.places[node.member]
        columns = slice(node.width)
        top = 0
        for name, rows in zip(node.op.sources, node.source_rows(layout), strict=True):
            part = (place, slice(top, top + len(rows)), columns)
            places[node.op.key(name)] = Place(self._block, part)
            top += len(rows)
        if node.op.bias:
            places[node.op.key("bias")] = Place(self._block, (place, top, columns))

    def _add_activations(
        self, layout: Layout, nodes: Sequence[Node], width: int
    ) -> list[_Activation]:
        activations = []
        start = self._out.start
        for function, alike in itertools.groupby(nodes, _function_of):
            run = list(alike)
            before = slice(start, start + len(run) * width)
            start = before.stop
            if not function:
                continue
            after, grid = layout.new_rows(len(run), width)
            activations.append(_Activation(function, before, after))
            for node, rows in zip(run, grid, strict=True):
                assert node.activation
                layout.rows[node.member][node.activation.name] = rows[: node.width]
        return activations

    def _by_layer(self, rows: Tensor) -> Tensor:
        """With the axes layer, feature and place in the batch."""
        return rows.view(self._block.shape[0], -1, rows.shape[1])

    def forward(self, buffers: Buffers) -> Tensor:
        values = buffers.values
        x = self._by_layer(values.index_select(0, self._index))
        matrices = self._block.of(buffers.weights)
        torch.bmm(matrices.mT, x, out=self._by_layer(values[self._out]))
        for function, before, after in self._activations:
            activate(function, values[before], values[after])
        return x

    def backward(self, buffers: Buffers, saved: Tensor) -> None:
        values = buffers.values
        gradients = buffers.gradients
        for function, before, after in self._activations:
            x = values[before]
            y = values[after]
            activate_backward(function, x, y, gradients[after], gradients[before])
        if not self._reads_only_inputs:
            matrices = self._block.of(buffers.weights)
            by_sources = torch.bmm(matrices, self._by_layer(gradients[self._out]))
            gradients.index_add_(0, self._index, by_sources.flatten(0, 1))

    def write_weight_gradients(self, buffers: Buffers, saved: Tensor) -> None:
        """No other stage waits for them, so all stages do this at once, at the end."""
        by_out = self._by_layer(buffers.gradients[self._out])
        torch.bmm(saved, by_out.mT, out=self._block.of(buffers.weight_gradients))
