"""Batch and layer normalisation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, Ranges
from catneuro.ops.dense import Dense
from catneuro.ops.genes import Gene, Options

if TYPE_CHECKING:
    from catneuro.network.onnx_writer import OnnxWriter

Normalisation = Literal["batch", "layer"]
NORM_EPSILON = 1e-5  # both are PyTorch's defaults
NORM_MOMENTUM = 0.1

_TORCH_NAMES = {
    "gain": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}


@dataclass(frozen=True)
class Normalise(Op):
    """Standardises over the batch or over the layer, then applies a gain and a bias."""

    kind = "normalise"
    resizable = True

    over: Normalisation

    @property
    def label(self) -> str:
        return f"{self.over} norm"

    def output(self, inputs: Types) -> ValueType:
        self.require_flat(inputs)
        return ValueType(inputs[0].shape)

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        shape = inputs[0].shape
        parameters = {"gain": Parameter(shape), "bias": Parameter(shape)}
        if self.over == "batch":
            parameters["mean"] = Parameter(shape, learned=False)
            parameters["variance"] = Parameter(shape, learned=False)
        return parameters

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        return {
            part: np.full(each.shape, part in ("gain", "variance"), np.float32)
            for part, each in self.parameters(inputs).items()
        }

    def macs(self, inputs: Types) -> int:
        passes = 1 if self.over == "batch" else 3
        return passes * inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        if self.over == "batch":
            return TorchForm(nn.BatchNorm1d, {"num_features": inputs[0].size})
        return TorchForm(nn.LayerNorm, {"normalized_shape": inputs[0].size})

    def to_state(self, arrays: Weights) -> Weights:
        return {_TORCH_NAMES[part]: array for part, array in arrays.items()}

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        return {part: state[_TORCH_NAMES[part]] for part in self.parameters(inputs)}

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        if self.over == "layer":
            graph.node(
                "LayerNormalization",
                x,
                graph.stored(self.key("gain")),
                graph.stored(self.key("bias")),
                name=self.name,
                epsilon=NORM_EPSILON,
            )
            return
        # The statistics are folded in, so the file holds only the numbers that count.
        arrays = {part: graph.weights[self.key(part)] for part in _TORCH_NAMES}
        scale = arrays["gain"] / np.sqrt(arrays["variance"] + np.float32(NORM_EPSILON))
        shift = arrays["bias"] - arrays["mean"] * scale
        x = graph.node("Mul", x, graph.constant(self.key("scale"), scale))
        graph.node("Add", x, graph.constant(self.key("shift"), shift), name=self.name)


@dataclass(frozen=True)
class Norm(Cell):
    """A normalisation. It only follows a dense layer, and never precedes another."""

    kind = "norm"

    over: Normalisation

    @classmethod
    def genes(cls, ranges: Ranges) -> dict[str, Gene]:
        return {"over": Options(get_args(Normalisation))}

    @classmethod
    def chance(cls, ranges: Ranges, before: Cell | None, after: Cell | None) -> float:
        if isinstance(before, Dense) and not isinstance(after, Norm):
            return ranges.norm_probability
        return 0.0

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        whole = builder.whole(f"{name}.all", builder.flat(parts))
        return builder.add(Normalise(f"{name}.norm", whole, self.over))

    def describe(self) -> list[str]:
        return [f"{self.over} norm"]
