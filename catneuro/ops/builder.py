"""Collects a network's operations, and fits values of different shapes together."""

import itertools
from collections.abc import Sequence

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input
from catneuro.ops.merge import Flatten, Merge

Parts = tuple[str, ...]
"""The names of values that stand side by side, but are not yet copied together."""


class Builder:
    """A network under construction.

    Args:
        inputs: The network's inputs.
        dropout: The rate of the dropout that follows each dense layer.
    """

    def __init__(self, inputs: Sequence[Input], dropout: float = 0.0) -> None:
        self.dropout = dropout
        self.types = {each.name: each.type for each in inputs}
        self._inputs = tuple(inputs)
        self._ops: list[Op] = []

    def add(self, op: Op) -> Parts:
        self.types[op.name] = op.output([self.types[name] for name in op.sources])
        self._ops.append(op)
        return (op.name,)

    def size(self, parts: Parts) -> int:
        """How many numbers the parts hold for one row."""
        return sum(self.types[part].size for part in parts)

    def flat(self, parts: Parts) -> Parts:
        """The parts, each with one axis."""
        names = []
        for part in parts:
            name = part if self.types[part].is_flat else f"{part}.flat"
            if name not in self.types:
                self.add(Flatten(name, (part,)))
            names.append(name)
        return tuple(dict.fromkeys(names))

    def sum(self, name: str, sources: Sequence[Parts]) -> Parts:
        """Centre each source among the channels of the widest, and add them up.

        Values whose further axes differ are flattened first.
        """
        further_axes = {self.types[p].shape[1:] for parts in sources for p in parts}
        if len(further_axes) > 1:
            sources = [self.flat(parts) for parts in sources]
        channels = [[self.types[p].shape[0] for p in parts] for parts in sources]
        width = max(map(sum, channels))
        offsets: list[int] = []
        for counts in channels:
            margin = (width - sum(counts)) // 2
            offsets += itertools.accumulate(counts[:-1], initial=margin)
        names = tuple(itertools.chain(*sources))
        return self.add(Merge(name, names, width, tuple(offsets)))

    def whole(self, name: str, parts: Parts) -> Parts:
        """The parts concatenated into one value."""
        return parts if len(parts) == 1 else self.sum(name, [parts])

    def network(
        self, kept: int | None = None, inputs: tuple[Input, ...] | None = None
    ) -> Network:
        """The last operation is the output. Those that it does not need go.

        `inputs` stand in for its own, and must have the same names and shapes.
        """
        needed = {self._ops[-1].name}
        for op in reversed(self._ops):
            if op.name in needed:
                needed.update(op.sources)
        ops = tuple(op for op in self._ops if op.name in needed)
        network = Network(inputs or self._inputs, ops, kept)
        if len(ops) == len(self._ops):
            vars(network)["types"] = self.types  # worked out already
        return network
