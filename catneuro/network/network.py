"""A network as a flat list of operations.

The PyTorch network, the CPU kernel and the ONNX graph are all read from it.

Every input and operation gives one value, known by its name. A value's shape leaves out
the batch.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from catneuro.genome.graph import Activation, Normalisation
from catneuro.network.values import Input, Shape, Weights

LEAKY_SLOPE = 0.1
NORM_EPSILON = 1e-5
NORM_MOMENTUM = 0.1
PATTERN_BITS = 32  # connections whose presence one stored number records


@dataclass(frozen=True)
class Op:
    name: str
    sources: tuple[str, ...]
    shape: Shape

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        """The arrays that are learned, by name."""
        return {}

    def statistics(self) -> dict[str, Shape]:
        """The arrays that are gathered from the data, not learned."""
        return {}

    def key(self, part: str) -> str:
        return f"{self.name}/{part}"


@dataclass(frozen=True)
class Linear(Op):
    """An affine map of the concatenated sources, with a block of weights per source, so
    nothing is copied.
    """

    bias: bool = True
    kind: Literal["linear"] = "linear"

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        blocks = {
            self.key(source): shapes[source] + self.shape for source in self.sources
        }
        return blocks | ({self.key("bias"): self.shape} if self.bias else {})


@dataclass(frozen=True)
class Activate(Op):
    function: Activation
    kind: Literal["activate"] = "activate"


@dataclass(frozen=True)
class Multiply(Op):
    kind: Literal["multiply"] = "multiply"


@dataclass(frozen=True)
class Merge(Op):
    """The sum of the sources, each padded with zeros so as to start at its offset.

    Concatenation is one case.
    """

    offsets: tuple[int, ...]
    kind: Literal["merge"] = "merge"


@dataclass(frozen=True)
class Normalise(Op):
    over: Normalisation
    kind: Literal["normalise"] = "normalise"

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        return {self.key("gain"): self.shape, self.key("bias"): self.shape}

    def statistics(self) -> dict[str, Shape]:
        return (
            {self.key("mean"): self.shape, self.key("variance"): self.shape}
            if self.over == "batch"
            else {}
        )


@dataclass(frozen=True)
class Dropout(Op):
    rate: float
    kind: Literal["dropout"] = "dropout"


@dataclass(frozen=True)
class Embed(Op):
    """A vector for each column of an input, side by side.

    Each column has `levels` rows of one table.

    A category picks its row. With a `step`, the input divided by it is a position, and
    each row is the slope along one bin of a piecewise-linear function that is zero at
    the middle edge (after Gorishniy et al. 2022).
    """

    levels: tuple[int, ...]
    step: int = 0
    kind: Literal["embed"] = "embed"

    @property
    def width(self) -> int:
        return self.shape[0] // len(self.levels)

    @property
    def first_rows(self) -> list[int]:
        return list(itertools.accumulate(self.levels[:-1], initial=0))

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        return {self.key("table"): (sum(self.levels), self.width)}


@dataclass(frozen=True)
class Network:
    """Dense inputs come before sparse ones. The last operation is the output.

    A connection is an entry of a linear layer's matrix. With `kept`, training prunes
    all but that many to zero.
    """

    inputs: tuple[Input, ...]
    ops: tuple[Linear | Activate | Multiply | Merge | Normalise | Dropout | Embed, ...]
    kept: int | None = None

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return {unit.name: (unit.width,) for unit in self.inputs} | {
            op.name: op.shape for op in self.ops
        }

    @cached_property
    def parameters(self) -> dict[str, Shape]:
        return {
            name: shape
            for op in self.ops
            for name, shape in op.parameters(self.shapes).items()
        }

    @cached_property
    def statistics(self) -> dict[str, Shape]:
        return {
            name: shape for op in self.ops for name, shape in op.statistics().items()
        }

    @property
    def used_inputs(self) -> list[Input]:
        read = {source for op in self.ops for source in op.sources}
        return [unit for unit in self.inputs if unit.name in read]

    @cached_property
    def connection_count(self) -> int:
        shapes = self.shapes
        return sum(
            op.shape[0] * shapes[name][0]
            for op in self.ops
            if isinstance(op, Linear)
            for name in op.sources
        )

    def gathered(self, arrays: Weights) -> np.ndarray:
        """One number for each connection, from arrays in the parameters' shapes."""
        names = (
            op.key(source)
            for op in self.ops
            if isinstance(op, Linear)
            for source in op.sources
        )
        return np.concatenate([arrays[name].ravel() for name in names])

    def thinned(self, density: float) -> "Network":
        """Keeping that share of the connections, unless the record of which they are
        would cost more than it saves.
        """
        kept = math.ceil(density * self.connection_count)
        return replace(self, kept=kept) if self._saving(kept) > 0 else self

    def _saving(self, kept: int) -> int:
        return (
            self.connection_count
            - kept
            - math.ceil(self.connection_count / PATTERN_BITS)
        )

    @property
    def weight_count(self) -> int:
        """Which connections are kept is learned too, so the numbers that record it
        count.
        """
        learned = sum(math.prod(shape) for shape in self.parameters.values())
        if self.kept is not None:
            learned -= self._saving(self.kept)
        return learned + sum(
            unit.fitted
            for unit in self.inputs
            if not unit.levels or unit in self.used_inputs
        )

    @property
    def structure(self) -> str:
        """Equal for networks that differ only in their operations' names."""
        numbers = {name: str(number) for number, name in enumerate(self.shapes)}
        ops = [
            replace(op, name="", sources=tuple(numbers[name] for name in op.sources))
            for op in self.ops
        ]
        return repr(ops if self.kept is None else (ops, self.kept))

    @property
    def widths(self) -> dict[str, int]:
        """How many numbers each operation gives for a row, by name."""
        return {op.name: math.prod(op.shape) for op in self.ops}

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(Network).dump_python(self, mode="json")

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Network":
        return TypeAdapter(Network).validate_python(fields)
