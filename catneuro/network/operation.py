"""What every operation of a network provides. The operations are in `catneuro/ops/`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from catneuro.network.cost import Cost
from catneuro.network.errors import NetworkError
from catneuro.network.int8 import Coding
from catneuro.network.registry import Registered
from catneuro.network.values import FLOAT_BYTES, Shape, ValueType, Weights

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

Types = Sequence[ValueType]


class Parameter(NamedTuple):
    """One array of an operation.

    Attributes:
        shape: The array's shape.
        learned: Whether the optimiser changes it. If not, it is fixed, or gathered from
            the data as batch normalisation's statistics are.
        prunable: Whether its entries are connections, which pruning may remove.
    """

    shape: Shape
    learned: bool = True
    prunable: bool = False


@dataclass(frozen=True)
class TorchForm:
    """How PyTorch computes an operation. Training and the exported source both use it.

    Attributes:
        target: An `nn.Module` class, which is made from `arguments` and called with
            the sources; or a function of the sources and then `arguments`.
        arguments: Keyword arguments, whose `repr` must be valid Python.
        concatenates: Whether the sources are concatenated into one argument first.
        positional: Arguments of a module's class that come before the keywords.
    """

    target: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    concatenates: bool = False
    positional: tuple[Any, ...] = ()

    def __hash__(self) -> int:
        return hash((self.target, repr(self.arguments), self.positional))

    @property
    def is_module(self) -> bool:
        return isinstance(self.target, type)


@dataclass(frozen=True)
class Op(Registered):
    """One step of a network: it reads the values `sources` and gives the value `name`.

    Each method takes `inputs`, the types of the sources. An operation's own arrays are
    known by the names of their parts, such as "bias". `catneuro.ops.traced.TracedOp`
    works out every method from the PyTorch form alone.
    """

    name: str
    sources: tuple[str, ...]

    resizable: ClassVar[bool] = False
    """Whether it can inherit the overlap of arrays of another size."""

    @property
    def label(self) -> str:
        """A short name for what it does."""
        return self.kind

    def key(self, part: str) -> str:
        """The key of one of its arrays among a network's weights."""
        return f"{self.name}/{part}"

    def output(self, inputs: Types) -> ValueType:
        """The type of its value. By default it has the shape of the first source."""
        return ValueType(inputs[0].shape)

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return {}

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        """Its arrays before any training."""
        return {}

    def macs(self, inputs: Types) -> int:
        """The multiply-adds for one row."""
        return 0

    def weight_count(self, inputs: Types) -> int:
        parameters = self.parameters(inputs).values()
        return sum(math.prod(each.shape) for each in parameters if each.learned)

    def connection_count(self, inputs: Types) -> int:
        parameters = self.parameters(inputs).values()
        return sum(math.prod(each.shape) for each in parameters if each.prunable)

    def cost(self, inputs: Types) -> Cost:
        weights = self.weight_count(inputs)
        return Cost(
            weights=weights,
            bytes=FLOAT_BYTES * weights,
            macs=self.macs(inputs),
            scratch=FLOAT_BYTES * self.output(inputs).size,
        )

    def torch_form(self, inputs: Types) -> TorchForm:
        raise NotImplementedError

    def to_state(self, arrays: Weights) -> Weights:
        """Its arrays as the `state_dict` of its PyTorch module has them."""
        return arrays

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        """The reverse of `to_state`."""
        return state

    def write_onnx(self, graph: "OnnxWriter") -> None:
        """Add the nodes that compute the value `name`."""
        raise NotImplementedError

    def write_c(self, code: "CWriter") -> None:
        """Add the steps that compute the value `name`."""
        raise NetworkError(
            f"{self.label} has no C form, so a model with it cannot go to a device."
            " Export it as ONNX or PyTorch, or search without that layer."
        )

    def for_predictions(self, arrays: Weights) -> tuple["Op", Weights]:
        """Itself and its arrays, with what only training needs folded in."""
        return self, arrays

    def in_int8(self, arrays: Weights, source: Coding | None) -> tuple["Op", Weights]:
        """The same, with its weights rounded so that each can be stored in a byte.

        `source` is the coding of its first source, if that is rounded too.
        """
        return self, arrays

    def stored_connections(self, weights: Weights) -> np.ndarray:
        """Its prunable arrays end to end, in the type in which a file stores them."""
        raise NotImplementedError

    def require_flat(self, inputs: Types) -> None:
        for source, given in zip(self.sources, inputs, strict=True):
            if not given.is_flat:
                raise NetworkError(
                    f"The {self.kind} operation {self.name!r} reads flat values, but"
                    f" {source!r} has the shape {given.shape}. Flatten it first."
                )
