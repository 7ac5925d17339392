"""Convolution in one and two dimensions."""

import math
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.c.basics import FLOAT_BITS
from catneuro.network.c.routine import Routine, filled
from catneuro.network.errors import NetworkError
from catneuro.network.int8 import Coding, Grid
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import Shape, ValueType, Weights
from catneuro.ops.norm import TORCH_NAMES, norm_parameters, norm_start, scale_and_shift
from catneuro.ops.windows import Window, as_plane, output_positions

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

_LARGEST_BIAS = 2**30
_UNSIGNED_ZERO = 128
_C_LANES = 4

_C_SLIDE = Routine(
    "slide",
    needs=(FLOAT_BITS,),
    head="""
    struct slide_args;
    typedef void position_function(const struct slide_args *, const void **, void *);
    """,
    fields="""
    position_function *position;
    const void *kernel; /* (groups of channels, taps, channels read, channels) */
    const void *bias;
    const float *multipliers; /* from sums of bytes to the output's steps */
    const void *zeros; /* one position of padding */
    float rounder; /* 2^23 plus the zero of the output */
    int height;
    int width;
    int out_height;
    int out_width;
    uint16_t in_channels;
    uint16_t channels;
    uint16_t reads; /* how many channels each one reads */
    uint16_t kernel_height;
    uint16_t kernel_width;
    uint16_t stride_down;
    uint16_t stride_across;
    uint16_t dilation_down;
    uint16_t dilation_across;
    uint16_t padding_down;
    uint16_t padding_across;
    uint8_t number_bytes;
    """,
    code="""
    /* Lists where each tap of the kernel reads, for one position after another. */
    ROUTINE void slide(const slide_args *a, const void *x, void *y, const void **taps)
    {
        const int size = a->in_channels * a->number_bytes;
        for (int row = 0; row < a->out_height; row++) {
            for (int column = 0; column < a->out_width; column++) {
                const int left = column * a->stride_across - a->padding_across;
                const void **tap = taps;
                int line = row * a->stride_down - a->padding_down;
                for (int i = a->kernel_height; i > 0; i--, line += a->dilation_down) {
                    const int inside = (unsigned)line < (unsigned)a->height;
                    const unsigned width = inside ? (unsigned)a->width : 0;
                    const char *start = (const char *)x + line * (int)width * size;
                    const void **end = tap + a->kernel_width;
                    for (int at = left; tap != end; at += a->dilation_across) {
                        *tap++ = (unsigned)at < width ? start + at * size : a->zeros;
                    }
                }
                *tap = NULL;
                a->position(a, taps, y);
                y = (char *)y + a->channels * a->number_bytes;
            }
        }
    }
    """,
)
_C_FOUR_AT_ONCE = """
    /* Four channels at once. The last four may overlap those before. */
    ROUTINE void $name(const slide_args *a, const void **taps, void *y)
    {
        const $weight *w = (const $weight *)a->kernel;
        const int last = a->channels - 4;
        for (int c = 0;; c = c + 4 < last ? c + 4 : last) {
            const $sum *bias = (const $sum *)a->bias + c;
            $sum s0 = bias[0], s1 = bias[1], s2 = bias[2], s3 = bias[3];
            const void **tap = taps;
            const $value *x = (const $value *)*tap;
            do {
                $products
            } while ((x = (const $value *)*++tap));
            const float *m = $multipliers;
            const float r = a->rounder;
            $value *out = ($value *)y + c;
            out[0] = $finish(s0, m, 0, r), out[1] = $finish(s1, m, 1, r);
            out[2] = $finish(s2, m, 2, r), out[3] = $finish(s3, m, 3, r);
            if (c == last) return;
        }
    }
"""
_C_PRODUCTS = {
    "full": """const $value *end = x + a->reads;
                $sum v = *x;
                if (a->reads % 2) {
                    s0 += v * w[0], s1 += v * w[1], s2 += v * w[2], s3 += v * w[3];
                    x += 1, w += 4;
                }
                for (; x != end; x += 2, w += 8) {
                    v = x[0];
                    s0 += v * w[0], s1 += v * w[1], s2 += v * w[2], s3 += v * w[3];
                    v = x[1];
                    s0 += v * w[4], s1 += v * w[5], s2 += v * w[6], s3 += v * w[7];
                }""",
    "single": """const $sum v = *x;
                s0 += v * w[0], s1 += v * w[1], s2 += v * w[2], s3 += v * w[3];
                w += 4;""",
    "depthwise": """x += c;
                s0 += x[0] * w[0], s1 += x[1] * w[1];
                s2 += x[2] * w[2], s3 += x[3] * w[3];
                w += 4;""",
}
_C_ONE_AT_A_TIME = """
    /* For fewer than four channels, or for several from each that is read. */
    ROUTINE void $name(const slide_args *a, const void **taps, void *y)
    {
        const $weight *w = (const $weight *)a->kernel;
        const int reads = a->reads, fan = a->channels * reads / a->in_channels;
        for (int c = 0; c < a->channels; c++) {
            $sum sum = ((const $sum *)a->bias)[c];
            for (const void **tap = taps; *tap; tap++) {
                const $value *x = (const $value *)*tap + c / fan;
                for (int i = 0; i < reads; i++) sum += x[i] * *w++;
            }
            (($value *)y)[c] = $finish(sum, a->multipliers, c, a->rounder);
        }
    }
"""
_C_FINISH = {
    "float": "#define finish_float(sum, m, i, r) ((void)m, (void)r, sum)",
    "int8": """
    /* From 2^23 on a float has no fraction, so its low bits are the rounded byte. */
    HELPER uint8_t finish_int8(int32_t sum, const float *m, int i, float rounder)
    {
        float_bits shifted = {(float)sum * m[i] + rounder};
        return saturate(shifted.bits - 0x4B000000);
    }
    """,
}
_C_TYPES = {
    "float": {"value": "float", "weight": "float", "sum": "float"},
    "int8": {"value": "uint8_t", "weight": "int8_t", "sum": "int32_t"},
}


