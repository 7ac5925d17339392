"""Batch and layer normalisation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from catneuro.network.c.basics import EXPONENTIAL, LOGARITHM
from catneuro.network.c.routine import Routine
from catneuro.network.cost import Cost
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import FLOAT_BYTES, ValueType, Weights
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, Ranges
from catneuro.ops.constants import NORM_EPSILON
from catneuro.ops.dense import Dense
from catneuro.ops.genes import Gene, Options

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

Normalisation = Literal["batch", "layer"]

TORCH_NAMES = {
    "gain": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}

_C_LAYER_NORM = Routine(
    "layer_norm",
    needs=(EXPONENTIAL, LOGARITHM),
    in_place=True,
    fields="const float *gain;\nconst float *bias;\nfloat epsilon;\nint count;",
    code="""
    ROUTINE void layer_norm(const layer_norm_args *a, const float *x, float *y)
    {
        float mean = 0, squares = 0;
        for (int i = 0; i < a->count; i++) mean += x[i];
        mean /= (float)a->count;
        for (int i = 0; i < a->count; i++) squares += (x[i] - mean) * (x[i] - mean);
        const float variance = squares / (float)a->count + a->epsilon;
        const float scale = exponential(-0.5f * logarithm(variance));
        for (int i = 0; i < a->count; i++) {
            y[i] = (x[i] - mean) * scale * a->gain[i] + a->bias[i];
        }
    }
    """,
)


def norm_parameters(channels: int, statistics: bool = True) -> dict[str, Parameter]:
    """The arrays of a normalisation. Only batch normalisation has statistics."""
    parameters = {"gain": Parameter((channels,)), "bias": Parameter((channels,))}
    if statistics:
        parameters["mean"] = Parameter((channels,), learned=False)
        parameters["variance"] = Parameter((channels,), learned=False)
    return parameters


def norm_start(channels: int, statistics: bool = True) -> Weights:
    """Those arrays before any training."""
    return {
        part: np.full(channels, part in ("gain", "variance"), np.float32)
        for part in norm_parameters(channels, statistics)
    }


def scale_and_shift(op: Op, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """What the operation's batch normalisation does to each channel in predictions."""
    arrays = {part: weights[op.key(part)] for part in TORCH_NAMES}
    scale = arrays["gain"] / np.sqrt(arrays["variance"] + np.float32(NORM_EPSILON))
    shift = arrays["bias"] - arrays["mean"] * scale
    return scale, shift


def _by_channel(numbers: np.ndarray, value: ValueType) -> np.ndarray:
    """One number for each channel, in a shape that broadcasts over the positions."""
    return numbers.reshape(-1, *[1] * (len(value.shape) - 1))


@dataclass(frozen=True)
class Normalise(Op):
    """Standardises a value, then applies a gain and a bias to each channel.

    A convolution has a batch normalisation of its own, which costs no weights.

    Attributes:
        over: "batch" standardises each channel over the batch and all positions.
            "layer" standardises each row of a flat value.

    Example:
        >>> Normalise("n", ("x",), "batch").weight_count([ValueType((8, 100))])
        16
    """

    kind = "normalise"
    resizable = True

    over: Normalisation

    @property
    def label(self) -> str:
        return f"{self.over} norm"

    def output(self, inputs: Types) -> ValueType:
        if self.over == "layer":
            self.require_flat(inputs)
        return ValueType(inputs[0].shape)

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return norm_parameters(inputs[0].shape[0], self.over == "batch")

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        return norm_start(inputs[0].shape[0], self.over == "batch")

    def macs(self, inputs: Types) -> int:
        passes = 1 if self.over == "batch" else 3
        return passes * inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        channels, *positions = inputs[0].shape
        if self.over == "layer":
            return TorchForm(nn.LayerNorm, {"normalized_shape": channels})
        norm = getattr(nn, f"BatchNorm{max(len(positions), 1)}d")
        return TorchForm(norm, {"num_features": channels})

    def to_state(self, arrays: Weights) -> Weights:
        return {TORCH_NAMES[part]: array for part, array in arrays.items()}

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        return {part: state[TORCH_NAMES[part]] for part in self.parameters(inputs)}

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
        scale, shift = scale_and_shift(self, graph.weights)
        scale = _by_channel(scale, graph.types[x])
        shift = _by_channel(shift, graph.types[x])
        x = graph.node("Mul", x, graph.constant(self.key("scale"), scale))
        graph.node("Add", x, graph.constant(self.key("shift"), shift), name=self.name)

    def write_c(self, code: "CWriter") -> None:
        x = code.as_it_lies(*self.sources)
        if self.over == "batch":
            scale, shift = scale_and_shift(self, code.weights)
            code.copy(x, code.target(self), gains=scale, shifts=shift)
            return
        code.call(
            _C_LAYER_NORM,
            x,
            code.target(self),
            gain=code.array(self, "gain"),
            bias=code.array(self, "bias"),
            epsilon=NORM_EPSILON,
            count=x.size,
        )


@dataclass(frozen=True)
class StandardiseChannels(Op):
    """Takes a fixed mean off each channel, and divides it by a fixed scale.

    The arrays "means" and "scales" come from the data, and training leaves them alone.
    So raw readings can stay in their own units and type until a batch is made.

    Example:
        >>> list(StandardiseChannels("s", ("x",)).parameters([ValueType((3, 128))]))
        ['means', 'scales']
    """

    kind = "standardise_channels"

    @property
    def label(self) -> str:
        return "standardise"

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        fixed = Parameter(inputs[0].shape[:1], learned=False)
        return {"means": fixed, "scales": fixed}

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        channels = inputs[0].shape[0]
        return {
            "means": np.zeros(channels, np.float32),
            "scales": np.ones(channels, np.float32),
        }

    def cost(self, inputs: Types) -> Cost:
        stored = 2 * FLOAT_BYTES * inputs[0].shape[0]
        return super().cost(inputs)._replace(bytes=stored)

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.layers import ChannelStandardiser

        return TorchForm(ChannelStandardiser, {"channels": inputs[0].shape[0]})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        means = _by_channel(graph.weights[self.key("means")], graph.types[x])
        scales = _by_channel(graph.weights[self.key("scales")], graph.types[x])
        x = graph.node("Sub", x, graph.constant(self.key("means"), means))
        graph.node("Div", x, graph.constant(self.key("scales"), scales), name=self.name)

    def write_c(self, code: "CWriter") -> None:
        x = code.as_it_lies(*self.sources)
        gains = 1 / code.array(self, "scales")
        code.copy(x, code.target(self), code.array(self, "means"), gains)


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
