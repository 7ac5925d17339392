"""Operations that have only a PyTorch form. All else is found by running that form."""

import functools
import io
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from catneuro.network.cost import Cost
from catneuro.network.errors import NetworkError
from catneuro.network.module import build, load_arrays
from catneuro.network.onnx_writer import OPSET, OnnxWriter, rename_values
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.seeding import seeded
from catneuro.network.values import FLOAT_BYTES, Shape, ValueType, Weights
from catneuro.network.weights import arrays_of

_TRIAL_BATCHES = (2, 3)  # two sizes, so that no other axis can pass for the batch


class ShapeError(NetworkError):
    """A module cannot be made for, or run on, values of some shape."""


class Findings(NamedTuple):
    """What running a module showed."""

    shape: Shape
    parameters: dict[str, Parameter]
    weight_count: int


def example_inputs(inputs: Types, rows: int) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(rows)
    return tuple(torch.randn(rows, *each.shape, generator=generator) for each in inputs)


def _output_shape(module: nn.Module, inputs: Types) -> Shape:
    shapes = set()
    for rows in _TRIAL_BATCHES:
        with seeded(0), torch.no_grad():
            output = module(*example_inputs(inputs, rows))
        if not isinstance(output, Tensor) or output.dtype != torch.float32:
            found = getattr(output, "dtype", type(output).__name__)
            raise TypeError(f"it must return one float32 tensor, not {found}")
        if output.ndim < 2 or len(output) != rows or not output.numel():
            raise ValueError(
                "it must return the shape (batch, ...), but for a batch of"
                f" {rows} it gave {tuple(output.shape)}"
            )
        shapes.add(tuple(output.shape[1:]))
    if len(shapes) > 1:
        raise ValueError("the shape of a row of its output depends on the batch's size")
    return shapes.pop()


@functools.lru_cache(maxsize=4096)
def _findings(form: TorchForm, inputs: tuple[ValueType, ...]) -> Findings | str:
    """A text is the reason why the module cannot take those inputs."""
    try:
        module = build(form, inputs).eval()
        shape = _output_shape(module, inputs)
    except Exception as error:  # it may be a user's code, which can raise anything
        return f"{type(error).__name__}: {error}"
    parameters = {}
    seen = set()
    for name, tensor in module.state_dict(keep_vars=True).items():
        if id(tensor) not in seen:  # a tied parameter has several names
            seen.add(id(tensor))
            parameters[name] = Parameter(tuple(tensor.shape), tensor.requires_grad)
    weight_count = sum(each.numel() for each in module.parameters())
    return Findings(shape, parameters, weight_count)


@functools.lru_cache(maxsize=4096)
def _macs(form: TorchForm, inputs: tuple[ValueType, ...]) -> int:
    """Those of matrix products and convolutions, as PyTorch counts them."""
    from torch.utils.flop_counter import FlopCounterMode

    module = build(form, inputs).eval()
    with FlopCounterMode(display=False) as counter:
        module(*example_inputs(inputs, 1))
    return counter.get_total_flops() // 2


@dataclass(frozen=True)
class TracedOp(Op):
    """A subclass gives only `kind` and a `torch_form` that is an `nn.Module`.

    It is then trained on the PyTorch backend, stored and exported like any other.
    """

    def _findings(self, inputs: Types) -> Findings:
        found = _findings(self.torch_form(inputs), tuple(inputs))
        if isinstance(found, str):
            shapes = " and ".join(str(each.shape) for each in inputs)
            raise ShapeError(f"{self.label} fails on rows of shape {shapes}: {found}")
        return found

    def module(self, inputs: Types, seed: int = 0) -> nn.Module:
        return build(self.torch_form(inputs), inputs, seed)

    def output(self, inputs: Types) -> ValueType:
        return ValueType(self._findings(inputs).shape)

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return self._findings(inputs).parameters

    def weight_count(self, inputs: Types) -> int:
        return self._findings(inputs).weight_count

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        state = self.module(inputs, int(rng.integers(1 << 62))).state_dict()
        parts = self.parameters(inputs)
        return {part: np.array(state[part].numpy(), order="C") for part in parts}

    def macs(self, inputs: Types) -> int:
        return _macs(self.torch_form(inputs), tuple(inputs))

    def cost(self, inputs: Types) -> Cost:
        """Buffers are not weights, but they are stored."""
        shapes = [each.shape for each in self.parameters(inputs).values()]
        stored = sum(int(np.prod(shape)) for shape in shapes)
        return super().cost(inputs)._replace(bytes=FLOAT_BYTES * stored)

    def write_onnx(self, graph: OnnxWriter) -> None:
        inputs = [graph.types[source] for source in self.sources]
        module = self.module(inputs).eval()
        load_arrays(module, arrays_of(self, graph.weights))
        traced = _traced(module, inputs)
        prefix = self.key("")
        sources = {f"x{at}": source for at, source in enumerate(self.sources)}
        rename_values(traced.node, sources, prefix)
        for tensor in traced.initializer:
            tensor.name = prefix + tensor.name
        graph.nodes += traced.node
        graph.initializers += traced.initializer
        output = traced.output[0].name
        graph.node("Identity", sources.get(output, prefix + output), name=self.name)


def _traced(module: nn.Module, inputs: Types) -> onnx.GraphProto:
    """The tracing exporter takes milliseconds, where `torch.export` takes seconds."""
    names = [f"x{at}" for at in range(len(inputs))]
    file = io.BytesIO()
    # The exporter's state is global, so it takes its turn like the generator.
    with seeded(0), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            example_inputs(inputs, _TRIAL_BATCHES[0]),
            file,  # type: ignore[arg-type]
            input_names=names,
            dynamic_axes={name: {0: "rows"} for name in names},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue()).graph