def _c_positions(form: str) -> dict[str, Routine]:
    """The routines that compute one position, for floats or for bytes."""
    finish = Routine(f"finish_{form}", _C_FINISH[form], needs=(_C_SLIDE,), inline=True)
    codes = {
        f"{way}_{form}": _C_FOUR_AT_ONCE.replace("$products", products)
        for way, products in _C_PRODUCTS.items()
    }
    codes[f"narrow_{form}"] = _C_ONE_AT_A_TIME
    multipliers = "a->multipliers + c" if form == "int8" else "NULL"
    texts = _C_TYPES[form] | {"finish": finish.name, "multipliers": multipliers}
    return {
        name: Routine(name, filled(code, name=name, **texts), needs=(finish,))
        for name, code in codes.items()
    }


_C_ROUTINES = _c_positions("float") | _c_positions("int8")


def _in_c_order(kernel: np.ndarray, at_once: int) -> np.ndarray:
    """A kernel in the order in which its routine reads it."""
    channels = len(kernel)
    firsts = np.arange(0, channels, at_once).clip(max=channels - at_once)
    groups = kernel[firsts[:, np.newaxis] + np.arange(at_once)]
    return np.moveaxis(groups, (1, 2), (-1, -2))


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
        int8: Whether its kernel and bias are rounded, so that it sums whole numbers.
            Its source and its value must then be rounded too.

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
    int8: bool = False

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

    def for_predictions(self, arrays: Weights) -> tuple[Op, Weights]:
        weights = {self.key(part): array for part, array in arrays.items()}
        return replace(self, norm=False), self.folded(weights)

    def _integers(self, arrays: Weights, source: Coding) -> tuple[Grid, np.ndarray]:
        """The kernel as bytes, and the bias in the units of their sums."""
        grid = Grid.of(arrays["kernel"], 0)
        bias = arrays.get("bias", np.zeros(self.channels, np.float32))
        steps = np.rint(bias / (source.scale * grid.scales.ravel()))
        return grid, steps.clip(-_LARGEST_BIAS, _LARGEST_BIAS).astype(np.int32)

    def in_int8(self, arrays: Weights, source: Coding | None) -> tuple[Op, Weights]:
        assert source and not self.norm
        # A kernel that is nothing beside its bias would make the bias overflow.
        kernel = arrays["kernel"].copy()
        kernel[np.abs(self._integers(arrays, source)[1]) >= _LARGEST_BIAS] = 0
        grid, steps = self._integers(arrays | {"kernel": kernel}, source)
        rounded = {"kernel": grid.floats}
        if self.bias:
            bias = steps * (source.scale * grid.scales.ravel())
            rounded["bias"] = bias.astype(np.float32)
        return replace(self, int8=True), rounded

    def _write_int8_constants(self, graph: "OnnxWriter") -> list[str]:
        """The bytes are unsigned, since signed ones overflow on some processors."""
        source = graph.codings[self.sources[0]]
        grid, bias = self._integers(self.folded(graph.weights), source)
        scales = grid.scales.ravel()
        unsigned = (grid.integers.astype(np.int16) + _UNSIGNED_ZERO).astype(np.uint8)
        zeros = np.full(self.channels, _UNSIGNED_ZERO, np.uint8)
        kernel = graph.constant(self.key("kernel"), unsigned)
        return [
            graph.node("DequantizeLinear", kernel, scales, zeros, axis=0),
            graph.node("DequantizeLinear", bias, source.scale * scales, axis=0),
        ]

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        if self.int8:
            constants = self._write_int8_constants(graph)
        else:
            arrays = self.folded(graph.weights).items()
            constants = [graph.constant(self.key(part), each) for part, each in arrays]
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

    def _c_way(self, in_channels: int) -> str:
        """Which of the routines computes its positions."""
        if self.channels < _C_LANES:
            return "narrow"
        if in_channels == 1:
            return "single"
        if not self.depthwise:
            return "full"
        return "depthwise" if self.channels == in_channels else "narrow"

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        y = code.target(self)
        arrays = self.folded(code.weights)
        kernel = arrays["kernel"]
        bias = arrays.get("bias", np.zeros(self.channels, np.float32))
        multipliers = None
        if self.int8:
            (kernel, scales), bias = self._integers(arrays, x.coding)
            multipliers = x.coding.scale * scales / y.coding.scale
            # Each byte counts from the source's zero, which is taken off here at once.
            sums = kernel.reshape(self.channels, -1).sum(1, dtype=np.int32)
            bias = bias - x.coding.zero * sums
        way = self._c_way(x.channels)
        zeros = np.full(
            x.channels, x.coding.zero, np.uint8 if self.int8 else np.float32
        )
        planes = {
            ("height", "width"): as_plane(x.shape[1:]),
            ("out_height", "out_width"): as_plane(y.shape[1:]),
            ("kernel_height", "kernel_width"): as_plane(self.kernel),
            ("stride_down", "stride_across"): as_plane(self.stride),
            ("dilation_down", "dilation_across"): as_plane(self.dilation),
            ("padding_down", "padding_across"): as_plane(self.padding, absent=0),
        }
        geometry = dict(zip(chain(*planes), chain(*planes.values()), strict=True))
        code.call(
            _C_SLIDE,
            x,
            y,
            code.pointers(math.prod(self.kernel) + 1),
            position=_C_ROUTINES[f"{way}_int8" if self.int8 else f"{way}_float"],
            kernel=_in_c_order(kernel, 1 if way == "narrow" else _C_LANES),
            bias=bias,
            multipliers=multipliers,
            zeros=zeros if any(self.padding) else None,
            in_channels=x.channels,
            channels=self.channels,
            reads=kernel.shape[1],
            number_bytes=zeros.itemsize,
            rounder=2.0**23 + y.coding.zero,
            **geometry,
        )
