"""A network as a flat list of operations. The PyTorch network, the CPU kernel and the ONNX graph are all read from it.

Every input and operation gives one value, known by its name. A value's shape leaves out the batch.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from catneuro.genome.graph import Activation, Normalisation

Shape = tuple[int, ...]
Weights = dict[str, np.ndarray]

LEAKY_SLOPE = 0.1
NORM_EPSILON = 1e-5
NORM_MOMENTUM = 0.1


@dataclass(frozen=True)
class Input:
    """One semantic unit. It is dense if `entries` is 0; otherwise a row sets that many of its slots, at most."""

    name: str
    width: int
    entries: int = 0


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
    """An affine map of the concatenated sources, with a block of weights per source, so nothing is copied."""

    bias: bool = True
    kind: Literal["linear"] = "linear"

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        blocks = {self.key(source): shapes[source] + self.shape for source in self.sources}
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
    """The sum of the sources, each padded with zeros so as to start at its offset. Concatenation is one case."""

    offsets: tuple[int, ...]
    kind: Literal["merge"] = "merge"


@dataclass(frozen=True)
class Normalise(Op):
    over: Normalisation
    kind: Literal["normalise"] = "normalise"

    def parameters(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        return {self.key("gain"): self.shape, self.key("bias"): self.shape}

    def statistics(self) -> dict[str, Shape]:
        return {self.key("mean"): self.shape, self.key("variance"): self.shape} if self.over == "batch" else {}


@dataclass(frozen=True)
class Program:
    """Dense inputs come before sparse ones. The last operation is the output."""

    inputs: tuple[Input, ...]
    ops: tuple[Linear | Activate | Multiply | Merge | Normalise, ...]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return {unit.name: (unit.width,) for unit in self.inputs} | {op.name: op.shape for op in self.ops}

    @cached_property
    def parameters(self) -> dict[str, Shape]:
        return {name: shape for op in self.ops for name, shape in op.parameters(self.shapes).items()}

    @cached_property
    def statistics(self) -> dict[str, Shape]:
        return {name: shape for op in self.ops for name, shape in op.statistics().items()}

    @property
    def weight_count(self) -> int:
        return sum(math.prod(shape) for shape in self.parameters.values())

    @property
    def structure(self) -> str:
        """Equal for programs that differ only in their operations' names."""
        numbers = {name: str(number) for number, name in enumerate(self.shapes)}
        return repr([replace(op, name="", sources=tuple(numbers[name] for name in op.sources)) for op in self.ops])


def mlp(inputs: Sequence[Input], hidden: Sequence[int], outputs: int, activation: Activation = "relu") -> Program:
    """A plain multi-layer perceptron."""
    ops: list[Linear | Activate] = []
    sources = tuple(unit.name for unit in inputs)
    for depth, width in enumerate(hidden):
        ops += [Linear(f"h{depth}", sources, (width,)), Activate(f"h{depth}.a", (f"h{depth}",), (width,), activation)]
        sources = (ops[-1].name,)
    return Program(tuple(inputs), (*ops, Linear("output", sources, (outputs,))))
