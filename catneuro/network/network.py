"""A network as a flat list of operations. Every backend and every export reads it."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from catneuro.network.cost import Cost
from catneuro.network.operation import Op, Parameter
from catneuro.network.values import FLOAT_BYTES, Input, Shape, ValueType, Weights

PATTERN_BITS = 32
"""One stored number records, for so many connections, whether pruning kept them."""


@dataclass(frozen=True)
class Network:
    """An architecture, without its weights.

    Attributes:
        inputs: The dense inputs, then the sparse ones.
        ops: The operations, each after its sources. The last gives the output.
        kept: If given, training prunes all but this many connections to zero.
    """

    inputs: tuple[Input, ...]
    ops: tuple[Op, ...]
    kept: int | None = None

    @cached_property
    def types(self) -> dict[str, ValueType]:
        """The type of every value, by name."""
        types = {each.name: each.type for each in self.inputs}
        for op in self.ops:
            types[op.name] = op.output([types[source] for source in op.sources])
        return types

    def typed_ops(self) -> Iterator[tuple[Op, list[ValueType]]]:
        """Each operation with the types of its sources."""
        types = self.types
        for op in self.ops:
            yield op, [types[source] for source in op.sources]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return {name: each.shape for name, each in self.types.items()}

    @property
    def widths(self) -> dict[str, int]:
        """How many numbers each operation gives for a row, by name."""
        return {op.name: self.types[op.name].size for op in self.ops}

    @property
    def input_shape(self) -> Shape:
        """A lone input keeps its shape. Several stand side by side in one matrix."""
        if len(self.inputs) == 1:
            return self.inputs[0].shape
        return (sum(each.width for each in self.inputs),)

    @property
    def output_shape(self) -> Shape:
        return self.types[self.ops[-1].name].shape

    @cached_property
    def readers(self) -> dict[str, list[Op]]:
        """For every value, the operations that read it."""
        readers: dict[str, list[Op]] = {name: [] for name in self.types}
        for op in self.ops:
            for source in dict.fromkeys(op.sources):
                readers[source].append(op)
        return readers

    @property
    def used_inputs(self) -> list[Input]:
        read = {source for op in self.ops for source in op.sources}
        return [each for each in self.inputs if each.name in read]

    @cached_property
    def arrays(self) -> dict[str, Parameter]:
        """Every array that its weights must hold, by key."""
        return {
            op.key(part): parameter
            for op, inputs in self.typed_ops()
            for part, parameter in op.parameters(inputs).items()
        }

    @cached_property
    def parameters(self) -> dict[str, Shape]:
        """The arrays that are learned."""
        return {key: each.shape for key, each in self.arrays.items() if each.learned}

    @cached_property
    def statistics(self) -> dict[str, Shape]:
        """The arrays that the optimiser does not change."""
        arrays = self.arrays.items()
        return {key: each.shape for key, each in arrays if not each.learned}

    @cached_property
    def connections(self) -> dict[str, Shape]:
        """The arrays that pruning may thin."""
        return {key: each.shape for key, each in self.arrays.items() if each.prunable}

    @cached_property
    def connection_count(self) -> int:
        return sum(op.connection_count(inputs) for op, inputs in self.typed_ops())

    def gathered(self, arrays: Weights) -> np.ndarray:
        """One number for each connection, from arrays in the parameters' shapes."""
        return np.concatenate([arrays[key].ravel() for key in self.connections])

    def scattered(self, numbers: np.ndarray) -> Weights:
        """The reverse of `gathered`."""
        arrays = {}
        start = 0
        for key, shape in self.connections.items():
            end = start + math.prod(shape)
            arrays[key] = numbers[start:end].reshape(shape)
            start = end
        return arrays

    def thinned(self, density: float) -> "Network":
        """Pruned to that share of its connections, unless that would save nothing."""
        kept = math.ceil(density * self.connection_count)
        if self._saving(kept) <= 0:
            return self
        thinned = replace(self, kept=kept)
        # These are worked out already.
        vars(thinned).update(types=self.types, connection_count=self.connection_count)
        return thinned

    def _saving(self, kept: int) -> int:
        """Which connections are kept is learned too, so the record of it counts."""
        pattern = math.ceil(self.connection_count / PATTERN_BITS)
        return self.connection_count - kept - pattern

    @cached_property
    def weight_count(self) -> int:
        """The `weights` of its cost, which is quicker to find than the rest."""
        count = sum(op.weight_count(inputs) for op, inputs in self.typed_ops())
        if self.kept is not None:
            count -= self._saving(self.kept)
        for each in self.inputs:
            always_counts = not (each.levels or each.optional)
            if each.fitted and (always_counts or each in self.used_inputs):
                count += each.fitted
        return count

    @cached_property
    def cost(self) -> Cost:
        """A pruned network is stored sparse, but multiplies as its wide parent does."""
        costs = {op.name: op.cost(inputs) for op, inputs in self.typed_ops()}
        adjustment = self.weight_count - sum(each.weights for each in costs.values())
        return Cost(
            weights=self.weight_count,
            bytes=sum(each.bytes for each in costs.values()) + FLOAT_BYTES * adjustment,
            macs=sum(each.macs for each in costs.values()),
            scratch=self._peak_scratch(costs),
        )

    def _peak_scratch(self, costs: dict[str, Cost]) -> int:
        """The most memory in use at once, if a value is freed after its last reader."""
        last_reader = {source: op.name for op in self.ops for source in op.sources}
        live: dict[str, int] = {}
        peak = 0
        for op in self.ops:
            live[op.name] = costs[op.name].scratch
            peak = max(peak, sum(live.values()))
            for source in op.sources:
                if last_reader[source] == op.name:
                    live.pop(source, None)
        return peak

    @property
    def structure(self) -> str:
        """A text that is equal for networks that differ only in operations' names."""
        names = [each.name for each in self.inputs] + [op.name for op in self.ops]
        numbers = {name: str(number) for number, name in enumerate(names)}
        ops = [
            replace(op, name="", sources=tuple(numbers[name] for name in op.sources))
            for op in self.ops
        ]
        return repr((ops, self.kept))

    def to_json(self) -> dict[str, Any]:
        return _adapter().dump_python(self, mode="json")

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Network":
        return _adapter().validate_python(fields)


@functools.cache
def _adapter() -> TypeAdapter[Network]:
    return TypeAdapter(Network)
