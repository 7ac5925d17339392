"""Convolution in one and two dimensions."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import Shape, ValueType, Weights
from catneuro.ops.norm import TORCH_NAMES, norm_parameters, norm_start, scale_and_shift
from catneuro.ops.windows import Window, output_positions

if TYPE_CHECKING:
    from catneuro.network.onnx_writer import OnnxWriter


@dataclass(frozen=True)
class Convolve(Op):
    """A convolution of (channels, time) or (channels, height, width).

    Its array "kernel" has the shape (channels, channels read by each, *kernel). A
    pointwise convolution is a full one whose kernel is 1 along each axis.

    Attributes:
        channels: The number of output channels.
        kernel: With `stride`, `dilation` and `padding`, its `Window`.
        depthwise: Whether each output channel reads only one input channel. Then
            `channels` is a multiple of the source's, and neighbours share an input.
        bias: Whether it adds a bias to each channel.
        norm: Whether batch normalisation comes before the bias. For predictions it is
            folded into the kernel and the bias, so it costs nothing.

    Example:
        >>> op = Convolve.padded("c", ("x",), 8, kernel=(5,), stride=2, norm=True)
        >>> op.output([ValueType((3, 128))]).shape
        (8, 64)
    """

    kind = "convolve"
    resizable = True

    channels: int
    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: Shape
    depthwise: bool = False
    bias: bool = True
    norm: bool = False

    @classmethod
    def padded(
        cls,
        name: str,
        sources: tuple[str, ...],
        channels: int,
        kernel: Shape,
        stride: int = 1,
        dilation: int = 1,
        *,
        depthwise: bool = False,
        bias: bool = True,
        norm: bool = False,
    ) -> "Convolve":
        """One that, with an odd kernel, only divides each length by its stride."""
        return cls(
            name,
            sources,
            channels,
            kernel,
            stride=(stride,) * len(kernel),
            dilation=(dilation,) * len(kernel),
            padding=tuple(dilation * (size - 1) // 2 for size in kernel),
            depthwise=depthwise,
            bias=bias,
            norm=norm,
        )

    @property
    def window(self) -> Window:
        return Window(self.kernel, self.stride, self.dilation, self.padding)

    @property
    def label(self) -> str:
        if self.depthwise:
            return "depthwise"
        return "pointwise" if max(self.kernel) == 1 else "convolution"

    def groups(self, inputs: Types) -> int:
        """Into how many independent groups the channels fall."""
        return inputs[0].shape[0] if self.depthwise else 1

    def kernel_shape(self, inputs: Types) -> Shape:
        channels_read = inputs[0].shape[0] // self.groups(inputs)
        return (self.channels, channels_read, *self.kernel)

    def output(self, inputs: Types) -> ValueType:
        positions = output_positions(self, self.window, inputs[0].shape)
        if self.channels % self.groups(inputs):
            raise NetworkError(
                f"The depthwise convolution {self.name!r} has {self.channels} channels,"
                f" which is no multiple of its source's {inputs[0].shape[0]}."
            )
        if self.norm and not self.bias:
            raise NetworkError(f"{self.name!r} is normalised, so it needs a bias.")
        return ValueType((self.channels, *positions))

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        parameters = {"kernel": Parameter(self.kernel_shape(inputs))}
        if self.norm:
            parameters |= norm_parameters(self.channels)
        elif self.bias:
            parameters["bias"] = Parameter((self.channels,))
        return parameters

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        shape = self.kernel_shape(inputs)
        fan_in = math.prod(shape[1:])
        # Normalisation cancels the scale, so a smaller one, PyTorch's, learns faster.
        variance = 1 / (3 * fan_in) if self.norm else 1 / fan_in
        arrays = {"kernel": variance**0.5 * rng.standard_normal(shape, np.float32)}
        if self.norm:
            arrays |= norm_start(self.channels)
        elif self.bias:
            arrays["bias"] = np.zeros(self.channels, np.float32)
        return arrays

    def weight_count(self, inputs: Types) -> int:
        biases = self.channels if self.bias else 0
        return math.prod(self.kernel_shape(inputs)) + biases

    def macs(self, inputs: Types) -> int:
        return self.output(inputs).size * math.prod(self.kernel_shape(inputs)[1:])

    def folded(self, weights: Weights) -> Weights:
        """Its "kernel" and any "bias" for predictions, from a network's weights."""
        kernel = weights[self.key("kernel")]
        if self.norm:
            scale, shift = scale_and_shift(self, weights)
            scale = scale.reshape(-1, *[1] * (kernel.ndim - 1))
            return {"kernel": kernel * scale, "bias": shift}
        if self.bias:
            return {"kernel": kernel, "bias": weights[self.key("bias")]}
        return {"kernel": kernel}

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        from catneuro.ops.torch_modules.layers import NormalisedConvolution

        sizes = (inputs[0].shape[0], self.channels, self.kernel)
        options: dict[str, object] = {
            "stride": self.stride,
            "padding": self.padding,
            "dilation": self.dilation,
            "groups": self.groups(inputs),
        }
        if self.norm:
            return TorchForm(NormalisedConvolution, options, positional=sizes)
        options["bias"] = self.bias
        convolution = getattr(nn, f"Conv{len(self.kernel)}d")
        return TorchForm(convolution, options, positional=sizes)

    def _torch_name(self, part: str) -> str:
        if not self.norm:
            return "weight" if part == "kernel" else part
        if part == "kernel":
            return "convolution.weight"
        return f"norm.{TORCH_NAMES[part]}"

    def to_state(self, arrays: Weights) -> Weights:
        return {self._torch_name(part): array for part, array in arrays.items()}

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        return {part: state[self._torch_name(part)] for part in self.parameters(inputs)}

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        constants = [
            graph.constant(self.key(part), array)
            for part, array in self.folded(graph.weights).items()
        ]
        graph.node(
            "Conv",
            x,
            *constants,
            name=self.name,
            kernel_shape=self.kernel,
            strides=self.stride,
            dilations=self.dilation,
            pads=self.padding * 2,
            group=self.groups([graph.types[x]]),
        )
